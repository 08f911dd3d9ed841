use std::path::{Path, PathBuf};
use std::{env, fs, io};

use plugin_core::{Metadata, PluginInfo};

/// A host's own program, which tells its built-ins in a list that came from another process.
///
/// Files are compared by identity, so links and other spellings of a path make no difference. A
/// launcher that serves many programs is one file to this test: under rustup, `cargo-clippy` is
/// `cargo`. Ask such a host for its built-ins instead.
///
/// ```
/// use plugin_builtin_marker::HostBinary;
///
/// let host = HostBinary::current()?;
/// assert!(host.is(std::env::current_exe()?));
/// assert!(!host.is("/plugins/aws"));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct HostBinary(PathBuf);

impl HostBinary {
    /// The running program.
    ///
    /// # Errors
    /// If the system can't say where it is.
    pub fn current() -> io::Result<Self> {
        Self::at(env::current_exe()?)
    }

    /// The program at `command`. A bare name is looked up on `PATH`.
    ///
    /// # Errors
    /// If there is no such file.
    pub fn at(command: impl AsRef<Path>) -> io::Result<Self> {
        let command = command.as_ref();
        let missing = || {
            io::Error::new(io::ErrorKind::NotFound, format!("no program `{}`", command.display()))
        };
        fs::canonicalize(locate(command).ok_or_else(missing)?).map(Self)
    }

    /// Whether `command` is this program. A bare name is looked up on `PATH`.
    pub fn is(&self, command: impl AsRef<Path>) -> bool {
        let Some(file) = locate(command.as_ref()) else { return false };
        // Comparing identities opens both files, and a program may be executable yet unreadable.
        same_file::is_same_file(&self.0, &file)
            .unwrap_or_else(|_| fs::canonicalize(&file).is_ok_and(|file| file == self.0))
    }

    /// The plugin with "built in" derived from its command, whatever it claimed.
    pub fn mark(&self, plugin: &impl Metadata) -> PluginInfo {
        PluginInfo::of(plugin)
            .with_builtin(plugin.command().is_some_and(|command| self.is(command)))
    }
}

/// Only a regular file is returned, because opening a FIFO would hang.
fn locate(command: &Path) -> Option<PathBuf> {
    match command.parent() == Some(Path::new("")) {
        true => plugin_registry_input::locate(command),
        false => command.is_file().then(|| command.to_owned()),
    }
}
