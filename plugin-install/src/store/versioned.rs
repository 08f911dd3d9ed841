//! A folder that a host shares among all its projects, with its plugins at `NAME/VERSION/NAME`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use plugin_core::{Result, Version};
use serde::{Deserialize, Serialize};

use super::Store;
use crate::files;

/// `roots.json`: every such folder that has had a link. The host's environment picks one for each run,
/// and the links in the others must not lose their packages.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Roots {
    pub(super) roots: BTreeSet<PathBuf>,
}

/// The folder of a version, as in a key: `v1` or `v1-alpha`. A package with no version counts as `v1`.
pub(crate) fn slot(version: Option<&Version>) -> String {
    let Some(version) = version else { return "v1".into() };
    match version.pre.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default() {
        _ if version.pre.is_empty() => format!("v{}", version.major),
        "" => format!("v{}-{}", version.major, version.pre),
        stage => format!("v{}-{stage}", version.major),
    }
}

/// What only one package can have at a time: its name, or in a versioned folder `NAME/VERSION`.
pub(crate) fn seat(name: &str, link: &Path) -> String {
    let mut parts = link.iter().rev();
    match (parts.next(), parts.next(), parts.next()) {
        (Some(file), Some(slot), Some(dir)) if file == name && dir == name => {
            format!("{name}/{}", slot.display())
        }
        _ => name.into(),
    }
}

/// The folders that hold links. One that can't be read holds none.
pub(super) fn slots(root: &Path) -> Vec<PathBuf> {
    let children = |dir: &Path| files::children(dir).unwrap_or_default();
    children(root).iter().flat_map(|name| children(name)).collect()
}

impl Store {
    pub(super) fn roots(&self) -> Result<BTreeSet<PathBuf>> {
        Ok(files::read_json::<Roots>(&self.path("roots.json"))?.unwrap_or_default().roots)
    }
}
