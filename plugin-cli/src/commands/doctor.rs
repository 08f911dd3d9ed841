//! `doctor`.

use plugin_core::{Delivery, Problem, code};
use plugin_registry::Registry;

use super::{Session, get};
use crate::failure::{Exit, Failure, Outcome};
use crate::output;

pub(super) fn run(session: &Session<'_>, load: bool) -> Outcome {
    let target = &session.target;
    let mut problems = match target.listing() {
        Ok(listing) => get::problems(&listing),
        Err(error) => {
            vec![Problem::new(format_args!("the plugins can't be listed: {error:#}"), "")]
        }
    };
    if let Some(folders) = target.folders.as_ref().filter(|_| load) {
        problems.extend(load_failures(folders.registry()));
    }

    let paths: Vec<_> =
        problems.iter().filter_map(Problem::path).map(|path| path.to_string_lossy()).collect();
    output::result(session.options.output, &problems, paths.iter().map(AsRef::as_ref), || {
        let lines = problems.iter().flat_map(|problem| {
            let weight = if problem.is_warning() { "warning" } else { "problem" };
            let remedy = Some(problem.remedy()).filter(|remedy| !remedy.is_empty());
            [format!("{weight}: {problem}")]
                .into_iter()
                .chain(remedy.map(|remedy| format!("  remedy: {remedy}")))
        });
        output::lines(lines.chain(problems.is_empty().then(|| "no problems found".into())))
    })?;
    match problems.iter().filter(|problem| !problem.is_warning()).count() {
        0 => Ok(()),
        1 => Err(Failure::new(Exit::Failed, "found 1 problem")),
        count => Err(Failure::new(Exit::Failed, format_args!("found {count} problems"))),
    }
}

/// A plugin that only wants a configuration is sound.
fn load_failures(registry: &Registry) -> impl Iterator<Item = Problem> {
    let loadable = registry
        .entries()
        .iter()
        .filter(|entry| matches!(entry.delivery(), Delivery::Library | Delivery::Executable));
    loadable.filter_map(|entry| {
        let error = entry.connect(&()).err()?;
        let is_news =
            error.is_delivery() && !matches!(error.code(), Some(code::CONFIG | code::REFUSED));
        let problem = is_news.then(|| {
            Problem::new(format_args!("{error:#}"), "reinstall the plugin, or remove it")
        })?;
        Some(entry.path().into_iter().fold(problem, Problem::with_path))
    })
}
