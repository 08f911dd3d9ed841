//! Calls to the other side.

use std::any::Any;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Waker};

use plugin_core_wire::peer::{self, Call, Timeout};
use plugin_core_wire::{Failure, Format, Limits, Result, code};

use super::{Pipe, Session, Slot};
use crate::object::{Object, OwnedRequest, Payload, Ref, Request, Sink};
use crate::scope::Scope;
use crate::task::BoxFuture;
use crate::token::Watch;
use crate::wait::block_on;

impl<P: Pipe> Session<P> {
    /// Sends one of the protocol's own requests, which has no target.
    pub fn send(
        self: &Arc<Self>,
        method: &str,
        (params, refs): (&[u8], Vec<Ref>),
        timeout: Option<Timeout>,
    ) -> Result<Pending<P>> {
        let limits = self.limits();
        self.send_to(
            None,
            Request { format: Format::Json, method, args: params, refs, limits },
            timeout,
        )
    }

    fn send_to(
        self: &Arc<Self>,
        target: Option<u64>,
        request: Request<'_>,
        timeout: Option<Timeout>,
    ) -> Result<Pending<P>> {
        let Request { format, method, args, refs, .. } = request;
        let Scope { token, depth } = Scope::current();
        if token.is_some_and(|token| token.is_cancelled()) {
            return Err(Failure::cancelled());
        }
        let exported = self.export(&refs);
        let mut state = self.state();
        let takes_attachments = format == Format::JsonWithAttachments;
        let call =
            Call { target, method, args, refs: &exported, takes_attachments, depth, timeout };
        let id = state.peer.call(call);
        id.iter().for_each(|&id| _ = state.slots.insert(id, Slot::default()));
        // These two must not wait for a plugin that has stopped reading.
        if let (Ok(id), Some(Timeout::Start(_) | Timeout::Destroy(_))) = (&id, timeout) {
            state.peer.written(&[*id], std::time::Instant::now());
        }
        drop(state);
        let pending = Pending { session: Arc::clone(self), id: Some(id?), watch: Watch::default() };
        P::flush(self);
        Ok(pending)
    }

    /// Sends a call to a method of the other side's object `number`.
    pub fn send_call(self: &Arc<Self>, number: u64, request: Request<'_>) -> Result<Pending<P>> {
        let timeout = match request.method {
            // A stream may be quiet for as long as it likes.
            "$next" => None,
            method if method.starts_with('$') => {
                return Err(Failure::coded(
                    code::UNKNOWN_METHOD,
                    "names that start with `$` are reserved",
                ));
            }
            _ => self.pipe.timeout(),
        };
        self.send_to(Some(number), request, timeout)
    }

    /// Gives the other side's object back, and waits for nothing.
    pub fn release(self: &Arc<Self>, number: u64) {
        self.state().peer.release(number);
        P::flush(self);
    }

    pub(super) fn import(self: &Arc<Self>, refs: Vec<peer::Ref<Arc<dyn Object>>>) -> Vec<Ref> {
        let import = |reference| match reference {
            peer::Ref::Attached(bytes) => bytes.into(),
            peer::Ref::Ours(kind, object) => Ref { kind, object },
            peer::Ref::Theirs(kind, number) => {
                Ref { kind, object: Arc::new(Imported::new(self, number)) }
            }
        };
        refs.into_iter().map(import).collect()
    }

    /// An object that came from the other side goes back by its number, and not as a proxy of a proxy.
    pub(super) fn export(self: &Arc<Self>, refs: &[Ref]) -> Vec<peer::Ref<Arc<dyn Object>>> {
        let export = |reference @ Ref { kind, object }: &Ref| {
            if let Some(bytes) = reference.attachment() {
                return peer::Ref::Attached(bytes.clone());
            }
            let imported = object.as_any().downcast_ref::<Imported<P>>();
            match imported.and_then(|imported| imported.number_in(self)) {
                Some(number) => peer::Ref::Theirs(*kind, number),
                None => peer::Ref::Ours(*kind, Arc::clone(object)),
            }
        };
        refs.iter().map(export).collect()
    }
}

