use serde::{Deserialize, Serialize};

/// What can be removed: a file, an installed package or an init container.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Artifact {
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    image: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    commands: Option<Vec<String>>,
}

impl Artifact {
    /// An artifact whose contents are unknown.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), image: None, path: None, commands: None }
    }

    /// Sets its image reference.
    #[must_use]
    pub fn with_image(self, image: impl Into<String>) -> Self {
        Self { image: Some(image.into()), ..self }
    }

    /// Sets its path. Unless [`with_commands`](Self::with_commands) says otherwise, it is then known
    /// to hold that command alone.
    #[must_use]
    pub fn with_path(self, path: impl Into<String>) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    /// Sets all the commands that it holds. Words alone then never match it.
    #[must_use]
    pub fn with_commands(self, commands: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { commands: Some(commands.into_iter().map(Into::into).collect()), ..self }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its image reference, as written.
    pub fn image(&self) -> Option<&str> {
        self.image.as_deref().filter(|image| !image.is_empty())
    }

    /// Its path.
    pub fn path(&self) -> Option<&str> {
        self.path.as_deref().filter(|path| !path.is_empty())
    }

    /// Its image, or else its path.
    pub fn location(&self) -> Option<&str> {
        self.image().or(self.path())
    }

    /// The commands that it holds, when they are known.
    pub fn commands(&self) -> Option<&[String]> {
        let own = || self.path.as_ref().filter(|path| !path.is_empty()).map(std::slice::from_ref);
        self.commands.as_deref().or_else(own)
    }

    pub(crate) fn holds(&self, command: &str) -> bool {
        self.image() == Some(command) && command.starts_with('/')
            || self.commands().is_some_and(|held| held.iter().any(|held| held == command))
    }
}
