//! `describe`.

use plugin_core::Metadata;
use plugin_host::{Artifact, Listed, Listing};
use plugin_resolve::Outcome::{Builtin, Matched, Uncertain};

use super::get::named;
use super::resolve::{inspect, resolver};
use crate::failure::Outcome;
use crate::output::plugins::Description;
use crate::session::Session;
use crate::{console, output};

pub(super) fn run(session: &Session<'_>, name: &str) -> Outcome {
    let listing = session.backend.listing()?;
    let plugins = named(session, &listing, name);
    #[cfg(feature = "install")]
    if plugins.is_err()
        && let Some(described) = super::install::describe(session, name)
    {
        return described;
    }
    let plugins = plugins.inspect_err(|_| listing.problems.iter().for_each(console::problem))?;
    let artifacts = session.backend.artifacts();
    let artifacts = artifacts
        .inspect_err(|error| console::warning(format_args!("{error:#}")))
        .unwrap_or_default();
    let descriptions =
        plugins.into_iter().map(|plugin| describe(session, plugin, &listing, &artifacts));
    output::print(session.options.output, &descriptions.collect::<Vec<_>>())
}

fn describe<'a>(
    session: &'a Session<'_>,
    plugin: &'a Listed,
    listing: &'a Listing,
    artifacts: &[Artifact],
) -> Description<'a> {
    let losers =
        listing.plugins.iter().filter(|other| other.shadowed_by.as_ref() == Some(&plugin.info));
    // Its namesakes are left out, so that the answer is about this one.
    let others = listing.plugins.iter().filter(|other| other.name() != plugin.name());
    let plugins: Vec<_> = others.chain([plugin]).filter(|it| !it.is_artifact).collect();
    let resolve =
        |artifacts: &[Artifact]| resolver(session, &plugins, artifacts).resolve(plugin.name()).ok();
    let mut removal = resolve(artifacts);
    if removal.as_ref().is_some_and(|found| !matches!(found.outcome(), Matched | Builtin)) {
        removal = inspect(session, &plugins, plugin.name())
            .map_or(removal, |artifacts| resolve(&artifacts));
    }
    Description {
        info: &plugin.info,
        details: &plugin.details,
        shadows: losers.map(|loser| &loser.info).collect(),
        shadowed_by: plugin.shadowed_by.as_ref(),
        removal: removal.filter(|found| matches!(found.outcome(), Matched | Uncertain)),
        noun: session.backend.noun(),
    }
}
