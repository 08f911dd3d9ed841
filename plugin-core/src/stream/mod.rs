//! Streams of items, as arguments and results.

mod channel;
mod consumer;
mod producer;
mod source;

use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};

use plugin_core_runtime::{Object, Reactor, Ref, lock};
use plugin_core_wire::{Format, RefKind};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::channel::Sender;
use self::consumer::Consumer;
use self::producer::{Producer, Slot};
pub use self::source::IntoItem;
use self::source::{FromIterator, FromStream, Reader, Source, read_elsewhere};
use crate::error::Result;
use crate::value::args::Whole;
use crate::value::refs::{self, Place};

/// Items of `Result<T>` that arrive in order, as they are made. It can be an argument, a result or a field of
/// either.
///
/// Read it with [`next`](Self::next), as a `futures_core::Stream`, or with a `for` loop, which blocks. The producer
/// runs only a bounded way ahead of the reader, and dropping the stream stops it. An error from the producer is
/// one item, and more may follow. A failed delivery, a panic or a cancellation is the last item.
///
/// ```
/// use plugin_core::{Result, Stream};
///
/// #[plugin_core::interface(kind = "Counter", version = "1.0.0")]
/// pub trait Counter {
///     fn count(&self, from: u64) -> Result<Stream<u64>>;
/// }
///
/// struct Up;
///
/// impl Counter for Up {
///     fn count(&self, from: u64) -> Result<Stream<u64>> {
///         Ok(Stream::iter(from..))
///     }
/// }
///
/// # fn main() -> Result<()> {
/// let first: Result<Vec<_>> = Up.count(7)?.into_iter().take(2).collect();
/// assert_eq!(first?, [7, 8]);
/// # Ok(()) }
/// ```
#[must_use = "a stream produces nothing unless it is read"]
pub struct Stream<T> {
    /// serde lends a value to write it, so passing a stream on has to go through a shared reference.
    state: Mutex<State<T>>,
    reactor: Reactor,
}

enum State<T> {
    Here(Reader<T>),
    /// It has been passed on. Whoever reads first gets it.
    Offered(Slot<T>),
}

impl<T: Send + 'static> Stream<T> {
    /// The items of an iterator, which may block. Each is a `T` or a `Result<T>`.
    pub fn iter<I>(items: I) -> Self
    where
        I: IntoIterator<Item: IntoItem<T>, IntoIter: Send + 'static>,
    {
        Self::from_source(FromIterator(items.into_iter()))
    }

    /// The items of an async stream. Each is a `T` or a `Result<T>`.
    pub fn new(items: impl futures_core::Stream<Item: IntoItem<T>> + Send + 'static) -> Self {
        Self::from_source(FromStream(Box::pin(items)))
    }

    /// A stream that another thread or task fills. A sender waits once 256 items are unread, so don't fill it
    /// before you return it.
    ///
    /// ```
    /// let (sender, stream) = plugin_core::Stream::<u32>::channel();
    /// std::thread::spawn(move || (1..=3).try_for_each(|number| sender.send(number)));
    /// assert_eq!(stream.into_iter().sum::<plugin_core::Result<u32>>()?, 6);
    /// # Ok::<(), plugin_core::Error>(())
    /// ```
    pub fn channel() -> (Sender<T>, Self) {
        let (sender, receiver) = channel::channel();
        (sender, Self::from_source(receiver))
    }

    /// The next item, or `None` at the end. Dropping the future loses no item.
    #[allow(
        clippy::should_implement_trait,
        reason = "it is async, and `IntoIterator` has the blocking one"
    )]
    pub async fn next(&mut self) -> Option<Result<T>> {
        poll_fn(|context| self.reader().poll_next(context)).await
    }

    fn from_source(source: impl Source<T> + 'static) -> Self {
        Self {
            state: Mutex::new(State::Here(Reader::new(Some(Box::new(source))))),
            reactor: Reactor::current(),
        }
    }

    fn reader(&mut self) -> &mut Reader<T> {
        let state = self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
        loop {
            match state {
                State::Here(reader) => return reader,
                State::Offered(slot) => {
                    let taken = || {
                        Reader::new(Some(Box::new(FromIterator(
                            [Err::<T, _>(read_elsewhere())].into_iter(),
                        ))))
                    };
                    let reader = lock(slot).take().unwrap_or_else(taken);
                    *state = State::Here(reader);
                }
            }
        }
    }
}

impl<T: DeserializeOwned + Send + 'static> Stream<T> {
    pub(crate) fn from_object(object: Arc<dyn Object>, format: Format) -> Self {
        Self::from_source(Consumer::new(object, format))
    }
}

/// A stream with no items.
impl<T> Default for Stream<T> {
    fn default() -> Self {
        Self { state: Mutex::new(State::Here(Reader::new(None))), reactor: Reactor::default() }
    }
}

impl<T: Send + 'static> futures_core::Stream for Stream<T> {
    type Item = Result<T>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        self.get_mut().reader().poll_next(context)
    }
}

/// The items of a [`Stream`], for a `for` loop. It blocks while it waits for each.
#[must_use = "an iterator does nothing until it is read"]
pub struct IntoIter<T>(Stream<T>);

impl<T> fmt::Debug for IntoIter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IntoIter").finish_non_exhaustive()
    }
}

impl<T: Send + 'static> Iterator for IntoIter<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.0.reader().next_blocking()
    }
}

impl<T: Send + 'static> IntoIterator for Stream<T> {
    type Item = Result<T>;
    type IntoIter = IntoIter<T>;

    fn into_iter(self) -> IntoIter<T> {
        IntoIter(self)
    }
}

impl<T> fmt::Debug for Stream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").finish_non_exhaustive()
    }
}

/// It works only within a call's arguments or result.
impl<T: Serialize + Send + 'static> Serialize for Stream<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let offer = || {
            let mut state = lock(&self.state);
            let slot = match std::mem::replace(&mut *state, State::Here(Reader::new(None))) {
                State::Here(reader) => Arc::new(Mutex::new(Some(reader))),
                State::Offered(slot) => slot,
            };
            *state = State::Offered(Arc::clone(&slot));
            Ref {
                kind: RefKind::Stream,
                object: Arc::new(Producer::new(slot, self.reactor.or_current())),
            }
        };
        refs::serialize(RefKind::Stream, offer, to)
    }
}

/// A plain list reads as a stream too.
impl<'de, T: DeserializeOwned + Send + 'static> Deserialize<'de> for Stream<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(StreamOrList(PhantomData))
    }
}

struct StreamOrList<T>(PhantomData<T>);

impl<'de, T: DeserializeOwned + Send + 'static> Visitor<'de> for StreamOrList<T> {
    type Value = Stream<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a stream, or a list of its items")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Stream<T>, A::Error> {
        let place = Place::deserialize(MapAccessDeserializer::new(map))?;
        let Ref { object, .. } = place.find(RefKind::Stream)?;
        let format = object.format();
        Ok(Stream::from_object(object, format))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Stream<T>, A::Error> {
        let items = Vec::<Whole<T>>::deserialize(SeqAccessDeserializer::new(items))?;
        Ok(Stream::iter(items.into_iter().map(|Whole(item)| Ok::<T, crate::error::Error>(item))))
    }
}
