//! File operations that name their path when they fail, and that no crash leaves half done.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use plugin_core::{Error, Result, code};
pub(crate) use plugin_registry_input::{absolute, read_text};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

/// The first version of every format. A file keeps it unless it uses something that release 0.1 does not know.
pub(crate) const FORMAT: u64 = 1;

pub(crate) trait At<T> {
    /// Puts the path in front of the error.
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| error.into().at(plugin_core::Printable(path.display())))
    }
}

pub(crate) fn invalid(message: impl std::fmt::Display) -> Error {
    Error::coded(code::INVALID, message)
}

pub(crate) fn hex(hasher: Sha256) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The checksum of a file.
pub(crate) fn sha256(path: &Path) -> Result<String> {
    let (mut file, mut hasher) = (File::open(path).at(path)?, Sha256::new());
    let mut buffer = vec![0; 64 << 10];
    while let read @ 1.. = file.read(&mut buffer).at(path)? {
        hasher.update(&buffer[..read]);
    }
    Ok(hex(hasher))
}

pub(crate) fn digest(value: &impl Serialize) -> String {
    hex(Sha256::new_with_prefix(serde_json::to_vec(value).unwrap_or_default()))
}

/// How programs and libraries start: on Windows, on macOS, and elsewhere.
pub(crate) const PE: &[u8] = b"MZ";
pub(crate) const MACH_O: [&[u8]; 3] =
    [b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];
pub(crate) const ELF: &[u8] = b"\x7fELF";
pub(crate) const BINARIES: &[&[u8]] = &[PE, MACH_O[0], MACH_O[1], MACH_O[2], ELF];

/// Whether the file starts with one of `magics`, each of up to four bytes.
pub(crate) fn starts_with(path: &Path, magics: &[&[u8]]) -> Result<bool> {
    let mut head = Vec::new();
    File::open(path).and_then(|file| file.take(4).read_to_end(&mut head)).at(path)?;
    Ok(magics.iter().any(|magic| head.starts_with(magic)))
}

/// Refuses a file whose format is not from the first version to the `newest`.
pub(crate) fn check_format(found: u64, newest: u64) -> Result<()> {
    let message = || {
        format!(
            "it has format version {found}, and this program knows version {newest}; upgrade the program"
        )
    };
    if (FORMAT..=newest).contains(&found) {
        Ok(())
    } else {
        Err(Error::coded(code::INCOMPATIBLE, message()))
    }
}

#[derive(Serialize)]
struct Versioned<T> {
    format: u64,
    #[serde(flatten)]
    content: T,
}

/// One of the store's own files.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read_json_up_to(path, FORMAT)
}

/// As [`read_json`], for a file whose format has versions up to the `newest`.
pub(crate) fn read_json_up_to<T: DeserializeOwned>(path: &Path, newest: u64) -> Result<Option<T>> {
    #[derive(serde::Deserialize)]
    struct Head {
        format: u64,
    }

    let read = || {
        let Some(text) = read_text(path, 32 << 20)? else { return Ok(None) };
        let damaged = |error| invalid(format_args!("it is damaged ({error}); delete it"));
        check_format(serde_json::from_str::<Head>(&text).map_err(damaged)?.format, newest)?;
        serde_json::from_str(&text).map(Some).map_err(damaged)
    };
    read().at(path)
}

pub(crate) fn to_json(content: &impl Serialize) -> Result<String> {
    to_json_as(FORMAT, content)
}

pub(crate) fn to_json_as(format: u64, content: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(&Versioned { format, content }).map_err(Error::wrap)? + "\n")
}

/// Replaces a file by renaming a new one from `scratch`, a folder on the same volume. A link is written
/// through, and an existing file keeps its mode.
pub(crate) fn replace(path: &Path, text: &str, scratch: &Path) -> Result<()> {
    replace_with(path, scratch, &mut text.as_bytes(), None)
}

/// As [`replace`]. With a `mode`, the file gets that one whatever it had.
pub(crate) fn replace_with(
    path: &Path,
    scratch: &Path,
    contents: &mut impl Read,
    mode: Option<u32>,
) -> Result<()> {
    let path = &dunce::canonicalize(path).unwrap_or_else(|_| path.into());
    let mut write = || -> io::Result<()> {
        let mut file = tempfile::Builder::new().prefix(".plugins-").tempfile_in(scratch)?;
        io::copy(contents, &mut file)?;
        match (fs::metadata(path), mode) {
            (Ok(old), None) => file.as_file().set_permissions(old.permissions())?,
            _ => set_mode(file.path(), mode.unwrap_or(0o644))?,
        }
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().at(path)
}

/// Makes a folder and its parents, writable by their owner alone whatever the umask.
pub(crate) fn make_dirs(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o755);
    builder.recursive(true).create(path)
}

/// Makes a new file that only its owner can write.
pub(crate) fn create(path: &Path, _mode: u32) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, _mode & 0o755 | 0o400);
    options.read(true).write(true).create_new(true).open(path)
}

#[cfg(unix)]
pub(crate) fn mode(about: &fs::Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::mode(about)
}

#[cfg(not(unix))]
pub(crate) fn mode(_: &fs::Metadata) -> u32 {
    0o644
}

pub(crate) fn set_mode(_path: &Path, _mode: u32) -> io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(_path, std::os::unix::fs::PermissionsExt::from_mode(_mode & 0o755))?;
    Ok(())
}

pub(crate) fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, link);
    #[cfg(windows)]
    return std::os::windows::fs::symlink_file(target, link);
}

/// Removes whatever is there, and never follows a link.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(about) if about.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

/// What is in a folder, by name. An absent folder is empty.
pub(crate) fn children(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = match fs::read_dir(dir) {
        Err(error)
            if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            Vec::new()
        }
        entries => {
            entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()).at(dir)?
        }
    };
    paths.sort();
    Ok(paths)
}

/// Everything under a folder, parents first. Links are not followed.
pub(crate) fn descendants(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut found = children(dir)?;
    let mut next = 0;
    while let Some(path) = found.get(next) {
        if path.symlink_metadata().at(path)?.is_dir() {
            found.extend(children(path)?);
        }
        next += 1;
    }
    Ok(found)
}

/// The path with exactly these bytes. Only Unix has names that are not Unicode.
pub(crate) fn path_from_bytes(bytes: &[u8]) -> Result<PathBuf> {
    #[cfg(unix)]
    return Ok(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into());
    #[cfg(not(unix))]
    return str::from_utf8(bytes).map(Into::into).map_err(|_| not_unicode(bytes));
}

/// The path as text, for a record that has to name it exactly.
pub(crate) fn path_text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| not_unicode(path.as_os_str().as_encoded_bytes()))
}

fn not_unicode(name: &[u8]) -> Error {
    invalid(format_args!("the name `{}` is not UTF-8; rename it", name.escape_ascii()))
}

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// The full path of a file that exists. A link's own name counts, so only its folder is resolved.
pub(crate) fn resolve_parent(path: &Path) -> Result<PathBuf> {
    let resolved = dunce::canonicalize(path).at(path)?;
    let parent = absolute(path).parent().and_then(|parent| dunce::canonicalize(parent).ok());
    Ok(parent.zip(path.file_name()).map_or(resolved, |(parent, name)| parent.join(name)))
}

/// `path` with `ending` after its whole name.
pub(crate) fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}
