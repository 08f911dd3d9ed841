//! Makes a project's links match its declarations and its lock.

use std::path::{Path, PathBuf};

use plugin_core::{Error, Result, code};
use serde::{Deserialize, Serialize};

use super::Project;
use super::goal::{Goal, check_policy, must_not_change, satisfies};
use super::lock::{self, Pin};
use crate::files::{self, At, invalid};
use crate::staging::{Staged, release_id};
use crate::store::{Link, Locked, lock_file};
use crate::{Action, Installer, Package, PackageChange, Report};

const PARALLEL_DOWNLOADS: usize = 8;

/// How [`Installer::sync`] treats the lock.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LockPolicy {
    /// Keep each locked version that still fits, and lock the rest.
    #[default]
    Fill,
    /// Fail if the lock would change, as `--locked` does.
    Locked,
    /// Move every plugin to its newest version that fits.
    UpgradeAll,
    /// Move this one.
    Upgrade(String),
}

/// `.synced.json` among a project's links: what the user last agreed to.
#[derive(PartialEq, Serialize, Deserialize)]
struct Synced {
    root: String,
    digest: String,
    packages: Vec<(String, String)>,
}

/// # Projects
impl Installer {
    /// Installs what a project declares, for that project alone, and writes its lock. One plugin that fails
    /// holds up no other.
    ///
    /// # Errors
    /// If the lock can't be read or written, or would change under [`LockPolicy::Locked`].
    pub fn sync(&self, project: &Project, policy: &LockPolicy) -> Result<Report> {
        self.sync_asking(project, policy, false)
    }

    /// Installs what a project declares if that is not done yet; call it before building the registry.
    ///
    /// When nothing has changed since the last sync it reads a few small files. Otherwise it asks the
    /// [`Observer`](crate::Observer), because a cloned repository must not run code unasked.
    ///
    /// # Errors
    /// [`code::REFUSED`] without a yes, or the first error of the sync.
    pub fn ensure(&self, project: &Project) -> Result<Vec<PackageChange>> {
        if self.is_synced(project)? {
            return Ok(Vec::new());
        }
        let (last, now) = self.last_and_now(project)?;
        let is_new = last.is_none_or(|last| last.digest != now.digest);
        let Report { changes, errors } = self.sync_asking(project, &LockPolicy::Fill, is_new)?;
        errors.into_iter().next().map_or(Ok(changes), Err)
    }

    /// Whether the project's declarations, its lock and its links are as the last sync left them.
    ///
    /// # Errors
    /// If its lock can't be read.
    pub fn is_synced(&self, project: &Project) -> Result<bool> {
        if self.store.versioned.is_some() {
            return self.has_all(project, &self.read_lock(project)?.unwrap_or_default());
        }
        let (last, now) = self.last_and_now(project)?;
        let is_whole = now
            .packages
            .iter()
            .all(|(name, id)| matches!(self.store.package(name, id), Ok(Some(_))));
        Ok(last.map_or(project.declarations.is_empty(), |last| last == now && is_whole))
    }

