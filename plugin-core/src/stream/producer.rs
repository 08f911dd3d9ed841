//! A stream on this side, which the other side reads by calling `$next`.
//!
//! From the first `$next`, a task reads the source and encodes each item into a batch, and pauses when that is
//! full. Each `$next` takes the batch as soon as there is anything in it. So a slow producer's items go out one
//! by one as they are made, a fast one's go out in bulk, and neither runs more than one batch ahead.
//!
//! A module has no thread for such a task, and its source may block. So there each `$next` makes one item.

use std::any::Any;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use plugin_core_runtime::pool::{self, Lane};
use plugin_core_runtime::{
    BoxFuture, Object, OwnedRequest, Payload, Reactor, Ref, Request, Scope, Sink, Task, Token,
    block_on, guard, lock, until_cancelled,
};
use plugin_core_wire::{Failure, Format, Result, code};
use serde::Serialize;

use super::source::Reader;
use crate::value::args::Whole;
use crate::value::codec::encode;

const ON_DEMAND: bool = cfg!(target_family = "wasm");
const MOST_ITEMS: usize = if ON_DEMAND { 1 } else { 512 };
const MOST_BYTES: usize = 64 << 10;
const MOST_REFS: usize = 16;

/// A stream's reader, until someone takes it.
pub(super) type Slot<T> = Arc<Mutex<Option<Reader<T>>>>;

pub(super) struct Producer<T> {
    /// Shared with the `Stream` that was sent. If nobody reads it here, that one can still be read.
    unclaimed: Slot<T>,
    reactor: Reactor,
    /// Cancelled when the other side drops the stream.
    token: Token,
    shared: Arc<Shared<T>>,
}

struct Shared<T> {
    reader: Mutex<Option<Reader<T>>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The format of the first `$next`, and how large a batch may get. Until then nothing is produced.
    started: Option<(Format, usize)>,
    batch: Batch,
    is_done: bool,
    task: Option<Waker>,
    /// The latest `$next`, by its serial number.
    next: (u64, Option<Waker>),
}

/// Encoded items, and perhaps one error after them.
#[derive(Default)]
struct Batch {
    items: Payload,
    count: usize,
    error: Option<Failure>,
}

impl<T: Serialize + Send + 'static> Producer<T> {
    pub(super) fn new(unclaimed: Slot<T>, reactor: Reactor) -> Self {
        let shared = Arc::new(Shared { reader: Mutex::new(None), state: Mutex::default() });
        Self { unclaimed, reactor, token: Token::default(), shared }
    }

    fn next(
        &self,
        request: &OwnedRequest,
    ) -> Result<impl Future<Output = Result<Payload>> + use<T>> {
        let (format, mut state) = (request.format, lock(&self.shared.state));
        if request.method != "$next" {
            return Err(Failure::coded(
                code::UNKNOWN_METHOD,
                "a stream has only the method `$next`",
            ));
        } else if state.started.is_some_and(|(first, _)| first != format) {
            return Err(Failure::coded(
                code::PROTOCOL,
                "a stream is read in one encoding throughout",
            ));
        }
        let serial = state.next.0 + 1;
        let earlier = std::mem::replace(&mut state.next, (serial, None)).1;
        let is_first = state
            .started
            .replace((format, MOST_BYTES.min(request.limits.message_bytes / 2)))
            .is_none();
        drop(state);
        earlier.into_iter().for_each(Waker::wake);
        if is_first {
            *lock(&self.shared.reader) = lock(&self.unclaimed).take();
            if !ON_DEMAND {
                self.start_task();
            }
        }
        let shared = Arc::clone(&self.shared);
        Ok(poll_fn(move |context| {
            if ON_DEMAND {
                let _ = shared.poll_fill(context);
            }
            shared.poll_batch(format, serial, context)
        }))
    }

    fn start_task(&self) {
        let (shared, reactor) = (Arc::clone(&self.shared), self.reactor.clone());
        let scope = Scope { token: Some(self.token.clone()), depth: Scope::current().depth };
        let fill = poll_fn(move |context| reactor.enter(|| shared.poll_fill(context)).map(Ok));
        let task =
            async { drop(until_cancelled("the stream's producer", scope, Box::pin(fill)).await) };
        pool::spawn(Lane::UNLIMITED, || Task::start(Lane::UNLIMITED, task));
    }
}

