//! From declarations and their lock entries to releases.

use std::collections::HashMap;
use std::path::PathBuf;

use plugin_core::{Error, Result, code};

use super::lock::{self, Pin};
use super::policy::must_not_change;
use super::{Declaration, LockPolicy, Project};
use crate::files::invalid;
use crate::oci::is_registry;
use crate::pipeline::State;
use crate::signature::Expectation;
use crate::source::Wanted;
use crate::staging::release_id;
use crate::{Build, Index, Installer, Release};

/// A declaration, resolved.
pub(super) struct Goal {
    pub(super) pin: Pin,
    pub(super) release: Release,
    pub(super) doubt: Option<Doubt>,
    /// The mirror's URL for its download.
    pub(super) copy: Option<String>,
    pub(super) expected: Expectation,
}

/// What a project's declarations come to.
#[derive(Default)]
pub(super) struct Goals<'a> {
    pub(super) wanted: Vec<Goal>,
    /// The pins of the declarations that are for other platforms. They are locked, and not installed.
    pub(super) elsewhere: Vec<Pin>,
    /// The declared names that need no goal.
    pub(super) met: Vec<&'a str>,
    pub(super) errors: Vec<Error>,
}

/// Why a goal needs a yes of its own.
pub(super) enum Doubt {
    /// Only the lock vouches for it, and the user has never had it.
    Unlisted,
    /// That, and the user lacks the lock's index.
    Stranger,
    /// The user lacks the lock's index, and another has a package of that name.
    Moved { from: String },
}

impl Goal {
    pub(super) fn new(declaration: &Declaration, release: Release) -> Self {
        Self::sure(Pin::new(declaration.name(), &release), release)
    }

    pub(super) fn sure(pin: Pin, release: Release) -> Self {
        Self { pin, release, doubt: None, copy: None, expected: Expectation::default() }
    }
}

