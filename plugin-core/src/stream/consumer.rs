//! A stream of the other side's, which is read by calling `$next` for one batch after another.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use plugin_core_runtime::{BoxFuture, Object, OwnedRequest, Payload};
use plugin_core_wire::{Failure, Format};
use serde::Deserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::source::Source;
use crate::error::{Error, Result};
use crate::value::args::{StrArg, Whole};
use crate::value::codec::decode;
use crate::value::refs;

pub(super) struct Consumer<T> {
    items: VecDeque<Result<T>>,
    /// Kept here between polls, so that giving up one wait for an item loses nothing.
    pending: Option<BoxFuture<Result<Payload, Failure>>>,
    /// `None` once the stream has ended.
    object: Option<Arc<dyn Object>>,
    format: Format,
}

impl<T: DeserializeOwned + 'static> Consumer<T> {
    pub(super) fn new(object: Arc<dyn Object>, format: Format) -> Self {
        Self { items: VecDeque::new(), pending: None, object: Some(object), format }
    }

    /// Takes in an answer to `$next`. A failed delivery comes after the items before it, and ends the stream.
    fn accept(&mut self, object: &dyn Object, answer: Result<Payload, Failure>) {
        let items = RefCell::new(std::mem::take(&mut self.items));
        let is_done = answer.and_then(|Payload { bytes, refs }| {
            let read = || decode(self.format, object.limits(), &bytes, || BatchSeed(&items));
            refs::provide(refs, read)
                .map_err(|failure| failure.at("an item does not fit the interface"))
        });
        self.items = items.into_inner();
        if !matches!(is_done, Ok(false)) {
            self.object = None;
        }
        let located = |failure: Failure| {
            if failure.is_delivery() { failure.at("reading a stream") } else { failure }
        };
        self.items.extend(is_done.err().map(|failure| Err(located(failure).into())));
    }
}

fn next_request(object: &dyn Object, format: Format) -> OwnedRequest {
    let no_args = if format.is_json() { &b"{}"[..] } else { b"\x80" };
    let args = Payload { bytes: no_args.into(), refs: Vec::new() };
    OwnedRequest { format, method: "$next".into(), args, limits: *object.limits() }
}

impl<T: DeserializeOwned + Send + 'static> Source<T> for Consumer<T> {
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        while let Some(object) = self.object.as_ref().filter(|_| self.items.is_empty()).cloned() {
            let start = || {
                plugin_core_runtime::start(Arc::clone(&object), next_request(&*object, self.format))
            };
            let answer =
                std::task::ready!(self.pending.get_or_insert_with(start).as_mut().poll(context));
            self.pending = None;
            self.accept(&*object, answer);
        }
        Poll::Ready(self.items.pop_front())
    }

    fn next_blocking(&mut self) -> Poll<Option<Result<T>>> {
        while let Some(object) = self.object.as_ref().filter(|_| self.items.is_empty()).cloned() {
            if self.pending.is_some() {
                return Poll::Pending;
            }
            self.accept(
                &*object,
                plugin_core_runtime::call(&*object, next_request(&*object, self.format)),
            );
        }
        Poll::Ready(self.items.pop_front())
    }
}

/// Reads a batch into a queue, which keeps the items before one that fails. It gives whether the stream is done.
struct BatchSeed<'a, T>(&'a RefCell<VecDeque<Result<T>>>);

impl<'de, T: DeserializeOwned + 'static> DeserializeSeed<'de> for BatchSeed<'_, T> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<bool, D::Error> {
        // A deep value makes the batch be read twice.
        self.0.borrow_mut().clear();
        from.deserialize_map(self)
    }
}

impl<'de, T: DeserializeOwned + 'static> Visitor<'de> for BatchSeed<'_, T> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with `items` and `done`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<bool, A::Error> {
        let (mut error, mut is_done) = (None::<Error>, false);
        while let Some(StrArg(key)) = map.next_key()? {
            match &*key {
                "items" => map.next_value_seed(ItemsSeed(self.0))?,
                "error" => error = map.next_value()?,
                "done" => is_done = map.next_value()?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        self.0.borrow_mut().extend(error.map(Err));
        // Asking again at once would spin.
        if !is_done && self.0.borrow().is_empty() {
            return Err(serde::de::Error::custom(
                "`$next` must wait until it has an item, an error or the end",
            ));
        }
        Ok(is_done)
    }
}

struct ItemsSeed<'a, T>(&'a RefCell<VecDeque<Result<T>>>);

impl<'de, T: DeserializeOwned + 'static> DeserializeSeed<'de> for ItemsSeed<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de, T: DeserializeOwned + 'static> Visitor<'de> for ItemsSeed<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of items")
    }

    /// Go writes an empty slice as `null`.
    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(Whole(item)) = items.next_element()? {
            self.0.borrow_mut().push_back(Ok(item));
        }
        Ok(())
    }
}
