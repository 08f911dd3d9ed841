//! A `Host` that lists, adds and removes its plugins itself.

use plugin_core::{Metadata, Problem, Result};
use plugin_host::{Artifact, Change, Host, Listed, Plan};

use super::interface::{Backend, Found};
use crate::target::Target;

pub(super) struct ThroughHost<'a> {
    pub(super) target: &'a Target,
    pub(super) host: &'a dyn Host,
}

impl Backend for ThroughHost<'_> {
    fn noun(&self) -> &str {
        &self.target.program.about.artifact_noun
    }

    fn find(&self) -> Result<(Vec<Found>, Vec<Problem>)> {
        let listing = self.host.plugins(&self.target.request)?;
        let is_local = self.target.program.versioned_dir().is_some();
        let found = |listed: Listed| {
            let file = listed.command().filter(|_| is_local).map(Into::into);
            Found::new(listed, file)
        };
        Ok((listing.plugins.into_iter().map(found).collect(), listing.problems))
    }

    fn artifacts(&self) -> Result<Vec<Artifact>> {
        self.host.artifacts(&self.target.request)
    }

    fn plan(&self, change: &Change) -> Result<Plan> {
        self.host.plan(&self.target.request, change)
    }

    fn apply(&self, plan: &Plan) -> Result<()> {
        self.host.apply(&self.target.request, plan)
    }
}
