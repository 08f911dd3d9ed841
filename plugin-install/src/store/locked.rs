//! The changes to a store. Each is one rename, made while no other process can make one.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::Path;

use plugin_core::Result;
use plugin_registry_engine::Consent;
use serde::{Deserialize, Serialize};

use super::{Depth, Link, Package, Store, lock_file, versioned};
use crate::files::{self, At, FORMAT};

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
        let locked = Self { store, _lock: lock_file(&store.path("lock"), &*store.observer)? };
        // A file that holds no number is damaged, and is written again.
        match files::read_text(&format, 64)
            .unwrap_or_default()
            .and_then(|text| text.trim().parse().ok())
        {
            Some(found) => files::check_format(found, FORMAT).at(&format)?,
            None => files::replace(&format, &format!("{FORMAT}\n"), &tmp)?,
        }
        Ok(locked)
    }

    pub(crate) fn store(&self) -> &'a Store {
        self.store
    }

    pub(crate) fn write(&self, path: &Path, content: &impl Serialize) -> Result<()> {
        path.parent().map_or(Ok(()), files::make_dirs).at(path)?;
        files::replace(path, &files::to_json(content)?, &self.store.path("tmp"))
    }

    /// As [`write`](Self::write), in this version of the file's format. Only its owner may read a private file.
    pub(crate) fn write_as(
        &self,
        path: &Path,
        format: u64,
        is_private: bool,
        content: &impl Serialize,
    ) -> Result<()> {
        let json = files::to_json_as(format, content)?;
        files::replace_with(
            path,
            &self.store.path("tmp"),
            &mut json.as_bytes(),
            is_private.then_some(0o600),
        )
    }

    /// Moves a package into the store, unless a whole copy with the same signer is there already. Only
    /// `Verified::publish` calls this.
    pub(crate) fn move_in(&self, staged: &Package) -> Result<Package> {
        let (name, id) = (staged.name(), &staged.id);
        let is_whole = |package: &Package| {
            package.dir == staged.dir
                || package.receipt.has_digests
                    && package.signer() == staged.signer()
                    && package.damage(Depth::Contents).is_none()
        };
        if let Some(package) = self.store.package(name, id)?.filter(is_whole) {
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

    /// Deletes a folder, which is first moved aside so that nobody sees a part of it.
    pub(crate) fn discard(&self, dir: &Path) -> Result<()> {
        let aside = self.store.path("tmp").join("discarded");
        files::remove(&aside)
            .and_then(|()| fs::rename(dir, &aside))
            .and_then(|()| files::remove(&aside))
            .at(dir)
    }

    /// Records the package in use, before it is replaced. If the switch then never happens, the one before
    /// it is still on the list.
    pub(crate) fn remember(&self, link: &Link) -> Result<()> {
        let older = self.store.history(&link.seat())?.into_iter().find(|id| *id != link.id);
        let earlier = [link.id.clone()].into_iter().chain(older).collect();
        self.write(&self.store.history_file(&link.seat()), &History { earlier })
    }

    /// Deletes the packages that no link and no rollback needs, and what belonged to links that are gone.
    pub(crate) fn collect_garbage(&self) -> Result<()> {
        let store = self.store;
        let mut dirs = store.user_dirs();
        dirs.extend(store.roots()?.iter().flat_map(|root| versioned::slots(root)));
        let (user, projects) =
            (store.all_links(&dirs)?, store.all_links(&files::children(&store.path("projects"))?)?);
        let (helpers, plugins): (Vec<_>, Vec<_>) =
            user.iter().chain(&projects).partition(|link| link.is_helper());
        let placed: HashSet<_> =
            plugins.iter().map(|link| (link.path.parent(), &link.name, &link.id)).collect();
        for orphan in helpers
            .iter()
            .filter(|link| !placed.contains(&(link.path.parent(), &link.name, &link.id)))
        {
            files::remove(&orphan.path).at(&orphan.path)?;
        }
        let mut needed: HashSet<_> =
            plugins.iter().map(|link| (link.name.clone(), link.id.clone())).collect();
        let by_history: HashMap<_, _> = user
            .iter()
            .filter(|link| !link.is_helper())
            .rev()
            .map(|link| (store.history_file(&link.seat()), link))
            .collect();
        self.keep_pins(|seat| by_history.contains_key(&store.history_file(seat)))?;
        for file in files::children(&store.path("history"))? {
            match by_history.get(&file).filter(|_| files::read_json::<History>(&file).is_ok()) {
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
            if consent
                .is_none_or(|consent| store.link(&store.home.root().join(consent.link)).is_none())
            {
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

impl Locked<'_> {
    pub(super) fn remember_root(&self, root: &Path) -> Result<()> {
        let mut roots = super::unless_damaged(self.store.roots().map(Some))?.unwrap_or_default();
        match roots.insert(root.into()) {
            true => self.write(&self.store.path("roots.json"), &versioned::Roots { roots }),
            false => Ok(()),
        }
    }
}
