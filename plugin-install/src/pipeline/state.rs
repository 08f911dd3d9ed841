//! What is linked for one owner.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use plugin_core::{Metadata, Result};

use crate::store::{Link, Store};
use crate::{Installer, Package};

/// A link, and its package unless that is damaged.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Linked {
    pub(crate) link: Link,
    pub(crate) package: Option<Package>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    by_path: BTreeMap<PathBuf, Linked>,
    /// The paths that have had a package or a plugin of each name.
    by_name: HashMap<String, BTreeSet<PathBuf>>,
}

impl State {
    /// The links of the project whose folder of links this is, or else the user's.
    pub(crate) fn read(installer: &Installer, project_dir: Option<&Path>) -> Result<Self> {
        let store: &Store = &installer.store;
        let dirs = project_dir
            .filter(|_| store.versioned.is_none())
            .map_or_else(|| store.user_dirs(), |dir| vec![dir.into()]);
        let mut state = Self::default();
        for link in store.links(&dirs)? {
            state.insert(Linked { package: store.linked(&link)?, link });
        }
        Ok(state)
    }

    pub(crate) fn insert(&mut self, linked: Linked) {
        let plugins = linked.package.iter().flat_map(Package::plugins).map(Metadata::name);
        for name in plugins.chain([&*linked.link.name]) {
            self.by_name.entry(name.into()).or_default().insert(linked.link.path.clone());
        }
        self.by_path.insert(linked.link.path.clone(), linked);
    }

    pub(crate) fn remove(&mut self, path: &Path) {
        self.by_path.remove(path);
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Linked> {
        self.by_path.values()
    }

    pub(crate) fn at(&self, path: &Path) -> Option<&Linked> {
        self.by_path.get(path)
    }

    /// The links that may have a package or a plugin of this name.
    pub(crate) fn near(&self, name: &str) -> impl Iterator<Item = &Linked> + use<'_> {
        self.by_name.get(name).into_iter().flatten().filter_map(|path| self.by_path.get(path))
    }

    /// The linked packages of this name. A versioned folder may have several.
    pub(crate) fn packages<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Package> {
        self.near(name)
            .filter_map(|linked| linked.package.as_ref())
            .filter(move |package| package.name() == name)
    }

    /// The package in this [seat](crate::store::seat).
    pub(crate) fn current(&self, seat: &str) -> Option<&Package> {
        self.near(seat.split('/').next()?)
            .find(|linked| linked.link.seat() == seat)?
            .package
            .as_ref()
    }
}
