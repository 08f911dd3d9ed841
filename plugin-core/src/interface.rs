use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::wire::args::{ArgList, Named, Whole};
use crate::wire::buffers::with_buffers;
use crate::wire::call::{Call, decode_error};
use crate::{Encoding, Error, Method, Result, Spec, Transport, code};

/// Implemented for `dyn Trait` by [`#[interface]`](macro@crate::interface), and only by it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a plugin interface",
    note = "put `#[plugin_core::interface(kind = \"…\", version = \"1.0.0\")]` on the trait"
)]
pub trait Interface: Send + Sync + 'static {
    /// The kind of the plugins that implement it.
    const KIND: &'static str;

    /// Its version. A plugin fits when its major is the same.
    const VERSION: &'static str;

    /// Its methods.
    const METHODS: &'static [Method];

    /// Whether only built-ins can implement it.
    const LOCAL: bool;

    #[doc(hidden)]
    fn __proxy(remote: Remote) -> Option<Arc<Self>>;

    #[doc(hidden)]
    fn __dispatch(&self, call: Call<'_, '_>) -> Result<()>;
}

/// The error for a method that is not among `methods`.
pub fn unknown_method(method: &str, methods: &[Method]) -> Error {
    let known = methods.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let message = format!("the plugin has no method `{method}`; it has: {known}");
    Error::coded(code::UNKNOWN_METHOD, message)
}

/// The host's end of an instance that is reached through bytes.
pub struct Remote {
    transport: Box<dyn Transport>,
    encoding: Encoding,
    name: String,
    /// What the manifest says that the plugin has.
    listed: Option<Vec<Method>>,
    /// The methods of the host's interface that are not listed. It is nearly always empty.
    lacks: Vec<&'static str>,
}

impl std::fmt::Debug for Remote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Remote").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Remote {
    /// Joins the host's view of the interface to the plugin's.
    pub fn new<T: Interface + ?Sized>(transport: Box<dyn Transport>, spec: &Spec) -> Self {
        let is_lacking = |name: &&str| {
            spec.methods().is_some_and(|listed| listed.iter().all(|method| method.name() != *name))
        };
        Self {
            encoding: transport.encoding(),
            transport,
            name: spec.name().to_string(),
            listed: spec.methods().map(<[_]>::to_vec),
            lacks: T::METHODS.iter().map(Method::name).filter(is_lacking).collect(),
        }
    }

    /// Calls a method that every plugin must have.
    #[inline]
    pub fn call<T, E>(&self, method: &str, args: impl ArgList) -> Result<T, E>
    where
        T: DeserializeOwned + 'static,
        E: Serialize + DeserializeOwned + From<Error> + 'static,
    {
        if self.lacks.contains(&method) {
            let error = unknown_method(method, self.listed.as_deref().unwrap_or_default());
            return Err(self.locate(error, method).into());
        }
        self.send(method, args).map_err(decode_error)
    }

    /// Calls a method that has a default body; `None` says to run that.
    pub fn try_call<T, E>(&self, method: &str, args: impl ArgList) -> Option<Result<T, E>>
    where
        T: DeserializeOwned + 'static,
        E: Serialize + DeserializeOwned + From<Error> + 'static,
    {
        if self.lacks.contains(&method) {
            return None;
        }
        match self.send(method, args) {
            // With no list of methods, asking is the only way to know.
            Err(error) if self.listed.is_none() && error.code() == Some(code::UNKNOWN_METHOD) => {
                None
            }
            result => Some(result.map_err(decode_error)),
        }
    }

    #[inline]
    fn send<T: DeserializeOwned + 'static>(&self, method: &str, args: impl ArgList) -> Result<T> {
        with_buffers(|[request, reply]| {
            request.reserve(args.size_hint());
            let sent = self.encoding.encode(&Named(args), request);
            let sent = sent.and_then(|()| self.transport.__call_into(method, request, reply));
            sent.map_err(|error| self.locate(error, method))?;
            match self.encoding.decode(PhantomData::<Whole<T>>, reply) {
                Ok(Whole(result)) => Ok(result),
                Err(error) => {
                    Err(self.locate(error.__at("the result does not fit the interface"), method))
                }
            }
        })
    }

    /// Names the call in a failed delivery. A plugin's own error stays as the plugin made it.
    #[cold]
    fn locate(&self, error: Error, method: &str) -> Error {
        if !error.is_delivery() {
            return error;
        }
        error.__at(format_args!("calling `{method}` of `{}`", self.name))
    }
}
