//! Decides when to load a plugin again, and from which file.

use std::path::{Path, PathBuf};

use plugin_core::{Error, Instance, Interface, Level, Metadata, Problem, Result, code};
use plugin_resolve::Candidate;
use serde_json::value::RawValue;

use super::snapshot::Snapshot;
use crate::builder::Builder;
use crate::entry::Entry;
use crate::registry::Registry;

pub(super) struct Tracker {
    builder: Builder,
    key: String,
    config: Box<RawValue>,
    /// The plugin that is running, and its files as they were when it was loaded.
    running: (Entry, Snapshot),
    /// The files that last failed to load. They are not tried again until they change.
    failed: Option<(Snapshot, Error)>,
    /// Everything whose change may matter: as it was when the registry was last built, and at the last look.
    built_from: Snapshot,
    last_look: Snapshot,
    /// Set while a file is open for writing. Closing it changes nothing that a look would show.
    is_waiting: bool,
    last_report: String,
}

/// The files that a plugin's code comes from.
fn files(entry: &Entry) -> impl Iterator<Item = PathBuf> {
    let script = entry.command().filter(|_| entry.path().is_some()).map(PathBuf::from);
    entry.files().iter().cloned().chain(script)
}

fn unfinished(entry: &Entry) -> Error {
    Error::coded(
        code::CHANGED,
        format!("{} is still being written", entry.command().unwrap_or_default()),
    )
}

/// Loads from a private copy, which is made while the files are finished and as `files` has them. The result is
/// `None` if they were not.
fn load<T: Interface + ?Sized>(
    entry: &Entry,
    files: &Snapshot,
    config: &RawValue,
) -> Option<Result<Instance<T>>> {
    let copy = (!files.is_being_written()).then(|| entry.with_private_copy())?;
    let is_sound = !files.is_being_written() && files.again() == *files;
    is_sound.then(|| copy?.load_with(config))
}

impl Tracker {
    pub(super) fn start<T: Interface + ?Sized>(
        builder: Builder,
        key: &str,
        config: Box<RawValue>,
    ) -> Result<(Self, Instance<T>)> {
        let registry = builder.build();
        let entry = registry.find::<T>(key)?;
        let own = Snapshot::of(files(entry));
        let instance = load(entry, &own, &config).ok_or_else(|| unfinished(entry))??;
        // The folders were not looked at before they were read, so the first look builds the registry again.
        let (built_from, last_look, last_report) = Default::default();
        let (key, running) = (key.into(), (entry.clone(), own));
        let tracker = Self {
            builder,
            key,
            config,
            running,
            failed: None,
            built_from,
            last_look,
            is_waiting: true,
            last_report,
        };
        Ok((tracker, instance))
    }

    /// Looks at the files, and says whether they have changed and then stayed the same since the last look.
    pub(super) fn has_settled_change(&mut self) -> bool {
        let last = std::mem::replace(&mut self.last_look, self.built_from.again());
        self.last_look == last && (self.is_waiting || last != self.built_from)
    }

    /// A new instance, unless the key still picks the files that are running.
    pub(super) fn reload<T: Interface + ?Sized>(&mut self) -> Result<Option<Instance<T>>> {
        let folders = || self.builder.dirs().into_iter().map(|(folder, _)| folder);
        let before = Snapshot::of(folders());
        let (earlier, registry) = (self.built_from.again(), self.builder.build());
        let picked = self.pick::<T>(&registry);
        let own = picked.iter().copied().chain([&self.running.0]).flat_map(files);
        let broken = registry.file_problems().iter().filter_map(Problem::path).map(PathBuf::from);
        let with_folder =
            |file: PathBuf| file.parent().map(PathBuf::from).into_iter().chain([file]);
        let watched = folders().chain(own.flat_map(with_folder)).chain(broken);
        (self.built_from, self.is_waiting) =
            (Snapshot::of(watched).backdated(&earlier).backdated(&before), false);

        let entry = picked?;
        let own = Snapshot::of(files(entry));
        if own == self.running.1 && entry.spec() == self.running.0.spec() {
            self.last_report.clear();
            return Ok(None);
        } else if let Some((_, error)) = self.failed.as_ref().filter(|(failed, _)| *failed == own) {
            return Err(error.clone());
        }
        // A file that has changed since it was listed may no longer hold what the registry says.
        let is_as_listed = own.clone().backdated(&earlier) == own;
        let Some(loaded) = is_as_listed.then(|| load(entry, &own, &self.config)).flatten() else {
            self.is_waiting = true;
            return Err(unfinished(entry));
        };
        self.failed = loaded.as_ref().err().map(|error| (own.clone(), error.clone()));
        let instance = loaded?;
        entry.log(
            Level::Info,
            format_args!("reloaded from {}", entry.command().unwrap_or_default()),
        );
        (self.running, self.last_report) = ((entry.clone(), own), String::new());
        Ok(Some(instance))
    }

    /// What the key picks. While the running plugin's file is broken, one that it shadowed does not take over.
    fn pick<'a, T: Interface + ?Sized>(&self, registry: &'a Registry) -> Result<&'a Entry> {
        let (picked, running) = (registry.find::<T>(&self.key), &self.running.0);
        let Some(path) = running.path().filter(|path| path.symlink_metadata().is_ok()) else {
            return picked;
        };
        let is_listed = |entry: &Entry| {
            entry.path() == Some(path) && entry.name() == running.name() && entry.implements::<T>()
        };
        let outranks = |entry: &&Entry| {
            entry.rank() < running.rank()
                || entry.rank() == running.rank()
                    && entry.spec().version() > running.spec().version()
        };
        if registry.entries().iter().any(is_listed) || picked.as_ref().is_ok_and(outranks) {
            return picked;
        }
        Err(why_unlisted::<T>(registry, path, running.name()))
    }

    /// Logs why the old code goes on, unless that was the last thing logged.
    pub(super) fn report(&mut self, error: &Error) {
        let report = format!("it was not reloaded, so the old code goes on: {error:#}");
        if report != self.last_report {
            self.running.0.log(Level::Warn, &report);
            self.last_report = report;
        }
    }
}

fn why_unlisted<T: Interface + ?Sized>(registry: &Registry, path: &Path, name: &str) -> Error {
    let problem =
        registry.file_problems().iter().find(|it| it.path() == Some(path) && !it.is_warning());
    let changed =
        registry.entries().iter().find(|entry| entry.path() == Some(path) && entry.name() == name);
    match (problem, changed) {
        (Some(problem), _) => Error::coded(code::LOAD, format_args!("{problem:#}")),
        (None, Some(entry)) => entry.mismatch::<T>(),
        (None, None) => Error::coded(
            code::NOT_FOUND,
            format_args!("{} no longer holds `{name}`", path.display()),
        ),
    }
}
