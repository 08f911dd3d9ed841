//! The results of `remove`, and of `add` for a host that does its own installing.

use plugin_host::Plan;
use plugin_resolve::Resolution;
use serde::Serialize;

use super::stdout::Report;

/// A plan as JSON. Its precondition is the host's own business.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Effects<'a> {
    steps: &'a [String],
    warnings: &'a [String],
    dry_run: bool,
    #[serde(skip_serializing_if = "str::is_empty")]
    diff: &'a str,
}

impl<'a> Effects<'a> {
    pub(crate) fn new(plan: &'a Plan, dry_run: bool) -> Self {
        Self {
            steps: &plan.steps,
            warnings: &plan.warnings,
            dry_run,
            diff: if dry_run { &plan.diff } else { "" },
        }
    }

    fn under(&self, headline: String) -> Vec<String> {
        [headline]
            .into_iter()
            .chain(self.steps.iter().map(|step| format!("  {step}")))
            .chain(self.diff.lines().map(Into::into))
            .collect()
    }
}

#[derive(Serialize)]
pub(crate) struct Added<'a> {
    pub(crate) source: &'a str,
    #[serde(flatten)]
    pub(crate) effects: Effects<'a>,
}

impl Report for Added<'_> {
    fn names(&self) -> Vec<&str> {
        vec![self.source]
    }

    fn lines(&self) -> Vec<String> {
        let Self { source, effects } = self;
        effects.under(match effects.dry_run {
            _ if effects.steps.is_empty() => format!("{source} is already there"),
            true => format!("would add {source}"),
            false => format!("added {source}"),
        })
    }
}

#[derive(Serialize)]
pub(crate) struct Removed<'a> {
    /// It has one artifact.
    #[serde(flatten)]
    pub(crate) resolution: &'a Resolution,
    #[serde(flatten)]
    pub(crate) effects: Effects<'a>,
}

impl Report for Removed<'_> {
    fn names(&self) -> Vec<&str> {
        self.resolution.names()
    }

    fn lines(&self) -> Vec<String> {
        let artifact = self.resolution.artifacts()[0].name();
        let plugins = [self.resolution.plugins(), self.resolution.companions()].concat();
        let verb = if self.effects.dry_run { "would remove" } else { "removed" };
        self.effects.under(match plugins.iter().all(|plugin| plugin == artifact) {
            true => format!("{verb} {artifact}"),
            false => format!("{verb} {artifact}, and with it {}", plugins.join(", ")),
        })
    }
}
