//! What a file's name and mode say of it.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use plugin_registry_input::layout::{fold_case, follow_text_link};

use crate::settings::Settings;

const SIDECAR_SUFFIX: &str = ".plugin.toml";

/// What the system adds to a program's name.
pub(crate) const PROGRAM_SUFFIXES: &[&str] =
    if cfg!(windows) { &[".exe", ".cmd", ".bat", ".com"] } else { &[""] };

/// Enough to tell that a file has been replaced or rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    inode: (u64, u64),
    length: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    pub(crate) fn of(file: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = {
            use std::os::unix::fs::MetadataExt;
            (file.dev(), file.ino())
        };
        #[cfg(not(unix))]
        let inode = (0, 0);
        Self { inode, length: file.len(), modified: file.modified().ok() }
    }
}

#[cfg(unix)]
fn mode(file: &Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::mode(file)
}

#[cfg(not(unix))]
fn mode(_: &Metadata) -> u32 {
    0
}

pub(super) fn is_executable(path: &Path, file: &Metadata) -> bool {
    if cfg!(unix) { mode(file) & 0o111 != 0 } else { program_stem(path).is_some() }
}

pub(super) fn is_world_writable(file: &Metadata) -> bool {
    mode(file) & 0o002 != 0
}

pub(super) fn is_module(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("wasm"))
}

/// Any system's library counts, so that one for the wrong system is reported. So does `libx.so.1`.
pub(super) fn is_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let has = |name: &str, ending| {
        name.rsplit_once('.').is_some_and(|(_, end)| end.eq_ignore_ascii_case(ending))
    };
    has(&name, "dylib") || has(&name, "dll") || has(unversioned, "so")
}

pub(super) fn is_sidecar(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    is_same_name(&bytes[bytes.len().saturating_sub(SIDECAR_SUFFIX.len())..], SIDECAR_SUFFIX)
}

/// Where the sidecar of the script at `path` would be.
pub(super) fn sidecar_of(path: &Path) -> Option<PathBuf> {
    let mut name = path.file_stem().filter(|_| !is_sidecar(path))?.to_owned();
    name.push(SIDECAR_SUFFIX);
    Some(path.with_file_name(name))
}

fn program_stem(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy();
    PROGRAM_SUFFIXES.iter().find_map(|suffix| {
        let (stem, end) = name.split_at_checked(name.len().checked_sub(suffix.len())?)?;
        end.eq_ignore_ascii_case(suffix).then(|| stem.to_owned())
    })
}

/// What a user types to run the file, if it is named like one of the host's commands.
pub(super) fn command_name(path: &Path, settings: &Settings) -> Option<String> {
    let stem = program_stem(path)?;
    let (host, rest) = stem.split_at_checked(settings.host().len())?;
    let rest = rest
        .strip_prefix('-')
        .filter(|rest| is_same_name(host.as_bytes(), settings.host()) && !rest.is_empty())?;
    let rest = &*fold_case(Path::new(rest)).to_string_lossy().into_owned();
    Some(settings.public.style.typed_name(rest))
}

/// Windows takes a name in any letter case.
pub(super) fn is_same_name(name: &[u8], other: &str) -> bool {
    name == other.as_bytes() || cfg!(windows) && name.eq_ignore_ascii_case(other.as_bytes())
}

/// The file that an installed plugin's link leads to on Windows. A command's link is a batch file, and runs as it is.
pub(super) fn linked_file(path: &Path) -> Option<PathBuf> {
    follow_text_link(path).filter(|_| path.extension().is_none_or(|end| end != "cmd"))
}
