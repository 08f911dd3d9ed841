use std::time::Duration;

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
    /// Those that the plugin is told of.
    pub(crate) calls: plugin_core_wire::Limits,
    pub(crate) key: usize,
    pub(crate) start: Duration,
    pub(crate) call: Option<Duration>,
    pub(crate) grace: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            manifest: 1 << 20,
            nesting: plugin_core_wire::NESTING,
            calls: plugin_core_wire::Limits::DEFAULT,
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
    pub fn with_message_bytes(mut self, message: usize) -> Self {
        self.calls.message_bytes = message;
        self
    }

    /// Sets how many lists and maps may be inside each other in an argument or a result; 640 by default. Reading
    /// a value takes stack in proportion to its depth.
    #[must_use]
    pub fn with_value_nesting(mut self, most: usize) -> Self {
        self.calls.value_nesting = most;
        self
    }

    /// Sets how many calls may be inside each other, as host and plugin call back and forth; 64 by default.
    #[must_use]
    pub fn with_call_nesting(mut self, most: usize) -> Self {
        self.calls.call_nesting = most.try_into().unwrap_or(u32::MAX);
        self
    }

    /// Sets the most calls in flight to or from one plugin; 65,536 by default.
    #[must_use]
    pub fn with_calls(mut self, most: usize) -> Self {
        self.calls.calls = most;
        self
    }

    /// Sets the most live handles that one plugin and its host may each give the other; 65,536 by default.
    #[must_use]
    pub fn with_handles(mut self, most: usize) -> Self {
        self.calls.handles = most;
        self
    }

    /// Sets the most open streams that one plugin and its host may each give the other; 4,096 by default.
    #[must_use]
    pub fn with_streams(mut self, most: usize) -> Self {
        self.calls.streams = most;
        self
    }

    /// Sets how many threads run one plugin's calls at each level of nesting; 128 by default. More calls wait
    /// their turn.
    #[must_use]
    pub fn with_threads(mut self, most: usize) -> Self {
        self.calls.threads = most;
        self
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

    /// Sets how long a call to an executable or a module may take. By default an executable has no limit, and a
    /// module has 30 s. A late call is cancelled. The process or the module is ended only if it can't cancel, or
    /// has not answered when the grace period is over.
    #[must_use]
    pub fn with_call_timeout(self, call: Duration) -> Self {
        Self { call: Some(call), ..self }
    }

    /// Sets how long an executable may take to cancel a late call, to drop an instance, and to exit; 2 s by default.
    #[must_use]
    pub fn with_grace_period(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// The largest message, for a [`Transport`](plugin_core::Transport) of the host's own.
    pub fn message_bytes(&self) -> usize {
        self.calls.message_bytes
    }

    /// How long an executable may take to start.
    pub fn start_timeout(&self) -> Duration {
        self.start
    }

    /// How long an executable may take to cancel a call, to drop an instance, and to exit.
    pub fn grace_period(&self) -> Duration {
        self.grace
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