/// A call in flight. Dropping it cancels the call.
#[allow(missing_debug_implementations, reason = "a session has nothing to show")]
pub struct Pending<P: Pipe> {
    session: Arc<Session<P>>,
    /// `None` once it has its result.
    id: Option<u64>,
    watch: Watch,
}

impl<P: Pipe> Pending<P> {
    /// Whether its result has come.
    fn is_done(&self) -> bool {
        self.id.is_none_or(|id| {
            self.session.state().slots.get(&id).is_none_or(|slot| slot.result.is_some())
        })
    }

    /// Blocks until it has its result, or this thread's work is cancelled.
    pub fn wait(mut self) -> Result<Payload> {
        // A thread that reads the pipe could not be woken by a cancellation.
        if Scope::current().token.is_none() {
            P::read_for(&self.session, &|| self.is_done());
        }
        let result = self.take(None).unwrap_or_else(|| block_on(&mut self));
        if self.id.is_none() {
            self.session.deliver_logs();
        }
        result
    }

    /// The result, if it has come. Otherwise `waker` will be woken when it does.
    fn take(&mut self, waker: Option<&Waker>) -> Option<Result<Payload>> {
        let (id, mut state) = (self.id?, self.session.state());
        let slot = state.slots.get_mut(&id)?;
        if slot.result.is_some() {
            self.id = None;
            return state.slots.remove(&id)?.result;
        }
        if slot.waker.replace(waker?.clone()).is_none() {
            self.session.awaited.fetch_add(1, SeqCst);
            drop(state);
            self.session.pipe.expect_reply();
        }
        None
    }
}

impl<P: Pipe> Future for Pending<P> {
    type Output = Result<Payload>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match self.take(Some(context.waker())) {
            Some(result) => Poll::Ready(result),
            None if self.watch.is_cancelled(Scope::current().token.as_ref(), context.waker()) => {
                Poll::Ready(Err(Failure::cancelled()))
            }
            None => Poll::Pending,
        }
    }
}

impl<P: Pipe> Drop for Pending<P> {
    fn drop(&mut self) {
        let Some(id) = self.id else { return };
        let mut state = self.session.state();
        let slot = state.slots.remove(&id).unwrap_or_default();
        self.session.awaited.fetch_sub(slot.waker.is_some().into(), SeqCst);
        state.peer.cancel(id);
        drop((state, slot));
        P::flush(&self.session);
    }
}

/// A handle or a stream of the other side's.
struct Imported<P: Pipe> {
    session: Arc<Session<P>>,
    number: u64,
    _keep_alive: Option<Arc<dyn Any + Send + Sync>>,
}

impl<P: Pipe> Imported<P> {
    fn new(session: &Arc<Session<P>>, number: u64) -> Self {
        Self { session: Arc::clone(session), number, _keep_alive: session.pipe.keep_alive() }
    }

    /// Its number, if it came through `session`.
    fn number_in(&self, session: &Arc<Session<P>>) -> Option<u64> {
        Arc::ptr_eq(&self.session, session).then_some(self.number)
    }
}

impl<P: Pipe> Object for Imported<P> {
    fn call(&self, request: Request<'_>, sink: &mut Sink<'_>) -> Result<Vec<Ref>> {
        Ok(sink.put(self.session.send_call(self.number, request)?.wait()?))
    }

    fn is_async(&self, _method: &str) -> bool {
        true
    }

    fn start(self: Arc<Self>, mut request: OwnedRequest) -> BoxFuture<Result<Payload>> {
        let pending = self.session.send_call(self.number, request.lend());
        Box::pin(async move {
            let _held = self;
            pending?.await
        })
    }

    fn format(&self) -> Format {
        self.session.format()
    }

    fn limits(&self) -> &Limits {
        self.session.limits()
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

impl<P: Pipe> Drop for Imported<P> {
    fn drop(&mut self) {
        self.session.release(self.number);
    }
}
