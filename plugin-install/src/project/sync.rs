//! Makes a project's links match its declarations and its lock.

use std::path::{Path, PathBuf};

use plugin_core::{Error, Result};

use super::goal::Goal;
use super::lock::{self, Pin};
use super::policy::{LockPolicy, check_policy};
use super::{Declaration, Project};
use crate::files::{self, At};
use crate::staging::{Staged, release_id};
use crate::store::{Link, Locked, lock_file};
use crate::{Action, Installer, Package, PackageChange, Report};

const PARALLEL_DOWNLOADS: usize = 8;

/// # Projects
impl Installer {
    /// Installs what a project declares, for that project alone, and writes its lock. One plugin that fails
    /// holds up no other.
    ///
    /// # Errors
    /// If the lock can't be read or written, or would change under [`LockPolicy::Locked`].
    pub fn sync(&self, project: &Project, policy: &LockPolicy) -> Result<Report> {
        self.sync_asking(project, policy, false, None)
    }

    pub(super) fn read_lock(&self, project: &Project) -> Result<Option<Vec<Pin>>> {
        lock::read(&project.lock_file, self.limits.document.saturating_mul(16))
    }

    /// Waits for other syncs of this project, and returns its folder of links.
    pub(super) fn take_turn(
        &self,
        project: &Project,
        will_edit: bool,
    ) -> Result<(PathBuf, Option<std::fs::File>)> {
        let dir = self.store.home.__project(&project.root);
        if self.dry_run {
            return Ok((dir, None));
        }
        files::make_dirs(&dir).at(&dir)?;
        let turn = lock_file(&dir.join(".lock"))?;
        if will_edit && project.document.as_ref().is_some_and(|document| !document.is_current()) {
            return Err(Error::new(
                "the project's file changed meanwhile, so it was left alone; run the command again",
            ));
        }
        Ok((dir, Some(turn)))
    }

    /// `edit` is a new declaration. It is written to the project's file only if that plugin installs.
    pub(super) fn sync_asking(
        &self,
        project: &Project,
        policy: &LockPolicy,
        ask: bool,
        edit: Option<&Declaration>,
    ) -> Result<Report> {
        self.begin();
        let (dir, _turn) = self.take_turn(project, edit.is_some())?;
        let stored = self.read_lock(project)?;
        let old = stored.as_deref().unwrap_or_default();
        check_policy(project, stored.as_deref(), policy)?;
        if matches!(policy, LockPolicy::UpgradeAll | LockPolicy::Upgrade(_)) {
            self.indexes().refresh(|_| true)?;
        }

        let mut report = Report::default();
        let (mut goals, mut met) = self.goals(project, old, policy, &mut report)?;
        // There is no use in asking for leave to install a part of what is needed.
        if ask && !report.errors.is_empty() {
            return Ok(report);
        }
        self.get_consent(project, &mut goals, ask, &mut report)?;
        if self.dry_run {
            self.foresee_sync(project, &goals, &dir, &mut report)?;
            return Ok(report);
        }

        let (staged, locked) = loop {
            let staged = self.stage_all(&goals, &self.links_for(&dir)?);
            let locked = self.store.lock()?;
            // Another process may have collected one that was in the store.
            if staged.iter().flatten().all(|(staged, _)| staged.package.file().is_file()) {
                break (staged, locked);
            }
        };
        self.record_profile(&locked)?;
        let (mut pins, mut spare): (Vec<Pin>, Vec<Pin>) =
            old.iter().cloned().partition(|pin| project.declares(&pin.name));
        let kept: Vec<_> = pins
            .iter()
            .chain(goals.iter().map(|goal| &goal.pin))
            .map(|pin| pin.package.clone())
            .collect();
        self.unlink_others(&dir, &mut report, |name| kept.iter().any(|kept| kept == name))?;
        for (goal, staged) in goals.iter().zip(staged) {
            let linked = staged.and_then(|(staged, granted)| {
                self.link_for(&locked, &staged.package, granted, &dir)
            });
            if linked.is_ok() {
                pins.retain(|pin| pin.name != goal.pin.name);
                pins.push(goal.pin.clone());
                met.push(&goal.pin.name);
            }
            report.push(linked);
        }
        self.unlink_others(&dir, &mut report, |name| pins.iter().any(|pin| pin.package == name))?;

        // A declaration that failed may be a locked one misspelt, whose version is not to be lost.
        let is_unknown = |name| !met.contains(&name) && pins.iter().all(|pin| pin.name != name);
        if project.declarations.iter().any(|declared| is_unknown(declared.name())) {
            spare.retain(|spare| pins.iter().all(|pin| pin.package != spare.package));
            pins.extend(spare);
        }
        pins.sort_by(|a, b| a.name.cmp(&b.name));
        let is_whole = report.errors.is_empty();
        if let Some(edit) = edit.filter(|edit| met.contains(&edit.name()))
            && let Some(mut document) = project.document.clone()
        {
            document.set(edit)?;
            document.save()?;
        }
        if pins != old || stored.is_none() && is_whole && !project.is_bare() {
            lock::write(&project.lock_file, &pins)?;
        }
        if is_whole {
            self.mark_synced(&locked, project, &pins, &dir)?;
        }
        self.tidy(&locked);
        Ok(report)
    }

