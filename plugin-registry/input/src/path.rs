//! Paths, as every crate of the workspace reads them.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// The path from the root, with no `.` or trailing `/`. It need not exist, and links are not followed.
pub fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).map_or_else(|_| path.to_owned(), |path| path.components().collect())
}

/// The folders of `PATH`. A relative one would run whatever the current folder holds, so it is left out.
pub fn path_dirs() -> Vec<PathBuf> {
    let dirs = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&dirs).filter(|dir| dir.is_absolute()).collect()
}

/// The first program on `PATH` with this name, or with the system's ending added to it. As in a shell, a file that is not
/// executable counts only if there is no other, so that the error for running it names the cause.
pub fn locate(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    let (name, mut suffixed) = (name.as_ref(), name.as_ref().to_owned());
    suffixed.push(env::consts::EXE_SUFFIX);
    // A shim would run the program that asks.
    let files = path_dirs()
        .into_iter()
        .filter(|dir| !dir.join(".shim").exists())
        .flat_map(|dir| [dir.join(&suffixed), dir.join(name)]);
    let mut files = files.filter(|file| file.is_file()).peekable();
    let first = files.peek().cloned();
    files.find(|file| is_executable(file)).or(first)
}

fn is_executable(_file: &Path) -> bool {
    #[cfg(unix)]
    return _file.metadata().is_ok_and(|it| std::os::unix::fs::MetadataExt::mode(&it) & 0o111 != 0);
    #[cfg(not(unix))]
    return true;
}

/// A name for the files that are kept about `path`. It is FNV-1a, written out because it must never change.
pub fn stable_name(path: &Path) -> String {
    let step = |hash: u128, &byte: &u8| (hash ^ u128::from(byte)).wrapping_mul((1 << 88) + 0x13b);
    format!(
        "{:032x}",
        path.as_os_str()
            .as_encoded_bytes()
            .iter()
            .fold(0x6c62_272e_07bb_0142_62b8_2175_6295_c58d, step)
    )
}
