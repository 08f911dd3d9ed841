//! The parts of a host's home that the registry and the installer both know.
//!
//! A plugin is installed when a link to it is in a folder that the registry reads. Making a symbolic link takes a
//! special right on Windows. So there a link is a small text file, whose first line names its target.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::path::stable_name;

/// How a link that is a text file starts. The line is a comment in a batch file, so a command's link can be run.
pub const TEXT_LINK: &str = "@rem plugin-link: ";

/// The folder of the links that were synced for the project at `root`. It is outside the project, so that a cloned
/// repository can't bring plugins along.
pub fn project_links(home: &Path, root: &Path) -> PathBuf {
    let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
    home.join("plugin-store").join("projects").join(stable_name(&root))
}

/// The folder that `env` puts on `PATH`. Its files stand for plugins, and are none themselves.
pub fn shims(home: &Path) -> PathBuf {
    home.join("shims")
}

/// The target of a link of either kind, as it is written.
pub fn read_link(path: &Path) -> Option<PathBuf> {
    fs::read_link(path).ok().or_else(|| read_text_link(path))
}

/// The file that a link leads to, if it is a text file. The system does not follow those.
pub fn follow_text_link(path: &Path) -> Option<PathBuf> {
    Some(crate::absolute(&path.parent()?.join(read_text_link(path)?)))
}

fn read_text_link(path: &Path) -> Option<PathBuf> {
    let mut text = String::new();
    cfg!(windows).then(|| File::open(path))?.ok()?.take(4096).read_to_string(&mut text).ok()?;
    Some(text.lines().next()?.strip_prefix(TEXT_LINK)?.into())
}

/// A file's name or path in one letter case, where the system takes any.
pub fn fold_case(path: &Path) -> PathBuf {
    if cfg!(windows) { path.as_os_str().to_ascii_lowercase().into() } else { path.into() }
}
