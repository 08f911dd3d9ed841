//! Whether a sync may change the lock.

use plugin_core::{Error, Result, code};

use super::lock::Pin;
use super::{Declaration, Project};

/// How [`Installer::sync`](crate::Installer::sync) treats the lock.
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

impl LockPolicy {
    /// Whether `pin` is to move. All the declarations of one package move together.
    pub(super) fn moves(&self, pin: Option<&Pin>, all: &[Pin]) -> bool {
        match (self, pin) {
            (Self::UpgradeAll, _) => true,
            (Self::Upgrade(name), Some(pin)) => all
                .iter()
                .any(|own| own.package == pin.package && [&own.name, &own.package].contains(&name)),
            _ => false,
        }
    }
}

/// What `policy` rules out before anything is looked up.
pub(super) fn check_policy(
    project: &Project,
    pins: Option<&[Pin]>,
    policy: &LockPolicy,
) -> Result<()> {
    let (declared, locked) = (&project.declarations, pins.unwrap_or_default());
    let is_locked = |declared: &Declaration| {
        locked
            .binary_search_by(|pin| pin.name.as_str().cmp(declared.name()))
            .is_ok_and(|at| locked[at].satisfies(declared))
    };
    let names = project.names();
    let stale = match (policy, pins) {
        (LockPolicy::Upgrade(name), _)
            if !project.declares(name) && locked.iter().all(|pin| pin.package != *name) =>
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
                    .find(|pin| !names.contains(&*pin.name))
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
