use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Project;

/// What Kubebuilder was asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Subcommand {
    /// `init`.
    #[serde(rename = "init")]
    Init,
    /// `create api`.
    #[serde(rename = "create api")]
    CreateApi,
    /// `create webhook`.
    #[serde(rename = "create webhook")]
    CreateWebhook,
    /// `edit`.
    #[serde(rename = "edit")]
    Edit,
}

/// A subcommand, with the project as the chain's earlier plugins left it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    subcommand: Subcommand,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    pub(super) project: Project,
    #[serde(default)]
    pub(super) files: BTreeMap<String, String>,
}

impl Request {
    /// A request with no files. `args` are the words after the subcommand, as in `["--kind", "Ship"]`.
    pub fn new(subcommand: Subcommand, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let args = args.into_iter().map(Into::into).collect();
        Self { subcommand, args, project: Project::default(), files: BTreeMap::new() }
    }

    /// Adds a file, as a test would.
    #[must_use]
    pub fn with_file(mut self, path: impl Into<String>, text: impl Into<String>) -> Self {
        self.files.insert(path.into(), text.into());
        self
    }

    /// Sets the project.
    #[must_use]
    pub fn with_project(self, project: Project) -> Self {
        Self { project, ..self }
    }

    /// The subcommand.
    pub fn subcommand(&self) -> Subcommand {
        self.subcommand
    }

    /// The project. At `init` it is what Kubebuilder is about to save.
    pub fn project(&self) -> &Project {
        &self.project
    }

    /// The text of a file that [`Scaffolder::files`](crate::Scaffolder::files) asks for, if it exists.
    pub fn file(&self, path: &str) -> Option<&str> {
        self.files.get(path).map(String::as_str)
    }

    /// The path and text of each such file, in order. A path is relative, with `/` between its parts.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().map(|(path, text)| (&**path, &**text))
    }

    /// The last value typed for the flag `long`, which may be another plugin's.
    pub fn flag(&self, long: &str) -> Option<&str> {
        let (at, attached) = self.last(long)?;
        attached.or_else(|| self.args.get(at + 1).map(String::as_str))
    }

    /// Whether the switch `long` is on, if it was typed.
    pub fn switch(&self, long: &str) -> Option<bool> {
        let (_, attached) = self.last(long)?;
        Some(attached.is_none_or(|value| ["1", "t", "T", "true", "TRUE", "True"].contains(&value)))
    }

    /// Where the flag is, and what follows its `=`.
    fn last(&self, long: &str) -> Option<(usize, Option<&str>)> {
        self.args.iter().enumerate().rev().find_map(|(at, arg)| {
            match arg.strip_prefix("--")?.strip_prefix(long)? {
                "" => Some((at, None)),
                rest => Some((at, Some(rest.strip_prefix('=')?))),
            }
        })
    }
}

/// What a [`Scaffolder`](crate::Scaffolder) writes, and what it tells the user.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Response {
    /// The new text of each file, by path. One that is unchanged is not written. None can be deleted.
    pub files: BTreeMap<String, String>,
    /// What is shown on stderr, such as the next steps.
    pub notes: Vec<String>,
}

impl Response {
    /// One that changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes a file.
    #[must_use]
    pub fn with_file(mut self, path: impl Into<String>, text: impl Into<String>) -> Self {
        self.files.insert(path.into(), text.into());
        self
    }

    /// Adds a note.
    #[must_use]
    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }
}
