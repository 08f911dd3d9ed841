use serde::{Deserialize, Serialize};

/// A [`Scaffolder`](crate::Scaffolder)'s part of a subcommand's `--help`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// What it does.
    pub description: String,
    /// Command lines, each after a comment.
    pub examples: String,
    /// Its flags.
    pub flags: Vec<Flag>,
}

impl Usage {
    /// A subcommand with no examples or flags yet.
    pub fn new(description: impl Into<String>) -> Self {
        Self { description: description.into(), ..Self::default() }
    }

    /// Sets [`examples`](Self::examples).
    #[must_use]
    pub fn with_examples(self, examples: impl Into<String>) -> Self {
        Self { examples: examples.into(), ..self }
    }

    /// Adds a flag.
    #[must_use]
    pub fn with_flag(mut self, flag: Flag) -> Self {
        self.flags.push(flag);
        self
    }
}

/// A flag of a subcommand. Plugins in a chain may share one, if they agree on whether it is a switch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Flag {
    /// Its name, without the dashes.
    pub long: String,
    /// A line for `--help`.
    pub help: String,
    /// What `--help` calls its value. Without one it is a switch, which [`Request::switch`] reads.
    ///
    /// [`Request::switch`]: crate::Request::switch
    pub value_name: Option<String>,
    /// What `--help` shows as its default. A request has only what was typed.
    pub default: Option<String>,
}

impl Flag {
    /// A switch, until it is given a value.
    pub fn new(long: impl Into<String>, help: impl Into<String>) -> Self {
        Self { long: long.into(), help: help.into(), ..Self::default() }
    }

    /// Makes it take a value, which [`Request::flag`](crate::Request::flag) reads. Kubebuilder's own
    /// `--help` calls every value `string`.
    #[must_use]
    pub fn with_value_name(self, name: impl Into<String>) -> Self {
        Self { value_name: Some(name.into()), ..self }
    }

    /// Sets [`default`](field@Self::default).
    #[must_use]
    pub fn with_default(self, value: impl Into<String>) -> Self {
        Self { default: Some(value.into()), ..self }
    }
}
