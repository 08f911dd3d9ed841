//! `describe`.

use plugin_core::{Metadata, PluginInfo};
use plugin_host::{Artifact, Detail, Listed, Listing};
use plugin_resolve::Outcome::{Matched, Uncertain};
use plugin_resolve::Resolution;
use serde::Serialize;

use super::Session;
use super::get::{named, whereabouts};
use super::resolve::resolver;
use crate::failure::Outcome;
use crate::{console, output};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Description<'a> {
    #[serde(flatten)]
    info: &'a PluginInfo,
    details: &'a [Detail],
    shadows: Vec<&'a PluginInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shadowed_by: Option<&'a PluginInfo>,
    /// What `remove` would match, if that is one artifact.
    #[serde(skip_serializing_if = "Option::is_none")]
    removal: Option<Resolution>,
}

impl<'a> Description<'a> {
    fn new(
        session: &Session<'_>,
        plugin: &'a Listed,
        listing: &'a Listing,
        artifacts: &[Artifact],
    ) -> Self {
        let losers =
            listing.plugins.iter().filter(|other| other.shadowed_by.as_ref() == Some(&plugin.info));
        // Its namesakes are left out, so that the answer is about this one.
        let others = listing.plugins.iter().filter(|other| other.name() != plugin.name());
        let plugins: Vec<_> = others.chain([plugin]).collect();
        let removal = resolver(session, &plugins, artifacts).resolve(plugin.name()).ok();
        Self {
            info: &plugin.info,
            details: &plugin.details,
            shadows: losers.map(|loser| &loser.info).collect(),
            shadowed_by: plugin.shadowed_by.as_ref(),
            removal: removal.filter(|found| matches!(found.outcome(), Matched | Uncertain)),
        }
    }

    fn lines(&self, noun: &str) -> Vec<String> {
        let Self { info, details, shadows, shadowed_by, removal } = self;
        let builtin = info.is_builtin().to_string();
        let head = [
            ("Name", info.name()),
            ("Kind", info.kind()),
            ("Version", info.version().unwrap_or_default()),
            ("Built in", &builtin),
            ("Command", info.command().unwrap_or_default()),
        ];
        let holder = |found: &Resolution| {
            let doubt = if found.outcome() == Uncertain { " (uncertain)" } else { "" };
            format!("{noun} {}{doubt}", found.artifacts()[0].name())
        };
        let tail = [
            ("Shadows", shadows.iter().map(whereabouts).collect::<Vec<_>>().join("\n")),
            ("Shadowed by", shadowed_by.map(whereabouts).unwrap_or_default()),
            ("Held by", removal.iter().map(holder).collect()),
            ("Goes with", removal.iter().map(|found| found.companions().join("\n")).collect()),
        ];
        let details = details.iter().map(|detail| (&*detail.label, &*detail.text));
        block(
            head.into_iter()
                .chain(details)
                .chain(tail.iter().map(|(label, text)| (*label, &**text))),
        )
    }
}

pub(super) fn run(session: &Session<'_>, name: &str) -> Outcome {
    let target = &session.target;
    let listing = target.listing()?;
    let plugins = named(session, &listing, name);
    #[cfg(feature = "install")]
    if plugins.is_err()
        && let Some(described) = crate::install::describe(session, name)
    {
        return described;
    }
    let plugins = plugins.inspect_err(|_| listing.problems.iter().for_each(console::problem))?;
    let artifacts = target
        .artifacts()
        .inspect_err(|error| console::warning(format_args!("{error:#}")))
        .unwrap_or_default();

    let describe = |plugin| Description::new(session, plugin, &listing, &artifacts);
    let descriptions: Vec<_> = plugins.iter().copied().map(describe).collect();
    let names = plugins.iter().map(|plugin| plugin.name());
    output::result(session.options.output, &descriptions, names, || {
        let blocks: Vec<_> = descriptions.iter().map(|it| it.lines(target.noun())).collect();
        output::lines(blocks.join(&String::new()))
    })
}

/// Labels on the left, and their lines on the right. What has no text is left out.
pub(crate) fn block<'a>(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<String> {
    let rows = fields.into_iter().flat_map(|(label, text)| {
        let labels = [format!("{label}:")].into_iter().chain(std::iter::repeat(" ".into()));
        labels.zip(text.lines()).map(|(label, line)| vec![label, format!("{line} ")])
    });
    output::columns(&rows.collect::<Vec<_>>())
}
