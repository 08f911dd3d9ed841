//! `add`, `upgrade`, `rollback` and `sync`.

use std::env;

use plugin_core::{Delivery, code};
use plugin_install::{
    Action, Installer, LockPolicy, PackageChange, PackageSource, Project, Report,
};

use crate::args::Options;
use crate::args::install::AddOptions;
use crate::failure::{Exit, Failure, Outcome};
use crate::install::setup;
use crate::output::packages::{Changed, Undeclared, line};
use crate::program::Program;
use crate::session::Session;
use crate::target::Target;
use crate::{console, output};

fn show_one(session: &Session<'_>, change: &PackageChange) -> Outcome {
    output::print(session.options.output, &Changed::alone(change, session.options.dry_run))?;
    show_caveats(session, change);
    Ok(())
}

fn show_caveats(session: &Session<'_>, change: &PackageChange) {
    let package = change.package();
    // An author who forgot the export line learns it here.
    if package.index().is_none()
        && package.delivery() == plugin_core::Delivery::Command
        && !session.options.dry_run
    {
        console::note(format_args!(
            "{} has no plugin manifest, so it is a command",
            package.name()
        ));
    }
    if !session.options.dry_run
        && matches!(change.action(), Action::Installed | Action::Replaced)
        && !package.caveats().trim().is_empty()
    {
        console::note(format_args!("{} says:\n{}", package.name(), package.caveats().trim_end()));
    }
}

pub(super) fn show_all(session: &Session<'_>, report: &Report) -> Outcome {
    let rows: Vec<_> = report
        .changes()
        .iter()
        .map(|change| Changed::new(change, session.options.dry_run))
        .collect();
    output::print(session.options.output, &rows)?;
    report.changes().iter().for_each(|change| show_caveats(session, change));
    show_errors(report)
}

fn show_errors(report: &Report) -> Outcome {
    let kept = report.changes().iter().filter(|change| change.action() != Action::Removed);
    show_failures(report.errors(), report.changes().len(), kept.count())
}

/// Ends a command that has printed this many `rows`, of which `kept` are about plugins that it did not remove.
pub(super) fn show_failures(errors: &[plugin_core::Error], rows: usize, kept: usize) -> Outcome {
    match errors {
        [] => Ok(()),
        [only] if rows == 0 => Err(only.clone().into()),
        errors => {
            errors.iter().for_each(|error| console::error(format_args!("{error:#}")));
            Err(Failure::new(
                common_exit(errors).filter(|_| rows == 0).unwrap_or(Exit::Failed),
                format_args!("{} of {} plugins failed", errors.len(), errors.len() + kept),
            ))
        }
    }
}

fn common_exit(errors: &[plugin_core::Error]) -> Option<Exit> {
    let mut exits = errors.iter().map(|error| Failure::from(error.clone()).exit);
    exits.next().filter(|first| exits.all(|exit| exit == *first))
}

pub(crate) fn add(session: &Session<'_>, text: &str, options: &AddOptions) -> Outcome {
    let parse = |text: &str| match &options.archive {
        Some(archive) => Ok(PackageSource::manifest_with_archive(text, archive)),
        None => PackageSource::parse(text, options.sha256.as_deref()).map_err(Failure::usage),
    };
    let sources = [text]
        .into_iter()
        .chain(options.more.iter().map(String::as_str))
        .map(parse)
        .collect::<Outcome<Vec<_>>>()?;
    let installer =
        options.platform.clone().into_iter().fold(session.installer()?, Installer::with_platform);
    let installer = options
        .key
        .clone()
        .into_iter()
        .fold(installer.with_allowed(&options.allow.allow), Installer::with_key);
    if options.project {
        return declare(session, &installer, &sources);
    }
    let (changes, shown) = match &sources[..] {
        [only] => {
            installer.add(only).map(|change| (vec![change.clone()], show_one(session, &change)))?
        }
        several => installer
            .add_all(several)
            .map(|report| (report.changes().into(), show_all(session, &report)))?,
    };
    let commands =
        changes.iter().map(PackageChange::package).filter(|it| it.delivery() == Delivery::Command);
    if let Some(dir) = commands.filter_map(|it| it.link()?.parent()).next()
        && session.target.folders.is_some()
        && !session.options.dry_run
        && !super::health::is_reached_by_path(dir)
    {
        console::note(format_args!(
            "{} is not on PATH; add it there, so that every program finds the command",
            dir.display()
        ));
    }
    shown
}

