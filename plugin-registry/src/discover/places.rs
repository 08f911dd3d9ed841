//! From what the host asked for to the folders to read.

use std::env;
use std::path::{Path, PathBuf};

use plugin_registry_input::{absolute, layout, path_dirs};

use crate::host_settings::HostSettings;
use crate::origin::Origin;

/// Some folders that the host has asked for.
#[derive(Clone)]
pub(crate) enum Place {
    Dir(PathBuf),
    BinDir(PathBuf),
    Project,
    Variable,
    User,
    Path,
}

impl Place {
    /// Its folders, in order. This is the only code that reads the environment for a registry.
    pub(crate) fn folders(&self, settings: &HostSettings) -> Vec<(PathBuf, Origin)> {
        let (folders, origin) = match self {
            Self::Dir(dir) => (vec![absolute(dir)], Origin::Dir),
            Self::BinDir(dir) => (vec![absolute(dir)], Origin::Path),
            Self::Project => {
                let both = settings.project_root().zip(settings.home().ok());
                (
                    both.map(|(root, home)| layout::project_links(home.root(), &root))
                        .into_iter()
                        .collect(),
                    Origin::Project,
                )
            }
            Self::Variable => {
                let host = settings
                    .host()
                    .to_ascii_uppercase()
                    .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                let value = env::var_os(format!("{host}_PLUGIN_PATH")).unwrap_or_default();
                let dirs = env::split_paths(&value).filter(|dir| dir != Path::new(""));
                (dirs.map(|dir| absolute(&dir)).collect(), Origin::Dir)
            }
            Self::User => {
                let home = settings.home().into_iter();
                (home.flat_map(|home| [home.plugins(), home.bin()]).collect(), Origin::User)
            }
            Self::Path => {
                let shims = settings.home().ok().map(|home| layout::shims(home.root()));
                (
                    path_dirs().into_iter().filter(|dir| Some(dir) != shims.as_ref()).collect(),
                    Origin::Path,
                )
            }
        };
        folders.into_iter().map(|folder| (folder, origin)).collect()
    }
}
