//! `describe`.

use plugin_core::{Metadata, PluginInfo};
use plugin_host::Listed;
use plugin_resolve::Outcome::{Matched, Uncertain};
use serde::{Serialize, Serializer};

use super::Session;
use super::get::{named, whereabouts};
use super::resolve::resolver;
use crate::failure::Outcome;
use crate::{console, output};

#[derive(Serialize)]
struct Description<'a> {
    #[serde(flatten)]
    info: &'a PluginInfo,
    #[serde(serialize_with = "as_map")]
    details: Vec<(String, String)>,
}

fn as_map<S: Serializer>(details: &[(String, String)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(details.iter().map(|(label, text)| (label, text)))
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

    let describe = |plugin: &Listed| {
        let losers =
            listing.plugins.iter().filter(|other| other.shadowed_by.as_ref() == Some(&plugin.info));
        let described = plugin
            .clone()
            .with_detail("Shadows", losers.map(whereabouts).collect::<Vec<_>>().join("\n"))
            .with_detail(
                "Shadowed by",
                plugin.shadowed_by.as_ref().map(whereabouts).unwrap_or_default(),
            );
        // Its namesakes are left out, so that the answer is about this one.
        let others = listing.plugins.iter().filter(|other| other.name() != plugin.name());
        let plugins: Vec<_> = others.chain([plugin]).collect();
        let resolution = resolver(session, &plugins, &artifacts).resolve(plugin.name());
        match resolution.ok().filter(|found| matches!(found.outcome(), Matched | Uncertain)) {
            None => described.details,
            Some(found) => {
                let doubt = if found.outcome() == Uncertain { " (uncertain)" } else { "" };
                let holder = format!("{} {}{doubt}", target.noun(), found.artifacts()[0].name());
                described
                    .with_detail("Held by", holder)
                    .with_detail("Goes with", found.companions().join("\n"))
                    .details
            }
        }
    };
    let descriptions: Vec<_> = plugins
        .iter()
        .map(|plugin| {
            let details = describe(plugin).into_iter().map(|detail| (detail.label, detail.text));
            Description { info: &plugin.info, details: details.collect() }
        })
        .collect();
    output::result(
        session.options.output,
        &descriptions,
        plugins.iter().map(|plugin| plugin.name()),
        || {
            let blocks: Vec<_> = descriptions
                .iter()
                .map(|Description { info, details }| {
                    let builtin = info.is_builtin().to_string();
                    let head = [
                        ("Name", info.name()),
                        ("Kind", info.kind()),
                        ("Version", info.version().unwrap_or_default()),
                        ("Built in", &builtin),
                        ("Command", info.command().unwrap_or_default()),
                    ];
                    block(
                        head.into_iter()
                            .chain(details.iter().map(|(label, text)| (&**label, &**text))),
                    )
                })
                .collect();
            output::lines(blocks.join(&String::new()))
        },
    )
}

/// Labels on the left, and their lines on the right. What has no text is left out.
pub(crate) fn block<'a>(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<String> {
    let rows = fields.into_iter().flat_map(|(label, text)| {
        let labels = [format!("{label}:")].into_iter().chain(std::iter::repeat(" ".into()));
        labels.zip(text.lines()).map(|(label, line)| vec![label, format!("{line} ")])
    });
    output::columns(&rows.collect::<Vec<_>>())
}
