//! `resolve`, and the resolving that `remove` shares.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use plugin_core::{Metadata, PluginInfo, code};
use plugin_registry_input::Text;
use plugin_resolve::{Artifact, Outcome as Found, Resolution, Resolver, Rule};
use serde::Deserialize;

use crate::args::Query;
use crate::failure::{Exit, Failure, Outcome};
use crate::output::resolution::refusal;
use crate::session::Session;
use crate::target::{builtin_command, is_command};
use crate::{console, output};

/// Room for some hundred thousand plugins, and a bound on `--from /dev/zero`.
const MOST_BYTES: u64 = 64 << 20;

/// What a query is resolved against.
#[derive(Deserialize)]
#[serde(expecting = "an object with `plugins` and `artifacts`")]
pub(super) struct Lists {
    /// Velero sends `null` for none.
    #[serde(default)]
    plugins: Option<Vec<PluginInfo>>,
    #[serde(default)]
    artifacts: Option<Vec<Artifact>>,
}

/// A resolution, with the reason to stop if there is one.
pub(super) struct Answer {
    pub(super) resolution: Resolution,
    pub(super) refusal: Option<Failure>,
}

pub(super) fn run(session: &Session<'_>, query: &Query, from: Option<&Path>) -> Outcome {
    let Answer { resolution, refusal } = match from {
        Some(file) => answer(session, query, &read(file)?, "artifact")?,
        None => ask_host(session, query)?,
    };
    output::print(session.options.output, &resolution)?;
    refusal.map_or(Ok(()), Err)
}

