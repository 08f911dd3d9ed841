//! Carries a plugin's `tracing` events to its host's subscriber.
//!
//! A library or a process has its own copy of `tracing`, which knows nothing of the host's subscriber. So the
//! plugin gets a subscriber that sends each event as a [`Log`], and the host makes an event of that again.
//! Without the feature `tracing`, a plugin sends none, and a host logs those that it gets as text.

#[cfg(feature = "tracing")]
mod receive;
#[cfg(feature = "tracing")]
mod send;

use plugin_core_wire::message::Log;

#[cfg(feature = "tracing")]
pub use self::receive::Receiver;
#[cfg(feature = "tracing")]
pub use self::send::forward;

/// Does nothing without the feature.
#[cfg(not(feature = "tracing"))]
pub fn forward(_level: Option<&str>, _send: impl Fn(Log) + Send + Sync + 'static) {}

/// Takes no events without the feature.
#[cfg(not(feature = "tracing"))]
#[derive(Clone, Debug)]
pub struct Receiver;

#[cfg(not(feature = "tracing"))]
#[allow(missing_docs, reason = "they do nothing, and are described in `receive.rs`")]
impl Receiver {
    pub fn current() -> Self {
        Self
    }

    pub fn level() -> Option<String> {
        None
    }

    pub fn take(&self, _log: &Log) -> bool {
        false
    }
}

/// The message, and then its fields as `name=value`.
pub fn text(log: &Log) -> String {
    let fields = log.fields.iter().map(|(name, value)| format!(" {name}={value}"));
    [log.message.clone()].into_iter().chain(fields).collect()
}
