//! `resolve`, and the resolving that `remove` shares.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use plugin_core::{Metadata, PluginInfo, code};
use plugin_registry_input::Text;
use plugin_resolve::{Artifact, Outcome as Found, Resolution, Resolver, Rule};
use serde::Deserialize;

use super::Session;
use super::describe::block;
use crate::args::Query;
use crate::failure::{Exit, Failure, Outcome};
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
    let names = resolution.artifacts().iter().map(Artifact::name);
    output::result(session.options.output, &resolution, names, || {
        let artifacts =
            output::columns(&resolution.artifacts().iter().map(row).collect::<Vec<_>>());
        output::lines(block([
            ("Outcome", &*resolution.outcome().to_string()),
            ("Rule", &resolution.rule().map(|rule| rule.to_string()).unwrap_or_default()),
            ("Matches", &artifacts.join("\n")),
            ("Because", resolution.explanation()),
            ("Goes with", &resolution.companions().join("\n")),
        ]))
    })?;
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
    let target = &session.target;
    let artifacts = target.artifacts()?;
    let listing = target.listing();
    let listed = listing.iter().flat_map(|listing| listing.plugins.iter().cloned());
    let mut plugins: Vec<_> = listed.map(|plugin| plugin.info).collect();
    // A plugin may share its name with one of the host's subcommands, and is then what the user means.
    let is_listed = |name: &str| {
        plugins.iter().any(|plugin| {
            plugin_resolve::Key::any(name).fits(plugin) && !crate::target::is_command(plugin)
        })
    };
    let reserved: Vec<_> =
        target.reserved().map(|own| own.info).filter(|own| !is_listed(own.name())).collect();
    plugins.extend(reserved);

    let answer = answer(
        session,
        query,
        &Lists { plugins: Some(plugins), artifacts: Some(artifacts) },
        target.noun(),
    )?;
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

pub(super) fn resolver<'a, P: Metadata>(
    session: &'a Session<'_>,
    plugins: &'a [P],
    artifacts: &'a [Artifact],
) -> Resolver<'a, P> {
    let resolver = Resolver::new(plugins, artifacts)
        .with_ignored_words(["plugin", "for"])
        .with_ignored_words(&session.target.plugins.about.ignored_words)
        .with_key_bytes(session.target.max_name_len());
    match &session.options.kind {
        Some(kind) => resolver
            .with_kind(plugins.iter().find(|plugin| session.wants(plugin)).map_or(kind, P::kind)),
        None => resolver,
    }
}

pub(super) fn row(artifact: &Artifact) -> Vec<String> {
    [artifact.name()].into_iter().chain(artifact.location()).map(Into::into).collect()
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

    let (why, rows) = (resolution.explanation(), resolution.artifacts().iter().map(row));
    let image = if noun == "file" { "PATH" } else { "IMAGE" };
    let mut names: Vec<_> = resolution.artifacts().iter().map(Artifact::name).collect();
    names.dedup();
    let are_namesakes = names.len() < resolution.artifacts().len();
    let exactly =
        format!("{}--image {image}", if are_namesakes { "" } else { "--container NAME or " });
    let refusal = match resolution.outcome() {
        Found::Matched => None,
        Found::Builtin => {
            let failure =
                Failure::new(Exit::Builtin, format_args!("{why}, so it can't be removed"));
            let is_copy = |plugin: &PluginInfo| {
                !plugin.is_builtin()
                    && resolution.plugins().iter().any(|name| name == plugin.name())
            };
            Some(match plugins.iter().any(is_copy) {
                true => failure.help(format_args!(
                    "to remove the external plugin of that name, use {exactly}"
                )),
                false => failure,
            })
        }
        Found::Uncertain => Some(
            Failure::new(
                Exit::Ambiguous,
                format_args!("`{text}` may be in this {noun}, but {why}"),
            )
            .rows(rows)
            .help(format_args!("if it is the right one, choose it with {exactly}")),
        ),
        Found::Ambiguous => Some(
            Failure::new(Exit::Ambiguous, format_args!("`{text}` matches {} {noun}s", rows.len()))
                .rows(rows)
                .help(format_args!("choose one with {exactly}")),
        ),
        _ => {
            let there = if artifacts.is_empty() {
                format!("there are no {noun}s")
            } else {
                format!("the {noun}s are")
            };
            let contents = |artifact: &Artifact| {
                let is_held = |plugin: &&PluginInfo| {
                    artifact
                        .commands()
                        .unwrap_or_default()
                        .iter()
                        .any(|held| Some(&**held) == plugin.command())
                };
                let mut names: Vec<_> =
                    plugins.iter().filter(is_held).map(PluginInfo::name).collect();
                names.dedup();
                row(artifact)
                    .into_iter()
                    .chain((!names.is_empty()).then(|| names.join(", ")))
                    .collect()
            };
            let mut sorted: Vec<_> = artifacts.iter().collect();
            sorted.sort();
            // Only the rows that are shown are worth filling in.
            let rows = sorted
                .into_iter()
                .enumerate()
                .map(|(at, artifact)| if at < 100 { contents(artifact) } else { Vec::new() });
            Some(
                Failure::new(Exit::NoMatch, format_args!("{why}; {there}"))
                    .rows(rows)
                    .suggest(resolution.suggestions()),
            )
        }
    };
    Ok(Answer { resolution, refusal })
}
