use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Artifact;

/// The error codes that a [`Host`](crate::Host) gives and the command line acts on.
pub mod code {
    /// [`Host::apply`](crate::Host::apply) found that another writer came first.
    pub const CONFLICT: &str = "host.conflict";
}

/// What the user asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Change {
    /// Remove one of the host's artifacts.
    #[non_exhaustive]
    Remove {
        /// The artifact, as the host listed it.
        artifact: Artifact,
        /// The names of the plugins that go with it, as far as they are known.
        #[serde(default)]
        plugins: Vec<String>,
    },
    /// Add a plugin.
    #[non_exhaustive]
    Add {
        /// What the user typed, such as an image reference.
        source: String,
    },
}

impl Change {
    /// The removal of `artifact`, which holds `plugins`.
    pub fn remove(
        artifact: Artifact,
        plugins: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self::Remove { artifact, plugins: plugins.into_iter().map(Into::into).collect() }
    }

    /// The addition of `source`.
    pub fn add(source: impl Into<String>) -> Self {
        Self::Add { source: source.into() }
    }
}

/// What a [`Change`] would do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// The change.
    pub change: Change,
    /// What changes, each as an imperative line. With none, there is nothing to do.
    #[serde(default)]
    pub steps: Vec<String>,
    /// What the user should know. On a terminal they are asked first.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// What stops the change, unless it is forced.
    #[serde(default)]
    pub blockers: Vec<String>,
    /// The change to a file, as a unified diff. A dry run prints it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub diff: String,
    /// The state that the plan was made for, in the host's own terms. `apply` gets it back.
    #[serde(default)]
    pub precondition: String,
}

impl Plan {
    /// A plan with no steps yet.
    pub fn new(change: Change) -> Self {
        let (steps, warnings, blockers, diff, precondition) = Default::default();
        Self { change, steps, warnings, blockers, diff, precondition }
    }

    /// Adds a step.
    #[must_use]
    pub fn with_step(mut self, step: impl Into<String>) -> Self {
        self.steps.push(step.into());
        self
    }

    /// Adds a warning.
    #[must_use]
    pub fn with_warning(mut self, warning: impl Into<String>) -> Self {
        self.warnings.push(warning.into());
        self
    }

    /// Adds a blocker.
    #[must_use]
    pub fn with_blocker(mut self, blocker: impl Into<String>) -> Self {
        self.blockers.push(blocker.into());
        self
    }

    /// Sets [`diff`](Self::diff).
    #[must_use]
    pub fn with_diff(self, diff: impl Into<String>) -> Self {
        Self { diff: diff.into(), ..self }
    }

    /// Sets [`precondition`](Self::precondition).
    #[must_use]
    pub fn with_precondition(self, precondition: impl Into<String>) -> Self {
        Self { precondition: precondition.into(), ..self }
    }
}

/// A [precondition](Plan::precondition) that changes when one of the files appears, goes, or gets another length or
/// modification time. A link counts as itself, and not as its target. Only compare the text; its form may change.
pub fn fingerprint(files: &[impl AsRef<Path>]) -> String {
    let stamp = |file: &Path| file.symlink_metadata().ok().map(|it| (it.len(), it.modified().ok()));
    format!("{:?}", files.iter().map(|file| stamp(file.as_ref())).collect::<Vec<_>>())
}
