//! From an object of an interface to an untyped [`Object`], and back.

use std::any::Any;
use std::future::poll_fn;
use std::sync::Arc;

use plugin_core_runtime::{
    BoxFuture, Object, OwnedRequest, Payload, Reactor, Ref, Request, Scope, Sink, block_on,
    until_cancelled,
};
use plugin_core_wire::Result;

use crate::call::{AsyncCall, Call};
use crate::interface::Interface;
use crate::method::Method;
use crate::remote::Remote;

/// An object on this side, which the other side calls through bytes.
pub(crate) struct Typed<T: ?Sized> {
    pub(crate) object: Arc<T>,
    /// What an error calls the object if one of its async methods panics.
    pub(crate) who: &'static str,
    pub(crate) reactor: Reactor,
    /// What `object` is a proxy of, if it is one. Its owner gets that back, and not the proxy.
    pub(crate) origin: Option<Arc<dyn Object>>,
}

impl<T: Interface + ?Sized> Typed<T> {
    fn future(&self, request: OwnedRequest) -> BoxFuture<Result<Payload>> {
        let (reactor, mut future) =
            (self.reactor.clone(), T::__start(Arc::clone(&self.object), AsyncCall(request)));
        Box::pin(poll_fn(move |context| reactor.enter(|| future.as_mut().poll(context))))
    }
}

impl<T: Interface + ?Sized> Object for Typed<T> {
    fn call(&self, request: Request<'_>, sink: &mut Sink<'_>) -> Result<Vec<Ref>> {
        if self.is_async(request.method) {
            let future =
                until_cancelled(self.who, Scope::current(), self.future(request.into_owned()));
            return Ok(sink.put(block_on(future)?));
        }
        self.reactor.enter(|| self.object.__dispatch(Call::new(request, sink)))
    }

    #[inline]
    fn is_async(&self, method: &str) -> bool {
        T::__ASYNC.contains(&method)
    }

    fn start(self: Arc<Self>, request: OwnedRequest) -> BoxFuture<Result<Payload>> {
        self.future(request)
    }

    fn as_any(&self) -> &dyn Any {
        self.origin.as_ref().map_or(&self.object, |origin| origin.as_any())
    }
}

/// The very `Arc<T>` behind `object`, if it is on this side and was compiled with the same trait.
pub(crate) fn downcast<T: Interface + ?Sized>(object: &dyn Object) -> Option<Arc<T>> {
    object.as_any().downcast_ref().cloned()
}

/// A proxy that calls `object` through bytes, unless the interface is `local`.
pub(crate) fn proxy<T: Interface + ?Sized>(
    object: Arc<dyn Object>,
    name: String,
    listed: Option<&[Method]>,
) -> Option<Arc<T>> {
    T::__proxy(Remote::new(object, name, T::METHODS, listed))
}