impl Installer {
    /// Resolves each declaration. With `is_edit`, one that is not locked is looked up even if there is a mirror.
    /// `named` are those that the command is about, if it is an `add`.
    pub(super) fn goals<'a>(
        &self,
        project: &'a Project,
        pins: &[Pin],
        policy: &LockPolicy,
        state: &State,
        is_edit: bool,
        named: &[Declaration],
    ) -> Result<Goals<'a>> {
        let (mut goals, mut by_package) = (Goals::default(), HashMap::new());
        for declaration in &project.declarations {
            let (name, earlier) = (declaration.name(), lock::find(pins, declaration.name()));
            let is_moved = policy.moves(earlier.as_ref(), pins);
            let pin = earlier.as_ref().filter(|pin| !is_moved && pin.satisfies(declaration));
            if pin.is_none() && self.mirror.is_some() && !is_moved && !is_edit {
                goals.errors.push(Error::new(format!("the lock has nothing for `{declaration}`, and a mirror has only what is locked; `sync` without the mirror first")));
                continue;
            } else if !declaration.is_for(&self.platform) {
                match pin
                    .cloned()
                    .map_or_else(|| self.pin_elsewhere(declaration, earlier.as_ref()), Ok)
                {
                    Ok(mut pin) => {
                        pin.inherit_signer(earlier.as_ref());
                        goals.elsewhere.push(pin);
                        goals.met.push(name);
                    }
                    Err(error) => goals.errors.push(error),
                }
                continue;
            }
            let present =
                if pin.is_none() && !is_moved { self.present(declaration, state)? } else { None };
            let is_about_some = !named.is_empty() || matches!(policy, LockPolicy::Upgrade(_));
            let is_named = is_moved
                || *policy == LockPolicy::Upgrade(name.into())
                || named.iter().any(|it| it.name() == name);
            let expected = Expectation {
                is_bystander: is_about_some && !is_named,
                is_locked: pin.is_some(),
                signer: pin.and_then(|pin| pin.signer.clone()),
                in_project: true,
            };
            let goal = match (pin, present.map(|present| self.release_of(&present))) {
                (Some(pin), _) => self
                    .linked_goal(pin, state, &expected)
                    .map_or_else(|| self.locked_goal(project, declaration, pin), Ok),
                (None, None) => self.fresh_goal(declaration, earlier.as_ref()),
                (None, Some(Some(release))) => Ok(Goal::new(declaration, release)),
                (None, Some(None)) => {
                    self.observer.warn(&format!(
                        "`{declaration}` is installed, but not from an index, so it is not locked"
                    ));
                    goals.met.push(name);
                    continue;
                }
            };
            let check = |goal: Goal| {
                if !is_moved {
                    self.check_seat(&goal.release, state)?;
                }
                by_package
                    .get(&goal.pin.package)
                    .map_or(Ok(()), |&at| check_agreement(&goals.wanted[at], &goal))
                    .map(|()| goal)
            };
            match goal.and_then(check) {
                Ok(goal) if *policy == LockPolicy::Locked && pin != Some(&goal.pin) => {
                    return Err(must_not_change(
                        project,
                        &format!("it has no build of `{name}` for {}", self.platform),
                    ));
                }
                Ok(mut goal) => {
                    goal.pin.inherit_signer(earlier.as_ref());
                    goal.expected = Expectation { signer: goal.pin.signer.clone(), ..expected };
                    by_package.insert(goal.pin.package.clone(), goals.wanted.len());
                    goals.wanted.push(goal);
                }
                Err(error) => goals.errors.push(error),
            }
        }
        Ok(goals)
    }

    /// Locks a declaration as the first of its own platforms that has a build would.
    fn pin_elsewhere(&self, declaration: &Declaration, earlier: Option<&Pin>) -> Result<Pin> {
        let pins = declaration
            .platforms()
            .map(|platform| self.clone().with_platform(platform).fresh_goal(declaration, earlier));
        let goal =
            pins.reduce(Result::or).unwrap_or_else(|| self.fresh_goal(declaration, earlier))?;
        // Only a user who would install it can agree to another index.
        match (goal.doubt, earlier) {
            (Some(_), Some(earlier)) => Err(lacking(earlier, Error::coded(code::NOT_FOUND, ""))),
            _ => Ok(goal.pin),
        }
    }

    /// The goal of a pin whose very build is linked and whole. No index is read for it.
    fn linked_goal(&self, pin: &Pin, state: &State, expected: &Expectation) -> Option<Goal> {
        state.packages(&pin.package).find_map(|package| {
            let release = pin.release(package.index()?, PathBuf::new());
            let is_it = release
                .build_for(&self.platform)
                .is_ok_and(|build| release_id(&release, build) == package.id);
            let is_trusted = || {
                self.trust(&package.receipt, Some(package), expected)
                    .is_ok_and(|trust| trust.accepts(package))
            };
            (is_it && pin.holds(&pin.name) && self.is_intact(package) && is_trusted())
                .then(|| Goal::sure(pin.clone(), release))
        })
    }

    /// Where the mirror has a build.
    pub(super) fn in_mirror(&self, build: &Build) -> Option<String> {
        Some(format!("{}/{}", self.mirror.as_ref()?.trim_end_matches('/'), build.sha256))
    }

    /// The user's index that `pin` came from. Each user names their own, so the lock's name for it counts for
    /// less than listing the very builds, or having supplied one to the store.
    fn index_of(&self, pin: &Pin) -> Result<Option<Index>> {
        let is_named = |index: &Index| index.name() == pin.index;
        let lists_it = |index: &Index| {
            index.releases(&pin.package, self).0.iter().any(|release| pin.is_within(release))
        };
        let supplied_it = |index: &Index| {
            let release = pin.release(index.name(), PathBuf::new());
            let stored = release.build_for(&self.platform).and_then(|it| self.stored(&release, it));
            matches!(stored, Ok(Some(_)))
        };
        let best = |mut all: Vec<Index>| {
            all.sort_by_key(|index| !is_named(index));
            let named = all.iter().find(|index| is_named(index) && lists_it(index));
            let supplier = || all.iter().find(|index| supplied_it(index));
            named.or_else(supplier).or_else(|| all.iter().find(|index| lists_it(index))).cloned()
        };
        // A copy may be old. As few as will do are fetched again.
        let indexes = self.indexes();
        for is_due in [&(|_: &Index| false) as &dyn Fn(&Index) -> bool, &is_named, &|_| true] {
            if let Some(index) = best(indexes.refresh(is_due)?) {
                return Ok(Some(index));
            }
        }
        Ok(indexes.list()?.into_iter().find(is_named))
    }

    /// The newest release that fits. It comes from the index of the `earlier` one, or else a package of the same
    /// name elsewhere could take its place unnoticed.
    fn fresh_goal(&self, declaration: &Declaration, earlier: Option<&Pin>) -> Result<Goal> {
        if let Some(place) = declaration.0.registry() {
            return self.fresh_goal_in_registry(place, declaration, earlier);
        }
        let select = |wanted: &Wanted| Ok(Goal::new(declaration, self.select_wanted(wanted)?));
        let Some(earlier) =
            earlier.filter(|it| declaration.0.index.is_none() && !is_registry(&it.index))
        else {
            return select(&declaration.0);
        };
        let Some(index) = self.index_of(earlier)? else {
            let goal = select(&declaration.0).map_err(|error| lacking(earlier, error))?;
            return Ok(Goal { doubt: Some(Doubt::Moved { from: earlier.index.clone() }), ..goal });
        };
        let wanted = Wanted { index: Some(index.name().into()), ..declaration.0.clone() };
        let mut goal = select(&wanted).map_err(|error: Error| match error.code() {
            Some(code::NOT_FOUND) => Error::coded(
                code::NOT_FOUND,
                format!(
                    "{error:#}\nthe lock ties it to the index `{}`; `add --project INDEX/{}` picks another",
                    index.name(),
                    earlier.name
                ),
            ),
            _ => error,
        })?;
        if goal.release.version == earlier.version && !earlier.is_within(&goal.release) {
            self.observer.warn(&format!(
                "the index `{}` has other files for `{}` {} than the lock had",
                index.name(),
                earlier.name,
                earlier.version
            ));
        }
        goal.pin.index.clone_from(&earlier.index);
        Ok(goal)
    }

    pub(super) fn locked_goal(
        &self,
        project: &Project,
        declaration: &Declaration,
        pin: &Pin,
    ) -> Result<Goal> {
        if self.mirror.is_some() {
            if !pin.holds(&pin.name) {
                let (lock, Pin { name, package, .. }) = (project.lock_file.display(), pin);
                return Err(invalid(format_args!(
                    "{lock} has the package `{package}` for `{name}`, so it is refused; run `upgrade --project {name}`"
                )));
            }
            let release = pin.release(&pin.index, PathBuf::new());
            let copy =
                release.build_for(&self.platform).ok().and_then(|build| self.in_mirror(build));
            return Ok(Goal { copy, ..Goal::sure(pin.clone(), release) });
        }
        if is_registry(&pin.index) {
            return self.locked_goal_in_registry(project, pin);
        }
        let own = self.index_of(pin)?;
        let index = declaration.0.index.clone().or(own.as_ref().map(|index| index.name().into()));
        let is_it = |release: &Release| release.version == pin.version;
        let releases =
            self.indexes().releases(&Wanted { index, ..declaration.0.clone() }, |releases| {
                releases.iter().any(is_it)
            });
        let contradiction = |what: &str, index: &str| {
            let (lock, name, version) = (project.lock_file.display(), &pin.name, &pin.version);
            let help = match own {
                Some(_) => "if the index is right, run".into(),
                None => {
                    format!("run `index add {} SOURCE` for the lock's own index, or", pin.index)
                }
            };
            invalid(format_args!(
                "{lock} contradicts the index `{index}` on {what} of `{name}` {version}, so it is refused; {help} `upgrade --project {name}`"
            ))
        };
        let release = match (releases, &own) {
            (Ok(releases), _) if releases[0].name != pin.package => {
                return Err(contradiction("the package", &releases[0].index));
            }
            (Ok(releases), _) => match releases.iter().find(|release| is_it(release)) {
                Some(listed) if pin.is_within(listed) => return Ok(self.listed_goal(pin, listed)),
                Some(listed) => {
                    return Err(contradiction("the checksum or files", &listed.index));
                }
                None => pin.release(&releases[0].index, releases[0].base.clone()),
            },
            (Err(error), Some(index))
                if error.code() == Some(code::NOT_FOUND)
                    && declaration.0.index.as_ref().is_none_or(|name| name == index.name())
                    && (pin.name == pin.package || pin.name.contains('/')) =>
            {
                pin.release(index.name(), index.source().into())
            }
            (Err(error), None) if declaration.0.index.is_none() => return Err(lacking(pin, error)),
            (Err(error), _) => return Err(error),
        };
        let stored = release
            .build_for(&self.platform)
            .ok()
            .map(|build| self.stored(&release, build))
            .transpose()?
            .flatten();
        let is_new = stored.is_none_or(|package| !self.is_intact(&package));
        let history = own.as_ref().filter(|_| is_new).and_then(|index| {
            self.indexes().in_history(index.name(), &pin.package, &|old| pin.is_within(old))
        });
        if let Some(listed) = history {
            return Ok(self.listed_goal(pin, &listed));
        }
        if let Some(index) = own.as_ref().filter(|index| is_new && self.offline && index.is_git) {
            return Err(Error::new(format!(
                "your copy of the index `{}` does not list `{}` {}, and may be old; run this without --offline",
                index.name(),
                pin.name,
                pin.version
            )));
        }
        let doubt = is_new.then_some(if own.is_some() { Doubt::Unlisted } else { Doubt::Stranger });
        Ok(Goal { doubt, ..Goal::sure(pin.clone(), release) })
    }

    /// Its builds are the index's. Those may have moved, and have the credentials that the lock leaves out.
    pub(super) fn listed_goal(&self, pin: &Pin, listed: &Release) -> Goal {
        let pin = pin.covering(&self.platform, listed);
        let builds =
            pin.builds.iter().filter_map(|it| it.find_in(&listed.builds)).cloned().collect();
        Goal::sure(pin, Release { builds, ..listed.clone() })
    }
}

/// A name that is in no index, or in several, is the lesser cause when the user lacks the lock's index.
fn lacking(Pin { name, index, .. }: &Pin, error: Error) -> Error {
    match error.code() {
        Some(code::NOT_FOUND | code::AMBIGUOUS) => Error::coded(
            code::NOT_FOUND,
            format!(
                "the lock has `{name}` from the index `{index}`, which you don't have; add an index of that name with `index add {index} SOURCE`"
            ),
        ),
        _ => error,
    }
}

fn check_agreement(one: &Goal, other: &Goal) -> Result<()> {
    let which = |Goal { pin, release, .. }: &Goal| {
        format!("`{}` wants {} from `{}`", pin.name, release.version, release.index)
    };
    if one.pin.package != other.pin.package
        || (&one.release.index, &one.release.version)
            == (&other.release.index, &other.release.version)
    {
        return Ok(());
    }
    Err(invalid(format_args!(
        "two declarations want different releases of `{}`: {}, and {}; keep one",
        one.pin.package,
        which(one),
        which(other)
    )))
}