    /// Takes a package out of a project: its declaration, its place in the lock, and its link.
    ///
    /// # Errors
    /// If the project does not have it, or its declarations are the host's own.
    pub fn undeclare(&self, project: &Project, package: &str) -> Result<()> {
        if project.document.is_none() || project.implied.iter().any(|name| name == package) {
            return Err(Error::new(format!(
                "`{package}` is declared in the project's configuration; take it out there, then `sync`"
            )));
        }
        let is_locked = self.read_lock(project)?.iter().flatten().any(|pin| pin.package == package);
        let is_linked = self
            .store
            .links(&[self.store.home.__project(&project.root)])?
            .iter()
            .any(|link| link.name == package);
        if !is_locked
            && !is_linked
            && project.declarations.iter().all(|declared| declared.name() != package)
        {
            return Err(Error::coded(
                code::NOT_FOUND,
                format!("the project does not declare `{package}`"),
            ));
        } else if self.dry_run {
            return Ok(());
        }
        let (dir, _turn) = self.take_turn(project)?;
        let (mut project, mut pins) =
            (project.clone(), self.read_lock(project)?.unwrap_or_default());
        let was_synced = self.is_synced(&project)?;
        let gone: Vec<_> =
            pins.extract_if(.., |pin| pin.package == package || pin.name == package).collect();
        let package = gone.first().map_or(package, |pin| &pin.package);
        gone.iter().map(|pin| &*pin.name).chain([package]).for_each(|name| project.undeclare(name));
        project.document.iter().try_for_each(|document| document.save())?;
        lock::write(&project.lock_file, &pins)?;
        let locked = self.store.lock()?;
        for link in
            self.store.links(std::slice::from_ref(&dir))?.iter().filter(|link| link.name == package)
        {
            files::remove(&link.path).at(&link.path)?;
        }
        if was_synced {
            self.mark_synced(&locked, &project, &pins, &dir)?;
        }
        self.tidy(&locked);
        Ok(())
    }

    fn read_lock(&self, project: &Project) -> Result<Option<Vec<Pin>>> {
        lock::read(&project.lock_file, self.limits.document.saturating_mul(16))
    }

    fn state(&self, project: &Project, pins: &[Pin], links: &[Link]) -> Synced {
        let mut declared: Vec<_> = project.declarations.iter().map(ToString::to_string).collect();
        declared.sort();
        Synced {
            root: project.root.canonicalize().unwrap_or_default().to_string_lossy().into(),
            digest: files::digest(&(declared, pins, self.platform.to_string())),
            packages: links.iter().map(|link| (link.name.clone(), link.id.clone())).collect(),
        }
    }

    fn last_and_now(&self, project: &Project) -> Result<(Option<Synced>, Synced)> {
        let dir = self.store.home.__project(&project.root);
        let last = files::read_json(&dir.join(".synced.json")).unwrap_or_default();
        Ok((
            last,
            self.state(
                project,
                &self.read_lock(project)?.unwrap_or_default(),
                &self.store.links(&[dir])?,
            ),
        ))
    }

    fn mark_synced(
        &self,
        locked: &Locked<'_>,
        project: &Project,
        pins: &[Pin],
        dir: &Path,
    ) -> Result<()> {
        locked.write(
            &dir.join(".synced.json"),
            &self.state(project, pins, &self.store.links(&[dir.into()])?),
        )
    }

    /// Waits for other syncs of this project, and returns its folder of links.
    fn take_turn(&self, project: &Project) -> Result<(PathBuf, Option<std::fs::File>)> {
        let dir = self.store.home.__project(&project.root);
        if self.dry_run {
            return Ok((dir, None));
        }
        files::make_dirs(&dir).at(&dir)?;
        let turn = lock_file(&dir.join(".lock"))?;
        if project.document.as_ref().is_some_and(|document| !document.is_current()) {
            return Err(Error::new(
                "the project's file changed meanwhile, so it was left alone; run the command again",
            ));
        }
        Ok((dir, Some(turn)))
    }

