//! Anything that can be called, with its types erased.

use std::any::Any;
use std::fmt;
use std::future::ready;
use std::sync::Arc;

use plugin_core_wire::{Failure, Format, Limits, RefKind, Result, too_many};

use crate::pool::{self, Lane, Purpose};
use crate::scope::Scope;
use crate::task::{BoxFuture, on_pool};

/// An instance, a handle or a stream, on this side of a boundary or the other.
pub trait Object: Send + Sync + 'static {
    /// Runs a method on this thread. It writes the result to `sink`, and returns the references in it.
    fn call(&self, request: Request<'_>, sink: &mut Sink<'_>) -> Result<Vec<Ref>>;

    /// Whether [`start`](Self::start) can run this method with no thread held while it waits.
    fn is_async(&self, _method: &str) -> bool {
        false
    }

    /// Runs a method for which [`is_async`](Self::is_async) is true.
    fn start(self: Arc<Self>, request: OwnedRequest) -> BoxFuture<Result<Payload>> {
        Box::pin(async move { call(&*self, request) })
    }

    /// The format that it is best called in.
    fn format(&self) -> Format {
        Format::Json
    }

    /// The limits of the connection that it is reached through. Their address tells that connection from others.
    fn limits(&self) -> &Limits {
        &Limits::DEFAULT
    }

    /// Lets the side that made it recognise it.
    fn as_any(&self) -> &dyn Any;
}

/// A handle, a stream or an attachment in a call's arguments or result. The value has its place in the list of these.
#[derive(Clone)]
pub struct Ref {
    /// Which it is.
    pub kind: RefKind,
    /// The object.
    pub object: Arc<dyn Object>,
}

impl fmt::Debug for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)
    }
}

/// An encoded value, and the references in it.
#[derive(Debug, Default)]
pub struct Payload {
    /// The value.
    pub bytes: Vec<u8>,
    /// The references.
    pub refs: Vec<Ref>,
}

/// One call.
#[derive(Debug)]
pub struct Request<'a> {
    /// How the arguments are written, and the result must be.
    pub format: Format,
    /// The method's name.
    pub method: &'a str,
    /// The arguments, by name.
    pub args: &'a [u8],
    /// The references in them.
    pub refs: Vec<Ref>,
    /// The limits of the connection that it came through.
    pub limits: &'a Limits,
}

/// A [`Request`] that can outlive its caller.
#[derive(Debug)]
#[allow(missing_docs, reason = "the fields are those of `Request`")]
pub struct OwnedRequest {
    pub format: Format,
    pub method: String,
    pub args: Payload,
    pub limits: Limits,
}

impl Request<'_> {
    /// Copies it.
    pub fn into_owned(self) -> OwnedRequest {
        let args = Payload { bytes: self.args.into(), refs: self.refs };
        OwnedRequest { format: self.format, method: self.method.into(), args, limits: *self.limits }
    }
}

impl OwnedRequest {
    /// Lends it, and hands over its references.
    pub fn lend(&mut self) -> Request<'_> {
        let refs = std::mem::take(&mut self.args.refs);
        Request {
            format: self.format,
            method: &self.method,
            args: &self.args.bytes,
            refs,
            limits: &self.limits,
        }
    }
}

/// Where a result is written.
#[allow(missing_debug_implementations, reason = "a callback has nothing to show")]
pub enum Sink<'a> {
    /// An empty buffer, which may have room already.
    Buffer(&'a mut Vec<u8>),
    /// Something that copies each piece.
    Callback(&'a mut dyn FnMut(&[u8])),
}

impl Sink<'_> {
    /// Appends to the result.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) {
        match self {
            Self::Buffer(buffer) => buffer.extend_from_slice(bytes),
            Self::Callback(write) => write(bytes),
        }
    }

    /// Takes a whole result, with no copy where that can be, and returns its references.
    pub fn put(&mut self, payload: Payload) -> Vec<Ref> {
        match self {
            Self::Buffer(buffer) => **buffer = payload.bytes,
            Self::Callback(write) => write(&payload.bytes),
        }
        payload.refs
    }
}

/// Runs a method on this thread.
pub fn call(object: &(impl Object + ?Sized), mut request: OwnedRequest) -> Result<Payload> {
    let mut bytes = Vec::with_capacity(256);
    let refs = object.call(request.lend(), &mut Sink::Buffer(&mut bytes))?;
    Ok(Payload { bytes, refs })
}

/// Runs any method without blocking the thread that polls. One that can only block goes to the pool. Dropping
/// the future cancels the call.
pub fn start(object: Arc<dyn Object>, request: OwnedRequest) -> BoxFuture<Result<Payload>> {
    if object.is_async(&request.method) {
        return object.start(request);
    }
    let (depth, limits) = (Scope::current().depth, object.limits());
    let lane = match &*request.method {
        // A quiet stream would keep a call's place for ever.
        "$next" => Lane::UNLIMITED,
        _ => Lane {
            owner: std::ptr::from_ref(limits).addr(),
            purpose: Purpose::Call(depth),
            width: limits.threads,
        },
    };
    if pool::load(lane) >= limits.calls {
        return Box::pin(ready(Err(too_many("calls in flight", limits.calls))));
    }
    // The caller may drop the instance as soon as it has the result, and expect it to be gone. So `object` is
    // dropped with this block, before the result is handed over.
    let work = async move {
        let object = object;
        if Scope::is_cancelled() { Err(Failure::cancelled()) } else { call(&*object, request) }
    };
    on_pool(lane, Box::pin(work))
}
