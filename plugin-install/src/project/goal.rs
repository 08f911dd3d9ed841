//! From a declaration and its lock entry to a release that the user has agreed to.

use plugin_core::{Error, Result, code};

use super::lock::Pin;
use super::{Declaration, LockPolicy, Project};
use crate::files::invalid;
use crate::source::Wanted;
use crate::{Installer, Release, Report};

/// A declaration, resolved.
pub(super) struct Goal {
    pub(super) pin: Pin,
    pub(super) release: Release,
    /// Only the lock vouches for it, and the user has never had it.
    is_unlisted: bool,
}

impl Goal {
    pub(super) fn new(declaration: &Declaration, release: Release) -> Self {
        Self { pin: Pin::new(declaration.name(), &release), release, is_unlisted: false }
    }
}

impl Installer {
    pub(super) fn goal(
        &self,
        project: &Project,
        declaration: &Declaration,
        pin: Option<&Pin>,
    ) -> Result<Goal> {
        let Some(pin) = pin else {
            return Ok(Goal::new(declaration, self.select_wanted(&declaration.0)?));
        };
        // Each user names their indexes, so the lock's name for one is only a preference.
        let indexes = self.indexes().list()?;
        let own = indexes.iter().find(|index| index.name() == pin.index);
        let index = declaration.0.index.clone().or(own.map(|index| index.name().into()));
        let is_it = |release: &Release| release.version == pin.version;
        let releases =
            self.indexes().releases(&Wanted { index, ..declaration.0.clone() }, |releases| {
                releases.iter().any(is_it)
            });
        let contradiction = |what: &str, index: &str| {
            let (lock, name, version) = (project.lock_file.display(), &pin.name, &pin.version);
            invalid(format_args!(
                "{lock} contradicts the index `{index}` on {what} of `{name}` {version}, so it is refused; if the index is right, run `upgrade --project {name}`"
            ))
        };
        let release = match releases {
            Ok(releases) if releases[0].name != pin.package => {
                return Err(contradiction("the package", &releases[0].index));
            }
            Ok(releases) => match releases.iter().find(|release| is_it(release)) {
                Some(listed) if pin.builds.iter().all(|build| listed.builds.contains(build)) => {
                    let pin = pin.covering(&self.platform, listed);
                    let release = Release { builds: pin.builds.clone(), ..listed.clone() };
                    return Ok(Goal { pin, release, is_unlisted: false });
                }
                Some(listed) => {
                    return Err(contradiction("the URL, checksum or files", &listed.index));
                }
                None => pin.release(&releases[0].index, releases[0].base.clone()),
            },
            Err(error) => match own.filter(|_| {
                error.code() == Some(code::NOT_FOUND)
                    && (pin.name == pin.package || pin.name.contains('/'))
            }) {
                Some(index) => pin.release(index.name(), index.source().into()),
                None => return Err(error),
            },
        };
        let is_unlisted = self.stored(&release, release.build_for(&self.platform)?)?.is_none();
        Ok(Goal { pin: pin.clone(), release, is_unlisted })
    }

    /// With `ask`, one question covers everything. Otherwise the command was the user's yes, except to what
    /// only the lock vouches for.
    pub(super) fn get_consent(
        &self,
        project: &Project,
        goals: &mut Vec<Goal>,
        ask: bool,
        report: &mut Report,
    ) -> Result<()> {
        let line = |Goal { release, is_unlisted, .. }: &Goal| {
            let uri = release.build_for(&self.platform).map_or("nowhere", |build| build.uri());
            let unlisted = if *is_unlisted { ", which the index no longer lists" } else { "" };
            format!("`{}` {} from {uri}{unlisted}", release.name, release.version)
        };
        if ask && !goals.is_empty() {
            let lines: String = goals.iter().map(|goal| format!("\n  {}", line(goal))).collect();
            let declares = format!(
                "{} declares plugins, and has changed since its last sync:{lines}",
                project.root.display()
            );
            let refusal = || {
                Error::coded(
                    code::REFUSED,
                    format!("{declares}\nrun `{} plugin sync` to install them", self.facts.host),
                )
            };
            return self
                .observer
                .confirm(&format!("{declares}\nInstall them?"))
                .then_some(())
                .ok_or_else(refusal);
        }
        for goal in std::mem::take(goals) {
            let locks = format!("the lock has {}", line(&goal));
            if goal.is_unlisted && self.dry_run {
                self.observer.warn(&locks);
            } else if goal.is_unlisted && !self.observer.confirm(&format!("{locks}. Install it?")) {
                let help = format!(
                    "check that URL and give --yes, or run `upgrade --project {}`",
                    goal.pin.name
                );
                report.errors.push(Error::coded(code::REFUSED, format!("{locks}; {help}")));
                continue;
            }
            goals.push(goal);
        }
        Ok(())
    }
}

pub(super) fn satisfies(pin: &Pin, declaration: &Declaration) -> bool {
    declaration.0.key.allows(&pin.version)
        && declaration.0.index.as_ref().is_none_or(|index| *index == pin.index)
}

/// What `resolve` rules out before anything is looked up.
pub(super) fn check_policy(
    project: &Project,
    pins: Option<&[Pin]>,
    policy: &LockPolicy,
) -> Result<()> {
    let (declared, locked) = (&project.declarations, pins.unwrap_or_default());
    let is_locked = |declared: &Declaration| {
        locked.iter().any(|pin| pin.name == declared.name() && satisfies(pin, declared))
    };
    let is_declared = |name: &str| declared.iter().any(|declared| declared.name() == name);
    let stale = match (policy, pins) {
        (LockPolicy::Upgrade(name), _)
            if !is_declared(name) && locked.iter().all(|pin| pin.package != *name) =>
        {
            return Err(Error::coded(
                code::NOT_FOUND,
                format!("the project does not declare `{name}`"),
            ));
        }
        (LockPolicy::Locked, None) if project.is_bare() => None,
        (LockPolicy::Locked, None) => Some("it does not exist".into()),
        (LockPolicy::Locked, _) => declared
            .iter()
            .find(|declared| !is_locked(declared))
            .map(|declared| format!("it has nothing for `{declared}`"))
            .or_else(|| {
                locked
                    .iter()
                    .find(|pin| !is_declared(&pin.name))
                    .map(|pin| format!("`{}` is no longer declared", pin.name))
            }),
        _ => None,
    };
    stale.map_or(Ok(()), |why| Err(must_not_change(project, &why)))
}

pub(super) fn must_not_change(project: &Project, why: &str) -> Error {
    Error::new(format!(
        "{} needs to be updated ({why}), and --locked forbids that; `sync` without it",
        project.lock_file.display()
    ))
}
