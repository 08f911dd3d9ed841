use plugin_core::{Context, Level};
use plugin_core_runtime::events::{self, Receiver};
use plugin_core_wire::message::Log;

/// Where one instance's log messages and tracing events go.
#[derive(Clone)]
pub(super) struct Logger {
    pub(super) context: Context,
    events: Receiver,
}

impl Logger {
    pub(super) fn new(context: Context) -> Self {
        Self { context, events: Receiver::current() }
    }

    pub(super) fn log(&self, log: &Log) {
        if !self.events.take(log) {
            let level = serde_json::from_value(log.level.as_str().into()).unwrap_or(Level::Debug);
            self.context.log(level, events::text(log));
        }
    }
}
