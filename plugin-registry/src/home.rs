use std::env;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use plugin_core::{Error, Kind, Result};

/// Where a user's plugins for one host are kept.
///
/// It is `$PLUGCTL_HOME/HOST` if that variable is set. Otherwise it is `HOST` in the user's data
/// folder: `$XDG_DATA_HOME`, `~/.local/share`, or `%APPDATA%` on Windows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home(PathBuf);

impl Home {
    /// The standard home of `host`.
    ///
    /// # Errors
    /// If `host` is not one word, or the user has no home folder.
    pub fn of(host: &str) -> Result<Self> {
        // The grammar of a kind is that of a safe folder name.
        if host.parse::<Kind>().is_err() {
            let host = plugin_core::Printable(host);
            return Err(Error::new(format!("`{host}` is not a host's name, which is one word")));
        }
        let root = match env::var_os("PLUGCTL_HOME").filter(|root| !root.is_empty()) {
            Some(root) => PathBuf::from(root),
            None => etcetera::choose_base_strategy()
                .map_err(|_| Error::new("there is no home folder; set PLUGCTL_HOME"))?
                .data_dir(),
        };
        Ok(Self::at(root.join(host)))
    }

    /// A home in a folder of the caller's choice.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self(plugin_registry_input::absolute(&root.into()))
    }

    /// The folder itself.
    pub fn root(&self) -> &Path {
        &self.0
    }

    /// The folder of the user's libraries and executables.
    pub fn plugins(&self) -> PathBuf {
        self.0.join("plugins")
    }

    /// The folder of the user's commands.
    pub fn bin(&self) -> PathBuf {
        self.0.join("bin")
    }
}
