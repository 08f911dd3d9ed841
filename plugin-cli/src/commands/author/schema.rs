//! `schema`.

use std::path::Path;

use plugin_cli_kit::{Api, breaks, go_bindings, python_bindings, without_rust};
use plugin_core::{Error, Result};
use plugin_registry_input::read_text;

use crate::args::Format;
use crate::args::author::Bindings;
use crate::failure::{Exit, Failure, Outcome};
use crate::session::Session;
use crate::{console, output};

/// The largest document that `--check` reads.
const MOST_BYTES: u64 = 16 << 20;

pub(super) fn run(
    session: &Session<'_>,
    kind: Option<&str>,
    old: Option<&Path>,
    language: Option<Bindings>,
) -> Outcome {
    let unreadable = |file: &Path, error: Error| {
        Failure::usage(format_args!("{}: {error:#}", file.display()))
            .help("give a file that an earlier version's `schema` has printed")
    };
    let old = old
        .map(|file| read(file).map(|api| (file, api)).map_err(|error| unreadable(file, error)))
        .transpose()?;
    let document =
        super::interface(session, kind.or(old.as_ref().map(|(_, old)| old.kind())))?.to_openrpc();
    let api = Api::read(&document)?;
    match (old, language) {
        (Some((file, old)), _) => check(file, &old, &api),
        (None, Some(Bindings::Python)) => output::raw(python_bindings(&api).as_bytes()),
        (None, Some(Bindings::Go)) => output::raw(go_bindings(&api).as_bytes()),
        (None, None) => output::data(
            if session.options.output == Format::Yaml { Format::Yaml } else { Format::Json },
            &without_rust(document),
        ),
    }
}

fn read(file: &Path) -> Result<Api> {
    let text = read_text(file, MOST_BYTES)?.ok_or_else(|| Error::new("there is no such file"))?;
    Api::read(
        &serde_json::from_str(&text)
            .map_err(|error| Error::new(format!("it is not JSON: {error}")))?,
    )
}

fn check(file: &Path, old: &Api, new: &Api) -> Outcome {
    let (kind, was, is) = (new.kind(), old.version(), new.version());
    if old.kind() != kind {
        return Err(Failure::usage(format_args!(
            "{} describes {}, and not {kind}",
            file.display(),
            old.kind()
        )));
    } else if was.split('.').next() != is.split('.').next() {
        console::note(format_args!(
            "{kind} {is} has another major version than {was}, so it loads none of those plugins"
        ));
        return Ok(());
    }
    let changes = breaks(old, new);
    if changes.is_empty() {
        console::note(format_args!("plugins for {kind} {was} work with {is}"));
        return Ok(());
    }
    let failure =
        Failure::new(Exit::Failed, format_args!("plugins for {kind} {was} would break with {is}"));
    Err(failure
        .rows(changes.into_iter().map(|change| vec![change]))
        .help("undo those changes, or raise the major version"))
}
