//! The commands of the `install` feature.

mod catalog;
mod changes;
mod env;
mod health;
mod publish;
mod upkeep;

use plugin_install::Installer;

pub(super) use self::catalog::describe;
pub(crate) use self::changes::fetch_declared;
pub(super) use self::changes::{add, undeclare};
pub(super) use self::health::diagnose;
use crate::args::install::InstallAction;
use crate::failure::Outcome;
use crate::session::Session;

pub(super) fn run(session: &Session<'_>, action: InstallAction) -> Outcome {
    let installer = session.installer()?;
    match action {
        InstallAction::Upgrade { name, project, allow, key } => {
            let installer = key.into_iter().fold(installer, Installer::with_key);
            changes::upgrade(session, &installer.with_allowed(allow.allow), name, project)
        }
        InstallAction::Rollback { name, allow } => {
            changes::rollback(session, &installer.with_allowed(allow.allow), &name)
        }
        InstallAction::Search { words } => catalog::search(session, &installer, &words.join(" ")),
        InstallAction::Vendor { folder, platform } => {
            upkeep::vendor(session, &installer, &folder, &platform)
        }
        InstallAction::Push { repository, contents } => {
            publish::push(session, &installer, &repository, contents)
        }
        InstallAction::Pin { name } => upkeep::pin(session, &installer, &name, true),
        InstallAction::Unpin { name } => upkeep::pin(session, &installer, &name, false),
        InstallAction::Import => upkeep::import(session, &installer),
        InstallAction::Gc => upkeep::gc(session, &installer),
        InstallAction::Env { run: Some(file), words, .. } => {
            env::run(session, &installer, &file, &words)
        }
        InstallAction::Env { shell, .. } => env::print(session, &installer, shell),
        InstallAction::Index(action) => catalog::index(session, &installer, action),
        InstallAction::Sync { locked, offline, platform, allow, mirror } => {
            let installer = mirror
                .map(|it| crate::install::setup::mirror(&it))
                .into_iter()
                .fold(installer, Installer::with_mirror);
            let installer = platform
                .into_iter()
                .fold(installer.with_offline(offline), Installer::with_platform);
            changes::sync(session, &installer.with_allowed(allow.allow), locked)
        }
    }
}
