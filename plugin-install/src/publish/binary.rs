//! Which platform a binary is built for.

use std::fs::File;
use std::path::Path;

use object::{Architecture, BinaryFormat, FileFlags, Object, ReadCache};

use crate::{Platform, files};

/// That of the file, or that of all the binaries in a folder. A script has none.
pub(super) fn platform_of(path: &Path) -> Option<Platform> {
    let candidates = if path.is_dir() { files::descendants(path).ok()? } else { vec![path.into()] };
    let mut platforms =
        candidates.iter().filter(|file| file.is_file()).filter_map(|file| read(file));
    platforms.next().filter(|first| platforms.all(|other| other == *first))
}

fn read(file: &Path) -> Option<Platform> {
    const FREEBSD: u8 = 9;

    let cache = ReadCache::new(File::open(file).ok()?);
    let Ok(binary) = object::File::parse(&cache) else {
        // A universal binary runs on every Mac.
        let is_universal = files::starts_with(file, &files::MACH_O[2..]).ok()?;
        return is_universal.then(|| Platform { os: "darwin".into(), arch: "arm64".into() });
    };
    let os = match (binary.format(), binary.flags()) {
        (BinaryFormat::Pe, _) => "windows",
        (BinaryFormat::MachO, _) => "darwin",
        (_, FileFlags::Elf { os_abi, .. }) if os_abi.0 == FREEBSD => "freebsd",
        _ => "linux",
    };
    let arch = match binary.architecture() {
        Architecture::X86_64 => "amd64",
        Architecture::Aarch64 => "arm64",
        Architecture::I386 => "386",
        Architecture::Arm => "arm",
        Architecture::Riscv64 => "riscv64",
        Architecture::S390x => "s390x",
        Architecture::LoongArch64 => "loong64",
        Architecture::PowerPc64 if binary.is_little_endian() => "ppc64le",
        _ => return None,
    };
    Some(Platform { os: os.into(), arch: arch.into() })
}

/// ELF does not tell most systems apart, and a Mac can run the binaries of either architecture.
pub(super) fn runs_on(binary: &Platform, given: &Platform) -> bool {
    let is_elf = |platform: &Platform| !["darwin", "windows"].contains(&platform.os());
    (binary.os == given.os || is_elf(binary) && is_elf(given))
        && (binary.arch == given.arch || binary.os == "darwin")
}
