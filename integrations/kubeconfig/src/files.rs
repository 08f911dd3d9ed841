//! Finds and merges the kubeconfig files, by client-go's rules.

use std::env;
use std::path::{Path, PathBuf};

use kube::config::{Kubeconfig, KubeconfigError};
use plugin_core::{Error, Result};

/// The files that were looked for, and what those that exist say together.
pub(crate) struct Files {
    pub(crate) paths: Vec<PathBuf>,
    /// Whether `KUBECONFIG` named them.
    pub(crate) are_from_variable: bool,
    pub(crate) merged: Kubeconfig,
}

impl Files {
    /// Reads `explicit`, or else the list in `KUBECONFIG`, or else `~/.kube/config`. Only `explicit` has to
    /// exist. Where two files set one thing, the first wins.
    pub(crate) fn read(explicit: Option<&Path>) -> Result<Self> {
        let list = env::var_os("KUBECONFIG").filter(|list| !list.is_empty() && explicit.is_none());
        let paths: Vec<PathBuf> = match (explicit, &list) {
            (Some(file), _) => vec![file.into()],
            (None, Some(list)) => {
                env::split_paths(list).filter(|path| !path.as_os_str().is_empty()).collect()
            }
            (None, None) => {
                env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect()
            }
        };
        let mut merged = Kubeconfig::default();
        for path in &paths {
            let fault =
                |cause: &dyn std::fmt::Display| Error::new(format!("{}: {cause}", path.display()));
            let mut next = match Kubeconfig::read_from(path) {
                Ok(next) => next,
                Err(KubeconfigError::ReadConfig(error, _)) => match error.kind() {
                    std::io::ErrorKind::NotFound if explicit.is_none() => continue,
                    _ => return Err(fault(&error)),
                },
                // The lines round the fault may hold a token, so they are not quoted.
                Err(KubeconfigError::Parse(error)) => return Err(fault(error.without_snippet())),
                Err(error) => return Err(fault(&error)),
            };
            // kubectl writes an empty one into a file that has none.
            next.current_context.take_if(|name| name.is_empty());
            (next.kind, next.api_version) = (None, None);
            merged = merged.merge(next).map_err(|error| fault(&error))?;
        }
        Ok(Self { paths, are_from_variable: list.is_some(), merged })
    }

    /// The paths, for a message.
    pub(crate) fn names(&self) -> String {
        let names: Vec<_> = self.paths.iter().map(|path| path.display().to_string()).collect();
        if names.is_empty() { "the kubeconfig".into() } else { names.join(" and ") }
    }
}
