use std::fmt;

use serde::Serialize;

use crate::Artifact;

/// How a query turned out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// One artifact, on strong evidence.
    Matched,
    /// One artifact, on weak evidence: ask before removing it.
    Uncertain,
    /// Several artifacts.
    Ambiguous,
    /// No artifact.
    None,
    /// The query names a built-in plugin.
    Builtin,
}

/// The rule that decided. A stronger rule compares as less than a weaker one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rule {
    /// The query is the artifact's name.
    ExactName,
    /// The query is its image or path.
    ExactImage,
    /// It holds the plugin's command, or is named like that command's file.
    Command,
    /// Its name or repository has the plugin's name as whole words.
    SanitizedName,
    /// Its name or image has the query somewhere.
    Substring,
    /// A program inside it holds the plugin's name.
    Contents,
    /// It is the only artifact that no other listed plugin accounts for.
    Elimination,
}

impl Rule {
    /// New variants come last, so that the older ones keep their numbers.
    fn rank(self) -> u8 {
        match self {
            Self::ExactName => 0,
            Self::ExactImage => 1,
            Self::Command => 2,
            Self::Contents => 3,
            Self::SanitizedName => 4,
            Self::Substring => 5,
            Self::Elimination => 6,
        }
    }
}

impl Ord for Rule {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Rule {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The answer to a query. As JSON it is the output of `resolve -o json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Resolution {
    pub(crate) outcome: Outcome,
    pub(crate) rule: Option<Rule>,
    pub(crate) artifacts: Vec<Artifact>,
    pub(crate) companions: Vec<String>,
    pub(crate) suggestions: Vec<String>,
    #[serde(skip)]
    pub(crate) plugins: Vec<String>,
    #[serde(skip)]
    pub(crate) explanation: String,
}

impl Resolution {
    pub(crate) fn new(outcome: Outcome, explanation: String) -> Self {
        Self {
            outcome,
            rule: None,
            artifacts: Vec::new(),
            companions: Vec::new(),
            suggestions: Vec::new(),
            plugins: Vec::new(),
            explanation,
        }
    }

    /// How it turned out.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// The rule that decided, if any matched.
    pub fn rule(&self) -> Option<Rule> {
        self.rule
    }

    /// What matched, by name: one artifact, or several when ambiguous.
    pub fn artifacts(&self) -> &[Artifact] {
        &self.artifacts
    }

    /// The full names of the listed plugins that the query names.
    pub fn plugins(&self) -> &[String] {
        &self.plugins
    }

    /// The other plugins that would go with the artifact.
    pub fn companions(&self) -> &[String] {
        &self.companions
    }

    /// Names that are close, best first, when nothing matched.
    pub fn suggestions(&self) -> &[String] {
        &self.suggestions
    }

    /// The evidence, or the doubt, as a clause for users.
    pub fn explanation(&self) -> &str {
        &self.explanation
    }
}
