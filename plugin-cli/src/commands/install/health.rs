//! The part of `doctor` that is about installing.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use plugin_core::{Delivery, Metadata, Problem};
use plugin_install::Package;
use plugin_registry_input::{layout, path_dirs};

use crate::args::Options;
use crate::install::setup;
use crate::session::Session;
use crate::target::Target;

/// Adds what is wrong with the packages, the indexes and the project, as far as can be told without the network.
pub(crate) fn diagnose(session: &Session<'_>, verify: bool, problems: &mut Vec<Problem>) {
    let target = session.target;
    let Ok(installer) = setup::installer(target, &Options::default()) else { return };
    let installer = installer.with_offline(true).with_dry_run(true);
    let damage = if verify { installer.verify() } else { installer.problems() };
    let damage =
        damage.unwrap_or_else(|error| vec![Problem::new(error, "check the folder's permissions")]);
    // The registry sees a damaged package too, and does not know how to repair it.
    let damaged: HashSet<_> =
        damage.iter().filter(|it| !it.is_warning()).filter_map(Problem::path).collect();
    problems.retain(|problem| problem.path().is_none_or(|path| !damaged.contains(path)));
    problems.extend(damage);
    if !target.request.dirs().is_empty() {
        return;
    }
    let packages = installer.installed().unwrap_or_default();
    problems.extend(packages.iter().filter_map(misnumbered));
    if target.program.host.is_some() && target.folders.is_some() {
        judge_by_path(target, &packages, problems);
    }
    match installer.indexes().search("") {
        Ok(hits) => problems.extend(
            hits.errors()
                .iter()
                .map(|error| Problem::warning(error, "repair the index, or tell its publisher")),
        ),
        Err(error) => problems.push(Problem::new(error, "then `index add` each index again")),
    }
    match setup::own_project(target, &installer)
        .and_then(|project| project.map_or(Ok(true), |project| installer.is_synced(&project)))
    {
        Ok(true) => {}
        Ok(false) => problems.push(Problem::warning(
            "the project's plugins have changed since its last sync",
            "run `sync`",
        )),
        Err(error) => problems.push(Problem::new(error, "correct the file")),
    }
}

/// The folders on `PATH` that lead to the commands in `bin`: itself, and the shims beside it.
fn ways_to(bin: &Path) -> Vec<PathBuf> {
    [bin.into(), layout::shims(bin.parent().unwrap_or(bin))]
        .iter()
        .filter_map(|dir: &PathBuf| dir.canonicalize().ok())
        .collect()
}

pub(super) fn is_reached_by_path(bin: &Path) -> bool {
    let ways = ways_to(bin);
    path_dirs().iter().any(|dir| dir.canonicalize().is_ok_and(|dir| ways.contains(&dir)))
}

/// Another program runs the first file of a name on `PATH`, whatever order the registry reads its folders in.
fn judge_by_path(target: &Target, packages: &[Package], problems: &mut Vec<Problem>) {
    let links: Vec<_> = packages
        .iter()
        .filter(|it| it.delivery() == Delivery::Command)
        .filter_map(Package::link)
        .collect();
    let Some(bin) = links.first().and_then(|link| link.parent()) else { return };
    let (host, ways) = (target.name(), ways_to(bin));
    let remedy =
        format!("put `eval \"$(plugctl --host {host} --own env)\"` last in your shell's profile");
    if !is_reached_by_path(bin) {
        problems.push(
            Problem::warning(
                format!("it is not on PATH, so {host} does not find the commands in it"),
                &remedy,
            )
            .with_path(bin),
        );
    }
    let own_dirs = target
        .program
        .about
        .layout
        .iter()
        .flat_map(|layout| layout.bin_dirs.clone())
        .filter(|dir| !path_dirs().contains(dir));
    let earlier: Vec<_> = own_dirs
        .chain(path_dirs())
        .take_while(|dir| !dir.canonicalize().is_ok_and(|dir| ways.contains(&dir)))
        .collect();
    let rival = |link: &&Path| {
        Some((
            earlier
                .iter()
                .filter_map(|dir| Some(dir.join(link.file_name()?)))
                .find(|file| file.is_file())?,
            link.to_path_buf(),
        ))
    };
    let rivals: BTreeMap<_, _> = links.iter().filter_map(rival).collect();
    problems.retain(|problem| {
        !problem.cause().contains("shadowed")
            || problem.path().is_none_or(|path| !rivals.contains_key(path))
    });
    for (file, link) in rivals {
        let remedy = format!("{remedy}, or remove that file");
        problems.push(
            Problem::warning(
                format!("{host} runs {} in its place, which it finds first", file.display()),
                remedy,
            )
            .with_path(link),
        );
    }
}

/// `upgrade` goes by the index's version, and `load` by the plugin's own.
fn misnumbered(package: &Package) -> Option<Problem> {
    let listed = package.version()?.to_string();
    let own: Vec<_> = package.plugins().iter().filter_map(Metadata::version).collect();
    let first = own.first().filter(|_| !own.contains(&&*listed))?;
    let cause =
        format!("`{}` is listed as {listed}, but its own manifest says {first}", package.name());
    Some(Problem::warning(cause, "tell its publisher").with_path(package.link()?))
}
