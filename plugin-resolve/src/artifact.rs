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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    executables: Option<Vec<Executable>>,
}

/// A program that was found inside an [`Artifact`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Executable {
    path: String,
    #[serde(default)]
    names: Vec<String>,
}

impl Executable {
    /// The file at `path`, which holds the full names of these plugins.
    pub fn new(
        path: impl Into<String>,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self { path: path.into(), names: names.into_iter().map(Into::into).collect() }
    }

    /// Its path within the artifact.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The plugins whose names it holds.
    pub fn names(&self) -> &[String] {
        &self.names
    }
}

impl Artifact {
    /// An artifact whose contents are unknown.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), image: None, path: None, commands: None, executables: None }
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

    /// Sets the programs that were found in it. They count as evidence once every artifact whose commands are
    /// unknown has been looked into.
    #[must_use]
    pub fn with_executables(self, executables: impl IntoIterator<Item = Executable>) -> Self {
        Self { executables: Some(executables.into_iter().collect()), ..self }
    }

    /// The programs that were found in it, if it has been looked into.
    pub fn executables(&self) -> Option<&[Executable]> {
        self.executables.as_deref()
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
