//! Makes a project's links match its declarations and its lock.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use plugin_core::{Error, Result};

use super::document::{Document, write_beside};
use super::goal::Goals;
use super::lock::{self, Pin};
use super::policy::{LockPolicy, check_policy};
use super::{Declaration, Project};
use crate::files::{self, At};
use crate::pipeline::{Owner, Pipeline, Source, State};
use crate::signature::Expectation;
use crate::store::{Locked, lock_file};
use crate::{Installer, Package, Report};

/// Why a project is synced.
#[derive(Clone, Copy)]
pub(super) enum Occasion<'a> {
    Asked,
    /// The user has not asked for it, and must agree.
    OnDemand,
    /// The user has `named` these. The `edits` are those that the project's file does not have yet. Each is written
    /// there only if that plugin installs.
    Declaring {
        named: &'a [Declaration],
        edits: &'a [Declaration],
    },
}

/// # Projects
impl Installer {
    /// Installs what a project declares, for that project alone, and writes its lock. One plugin that fails
    /// holds up no other.
    ///
    /// # Errors
    /// If the lock can't be read or written, or would change under [`LockPolicy::Locked`].
    pub fn sync(&self, project: &Project, policy: &LockPolicy) -> Result<Report> {
        self.begin();
        self.sync_asking(project, policy, Occasion::Asked)
    }

    pub(super) fn read_lock(&self, project: &Project) -> Result<Option<Vec<Pin>>> {
        lock::read(&project.lock_file, self.limits.document)
    }

    /// Waits for other syncs of this project, and returns its folder of links.
    pub(super) fn take_turn(
        &self,
        project: &Project,
        will_edit: bool,
    ) -> Result<(PathBuf, Option<File>)> {
        let dir = self.store.project_dir(&project.root);
        if self.dry_run {
            return Ok((dir, None));
        }
        files::make_dirs(&dir).at(&dir)?;
        let turn = lock_file(&dir.join(".lock"), &*self.observer)?;
        if will_edit && project.document.as_ref().is_some_and(|document| !document.is_current()) {
            return Err(Error::new(
                "the project's file changed meanwhile, so it was left alone; run the command again",
            ));
        }
        // `gc` finds the project by this, even if it has never been synced whole.
        let (record, root) =
            (dir.join(".project.json"), project.root.canonicalize().unwrap_or_default());
        if !matches!(files::read_json::<serde::de::IgnoredAny>(&record), Ok(Some(_))) {
            files::replace(
                &record,
                &files::to_json(&BTreeMap::from([("root", root.to_string_lossy())]))?,
                &dir,
            )?;
        }
        Ok((dir, Some(turn)))
    }

    pub(super) fn sync_asking(
        &self,
        project: &Project,
        policy: &LockPolicy,
        occasion: Occasion<'_>,
    ) -> Result<Report> {
        let ask = matches!(occasion, Occasion::OnDemand);
        let (named, edits) = match occasion {
            Occasion::Declaring { named, edits } => (named, edits),
            _ => (&[][..], &[][..]),
        };
        let (dir, _turn) = self.take_turn(project, !edits.is_empty())?;
        let (old, state) = (self.read_lock(project)?, State::read(self, Some(&dir))?);
        check_policy(project, old.as_deref(), policy)?;
        if matches!(policy, LockPolicy::UpgradeAll | LockPolicy::Upgrade(_)) {
            self.indexes().refresh(|_| true)?;
        }
        let mut goals = self.goals(
            project,
            old.as_deref().unwrap_or_default(),
            policy,
            &state,
            !edits.is_empty(),
            named,
        )?;
        // There is no use in asking for leave to install a part of what is needed.
        if ask && !goals.errors.is_empty() {
            return Ok(Report { changes: Vec::new(), errors: goals.errors });
        }
        self.get_consent(project, &mut goals.wanted, ask, &mut goals.errors)?;

        let sources = goals
            .wanted
            .iter()
            .map(|goal| Ok(Source::Release(goal.release.clone().into(), goal.copy.clone())))
            .collect();
        let owner = Syncing {
            installer: self,
            project,
            dir,
            old,
            goals,
            edits,
            is_frozen: *policy == LockPolicy::Locked,
            written: RefCell::default(),
        };
        let mut report = Pipeline { installer: self, owner: &owner, state: &state }.run(sources)?;
        report.errors.splice(..0, owner.goals.errors);
        Ok(report)
    }
}

/// A project, as the owner of the links that the pipeline changes. Its sources are the wanted goals.
struct Syncing<'a> {
    installer: &'a Installer,
    project: &'a Project,
    dir: PathBuf,
    /// The lock, if there is one.
    old: Option<Vec<Pin>>,
    goals: Goals<'a>,
    edits: &'a [Declaration],
    is_frozen: bool,
    /// The lock as it now is.
    written: RefCell<Vec<Pin>>,
}

