//! The calling side of an object that is reached through bytes. Each proxy that `#[interface]` writes holds one.

use std::any::TypeId;
use std::marker::PhantomData;
use std::sync::Arc;

use plugin_core_runtime::{Object, OwnedRequest, Payload, Ref, Request, Sink};
use plugin_core_wire::{Failure, Format, Limits, Result, code};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Error;
use crate::method::{Method, unknown_method};
use crate::value::args::{ArgList, Named, Whole};
use crate::value::buffers::Buffers;
use crate::value::codec::{decode, encode, read_message_pack};
use crate::value::refs;

/// What a failed delivery's message starts with, once it names its call.
const CALLING: &str = "calling `";

/// An instance or a handle of the other side's.
pub struct Remote {
    object: Arc<dyn Object>,
    format: Format,
    limits: Limits,
    /// How an error speaks of it.
    name: String,
    /// What the manifest says that the plugin has.
    listed: Option<Vec<Method>>,
    /// The methods of the caller's interface that are not listed. It is nearly always empty.
    lacks: Vec<&'static str>,
}

impl std::fmt::Debug for Remote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Remote").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Remote {
    /// `ours` are the methods of the caller's interface, and `listed` those that the object is known to have.
    pub(crate) fn new(
        object: Arc<dyn Object>,
        name: String,
        ours: &'static [Method],
        listed: Option<&[Method]>,
    ) -> Self {
        let is_lacking =
            |name: &&str| listed.is_some_and(|listed| listed.iter().all(|it| it.name() != *name));
        let lacks = ours.iter().map(Method::name).filter(is_lacking).collect();
        let (format, limits) = (object.format(), *object.limits());
        Self { object, format, limits, name, listed: listed.map(<[_]>::to_vec), lacks }
    }

    /// Calls a method that every plugin must have.
    #[inline]
    pub fn call<T, E>(&self, method: &str, args: impl ArgList) -> Result<T, E>
    where
        T: DeserializeOwned + 'static,
        E: Serialize + DeserializeOwned + From<Error> + 'static,
    {
        self.send(method, args).map_err(|failure| self.typed(failure, method))
    }

    /// Calls a method that has a default body; `None` says to run that.
    pub fn try_call<T, E>(&self, method: &str, args: impl ArgList) -> Option<Result<T, E>>
    where
        T: DeserializeOwned + 'static,
        E: Serialize + DeserializeOwned + From<Error> + 'static,
    {
        self.unless_lacking(self.send(method, args), method)
    }

    /// Encodes the arguments of an async call. A future that held them instead would have to be `Sync`.
    pub fn prepare(&self, method: &'static str, args: impl ArgList) -> Prepared<'_> {
        let mut encoded = Payload { bytes: Vec::with_capacity(args.size_hint()), refs: Vec::new() };
        let written = self.encode(method, args, &mut encoded.bytes, &mut encoded.refs);
        Prepared { remote: self, method, args: written.map(|()| encoded) }
    }

    #[inline]
    fn encode(
        &self,
        method: &str,
        args: impl ArgList,
        to: &mut Vec<u8>,
        refs: &mut Vec<Ref>,
    ) -> Result<()> {
        if self.lacks.contains(&method) {
            return Err(unknown_method(method, self.listed.as_deref().unwrap_or_default()));
        }
        encode(self.format, &Named(args), to, refs)
    }

    #[inline(always)]
    fn send<T: DeserializeOwned + 'static>(&self, method: &str, args: impl ArgList) -> Result<T> {
        let (mut buffers, mut refs) = (Buffers::lend(), Vec::new());
        let [bytes, reply] = buffers.pair();
        bytes.reserve(args.size_hint());
        self.encode(method, args, bytes, &mut refs)?;
        let request =
            Request { format: self.format, method, args: bytes, refs, limits: &self.limits };
        let refs = self.object.call(request, &mut Sink::Buffer(reply))?;
        if refs.is_empty() && self.format == Format::MessagePack {
            // Whatever fails here is read again, for its error.
            if let Ok(Whole(result)) = read_message_pack(&self.limits, reply, PhantomData) {
                return Ok(result);
            }
        }
        self.decode(reply, refs)
    }

    #[inline(never)]
    fn decode<T: DeserializeOwned + 'static>(&self, reply: &[u8], refs: Vec<Ref>) -> Result<T> {
        match refs::provide(refs, || decode(self.format, &self.limits, reply, || PhantomData)) {
            Ok(Whole(result)) => Ok(result),
            Err(failure) => Err(failure.at("the result does not fit the interface")),
        }
    }

    fn unless_lacking<T, E>(&self, result: Result<T>, method: &str) -> Option<Result<T, E>>
    where
        E: DeserializeOwned + From<Error> + 'static,
    {
        // With no list of methods, asking is the only way to know. A failure that names a call is one that
        // the method ran into, and passed on.
        let is_lacking = |failure: &Failure| match self.listed {
            Some(_) => self.lacks.contains(&method),
            None => {
                failure.code() == Some(code::UNKNOWN_METHOD)
                    && !failure.to_string().starts_with(CALLING)
            }
        };
        match result {
            Err(failure) if is_lacking(&failure) => None,
            result => Some(result.map_err(|failure| self.typed(failure, method))),
        }
    }

    /// A failed delivery names the call, and the other side's own error stays as it was made. One that `E`
    /// can't read, such as a variant from a newer interface, still arrives as text.
    #[cold]
    fn typed<E: DeserializeOwned + From<Error> + 'static>(
        &self,
        failure: Failure,
        method: &str,
    ) -> E {
        if failure.is_delivery() {
            return Error::from(failure.at(format_args!("{CALLING}{method}` of {}", self.name)))
                .into();
        }
        let data = failure.data().filter(|_| TypeId::of::<E>() != TypeId::of::<Error>());
        data.and_then(|data| E::deserialize(data).ok())
            .unwrap_or_else(|| Error::from(failure).into())
    }
}

/// An async call that is ready to be made.
#[derive(Debug)]
pub struct Prepared<'a> {
    remote: &'a Remote,
    method: &'static str,
    args: Result<Payload>,
}

impl Prepared<'_> {
    /// As [`Remote::call`].
    pub async fn call<T, E>(self) -> Result<T, E>
    where
        T: DeserializeOwned + 'static,
        E: Serialize + DeserializeOwned + From<Error> + 'static,
    {
        let (remote, method) = (self.remote, self.method);
        self.send().await.map_err(|failure| remote.typed(failure, method))
    }

    /// As [`Remote::try_call`].
    pub async fn try_call<T, E>(self) -> Option<Result<T, E>>
    where
        T: DeserializeOwned + 'static,
        E: Serialize + DeserializeOwned + From<Error> + 'static,
    {
        let (remote, method) = (self.remote, self.method);
        remote.unless_lacking(self.send().await, method)
    }

    async fn send<T: DeserializeOwned + 'static>(self) -> Result<T> {
        let Remote { object, format, limits, .. } = self.remote;
        let request = OwnedRequest {
            format: *format,
            method: self.method.into(),
            args: self.args?,
            limits: *limits,
        };
        let Payload { bytes, refs } =
            plugin_core_runtime::start(Arc::clone(object), request).await?;
        self.remote.decode(&bytes, refs)
    }
}
