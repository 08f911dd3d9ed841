//! The changes to a store. Each is one rename, made while no other process can make one.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

use plugin_core::Result;
use plugin_registry_engine::Consent;
use serde::{Deserialize, Serialize};

use super::{Link, Package, Store, lock_file, seat, versioned};
use crate::files::{self, At, FORMAT};

/// The name of a link until it is renamed into place.
const FRESH_LINK: &str = ".plugin-link";

/// `history/NAME.json`.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct History {
    pub(super) earlier: Vec<String>,
}

pub(crate) struct Locked<'a> {
    pub(super) store: &'a Store,
    _lock: File,
}

impl<'a> Locked<'a> {
    pub(super) fn new(store: &'a Store) -> Result<Self> {
        let (tmp, format) = (store.path("tmp"), store.path("format"));
        files::make_dirs(&tmp).at(&tmp)?;
        let locked = Self { store, _lock: lock_file(&store.path("lock"))? };
        match files::read_text(&format, 64).at(&format)? {
            Some(text) => {
                files::check_format(text.trim().parse().unwrap_or(0), FORMAT).at(&format)?
            }
            None => files::replace(&format, &format!("{FORMAT}\n"), &tmp)?,
        }
        Ok(locked)
    }

    pub(crate) fn write(&self, path: &Path, content: &impl Serialize) -> Result<()> {
        path.parent().map_or(Ok(()), files::make_dirs).at(path)?;
        files::replace(path, &files::to_json(content)?, &self.store.path("tmp"))
    }

    /// As [`write`](Self::write), for a file that only its owner may read.
    pub(crate) fn write_private(&self, path: &Path, content: &impl Serialize) -> Result<()> {
        let json = files::to_json(content)?;
        files::replace_with(path, &self.store.path("tmp"), &mut json.as_bytes(), Some(0o600))
    }

    /// Deletes a folder, which is first moved aside so that nobody sees a part of it.
    pub(crate) fn discard(&self, dir: &Path) -> Result<()> {
        let aside = self.store.path("tmp").join("discarded");
        files::remove(&aside)
            .and_then(|()| fs::rename(dir, &aside))
            .and_then(|()| files::remove(&aside))
            .at(dir)
    }

    /// Moves a staged package into the store, unless it is there already.
    pub(crate) fn publish(&self, staged: &Package) -> Result<Package> {
        let (name, id) = (staged.name(), &staged.id);
        if let Some(package) = self.store.package(name, id)? {
            return Ok(package);
        }
        let dir = self.store.package_dir(name, id);
        if dir.exists() && dir != staged.dir {
            self.discard(&dir)?;
        }
        dir.parent()
            .map_or(Ok(()), files::make_dirs)
            .and_then(|()| fs::rename(&staged.dir, &dir))
            .at(&dir)?;
        Ok(Package { dir, ..staged.clone() })
    }

    /// Points `path` at a package, and drops the package's other links among `others`.
    pub(crate) fn link(&self, package: &Package, path: &Path, others: &[Link]) -> Result<Package> {
        let dir = path.parent().unwrap_or(path);
        files::make_dirs(dir).at(dir)?;
        self.store.versioned.iter().try_for_each(|root| self.remember_root(root))?;
        // A hidden name close by: the registry passes over it, and the rename stays on one volume. It is
        // kept out of a version's folder, where Kubebuilder fails on any hidden file.
        let fresh = self.store.versioned.as_deref().unwrap_or(dir).join(FRESH_LINK);
        let target = self.target(dir, &package.file());
        files::remove(&fresh)
            .and_then(|()| files::symlink(&target, &fresh))
            .and_then(|()| fs::rename(&fresh, path))
            .at(path)?;
        let seat = seat(package.name(), path);
        for other in others.iter().filter(|other| other.seat() == seat && other.path != path) {
            files::remove(&other.path).at(&other.path)?;
        }
        Ok(Package { link: Some(path.into()), ..package.clone() })
    }

    /// A relative path where that is sound, so that a home can be moved or copied into an image.
    fn target(&self, dir: &Path, file: &Path) -> PathBuf {
        let home = self.store.flat.as_deref().unwrap_or(self.store.home.root());
        let relative = || {
            let depth = dir
                .canonicalize()
                .ok()?
                .strip_prefix(home.canonicalize().ok()?)
                .ok()?
                .components()
                .count();
            Some(
                std::iter::repeat_n(Component::ParentDir, depth)
                    .collect::<PathBuf>()
                    .join(file.strip_prefix(home).ok()?),
            )
        };
        relative().unwrap_or_else(|| file.into())
    }

    /// Records the package in use, before it is replaced. If the switch then never happens, the one before
    /// it is still on the list.
    pub(crate) fn remember(&self, link: &Link) -> Result<()> {
        let older = self.store.history(&link.seat())?.into_iter().find(|id| *id != link.id);
        let earlier = [link.id.clone()].into_iter().chain(older).collect();
        self.write(&self.store.history_file(&link.seat()), &History { earlier })
    }

    /// Deletes the packages that no link and no rollback needs, and the grants of links that are gone.
    pub(crate) fn collect_garbage(&self) -> Result<()> {
        let store = self.store;
        let mut dirs = store.user_dirs();
        dirs.extend(store.roots()?.iter().flat_map(|root| versioned::slots(root)));
        let user = store.links(&dirs)?;
        let projects = store.links(&files::children(&store.path("projects"))?)?;
        let mut needed: HashSet<_> =
            user.iter().chain(&projects).map(|link| (link.name.clone(), link.id.clone())).collect();
        for file in files::children(&store.path("history"))? {
            match user.iter().find(|link| store.history_file(&link.seat()) == file) {
                Some(link) => needed.extend(
                    store
                        .history(&link.seat())?
                        .into_iter()
                        .find(|id| *id != link.id)
                        .map(|id| (link.name.clone(), id)),
                ),
                None => files::remove(&file).at(&file)?,
            }
        }
        for file in files::children(&Consent::folder(store.home.root()))? {
            let consent: Option<Consent> = files::read_json(&file).unwrap_or_default();
            if consent.is_some_and(|consent| !store.home.root().join(consent.link).is_symlink()) {
                files::remove(&file).at(&file)?;
            }
        }
        for (name, id) in store.published()?.into_iter().filter(|package| !needed.contains(package))
        {
            self.discard(&store.package_dir(&name, &id))?;
            // It fails while another version is there.
            let _ = fs::remove_dir(store.path("packages").join(name));
        }
        Ok(())
    }
}
