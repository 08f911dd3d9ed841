//! `vendor`, `pin`, `unpin`, `import` and `gc`.

use std::env;
use std::path::{Path, PathBuf};

use plugin_install::{Installer, Platform};

use super::changes::{existing_project, not_the_users, show_all, show_failures};
use crate::failure::{Failure, Outcome};
use crate::output::upkeep::{Collected, Copied, Pinned};
use crate::session::Session;
use crate::{console, output};

pub(super) fn vendor(
    session: &Session<'_>,
    installer: &Installer,
    folder: &Path,
    platforms: &[Platform],
) -> Outcome {
    let report = installer.vendor(&existing_project(session, installer)?, folder, platforms)?;
    let rows: Vec<_> =
        report.builds().iter().map(|build| Copied::new(build, session.options.dry_run)).collect();
    output::print(session.options.output, &rows)?;
    show_failures(report.errors(), rows.len(), rows.len())
}

pub(super) fn pin(
    session: &Session<'_>,
    installer: &Installer,
    name: &str,
    pinned: bool,
) -> Outcome {
    let package = installer
        .set_pinned(name, pinned)
        .map_err(|error| not_the_users(session, installer, Some(name), error))?;
    let version = package.version().map(|version| format!("v{version}"));
    output::print(
        session.options.output,
        &Pinned { name: package.name(), version, pinned, dry_run: session.options.dry_run },
    )
}

pub(super) fn import(session: &Session<'_>, installer: &Installer) -> Outcome {
    if session.target.name() != "kubectl" {
        return Err(Failure::usage("`import` takes over krew's plugins, which are kubectl's")
            .help("run `plugctl --host kubectl --own import`"));
    }
    let root = env::var_os("KREW_ROOT").filter(|root| !root.is_empty()).map(PathBuf::from);
    let root = root.or_else(|| Some(env::home_dir()?.join(".krew"))).unwrap_or_default();
    show_all(session, &installer.import_krew(&root)?)?;
    if !session.options.dry_run {
        console::note(
            "krew's files are untouched. To switch, put this after krew's line in your shell's profile:\neval \"$(plugctl --host kubectl --own env)\"",
        );
    }
    Ok(())
}

pub(super) fn gc(session: &Session<'_>, installer: &Installer) -> Outcome {
    let projects = installer
        .remove_gone_projects()?
        .iter()
        .map(|root| root.to_string_lossy().into())
        .collect();
    output::print(session.options.output, &Collected { projects, dry_run: session.options.dry_run })
}
