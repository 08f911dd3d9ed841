//! From what the host asked for to the folders and files to read.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt};

pub(crate) use plugin_registry_input::absolute;
use plugin_registry_input::path_dirs;

use crate::{Home, Source};

/// Which of a registry's sources a plugin came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// The host links it in or registers it.
    Builtin,
    /// A plugin folder that the host or its environment variable names.
    Dir,
    /// A file that the host names.
    File,
    /// The project's locked plugins.
    Project,
    /// The user's installed plugins.
    User,
    /// `PATH`, or a folder like it, where other programs install things.
    Path,
    /// A [`Source`] of the host's own.
    Custom,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Builtin => "built in",
            Self::Dir => "a plugin folder",
            Self::File => "a file that the host names",
            Self::Project => "the project's plugins",
            Self::User => "the user's plugins",
            Self::Path => "PATH",
            Self::Custom => "a source of the host's own",
        })
    }
}

#[derive(Clone)]
pub(crate) enum Place {
    Dir(PathBuf),
    BinDir(PathBuf),
    File(PathBuf),
    Project,
    Variable,
    User,
    Path,
    Custom(Arc<dyn Source>),
}

/// What the standard places depend on.
#[derive(Clone, Debug)]
pub(crate) struct Bearings {
    pub(crate) home: Option<Home>,
    pub(crate) project_file: String,
    pub(crate) project_root: Option<PathBuf>,
}

impl Bearings {
    pub(crate) fn home(&self, host: &str) -> plugin_core::Result<Home> {
        self.home.clone().map_or_else(|| Home::of(host), Ok)
    }

    pub(crate) fn project_root(&self) -> Option<PathBuf> {
        self.project_root.as_deref().map(absolute).or_else(|| {
            let here = env::current_dir().ok()?;
            here.ancestors().find(|dir| dir.join(&self.project_file).is_file()).map(Into::into)
        })
    }
}

impl Place {
    /// Its folders, in order. This is the only code that reads the environment for a registry.
    pub(crate) fn folders(&self, host: &str, bearings: &Bearings) -> Vec<(PathBuf, Origin)> {
        let (folders, origin) = match self {
            Self::Dir(dir) => (vec![absolute(dir)], Origin::Dir),
            Self::BinDir(dir) => (vec![absolute(dir)], Origin::Path),
            Self::File(_) | Self::Custom(_) => return Vec::new(),
            Self::Project => {
                let both = bearings.project_root().zip(bearings.home(host).ok());
                (
                    both.map(|(root, home)| home.__project(&root)).into_iter().collect(),
                    Origin::Project,
                )
            }
            Self::Variable => {
                let host =
                    host.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                let value = env::var_os(format!("{host}_PLUGIN_PATH")).unwrap_or_default();
                let dirs = env::split_paths(&value).filter(|dir| dir != Path::new(""));
                (dirs.map(|dir| absolute(&dir)).collect(), Origin::Dir)
            }
            Self::User => {
                let home = bearings.home(host).into_iter();
                (home.flat_map(|home| [home.plugins(), home.bin()]).collect(), Origin::User)
            }
            Self::Path => (path_dirs(), Origin::Path),
        };
        folders.into_iter().map(|folder| (folder, origin)).collect()
    }
}
