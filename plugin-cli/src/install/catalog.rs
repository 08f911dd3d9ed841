//! `search`, `index`, and `describe` for what is not installed.

use std::borrow::Cow;

use plugin_install::{Index, Installer, Release};
use plugin_registry_input::without_secrets;
use serde::Serialize;

use super::IndexAction;
use crate::commands::Session;
use crate::commands::describe::block;
use crate::failure::{Exit, Failure, Outcome};
use crate::{console, output};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Hit<'a> {
    name: &'a str,
    version: String,
    index: &'a str,
    installed: bool,
    short_description: &'a str,
}

impl<'a> Hit<'a> {
    fn new(release: &'a Release, installed: bool) -> Self {
        let version = format!("v{}", release.version());
        Self {
            name: release.name(),
            version,
            index: release.index(),
            installed,
            short_description: release.summary(),
        }
    }
}

pub(super) fn search(session: &Session<'_>, installer: &Installer, words: &str) -> Outcome {
    plugin_core::Name::check(&format!("_{words}"), session.target.max_name_len())
        .map_err(Failure::usage)?;
    let (hits, installed) = (installer.indexes().search(words)?, installer.installed()?);
    hits.errors().iter().for_each(|error| console::warning(format_args!("{error:#}")));
    let is_installed = |release: &Release| {
        installed
            .iter()
            .any(|own| own.name() == release.name() && own.index() == Some(release.index()))
    };
    let has_kind = |release: &&Release| {
        session
            .options
            .kind
            .as_ref()
            .is_none_or(|kind| kind.eq_ignore_ascii_case(release.kind().unwrap_or("Command")))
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
    output::result(session.options.output, &hits, hits.iter().map(|hit| hit.name), || {
        let row = |hit: &Hit<'_>| {
            [hit.name, &hit.version, hit.index, &hit.installed.to_string(), hit.short_description]
                .map(Into::into)
                .to_vec()
        };
        output::table(
            &["NAME", "VERSION", "INDEX", "INSTALLED", "DESCRIPTION"],
            hits.iter().map(row),
        )
    })
}

/// `None` if no index has it.
pub(crate) fn describe(session: &Session<'_>, name: &str) -> Option<Outcome> {
    #[derive(Serialize)]
    struct Description<'a> {
        #[serde(flatten)]
        hit: Hit<'a>,
        description: &'a str,
        homepage: &'a str,
        caveats: &'a str,
        plugins: &'a [String],
        platforms: Vec<String>,
    }

    let installer = session.installer().ok()?;
    let release = match installer.indexes().newest(name) {
        Err(error) if error.code() == Some(plugin_core::code::AMBIGUOUS) => {
            return Some(Err(error.into()));
        }
        release => release.ok()?,
    };
    let installed = installer
        .installed()
        .ok()?
        .iter()
        .any(|own| own.name() == release.name() && own.index() == Some(release.index()));
    let all = Description {
        hit: Hit::new(&release, installed),
        description: release.description(),
        homepage: release.homepage(),
        caveats: release.caveats(),
        plugins: release.plugins(),
        platforms: release.platforms(),
    };
    Some(output::result(session.options.output, &[&all], [release.name()], || {
        output::lines(block([
            ("Name", release.name()),
            ("Kind", release.kind().unwrap_or_default()),
            ("Version", &all.hit.version),
            ("Installed", &installed.to_string()),
            ("Index", release.index()),
            ("Plugins", &all.plugins.join("\n")),
            ("Platforms", &all.platforms.join(", ")),
            ("Homepage", all.homepage),
            ("Summary", release.summary()),
            ("Description", all.description),
            ("Caveats", all.caveats),
        ]))
    }))
}

pub(super) fn index(session: &Session<'_>, installer: &Installer, action: IndexAction) -> Outcome {
    #[derive(Serialize)]
    struct Row<'a> {
        name: &'a str,
        source: Cow<'a, str>,
    }

    let (indexes, format) = (installer.indexes(), session.options.output);
    let show = |chosen: &[Index], human: &dyn Fn(&[Row<'_>]) -> Outcome| {
        let rows: Vec<_> = chosen
            .iter()
            .map(|index| Row { name: index.name(), source: without_secrets(index.source()) })
            .collect();
        output::result(format, &rows, rows.iter().map(|row| row.name), || human(&rows))
    };
    // A change prints the indexes as they are after it.
    let tell = |verbs: [&str; 2], names: &[String]| {
        let verb = verbs[usize::from(session.options.dry_run)];
        show(&indexes.list()?, &|_| {
            output::lines(names.iter().map(|name| format!("{verb} the index {name}")))
        })
    };
    match action {
        IndexAction::List => show(&indexes.list()?, &|rows| {
            output::table(
                &["NAME", "SOURCE"],
                rows.iter().map(|row| vec![row.name.into(), row.source.to_string()]),
            )
        }),
        IndexAction::Add { name, .. } if name.contains(['.', '/']) => {
            Err(Failure::usage("an index's name has no dot or slash, which tells it from a domain"))
        }
        IndexAction::Add { name, source } => indexes
            .add(&name, &source)
            .map_err(Into::into)
            .and_then(|()| tell(["added", "would add"], &[name])),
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
            tell(["removed", "would remove"], &[name])
        }
        IndexAction::Publish(args) => super::publish::run(session, installer, args),
        IndexAction::Update { name: Some(name) } => indexes
            .update(&name)
            .map_err(Into::into)
            .and_then(|()| tell(["updated", "would update"], &[name])),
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
            tell(["updated", "would update"], &updated)?;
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
