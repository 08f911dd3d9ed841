use std::time::Duration;

pub(crate) use plugin_core::__private::too_large;
use plugin_core::Name;

/// How much a registry takes from a file, a plugin or a user. Past a limit it refuses, and names it.
///
/// ```
/// use std::time::Duration;
/// use plugin_registry::{Limits, Registry};
///
/// let limits = Limits::default().with_call_timeout(Duration::from_secs(30));
/// let registry = Registry::builder("myapp").limits(limits).build();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub(crate) manifest: usize,
    pub(crate) nesting: usize,
    pub(crate) message: usize,
    pub(crate) key: usize,
    pub(crate) start: Duration,
    pub(crate) call: Option<Duration>,
    pub(crate) grace: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            manifest: 1 << 20,
            nesting: plugin_core::__private::NESTING,
            message: 256 << 20,
            key: Name::MAX_LEN,
            start: Duration::from_secs(10),
            call: None,
            grace: Duration::from_secs(2),
        }
    }
}

impl Limits {
    /// Sets the largest manifest or sidecar; 1 MiB by default.
    #[must_use]
    pub fn with_manifest_bytes(self, manifest: usize) -> Self {
        Self { manifest, ..self }
    }

    /// Sets how deep a manifest may nest; 64 levels by default. The parsers stop at 127, or 80 in a sidecar.
    #[must_use]
    pub fn with_nesting(self, nesting: usize) -> Self {
        Self { nesting, ..self }
    }

    /// Sets the largest message to or from a plugin; 256 MiB by default.
    #[must_use]
    pub fn with_message_bytes(self, message: usize) -> Self {
        Self { message, ..self }
    }

    /// Sets the longest key; 1,024 bytes by default.
    #[must_use]
    pub fn with_key_bytes(self, key: usize) -> Self {
        Self { key, ..self }
    }

    /// Sets how long an executable may take to start; 10 s by default.
    #[must_use]
    pub fn with_start_timeout(self, start: Duration) -> Self {
        Self { start, ..self }
    }

    /// Sets how long a call to an executable may take before it is killed; no limit by default.
    #[must_use]
    pub fn with_call_timeout(self, call: Duration) -> Self {
        Self { call: Some(call), ..self }
    }

    /// Sets how long an executable may take to drop an instance, and to exit; 2 s by default.
    #[must_use]
    pub fn with_grace_period(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// The largest message, for a [`Transport`](plugin_core::Transport) of the host's own.
    pub fn message_bytes(&self) -> usize {
        self.message
    }

    /// How long a call may take.
    pub fn call_timeout(&self) -> Option<Duration> {
        self.call
    }

    /// The longest key.
    pub fn key_bytes(&self) -> usize {
        self.key
    }
}
