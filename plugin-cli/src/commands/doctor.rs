//! `doctor`.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use plugin_core::{Delivery, Metadata, Problem, code};
use plugin_registry::{Entry, Registry};

use super::get;
use crate::failure::{Exit, Failure, Outcome};
use crate::output;
use crate::output::plugins::Diagnosis;
use crate::session::Session;

pub(super) fn run(session: &Session<'_>, load: bool) -> Outcome {
    let mut problems = match session.backend.listing() {
        Ok(listing) => get::problems(&listing),
        Err(error) => {
            vec![Problem::new(format_args!("the plugins can't be listed: {error:#}"), "")]
        }
    };
    if let Some(registry) = session.backend.registry() {
        problems.extend(registry.entries().iter().filter_map(crlf_script));
        problems.extend(load.then(|| load_failures(registry)).into_iter().flatten());
    }
    #[cfg(feature = "install")]
    problems.extend(super::install::problems(session.target));

    output::print(session.options.output, &Diagnosis::new(&problems))?;
    match problems.iter().filter(|problem| !problem.is_warning()).count() {
        0 => Ok(()),
        1 => Err(Failure::new(Exit::Failed, "found 1 problem")),
        count => Err(Failure::new(Exit::Failed, format_args!("found {count} problems"))),
    }
}

/// The system takes the carriage return for a part of the interpreter's name.
fn crlf_script(entry: &Entry) -> Option<Problem> {
    let path = entry.command().filter(|_| cfg!(unix) && entry.delivery() == Delivery::Command)?;
    let mut line = Vec::new();
    BufReader::new(File::open(path).ok()?.take(256)).read_until(b'\n', &mut line).ok()?;
    let problem =
        Problem::new("its `#!` line ends in CRLF, so it can't run", "save it with LF line endings");
    (line.starts_with(b"#!") && line.ends_with(b"\r\n")).then(|| problem.with_path(path))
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
