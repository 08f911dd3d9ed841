//! From declarations and their lock entries to releases.

use std::path::PathBuf;

use plugin_core::{Error, Result, code};

use super::lock::{self, Pin};
use super::policy::must_not_change;
use super::{Declaration, LockPolicy, Project};
use crate::files::invalid;
use crate::source::Wanted;
use crate::{Index, Installer, Release, Report};

/// A declaration, resolved.
pub(super) struct Goal {
    pub(super) pin: Pin,
    pub(super) release: Release,
    pub(super) doubt: Option<Doubt>,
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
    fn new(declaration: &Declaration, release: Release) -> Self {
        Self { pin: Pin::new(declaration.name(), &release), release, doubt: None }
    }
}

impl Installer {
    /// The goals, and the declared names that need none. Each other declaration gives `report` an error.
    pub(super) fn goals<'a>(
        &self,
        project: &'a Project,
        pins: &[Pin],
        policy: &LockPolicy,
        report: &mut Report,
    ) -> Result<(Vec<Goal>, Vec<&'a str>)> {
        let (mut goals, mut met) = (Vec::<Goal>::new(), Vec::new());
        for declaration in &project.declarations {
            let earlier = lock::find(pins, declaration.name());
            let is_moved = policy.moves(earlier.as_ref(), pins);
            let pin = earlier.as_ref().filter(|pin| !is_moved && pin.satisfies(declaration));
            let present = self.present(declaration)?.filter(|_| pin.is_none() && !is_moved);
            let goal = match (pin, present.map(|present| self.release_of(&present))) {
                (Some(pin), _) => self.locked_goal(project, declaration, pin),
                (None, None) => self.fresh_goal(declaration, earlier.as_ref()),
                (None, Some(Some(release))) => Ok(Goal::new(declaration, release)),
                (None, Some(None)) => {
                    self.observer.warn(&format!(
                        "`{declaration}` is installed, but not from an index, so it is not locked"
                    ));
                    met.push(declaration.name());
                    continue;
                }
            };
            let check = |goal: Goal| {
                if !is_moved {
                    self.check_seat(&goal.release)?;
                }
                goals.iter().try_for_each(|other| check_agreement(other, &goal)).map(|()| goal)
            };
            match goal.and_then(check) {
                Ok(goal) if *policy == LockPolicy::Locked && pin != Some(&goal.pin) => {
                    let why =
                        format!("it has no build of `{}` for {}", goal.pin.name, self.platform);
                    return Err(must_not_change(project, &why));
                }
                Ok(goal) => goals.push(goal),
                Err(error) => report.errors.push(error),
            }
        }
        Ok((goals, met))
    }

    /// The user's index that `pin` came from. Each user names their own, so the lock's name for it counts for
    /// less than listing the very builds, or having supplied one to the store.
    fn index_of(&self, pin: &Pin) -> Result<Option<Index>> {
        let is_named = |index: &Index| index.name() == pin.index;
        let lists_it = |index: &Index| {
            index.releases(&pin.package).0.iter().any(|release| pin.is_within(release))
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
        let select = |wanted: &Wanted| Ok(Goal::new(declaration, self.select_wanted(wanted)?));
        let Some(earlier) = earlier.filter(|_| declaration.0.index.is_none()) else {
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

    fn locked_goal(&self, project: &Project, declaration: &Declaration, pin: &Pin) -> Result<Goal> {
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
                Some(listed) if pin.is_within(listed) => {
                    let pin = pin.covering(&self.platform, listed);
                    // The index has the credentials that the lock leaves out.
                    let builds = pin.builds.iter().filter_map(|it| it.find_in(&listed.builds));
                    let release = Release { builds: builds.cloned().collect(), ..listed.clone() };
                    return Ok(Goal { pin, release, doubt: None });
                }
                Some(listed) => {
                    return Err(contradiction("the URL, checksum or files", &listed.index));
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
        let is_new = self.stored(&release, release.build_for(&self.platform)?)?.is_none();
        if let Some(index) = own.as_ref().filter(|index| is_new && self.offline && index.is_git) {
            return Err(Error::new(format!(
                "your copy of the index `{}` does not list `{}` {}, and may be old; run this without --offline",
                index.name(),
                pin.name,
                pin.version
            )));
        }
        let doubt = is_new.then_some(if own.is_some() { Doubt::Unlisted } else { Doubt::Stranger });
        Ok(Goal { pin: pin.clone(), release, doubt })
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
    if one.pin.package != other.pin.package || one.release == other.release {
        return Ok(());
    }
    Err(invalid(format_args!(
        "two declarations want different releases of `{}`: {}, and {}; keep one",
        one.pin.package,
        which(one),
        which(other)
    )))
}