fn read(file: &Path) -> Outcome<Lists> {
    let fault = |cause: &dyn std::fmt::Display| {
        Failure::new(Exit::Failed, format_args!("{}: {cause}", file.display()))
            .help(r#"give a JSON file like {"plugins": [{"name": "…", "kind": "…"}], "artifacts": [{"name": "…", "image": "…"}]}"#)
    };
    let input: io::Result<Box<dyn Read>> = if file == Path::new("-") {
        Ok(Box::new(io::stdin()))
    } else {
        File::open(file).map(|file| Box::new(file) as _)
    };
    let input = input.map_err(|error| fault(&error))?;
    let text = Text::read(input, MOST_BYTES).map_err(|error| match error.code() {
        Some(code::LIMIT) => {
            fault(&format_args!("it is past the limit of {} MiB", MOST_BYTES >> 20))
        }
        _ => fault(&error),
    });
    let text = text?.contents;
    match serde_json::from_str(&text).map_err(|error| fault(&error))? {
        Lists { plugins: None, artifacts: None } => {
            Err(fault(&"it has neither `plugins` nor `artifacts`"))
        }
        lists => Ok(lists),
    }
}

pub(super) fn ask_host(session: &Session<'_>, query: &Query) -> Outcome<Answer> {
    let artifacts = session.backend.artifacts()?;
    let listing = session.backend.listing();
    let listed = listing
        .iter()
        .flat_map(|listing| listing.plugins.iter().filter(|it| !it.is_artifact).cloned());
    let mut plugins: Vec<_> = listed.map(|plugin| plugin.info).collect();
    // A plugin may share its name with one of the host's subcommands, and is then what the user means.
    let is_listed = |name: &str| {
        plugins
            .iter()
            .any(|plugin| plugin_resolve::Key::any(name).fits(plugin) && !is_command(plugin))
    };
    let reserved: Vec<_> = session
        .target
        .program
        .reserved
        .iter()
        .filter(|own| !is_listed(own))
        .map(|own| builtin_command(own))
        .collect();
    plugins.extend(reserved);

    let (noun, lists) =
        (session.backend.noun(), Lists { plugins: Some(plugins), artifacts: Some(artifacts) });
    let mut answer = self::answer(session, query, &lists, noun)?;
    let is_open =
        matches!(answer.resolution.outcome(), Found::Uncertain | Found::Ambiguous | Found::None);
    if let Some(text) = query.query.as_deref().filter(|_| is_open) {
        let flag = session.target.program.about.inspect_flag.as_ref();
        if let Some(artifacts) =
            inspect(session, lists.plugins.as_deref().unwrap_or_default(), text)
        {
            answer =
                self::answer(session, query, &Lists { artifacts: Some(artifacts), ..lists }, noun)?;
        } else if let Some(flag) = flag.filter(|flag| session.target.request.flag(flag).is_none()) {
            answer.refusal = answer.refusal.map(|it| {
                it.help(format_args!("--{flag} looks inside the {noun}s, and may settle it"))
            });
        }
    }
    let is_exact = query.query.is_none()
        || matches!(answer.resolution.rule(), Some(Rule::ExactName | Rule::ExactImage));
    match listing {
        // Without the list, a name can't be told from a built-in's.
        Err(error) if !is_exact => Err(Failure::from(error)
            .help("`--container NAME` and `--image IMAGE` need no list of plugins")),
        Err(error) => {
            console::warning(format_args!(
                "the plugins can't be listed, so those that go are unknown: {error:#}"
            ));
            Ok(answer)
        }
        Ok(listing) => {
            listing
                .problems
                .iter()
                .filter(|_| answer.resolution.outcome() == Found::None)
                .for_each(console::problem);
            Ok(answer)
        }
    }
}

/// The artifacts with what the host finds in them, if the user has asked for that and it succeeds.
pub(super) fn inspect(
    session: &Session<'_>,
    plugins: &[impl Metadata],
    query: &str,
) -> Option<Vec<Artifact>> {
    let (program, request) = (&session.target.program, &session.target.request);
    request.flag(program.about.inspect_flag.as_ref()?)?;
    let mut wanted: Vec<_> =
        plugins.iter().filter(|it| !it.is_builtin()).map(PluginInfo::of).collect();
    if !wanted.iter().any(|plugin| plugin_resolve::Key::any(query).fits(plugin)) {
        wanted.push(PluginInfo::new(query, ""));
    }
    let warn = |error: &_| {
        console::warning(format_args!("{error:#}; so the answer comes from names alone"))
    };
    program.host.as_ref()?.inspect(request, &wanted).inspect_err(warn).ok()
}

pub(super) fn resolver<'a, P: Metadata>(
    session: &'a Session<'_>,
    plugins: &'a [P],
    artifacts: &'a [Artifact],
) -> Resolver<'a, P> {
    let resolver = Resolver::new(plugins, artifacts)
        .with_ignored_words(["plugin", "for"])
        .with_ignored_words(&session.target.program.about.ignored_words)
        .with_key_bytes(session.target.max_name_len());
    match &session.options.kind {
        Some(kind) => resolver
            .with_kind(plugins.iter().find(|plugin| session.wants(plugin)).map_or(kind, P::kind)),
        None => resolver,
    }
}

fn answer(session: &Session<'_>, query: &Query, lists: &Lists, noun: &str) -> Outcome<Answer> {
    let plugins = lists.plugins.as_deref().unwrap_or_default();
    let artifacts = lists.artifacts.as_deref().unwrap_or_default();
    let resolver = resolver(session, plugins, artifacts);
    let (text, resolution) = match (&query.container, &query.image) {
        (Some(name), _) => (&**name, resolver.resolve_name(name)),
        (_, Some(image)) => (
            &**image,
            resolver.resolve_image(image).and_then(|found| match found.outcome() {
                Found::None if Path::new(image).symlink_metadata().is_ok() => {
                    let path: std::path::PathBuf =
                        std::path::absolute(image)?.components().collect();
                    resolver.resolve_image(&path.to_string_lossy())
                }
                _ => Ok(found),
            }),
        ),
        _ => {
            let text = query.query.as_deref().unwrap_or_default();
            (text, resolver.resolve(text))
        }
    };
    let resolution = resolution.map_err(Failure::usage)?;
    let refusal = refusal(&resolution, text, plugins, artifacts, noun);
    Ok(Answer { resolution, refusal })
}
