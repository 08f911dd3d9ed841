//! `get`.

use std::collections::HashSet;
use std::path::Path;

use plugin_core::{Metadata, Name, Problem};
use plugin_host::{Listed, Listing};
use plugin_resolve::{Key, suggest};

use crate::failure::{Exit, Failure, Outcome};
use crate::output::plugins::{PluginTable, whereabouts};
use crate::session::Session;
use crate::target::is_command;
use crate::{console, output};

pub(super) fn run(session: &Session<'_>, name: Option<&str>) -> Outcome {
    let listing = session.backend.listing()?;
    problems(&listing).iter().for_each(console::problem);
    let mut plugins = match name {
        Some(name) => named(session, &listing, name)?,
        None => listing.plugins.iter().filter(|plugin| session.wants(plugin)).collect(),
    };
    plugins.retain(|plugin| !is_unreachable(plugin));
    let infos = plugins.iter().map(|plugin| &plugin.info);
    output::print(session.options.output, &PluginTable(infos.collect()))
}

/// A shadowed plugin of another version can still be asked for by that version.
fn is_unreachable(plugin: &Listed) -> bool {
    plugin
        .shadowed_by
        .as_ref()
        .is_some_and(|winner| is_command(plugin) || winner.version() == plugin.version())
}

/// The listing's problems, and a warning for each shadowed plugin that has none yet.
pub(super) fn problems(listing: &Listing) -> Vec<Problem> {
    let mut problems = listing.problems.clone();
    let about_shadows =
        listing.problems.iter().filter(|problem| problem.cause().contains("shadowed"));
    let reported: HashSet<_> = about_shadows.filter_map(Problem::path).collect();
    for plugin in &listing.plugins {
        let Some(winner) = &plugin.shadowed_by else { continue };
        let path = plugin.command().unwrap_or_default();
        if reported.contains(Path::new(path)) || plugin.is_builtin() || plugin.overridden {
            continue;
        }
        let cause = format!(
            "`{}` ({}) is shadowed by {}",
            plugin.name(),
            plugin.kind(),
            whereabouts(winner)
        );
        let remedy = match plugin.version().filter(|_| !is_unreachable(plugin)) {
            Some(version) => format!("ask for `{}@{version}` to use it", plugin.name()),
            None => "remove or rename it".into(),
        };
        problems.push(Problem::warning(cause, remedy).with_path(path));
    }
    problems
}

/// The plugins that `name` picks: by that very name, or else as a key.
pub(super) fn named<'a>(
    session: &Session<'_>,
    listing: &'a Listing,
    name: &str,
) -> Outcome<Vec<&'a Listed>> {
    Name::check(name, session.target.max_name_len()).map_err(Failure::usage)?;
    let wanted = listing.plugins.iter().filter(|plugin| session.wants(plugin));
    let mut found: Vec<_> = wanted.clone().filter(|plugin| plugin.name() == name).collect();
    if let (true, Ok(key)) = (found.is_empty(), name.parse::<Key>()) {
        found.extend(wanted.clone().filter(|plugin| key.fits(plugin)));
    }
    if found.is_empty() {
        let failure = Failure::new(Exit::NoMatch, format_args!("no plugin is called `{name}`"));
        return Err(failure
            .suggest(&suggest(name, wanted.map(Listed::name)))
            .help("`get` lists them all"));
    }
    Ok(found)
}