impl Syncing<'_> {
    /// A signer makes the lock format 2, which release 0.1 refuses. So one is recorded only if the user has named a
    /// key, or if the lock has that format and is being written anyway.
    fn add_signers(&self, pins: &mut [Pin], packages: &[Option<&Package>]) {
        let done = || {
            self.goals
                .wanted
                .iter()
                .zip(packages)
                .filter_map(|(goal, package)| Some((goal, (*package)?)))
        };
        let is_named =
            self.installer.key.is_some() && done().any(|(goal, _)| !goal.expected.is_bystander);
        let is_free = self.old.as_deref() != Some(pins) && pins.iter().any(Pin::needs_format_2);
        if self.is_frozen || !is_named && !is_free {
            return;
        }
        for (goal, package) in done() {
            if let Ok(at) = pins.binary_search_by(|pin| pin.name.cmp(&goal.pin.name)) {
                pins[at].signer = package.signer().map(|signer| signer.key().clone());
            }
        }
    }

    fn new_pins(&self, succeeded: &[bool]) -> impl Iterator<Item = &Pin> {
        self.goals
            .wanted
            .iter()
            .zip(succeeded.to_vec())
            .filter(|(_, succeeded)| *succeeded)
            .map(|(goal, _)| &goal.pin)
    }

    /// The pin of each declared name. A declaration that has failed keeps the one that it had.
    fn pins(&self, succeeded: &[bool]) -> BTreeMap<&str, &Pin> {
        let names = self.project.names();
        let old = self.old.iter().flatten().filter(|pin| names.contains(&*pin.name));
        old.chain(&self.goals.elsewhere)
            .chain(self.new_pins(succeeded))
            .map(|pin| (&*pin.name, pin))
            .collect()
    }
}

impl Owner for Syncing<'_> {
    fn project_dir(&self) -> Option<&Path> {
        Some(&self.dir)
    }

    fn keeps(&self, succeeded: &[bool]) -> Option<HashSet<String>> {
        let (pins, platform) = (self.pins(succeeded), &self.installer.platform);
        let needed = self
            .project
            .declarations
            .iter()
            .filter(|it| it.is_for(platform))
            .filter_map(|it| pins.get(it.name()));
        // Other projects use a versioned folder too.
        self.installer
            .store
            .versioned
            .is_none()
            .then(|| needed.map(|pin| pin.package.clone()).collect())
    }

    fn expectation(&self, source: usize) -> Expectation {
        self.goals.wanted[source].expected.clone()
    }

    fn record(&self, packages: &[Option<&Package>]) -> Result<()> {
        let succeeded = &packages.iter().map(Option::is_some).collect::<Vec<_>>();
        let (project, mut pins) = (self.project, self.pins(succeeded));
        let met: HashSet<_> = self
            .new_pins(succeeded)
            .map(|pin| &*pin.name)
            .chain(self.goals.met.iter().copied())
            .collect();
        // A declaration that failed may be a locked one misspelt, whose version is not to be lost.
        if project
            .declarations
            .iter()
            .any(|it| !met.contains(it.name()) && !pins.contains_key(it.name()))
        {
            let packages: HashSet<_> = pins.values().map(|pin| &pin.package).collect();
            for spare in self.old.iter().flatten().filter(|pin| !packages.contains(&pin.package)) {
                pins.entry(&spare.name).or_insert(spare);
            }
        }
        let (mut pins, is_whole) = (
            pins.into_values().cloned().collect::<Vec<_>>(),
            self.goals.errors.is_empty() && !succeeded.contains(&false),
        );
        self.add_signers(&mut pins, packages);
        let has_changed = self
            .old
            .as_ref()
            .map_or(!pins.is_empty() || is_whole && !project.is_bare(), |old| *old != pins);
        let edits: Vec<_> = self.edits.iter().filter(|edit| met.contains(edit.name())).collect();
        let mut edited = project.document.clone().filter(|_| !edits.is_empty());
        edited
            .iter_mut()
            .try_for_each(|document| edits.iter().try_for_each(|edit| document.set(edit)))?;
        write_files(project, has_changed.then_some(&pins), edited.as_ref())?;
        self.written.replace(pins);
        Ok(())
    }

    fn finish(&self, locked: &Locked<'_>) -> Result<()> {
        if !self.goals.errors.is_empty() {
            return Ok(());
        }
        self.installer.mark_synced(locked, self.project, &self.written.borrow(), &self.dir)
    }
}

/// Writes a project's lock and its declarations. If the second fails, the lock is put back.
pub(super) fn write_files(
    project: &Project,
    pins: Option<&Vec<Pin>>,
    document: Option<&Document>,
) -> Result<()> {
    let (path, old) =
        (&project.lock_file, document.and_then(|_| fs::read_to_string(&project.lock_file).ok()));
    pins.into_iter().try_for_each(|pins| lock::write(path, pins))?;
    document.into_iter().try_for_each(Document::save).inspect_err(|_| {
        let _ = pins.map(|_| {
            old.map_or_else(|| files::remove(path).at(path), |old| write_beside(path, &old))
        });
    })
}
