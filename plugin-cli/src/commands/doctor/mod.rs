//! `doctor`.

mod libraries;
mod modules;
mod trial;

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use plugin_core::{Delivery, Metadata, Problem};
use plugin_registry::{Builder, Entry};

use super::get;
use crate::failure::{Exit, Failure, Outcome};
use crate::output;
use crate::output::plugins::Diagnosis;
use crate::session::Session;

/// How long a module has to load, which may include compiling it.
const COMPILING: std::time::Duration = std::time::Duration::from_secs(120);

/// `amend` adds what is wrong with the installation.
pub(super) fn run(
    session: &Session<'_>,
    load: bool,
    amend: impl FnOnce(&mut Vec<Problem>),
) -> Outcome {
    let folders = session.target.folders.as_ref().filter(|_| load);
    if let Some((builder, first)) = folders.zip(libraries::assignment()) {
        return libraries::try_for_parent(loadable(builder, Delivery::Library), first);
    }
    let mut problems = match session.backend.listing() {
        Ok(listing) => get::problems(&listing),
        Err(error) => {
            vec![Problem::new(format_args!("the plugins can't be listed: {error:#}"), "")]
        }
    };
    if let Some(registry) = session.backend.registry() {
        problems.extend(registry.entries().iter().filter_map(crlf_script));
        problems.extend(modules::warnings(session.target, registry));
    }
    problems.extend(folders.into_iter().flat_map(load_failures));
    amend(&mut problems);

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

/// The entries outlive their registry, so a plugin's process ends as soon as its entries are dropped.
fn loadable(builder: &Builder, delivery: Delivery) -> Vec<Entry> {
    builder.build().entries().iter().filter(|entry| entry.delivery() == delivery).cloned().collect()
}

fn load_failures(builder: &Builder) -> Vec<Problem> {
    let limits = builder.host_settings().limits();
    let mut problems = trial::try_each(loadable(builder, Delivery::Executable), limits);
    problems.extend(trial::try_each(
        loadable(builder, Delivery::Wasm),
        limits.with_start_timeout(COMPILING.max(limits.start_timeout())),
    ));
    problems.extend(libraries::try_each(loadable(builder, Delivery::Library), limits));
    problems
}
