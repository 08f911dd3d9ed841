use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// How much a log message matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Level {
    /// Something failed.
    Error = 1,
    /// Something may need the user's attention.
    #[serde(alias = "warning")]
    Warn = 2,
    /// Progress.
    Info = 3,
    /// Detail for the plugin's author. A level that this release does not know reads as this one.
    #[serde(other)]
    Debug = 4,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Error => "error",
            Self::Warn => "warning",
            Self::Info => "info",
            Self::Debug => "debug",
        })
    }
}

type Sink = dyn Fn(Level, &str) + Send + Sync;

/// What a plugin knows of its host. Clone it to log after [`configure`](crate::Configure) returns.
#[derive(Clone)]
pub struct Context {
    host_name: Arc<str>,
    host_version: Option<Arc<str>>,
    sink: Option<Arc<Sink>>,
}

impl Context {
    /// A context whose log goes nowhere. Hosts get theirs from the registry; this is for tests.
    pub fn new(host_name: &str) -> Self {
        Self { host_name: host_name.into(), host_version: None, sink: None }
    }

    /// Sets the host's version.
    #[must_use]
    pub fn with_host_version(self, version: &str) -> Self {
        Self { host_version: Some(version.into()), ..self }
    }

    /// Sets where the log goes.
    #[must_use]
    pub fn with_log(self, sink: impl Fn(Level, &str) + Send + Sync + 'static) -> Self {
        Self { sink: Some(Arc::new(sink)), ..self }
    }

    /// The host's name.
    pub fn host_name(&self) -> &str {
        &self.host_name
    }

    /// The host's version, if it gave one.
    pub fn host_version(&self) -> Option<&str> {
        self.host_version.as_deref()
    }

    /// Sends a message to the host's log.
    pub fn log(&self, level: Level, message: impl fmt::Display) {
        if let Some(sink) = &self.sink {
            sink(level, &message.to_string());
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("host_name", &self.host_name)
            .field("host_version", &self.host_version)
            .finish_non_exhaustive()
    }
}
