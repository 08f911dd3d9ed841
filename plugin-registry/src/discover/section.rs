//! Reads the manifest section of an ELF, Mach-O or PE file, and checks that the file is whole.

use std::env::consts::{ARCH, OS};
use std::fs::File;
use std::path::Path;

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::read::macho::{FatArch, MachOFatFile};
use object::{
    Architecture, Endianness, FileKind, Object, ObjectSection, ObjectSegment, ReadCache, ReadRef,
    elf, macho,
};
use plugin_core::Problem;
use plugin_registry_input::too_large;

use super::findings::{Fault, manifest_problem};
use super::window::Windowed;

const NATIVE: &str = if cfg!(windows) {
    "PE"
} else if cfg!(target_vendor = "apple") {
    "Mach-O"
} else {
    "ELF"
};

const OTHER_BUILD: &str = "use a build of the plugin for this machine";

pub(super) struct Binary {
    format: &'static str,
    /// As Rust spells it.
    architecture: Option<&'static str>,
    is_64: bool,
    pub(super) manifest: Option<Vec<u8>>,
}

impl Binary {
    pub(super) fn check_system(&self) -> Result<(), Problem> {
        let cause = || format!("it is a {} file, made for another system than {OS}", self.format);
        if self.format == NATIVE { Ok(()) } else { Err(Problem::new(cause(), OTHER_BUILD)) }
    }

    pub(super) fn check_architecture(&self) -> Result<(), Problem> {
        // On a machine that is not in the table, the system's loader has the last word.
        let is_known =
            ["x86", "x86_64", "arm", "aarch64", "riscv64", "s390x", "powerpc64"].contains(&ARCH);
        let same_width = self.is_64 == cfg!(target_pointer_width = "64");
        if same_width && self.architecture.map_or(!is_known, |theirs| theirs == ARCH) {
            return Ok(());
        }
        let (theirs, bits) =
            (self.architecture.unwrap_or("unknown"), if self.is_64 { 64 } else { 32 });
        let cause = format!("its architecture is {theirs} ({bits}-bit), and this host's is {ARCH}");
        Err(Problem::new(cause, OTHER_BUILD))
    }
}

fn damaged(cause: impl std::fmt::Display) -> Fault {
    let cause = format!("it is truncated or damaged ({cause})");
    Fault::Unreadable(Problem::new(cause, "download or build the plugin again"))
}

/// `None` for what is no binary at all, such as a script.
pub(super) fn read(path: &Path, length: u64, limit: usize) -> Result<Option<Binary>, Fault> {
    let file = File::open(path).map_err(|error| {
        Fault::Unreadable(Problem::new(
            format!("it can't be read: {error}"),
            "check its permissions",
        ))
    })?;
    let data = &ReadCache::new(Windowed::new(file, length));
    let binary = match FileKind::parse(data) {
        Ok(FileKind::Elf32) => read_elf::<elf::FileHeader32<Endianness>>(data, limit),
        Ok(FileKind::Elf64) => read_elf::<elf::FileHeader64<Endianness>>(data, limit),
        Ok(FileKind::MachO32 | FileKind::MachO64) => read_other(data, "Mach-O", limit),
        Ok(FileKind::Pe32 | FileKind::Pe64) => read_other(data, "PE", limit),
        Ok(FileKind::MachOFat32) => read_fat::<macho::FatArch32>(data, limit),
        Ok(FileKind::MachOFat64) => read_fat::<macho::FatArch64>(data, limit),
        _ => return Ok(None),
    };
    binary.map(Some)
}

fn check_whole<'a>(
    data: impl ReadRef<'a>,
    mut segments: impl Iterator<Item = (u64, u64)>,
) -> Result<(), Fault> {
    let length = data.len().map_err(|()| damaged("it has no length"))?;
    match segments.all(|(start, size)| start.checked_add(size).is_some_and(|end| end <= length)) {
        true => Ok(()),
        false => Err(damaged("a segment runs past its end")),
    }
}

