//! The commands of the `install` feature.

mod catalog;
mod changes;
mod health;
mod publish;

use plugin_install::Installer;

pub(super) use self::catalog::describe;
pub(crate) use self::changes::fetch_declared;
pub(super) use self::changes::{add, undeclare};
pub(super) use self::health::problems;
use crate::args::install::InstallAction;
use crate::failure::Outcome;
use crate::session::Session;

pub(super) fn run(session: &Session<'_>, action: InstallAction) -> Outcome {
    let installer = session.installer()?;
    match action {
        InstallAction::Upgrade { name, project, allow } => {
            changes::upgrade(session, &installer.with_allowed(allow.allow), name, project)
        }
        InstallAction::Rollback { name, allow } => {
            changes::rollback(session, &installer.with_allowed(allow.allow), &name)
        }
        InstallAction::Search { words } => catalog::search(session, &installer, &words.join(" ")),
        InstallAction::Index(action) => catalog::index(session, &installer, action),
        InstallAction::Sync { locked, offline, platform, allow } => {
            let installer = platform
                .into_iter()
                .fold(installer.with_offline(offline), Installer::with_platform);
            changes::sync(session, &installer.with_allowed(allow.allow), locked)
        }
    }
}