    fn sync_asking(&self, project: &Project, policy: &LockPolicy, ask: bool) -> Result<Report> {
        self.begin();
        let (dir, _turn) = self.take_turn(project)?;
        let stored = self.read_lock(project)?;
        let old = stored.as_deref().unwrap_or_default();
        check_policy(project, stored.as_deref(), policy)?;
        if matches!(policy, LockPolicy::UpgradeAll | LockPolicy::Upgrade(_)) {
            self.indexes().refresh(|_| true)?;
        }

        let mut report = Report::default();
        let mut goals: Vec<Goal> = Vec::new();
        for declaration in &project.declarations {
            let pin = old
                .iter()
                .find(|pin| pin.name == declaration.name() && satisfies(pin, declaration));
            let is_moved = *policy == LockPolicy::UpgradeAll
                || matches!(policy, LockPolicy::Upgrade(name) if pin.is_some_and(|pin| [&pin.name, &pin.package].contains(&name)));
            let present = self.present(declaration)?.filter(|_| pin.is_none() && !is_moved);
            let goal = match present.map(|present| self.release_of(&present)) {
                None => self.goal(project, declaration, pin.filter(|_| !is_moved)),
                Some(Some(release)) => Ok(Goal::new(declaration, release)),
                Some(None) => {
                    self.observer.warn(&format!(
                        "`{declaration}` is installed, but not from an index, so it is not locked"
                    ));
                    continue;
                }
            };
            let has_seat = |goal: Goal| match is_moved {
                true => Ok(goal),
                false => self.check_seat(&goal.release).map(|()| goal),
            };
            match goal.and_then(has_seat) {
                Ok(goal) if *policy == LockPolicy::Locked && pin != Some(&goal.pin) => {
                    let why =
                        format!("it has no build of `{}` for {}", goal.pin.name, self.platform);
                    return Err(must_not_change(project, &why));
                }
                Ok(goal)
                    if goals.iter().any(|other| {
                        other.pin.package == goal.pin.package && other.release != goal.release
                    }) =>
                {
                    report.errors.push(invalid(format_args!(
                        "two declarations want different releases of `{}`; keep one",
                        goal.pin.package
                    )));
                }
                Ok(goal) => goals.push(goal),
                Err(error) => report.errors.push(error),
            }
        }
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
            let staged = self.stage_all(&goals);
            let locked = self.store.lock()?;
            // Another process may have collected one that was in the store.
            if staged.iter().flatten().all(|staged| staged.package.file().is_file()) {
                break (staged, locked);
            }
        };
        self.record_profile(&locked)?;
        let mut pins: Vec<Pin> = old
            .iter()
            .filter(|pin| project.declarations.iter().any(|declared| declared.name() == pin.name))
            .cloned()
            .collect();
        let kept: Vec<_> = pins
            .iter()
            .chain(goals.iter().map(|goal| &goal.pin))
            .map(|pin| pin.package.clone())
            .collect();
        self.unlink_others(&dir, &mut report, |name| kept.iter().any(|kept| kept == name))?;
        for (goal, staged) in goals.iter().zip(staged) {
            let linked = staged.and_then(|staged| self.link_for(&locked, &staged.package, &dir));
            if linked.is_ok() {
                pins.retain(|pin| pin.name != goal.pin.name);
                pins.push(goal.pin.clone());
            }
            report.push(linked);
        }
        self.unlink_others(&dir, &mut report, |name| pins.iter().any(|pin| pin.package == name))?;

        pins.sort_by(|a, b| a.name.cmp(&b.name));
        let is_whole = report.errors.is_empty();
        project.document.iter().filter(|_| is_whole).try_for_each(|document| document.save())?;
        if pins != old || stored.is_none() && is_whole && !project.is_bare() {
            lock::write(&project.lock_file, &pins)?;
        }
        if is_whole {
            self.mark_synced(&locked, project, &pins, &dir)?;
        }
        self.tidy(&locked);
        Ok(report)
    }

    fn stage_all(&self, goals: &[Goal]) -> Vec<Result<Staged>> {
        crate::parallel::map(goals, PARALLEL_DOWNLOADS, |goal| {
            let staged = self.stage(&goal.release)?;
            self.check_host(&staged.package.receipt).map(|()| staged)
        })
    }

    fn link_for(&self, locked: &Locked<'_>, staged: &Package, dir: &Path) -> Result<PackageChange> {
        let (links, path) = (self.links_for(dir)?, self.link_path(&staged.receipt, Some(dir)));
        // The declaration says which index owns the name here.
        let others: Vec<_> =
            links.iter().filter(|link| link.name != staged.name()).cloned().collect();
        self.check_neighbours(&staged.receipt, &path, &others)?;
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
        let is_declared =
            |name: &str| project.declarations.iter().any(|declared| declared.name() == name);
        self.unlink_others(dir, report, |name| {
            is_declared(name) || goals.iter().any(|goal| goal.pin.package == name)
        })
    }
}
