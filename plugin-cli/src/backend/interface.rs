//! What the commands ask of whatever keeps a program's plugins.

use std::path::PathBuf;

use plugin_core::{Metadata, Problem, Result};
use plugin_host::{Artifact, Change, Listed, Listing, Plan};
use plugin_registry::Registry;

pub(crate) trait Backend {
    /// What users call one of its artifacts.
    fn noun(&self) -> &str;

    /// Its plugins, in any order, and what went wrong in finding them.
    fn find(&self) -> Result<(Vec<Found>, Vec<Problem>)>;

    /// What can be removed.
    fn artifacts(&self) -> Result<Vec<Artifact>>;

    fn plan(&self, change: &Change) -> Result<Plan>;

    fn apply(&self, plan: &Plan) -> Result<()>;

    /// What loads its plugins, if this program can.
    fn registry(&self) -> Option<&Registry> {
        None
    }

    /// Every plugin, shadowed or not, by kind and then name.
    fn listing(&self) -> Result<Listing> {
        let (found, problems) = self.find()?;
        let mut listing: Listing = found.into_iter().map(|found| found.listed).collect();
        listing.problems = problems;
        listing.plugins.sort_by(|a, b| order(a).cmp(&order(b)));
        listing.plugins.dedup_by(|a, b| a.info == b.info);
        Ok(listing)
    }
}

/// A plugin, and where it was found.
#[cfg_attr(not(feature = "install"), expect(dead_code, reason = "only packages need the place"))]
pub(crate) struct Found {
    pub(crate) listed: Listed,
    /// The file that would be a package's link.
    pub(crate) file: Option<PathBuf>,
    pub(crate) is_shadowed_by_project: bool,
}

impl Found {
    pub(crate) fn new(listed: Listed, file: Option<PathBuf>) -> Self {
        Self { listed, file, is_shadowed_by_project: false }
    }
}

fn order(plugin: &Listed) -> (&str, &str, bool, bool, Option<&str>, Option<&str>) {
    (
        plugin.kind(),
        plugin.name(),
        plugin.shadowed_by.is_some(),
        !plugin.is_builtin(),
        plugin.version(),
        plugin.command(),
    )
}
