//! Makes the host's events from a plugin's.
//!
//! `tracing` wants each event's level, target and field names in a static, so one is leaked for each such
//! shape. Their number and size are bounded; an event past the bound is logged as text.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use plugin_core_wire::message::Log;
use serde_json::Value;
use tracing_core::callsite::{self, Callsite, Identifier};
use tracing_core::field::{self, FieldSet};
use tracing_core::subscriber::{Interest, NoSubscriber};
use tracing_core::{Dispatch, Event, Kind, Level, LevelFilter, Metadata, dispatcher};

use crate::wait::lock;

const MOST_SHAPES: usize = 4096;
const MOST_FIELDS: usize = 32;
const MOST_BYTES: usize = 1024;

/// The subscriber that a plugin's events go to.
#[derive(Clone, Debug)]
pub struct Receiver(Option<Dispatch>);

impl Receiver {
    /// This thread's subscriber. Events arrive on other threads, where a scoped one would not be found.
    pub fn current() -> Self {
        Self(dispatcher::get_default(|it| (!it.is::<NoSubscriber>()).then(|| it.clone())))
    }

    /// The most detailed level that any subscriber wants, if there is one.
    pub fn level() -> Option<String> {
        Self::current().0.map(|_| LevelFilter::current().to_string())
    }

    /// Passes `log` to the subscriber, if it is an event and there is one.
    pub fn take(&self, log: &Log) -> bool {
        let Some(dispatch) = log.target.as_ref().and(self.0.clone().or_else(|| Self::current().0))
        else {
            return false;
        };
        let Some(metadata) = metadata_of(log) else { return false };
        if dispatch.enabled(metadata) {
            let message = Box::new(field::display(&log.message)) as Box<dyn field::Value>;
            let values: Vec<_> =
                [message].into_iter().chain(log.fields.values().map(value_of)).collect();
            let fields: Vec<_> = metadata.fields().iter().collect();
            let pairs: [_; MOST_FIELDS] = std::array::from_fn(|at| {
                (fields.get(at).unwrap_or(&fields[0]), values.get(at).map(|value| &**value))
            });
            dispatch.event(&Event::new(metadata, &metadata.fields().value_set(&pairs)));
        }
        true
    }
}

fn value_of(value: &Value) -> Box<dyn field::Value + '_> {
    match (value, value.as_u64(), value.as_i64(), value.as_f64()) {
        (Value::String(text), ..) => Box::new(text.as_str()),
        (Value::Bool(flag), ..) => Box::new(*flag),
        (_, Some(number), ..) => Box::new(number),
        (_, _, Some(number), _) => Box::new(number),
        (.., Some(number)) => Box::new(number),
        _ => Box::new(field::display(value)),
    }
}

#[derive(Default)]
struct Shape(OnceLock<Metadata<'static>>);

impl Callsite for Shape {
    fn set_interest(&self, _: Interest) {}

    fn metadata(&self) -> &Metadata<'_> {
        self.0.get().expect("it is set before the shape is shared")
    }
}

fn metadata_of(log: &Log) -> Option<&'static Metadata<'static>> {
    static SHAPES: Mutex<BTreeMap<Vec<String>, &'static Shape>> = Mutex::new(BTreeMap::new());

    let level: Level = log.level.parse().unwrap_or(Level::DEBUG);
    let key: Vec<_> = [level.to_string(), log.target.clone()?, "message".into()]
        .into_iter()
        .chain(log.fields.keys().cloned())
        .collect();
    let mut shapes = lock(&SHAPES);
    if let Some(shape) = shapes.get(&key) {
        return shape.0.get();
    }
    let bytes: usize = key.iter().map(String::len).sum();
    if shapes.len() >= MOST_SHAPES || log.fields.len() >= MOST_FIELDS || bytes > MOST_BYTES {
        return None;
    }
    let words = key[1..].iter().map(|word| &*word.clone().leak()).collect::<Vec<_>>().leak();
    let shape: &'static Shape = Box::leak(Box::default());
    let fields = FieldSet::new(&words[1..], Identifier(shape));
    let metadata = shape.0.get_or_init(|| {
        Metadata::new("plugin event", words[0], level, None, None, None, fields, Kind::EVENT)
    });
    shapes.insert(key, shape);
    drop(shapes);
    callsite::register(shape);
    Some(metadata)
}