fn read_range<'a>(
    data: impl ReadRef<'a>,
    range: Option<(u64, u64)>,
    limit: usize,
) -> Result<Option<Vec<u8>>, Fault> {
    let Some((start, size)) = range else { return Ok(None) };
    if size > limit as u64 {
        return Err(Fault::Unusable(manifest_problem(&too_large("its manifest", limit as u64))));
    }
    let bytes =
        data.read_bytes_at(start, size).map_err(|()| damaged("its manifest runs past its end"))?;
    Ok(Some(bytes.to_vec()))
}

/// `object::File` would also read the symbol tables, which is most of the cost of listing.
fn read_elf<Elf: FileHeader<Endian = Endianness>>(
    data: &ReadCache<Windowed>,
    limit: usize,
) -> Result<Binary, Fault> {
    let header = Elf::parse(data).map_err(damaged)?;
    let endian = header.endian().map_err(damaged)?;
    let segments = header.program_headers(endian, data).map_err(damaged)?;
    check_whole(data, segments.iter().map(|segment| segment.file_range(endian)))?;
    let sections = header.section_headers(endian, data).map_err(damaged)?;
    let names = header.shstrndx(endian, data).ok().and_then(|at| sections.get(at as usize));
    let names =
        names.and_then(|names| names.file_range(endian)).filter(|(_, size)| *size <= 1 << 24);
    let names = read_range(data, names, usize::MAX)?.unwrap_or_default();
    let is_manifest = |section: &&Elf::SectionHeader| {
        names
            .get(section.sh_name(endian) as usize..)
            .is_some_and(|name| name.starts_with(b".plugins\0"))
    };
    let range = sections.iter().find(is_manifest).and_then(|section| section.file_range(endian));
    let architecture = match header.e_machine(endian) {
        elf::EM_386 => Some("x86"),
        elf::EM_X86_64 => Some("x86_64"),
        elf::EM_ARM => Some("arm"),
        elf::EM_AARCH64 => Some("aarch64"),
        elf::EM_RISCV if header.is_class_64() => Some("riscv64"),
        elf::EM_S390 => Some("s390x"),
        elf::EM_PPC64 => Some("powerpc64"),
        _ => None,
    };
    Ok(Binary {
        format: "ELF",
        architecture,
        is_64: header.is_class_64(),
        manifest: read_range(data, range, limit)?,
    })
}

fn architecture(architecture: Architecture) -> Option<&'static str> {
    match architecture {
        Architecture::I386 => Some("x86"),
        Architecture::X86_64 => Some("x86_64"),
        Architecture::Arm => Some("arm"),
        Architecture::Aarch64 => Some("aarch64"),
        _ => None,
    }
}

fn read_other<'a>(
    data: impl ReadRef<'a>,
    format: &'static str,
    limit: usize,
) -> Result<Binary, Fault> {
    let file = object::File::parse(data).map_err(damaged)?;
    check_whole(data, file.segments().map(|segment| segment.file_range()))?;
    let section = file.section_by_name(if format == "PE" { ".plugins" } else { "__plugins" });
    let manifest = read_range(data, section.and_then(|section| section.file_range()), limit)?;
    Ok(Binary {
        format,
        architecture: architecture(file.architecture()),
        is_64: file.is_64(),
        manifest,
    })
}

/// A universal binary is read by its slice for this machine.
fn read_fat<Fat: FatArch>(data: &ReadCache<Windowed>, limit: usize) -> Result<Binary, Fault> {
    let slices = MachOFatFile::<Fat>::parse(data).map_err(damaged)?.arches();
    check_whole(data, slices.iter().map(Fat::file_range))?;
    let ours = slices.iter().find(|slice| architecture(slice.architecture()) == Some(ARCH));
    let (start, size) =
        ours.or(slices.first()).ok_or_else(|| damaged("it has no slices"))?.file_range();
    read_other(data.range(start, size), "Mach-O", limit)
}
