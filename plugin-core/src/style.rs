use serde::{Deserialize, Serialize};

/// How `myapp foo bar` finds and calls a command plugin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CommandStyle {
    /// It runs `myapp-foo bar`.
    #[default]
    Git,
    /// It runs `myapp-foo foo bar`.
    Cargo,
    /// It runs `myapp-foo-bar`, or else `myapp-foo bar`. A `-` within a word is `_` in the file's name.
    Kubectl,
}

impl CommandStyle {
    /// The file, less any extension, of the command that a user types as `name`.
    ///
    /// ```
    /// use plugin_core::CommandStyle;
    ///
    /// assert_eq!(CommandStyle::Git.file_name("git", "a-b"), "git-a-b");
    /// assert_eq!(CommandStyle::Kubectl.file_name("kubectl", "a-b c"), "kubectl-a_b-c");
    /// ```
    pub fn file_name(self, host: &str, name: &str) -> String {
        match self {
            Self::Kubectl => format!("{host}-{}", name.replace('-', "_").replace(' ', "-")),
            Self::Git | Self::Cargo => format!("{host}-{name}"),
        }
    }

    /// What a user types for the file `HOST-rest`.
    pub fn typed_name(self, rest: &str) -> String {
        match self {
            Self::Kubectl => rest.replace('-', " ").replace('_', "-"),
            Self::Git | Self::Cargo => rest.into(),
        }
    }
}