impl<T: Serialize + 'static> Shared<T> {
    /// Fills the batch. It is ready when the stream has ended.
    fn poll_fill(&self, context: &mut Context<'_>) -> Poll<()> {
        let mut reader = lock(&self.reader);
        loop {
            let item = match &mut *reader {
                // A cancelled reader drops its source, so it is polled even if there is no room for an item.
                Some(_) if !Scope::is_cancelled() && !self.has_room(context) => {
                    return Poll::Pending;
                }
                Some(reader) => std::task::ready!(reader.poll_next(context)),
                None => Some(Err(super::source::read_elsewhere())),
            };
            let mut state = lock(&self.state);
            let (format, is_done) =
                (state.started.map_or(Format::Json, |it| it.0), item.is_none() || reader.is_none());
            if let Some(item) = &item {
                let pushed = item
                    .as_ref()
                    .map_err(|error| error.clone().into())
                    .and_then(|it| state.batch.push(format, it));
                state.batch.error = pushed.err();
            }
            state.is_done = is_done;
            let next = state.next.1.take().filter(|_| !ON_DEMAND);
            drop(state);
            next.into_iter().for_each(Waker::wake);
            if is_done {
                return Poll::Ready(());
            }
        }
    }

    fn has_room(&self, context: &Context<'_>) -> bool {
        let mut state = lock(&self.state);
        let (Batch { items, count, error }, most_bytes) =
            (&state.batch, state.started.map_or(0, |it| it.1));
        let has_room = *count < MOST_ITEMS
            && items.size() <= most_bytes
            && items.refs.len() < MOST_REFS
            && error.is_none();
        if !has_room && !ON_DEMAND {
            state.task = Some(context.waker().clone());
        }
        has_room
    }

    fn poll_batch(
        &self,
        format: Format,
        serial: u64,
        context: &Context<'_>,
    ) -> Poll<Result<Payload>> {
        let mut state = lock(&self.state);
        if state.next.0 != serial {
            return Poll::Ready(Err(Failure::cancelled()));
        } else if state.batch.count == 0 && state.batch.error.is_none() && !state.is_done {
            state.next.1 = Some(context.waker().clone());
            return Poll::Pending;
        }
        let (batch, is_done, task) =
            (std::mem::take(&mut state.batch), state.is_done, state.task.take());
        drop(state);
        task.into_iter().for_each(Waker::wake);
        Poll::Ready(batch.finish(format, is_done))
    }
}

impl Batch {
    /// An item that can't be encoded leaves the batch as it was.
    fn push<T: Serialize + 'static>(&mut self, format: Format, item: &T) -> Result<()> {
        let Payload { bytes, refs } = &mut self.items;
        let before = (bytes.len(), refs.len());
        if format.is_json() && self.count > 0 {
            bytes.push(b',');
        }
        guard("the stream's producer", || encode(format, &Whole(item), bytes, refs)).inspect_err(
            |_| {
                bytes.truncate(before.0);
                refs.truncate(before.1);
            },
        )?;
        self.count += 1;
        Ok(())
    }

    /// `{"items": […], "error": …, "done": …}`. The items are encoded already, so it is put together by hand.
    fn finish(self, format: Format, is_done: bool) -> Result<Payload> {
        let [high, low] = (self.count as u16).to_be_bytes();
        let [head, error, done, end]: [&[u8]; 4] = match format {
            Format::Json | Format::JsonWithAttachments => {
                [br#"{"items":["#, br#"],"error":"#, br#","done":"#, b"}"]
            }
            Format::MessagePack => [
                &[0x83, 0xa5, b'i', b't', b'e', b'm', b's', 0xdc, high, low],
                b"\xa5error",
                b"\xa4done",
                b"",
            ],
        };
        let (mut bytes, mut refs) = ([head, &self.items.bytes, error].concat(), self.items.refs);
        encode(format, &self.error, &mut bytes, &mut refs)?;
        bytes.extend_from_slice(done);
        encode(format, &is_done, &mut bytes, &mut refs)?;
        bytes.extend_from_slice(end);
        Ok(Payload { bytes, refs })
    }
}

impl<T: Serialize + Send + 'static> Object for Producer<T> {
    fn call(&self, request: Request<'_>, sink: &mut Sink<'_>) -> Result<Vec<Ref>> {
        let next = Box::pin(self.next(&request.into_owned())?);
        Ok(sink.put(block_on(until_cancelled("the stream's producer", Scope::current(), next))?))
    }

    fn is_async(&self, _method: &str) -> bool {
        true
    }

    fn start(self: Arc<Self>, request: OwnedRequest) -> BoxFuture<Result<Payload>> {
        // The future does not hold `self`, so that a release stops the producer while a `$next` still waits.
        let next = self.next(&request);
        Box::pin(async { next?.await })
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

impl<T> Drop for Producer<T> {
    fn drop(&mut self) {
        // If the task is busy, it drops the source itself. Otherwise that happens here, where a panic in a
        // destructor can be reported.
        let _source = self.shared.reader.try_lock().ok().and_then(|mut reader| reader.take());
        self.token.cancel();
    }
}
