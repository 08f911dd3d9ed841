//! The part of `doctor` that is about installing.

use plugin_core::{Metadata, Problem};
use plugin_install::Package;

use crate::args::Options;
use crate::install::setup;
use crate::target::Target;

/// What is wrong with the packages, the indexes and the project, as far as can be told without the network.
pub(crate) fn problems(target: &Target) -> Vec<Problem> {
    let Some(installer) = setup::installer(target, &Options::default())
        .ok()
        .filter(|_| target.request.dirs().is_empty())
    else {
        return Vec::new();
    };
    let installer = installer.with_offline(true).with_dry_run(true);
    let mut problems: Vec<_> =
        installer.installed().iter().flatten().filter_map(misnumbered).collect();
    match installer.indexes().search("") {
        Ok(hits) => problems.extend(
            hits.errors()
                .iter()
                .map(|error| Problem::warning(error, "repair the index, or tell its publisher")),
        ),
        Err(error) => problems.push(Problem::new(error, "repair the list of indexes")),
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
    problems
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