fn project(session: &Session<'_>, installer: &Installer) -> Outcome<Option<Project>> {
    if session.target.folders.is_some() && !session.target.dirs.is_empty() {
        return Err(Failure::usage(
            "a project's plugins have a folder of their own; leave out --dir",
        ));
    }
    Ok(setup::project(session.target, installer)?)
}

pub(super) fn existing_project(session: &Session<'_>, installer: &Installer) -> Outcome<Project> {
    let builder = session.target.program.builder.as_ref();
    let file = builder
        .map(|builder| builder.host_settings().project_file().to_owned())
        .unwrap_or_default();
    let failure =
        Failure::new(Exit::Failed, format_args!("there is no {file} in this folder or above it"));
    project(session, installer)?.ok_or_else(|| failure.help("`add --project NAME` makes one"))
}

fn declare(session: &Session<'_>, installer: &Installer, sources: &[PackageSource]) -> Outcome {
    let refusal = || {
        Failure::usage(
            "a project declares names from an index or a registry, so that others can fetch them too",
        )
    };
    let declarations = sources
        .iter()
        .map(|it| installer.declaration_for(it)?.ok_or_else(refusal))
        .collect::<Outcome<Vec<_>>>()?;
    let project = match project(session, installer)? {
        Some(project) => project,
        None => installer.project_in(&env::current_dir().map_err(plugin_core::Error::from)?)?,
    };
    let report = installer.declare_all(&project, &declarations)?;
    // What the project had already is no success of this command's.
    let is_idle = report.changes().iter().all(|change| change.action() == Action::Unchanged);
    show_all(session, &report).map_err(|mut failure| {
        failure.exit = common_exit(report.errors()).filter(|_| is_idle).unwrap_or(failure.exit);
        failure
    })
}

pub(crate) fn undeclare(session: &Session<'_>, name: &str) -> Outcome {
    let installer = session.installer()?;
    installer.undeclare(&existing_project(session, &installer)?, name)?;
    output::print(session.options.output, &Undeclared::new(name, session.options.dry_run))
}

pub(super) fn upgrade(
    session: &Session<'_>,
    installer: &Installer,
    name: Option<String>,
    in_project: bool,
) -> Outcome {
    let report = match in_project {
        true => installer.sync(
            &existing_project(session, installer)?,
            &name.map_or(LockPolicy::UpgradeAll, LockPolicy::Upgrade),
        )?,
        false => installer
            .upgrade(name.as_deref())
            .map_err(|error| not_the_users(session, installer, name.as_deref(), error))?,
    };
    show_all(session, &report)
}

pub(super) fn rollback(session: &Session<'_>, installer: &Installer, name: &str) -> Outcome {
    show_one(
        session,
        &installer
            .rollback(name)
            .map_err(|error| not_the_users(session, installer, Some(name), error))?,
    )
}

/// The user can see a plugin that is none of their packages: a built-in, or the project's.
pub(super) fn not_the_users(
    session: &Session<'_>,
    installer: &Installer,
    name: Option<&str>,
    error: plugin_core::Error,
) -> Failure {
    let Some(name) = name.filter(|_| error.code() == Some(code::NOT_FOUND)) else {
        return error.into();
    };
    let project = setup::project(session.target, installer).ok().flatten();
    if session.target.builtin_clashes(&[name.into()]).is_ok_and(|taken| !taken.is_empty()) {
        Failure::new(
            Exit::Builtin,
            format_args!("`{name}` is built in, and changes only with {}", session.target.name()),
        )
    } else if project.is_some_and(|project| {
        project.declarations().iter().any(|declared| declared.name() == name)
    }) {
        Failure::from(error).help(format_args!("this project declares it: use `upgrade --project {name}`, or restore the lock and `sync`"))
    } else {
        error.into()
    }
}

pub(super) fn sync(session: &Session<'_>, installer: &Installer, locked: bool) -> Outcome {
    let policy = if locked { LockPolicy::Locked } else { LockPolicy::Fill };
    show_all(session, &installer.sync(&existing_project(session, installer)?, &policy)?)
}

/// Installs what the current project declares, if that is not done yet.
pub(crate) fn fetch_declared(program: &Program) -> plugin_core::Result<()> {
    let root = program.builder.as_ref().and_then(|builder| builder.host_settings().project_root());
    if root.is_none() && program.install.project.is_none() {
        return Ok(());
    }
    let target = Target::plain(program);
    let installer = setup::installer(&target, &Options::default())?;
    if let Some(project) = setup::own_project(&target, &installer)? {
        installer.ensure(&project)?.iter().for_each(|change| console::note(line(change, false)));
    }
    Ok(())
}
