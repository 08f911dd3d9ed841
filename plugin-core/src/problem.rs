use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

/// Something wrong with a plugin file or folder, kept beside the plugins that work.
///
/// `{}` shows the path and the cause, and `{:#}` adds the remedy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    #[serde(default, serialize_with = "lossy", skip_serializing_if = "Option::is_none")]
    path: Option<PathBuf>,
    cause: String,
    #[serde(default)]
    remedy: String,
    #[serde(default)]
    warning: bool,
}

fn lossy<S: Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(to)
}

impl Problem {
    /// A problem that keeps a plugin from working.
    pub fn new(cause: impl fmt::Display, remedy: impl fmt::Display) -> Self {
        Self { path: None, cause: cause.to_string(), remedy: remedy.to_string(), warning: false }
    }

    /// A problem that the plugin works in spite of.
    pub fn warning(cause: impl fmt::Display, remedy: impl fmt::Display) -> Self {
        Self { warning: true, ..Self::new(cause, remedy) }
    }

    /// Sets the file or folder.
    #[must_use]
    pub fn with_path(self, path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    /// The file or folder, if there is one.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// What is wrong.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// What to do about it.
    pub fn remedy(&self) -> &str {
        &self.remedy
    }

    /// Whether the plugin works in spite of it.
    pub fn is_warning(&self) -> bool {
        self.warning
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(f, "{}: ", path.display())?;
        }
        f.write_str(&self.cause)?;
        if f.alternate() && !self.remedy.is_empty() {
            write!(f, "; {}", self.remedy)?;
        }
        Ok(())
    }
}

impl std::error::Error for Problem {}
