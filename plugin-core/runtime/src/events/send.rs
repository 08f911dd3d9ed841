//! The plugin's subscriber.

use std::fmt::Debug;
use std::sync::RwLock;

use plugin_core_wire::message::Log;
use serde_json::Value;
use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Dispatch, Event, LevelFilter, Metadata, Subscriber, callsite, dispatcher};

/// The most detailed level that any instance's host wants.
static LEVEL: RwLock<LevelFilter> = RwLock::new(LevelFilter::OFF);

fn level() -> LevelFilter {
    LEVEL.read().map_or(LevelFilter::OFF, |level| *level)
}

/// Has events up to `wanted` sent to the host, or up to `info` if it has not said. Only the first `send` is
/// kept. A plugin that has set a subscriber of its own keeps that.
pub fn forward(wanted: Option<&str>, send: impl Fn(Log) + Send + Sync + 'static) {
    let wanted = wanted.and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    if wanted > level() {
        LEVEL.write().into_iter().for_each(|mut level| *level = wanted.max(*level));
        if !dispatcher::has_been_set() {
            let _ = dispatcher::set_global_default(Dispatch::new(Forwarder(send)));
        }
        callsite::rebuild_interest_cache();
    }
}

struct Forwarder<F>(F);

impl<F: Fn(Log) + Send + Sync + 'static> Subscriber for Forwarder<F> {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= level()
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(level())
    }

    fn event(&self, event: &Event<'_>) {
        let metadata = event.metadata();
        let (level, target) =
            (metadata.level().as_str().to_lowercase(), Some(metadata.target().into()));
        let mut fields = Fields(Log { level, target, ..Log::default() });
        event.record(&mut fields);
        (self.0)(fields.0);
    }

    // Spans are never enabled.
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

struct Fields(Log);

impl Fields {
    fn set(&mut self, field: &Field, value: impl Into<Value>) {
        match (field.name(), value.into()) {
            ("message", Value::String(text)) => self.0.message = text,
            (name, value) => drop(self.0.fields.insert(name.into(), value)),
        }
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.set(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        if value.is_finite() { self.set(field, value) } else { self.record_debug(field, &value) }
    }
}
