//! What a query matched, and why that is not enough to remove anything.

use plugin_core::{Metadata, PluginInfo};
use plugin_resolve::{Artifact, Outcome as Found, Resolution};

use super::stdout::Report;
use crate::failure::{Exit, Failure};
use crate::layout::{block, columns};

impl Report for Resolution {
    fn names(&self) -> Vec<&str> {
        self.artifacts().iter().map(Artifact::name).collect()
    }

    fn lines(&self) -> Vec<String> {
        let artifacts = columns(&self.artifacts().iter().map(row).collect::<Vec<_>>());
        block([
            ("Outcome", &*self.outcome().to_string()),
            ("Rule", &self.rule().map(|rule| rule.to_string()).unwrap_or_default()),
            ("Matches", &artifacts.join("\n")),
            ("Because", self.explanation()),
            ("Goes with", &self.companions().join("\n")),
        ])
    }
}

pub(crate) fn row(artifact: &Artifact) -> Vec<String> {
    [artifact.name()].into_iter().chain(artifact.location()).map(Into::into).collect()
}

/// The error for the query `text`, unless it matched one of `artifacts` for certain.
pub(crate) fn refusal(
    resolution: &Resolution,
    text: &str,
    plugins: &[PluginInfo],
    artifacts: &[Artifact],
    noun: &str,
) -> Option<Failure> {
    let (why, rows) = (resolution.explanation(), resolution.artifacts().iter().map(row));
    let image = if noun == "file" { "PATH" } else { "IMAGE" };
    let mut names: Vec<_> = resolution.artifacts().iter().map(Artifact::name).collect();
    names.dedup();
    let are_namesakes = names.len() < resolution.artifacts().len();
    let exactly =
        format!("{}--image {image}", if are_namesakes { "" } else { "--container NAME or " });
    match resolution.outcome() {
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
    }
}
