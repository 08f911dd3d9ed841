//! `search`, `index`, and `describe` for what is not installed.

use std::collections::HashSet;

use plugin_install::{Index, Installer, Release};

use crate::args::install::IndexAction;
use crate::failure::{Exit, Failure, Outcome};
use crate::output::catalog::{Hit, IndexChange, IndexList, ReleaseDescription};
use crate::session::Session;
use crate::{console, output};

/// Tells whether a release's package is installed, from that release's index.
fn is_installed(installer: &Installer) -> Outcome<impl Fn(&Release) -> bool> {
    let packages = installer.installed()?;
    let installed: HashSet<(String, String)> =
        packages.iter().filter_map(|own| Some((own.index()?.into(), own.name().into()))).collect();
    Ok(move |release: &Release| {
        installed.contains(&(release.index().into(), release.name().into()))
    })
}

pub(super) fn search(session: &Session<'_>, installer: &Installer, words: &str) -> Outcome {
    plugin_core::Name::check(&format!("_{words}"), session.target.max_name_len())
        .map_err(Failure::usage)?;
    let (hits, is_installed) = (installer.indexes().search(words)?, is_installed(installer)?);
    hits.errors().iter().for_each(|error| console::warning(format_args!("{error:#}")));
    let has_kind = |release: &&Release| match &release.kinds()[..] {
        [] => session.wants_kind("Command"),
        kinds => kinds.iter().any(|kind| session.wants_kind(kind)),
    };
    let hits: Vec<_> = hits
        .releases()
        .iter()
        .filter(has_kind)
        .map(|release| Hit::new(release, is_installed(release)))
        .collect();
    if hits.is_empty() {
        let has_index = !installer.indexes().list()?.is_empty();
        console::note(if has_index {
            "nothing was found; `index update` fetches the git indexes again"
        } else {
            "there is no index to search; add one with `index add NAME SOURCE`"
        });
    }
    output::print(session.options.output, &hits)
}

/// `None` if no index has it.
pub(crate) fn describe(session: &Session<'_>, name: &str) -> Option<Outcome> {
    let installer = session.installer().ok()?;
    let release = match installer.indexes().newest(name) {
        Err(error)
            if error.code() == Some(plugin_core::code::AMBIGUOUS) || name.starts_with("oci://") =>
        {
            return Some(Err(error.into()));
        }
        // Its manifest is there, and can't be read.
        Err(error)
            if format!("{error:#}").contains(&format!("{name}.yaml"))
                && error.code() != Some(plugin_core::code::NOT_FOUND) =>
        {
            return Some(Err(error.into()));
        }
        release => release.ok()?,
    };
    let installed = is_installed(&installer).ok()?(&release);
    Some(output::print(session.options.output, &[ReleaseDescription::new(&release, installed)]))
}

pub(super) fn index(session: &Session<'_>, installer: &Installer, action: IndexAction) -> Outcome {
    let (indexes, options) = (installer.indexes(), &session.options);
    let tell = |change, names: &[String]| {
        output::print(
            options.output,
            &IndexList::new(&indexes.list()?).after(change, names, options.dry_run),
        )
    };
    match action {
        IndexAction::List => output::print(options.output, &IndexList::new(&indexes.list()?)),
        IndexAction::Add { name, .. } if name.contains(['.', '/']) => {
            Err(Failure::usage("an index's name has no dot or slash, which tells it from a domain"))
        }
        IndexAction::Add { name, source, key } => indexes
            .add_with_keys(&name, &source, &key)
            .map_err(Into::into)
            .and_then(|()| tell(IndexChange::Added, &[name])),
        IndexAction::Remove { name } => {
            indexes.remove(&name)?;
            for orphan in
                installer.installed()?.iter().filter(|package| package.index() == Some(&name))
            {
                console::warning(format_args!(
                    "`{}` came from it, and stays installed with no upgrades",
                    orphan.name()
                ));
            }
            tell(IndexChange::Removed, &[name])
        }
        IndexAction::Publish(args) => super::publish::run(session, installer, args),
        IndexAction::Update { name: Some(name) } => indexes
            .update(&name)
            .map_err(Into::into)
            .and_then(|()| tell(IndexChange::Updated, &[name])),
        IndexAction::Update { name: None } => {
            let all = indexes.list()?;
            let update = |name: &&str| {
                indexes
                    .update(name)
                    .inspect_err(|error| console::error(format_args!("{name}: {error:#}")))
                    .is_ok()
            };
            let updated: Vec<_> =
                all.iter().map(Index::name).filter(update).map(String::from).collect();
            tell(IndexChange::Updated, &updated)?;
            let failed = all.len() - updated.len();
            if failed == 0 {
                Ok(())
            } else {
                Err(Failure::new(
                    Exit::Failed,
                    format_args!("{failed} of {} indexes failed", all.len()),
                ))
            }
        }
    }
}