    /// Each goal's package, and what the user grants it.
    fn stage_all(&self, goals: &[Goal], links: &[Link]) -> Vec<Result<(Staged, Vec<String>)>> {
        let staged = crate::parallel::map(goals, PARALLEL_DOWNLOADS, |goal| {
            let staged = self.stage(&goal.release)?;
            self.check_host(&staged.package.receipt).map(|()| staged)
        });
        let authorize = |staged: Staged| {
            let current = self.current(&self.seat(&staged.package.receipt), links)?;
            self.authorize(&staged.package, current.as_ref()).map(|granted| (staged, granted))
        };
        staged.into_iter().map(|staged| staged.and_then(authorize)).collect()
    }

    fn link_for(
        &self,
        locked: &Locked<'_>,
        staged: &Package,
        granted: Vec<String>,
        dir: &Path,
    ) -> Result<PackageChange> {
        let (links, path) = (self.links_for(dir)?, self.link_path(&staged.receipt, Some(dir)));
        // The declaration says which index owns the name here.
        let others: Vec<_> =
            links.iter().filter(|link| link.name != staged.name()).cloned().collect();
        self.check_neighbours(&staged.receipt, &path, &others)?;
        self.record_consent(locked, staged, &path, granted)?;
        if self.store.versioned.is_some() {
            return self.switch(locked, staged, &path, &links);
        }
        let current = self.current(staged.name(), &links)?;
        Ok(PackageChange::new(
            locked.link(&locked.publish(staged)?, &path, &links)?,
            current.as_ref(),
        ))
    }

    /// The links that the project whose own folder is `dir` uses.
    fn links_for(&self, dir: &Path) -> Result<Vec<Link>> {
        match self.store.versioned {
            Some(_) => self.user_links(),
            None => self.store.links(&[dir.into()]),
        }
    }

    /// Unlinks the packages that are not kept. A file that is no link of the store's is left alone.
    fn unlink_others(
        &self,
        dir: &Path,
        report: &mut Report,
        is_kept: impl Fn(&str) -> bool,
    ) -> Result<()> {
        for link in self.store.links(&[dir.into()])?.iter().filter(|link| !is_kept(&link.name)) {
            let package = self.store.linked(link).unwrap_or_default();
            if !self.dry_run {
                files::remove(&link.path).at(&link.path)?;
            }
            report.changes.extend(package.map(|package| PackageChange {
                action: Action::Removed,
                package,
                previous: None,
            }));
        }
        Ok(())
    }

    fn foresee_sync(
        &self,
        project: &Project,
        goals: &[Goal],
        dir: &Path,
        report: &mut Report,
    ) -> Result<()> {
        let links = self.links_for(dir)?;
        for Goal { release, .. } in goals {
            report.push(release.build_for(&self.platform).and_then(|build| {
                let (receipt, id) = (self.draft(release, build), release_id(release, build));
                self.check_host(&receipt)?;
                let current = self.current(&self.seat(&receipt), &links)?;
                let package = Package {
                    dir: self.store.package_dir(&release.name, &id),
                    link: None,
                    receipt,
                    id,
                };
                Ok(PackageChange::new(package, current.as_ref()))
            }));
        }
        self.unlink_others(dir, report, |name| {
            project.declares(name) || goals.iter().any(|goal| goal.pin.package == name)
        })
    }
}
