use std::any::Any;
use std::sync::Arc;

use plugin_core_runtime::bridge::{FromObject, IntoObject};
use plugin_core_runtime::{Object, Payload, Ref, Request, Sink};
use plugin_core_wire::{Failure, Format, RefKind};
use serde_json::value::RawValue;

use crate::code;
use crate::error::Result;
use crate::stream::Stream;
use crate::value::codec::check_json_depth;
use crate::value::refs::Place;

/// The bytes between a host and one plugin instance. Implement it to add a delivery.
///
/// Such a delivery has blocking and async calls, and sees [`cancelled`](crate::cancelled). It carries no handles or
/// streams, but a list that it returns reads as a stream.
///
/// ```
/// use plugin_core::{Error, Result, Transport, code};
///
/// /// Answers `echo` with its arguments.
/// struct Mirror;
///
/// impl Transport for Mirror {
///     fn call(&self, method: &str, args: &[u8]) -> Result<Vec<u8>> {
///         match method {
///             "echo" => Ok(args.to_vec()),
///             _ => Err(Error::coded(code::UNKNOWN_METHOD, format!("no method `{method}`"))),
///         }
///     }
/// }
///
/// assert_eq!(Mirror.call("echo", br#"{"a":1}"#)?, br#"{"a":1}"#);
/// # Ok::<(), Error>(())
/// ```
pub trait Transport: Send + Sync + 'static {
    /// The encoding of arguments and results. It must not change.
    fn encoding(&self) -> Encoding {
        Encoding::Json
    }

    /// Calls `method` with a map of arguments by name, and returns the encoded result.
    ///
    /// # Errors
    /// The plugin's own error, or one with a [`code`] when the call could not be delivered.
    fn call(&self, method: &str, args: &[u8]) -> Result<Vec<u8>>;

    /// As [`call`](Self::call), for a method that may return a stream. `each` is then given its items as they
    /// come, and the result is `None`. An error from `each` ends the stream.
    ///
    /// It is for those who call the transport that `Entry::connect` gives. The registry never calls it on a host's own.
    ///
    /// # Errors
    /// As [`call`](Self::call), or the first from `each`.
    fn call_each(
        &self,
        method: &str,
        args: &[u8],
        each: &mut dyn FnMut(Result<&[u8]>) -> Result<()>,
    ) -> Result<Option<Vec<u8>>> {
        let _ = each;
        self.call(method, args).map(Some)
    }
}

/// How arguments and results are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// JSON, with bytes as base64. Every plugin accepts it.
    Json,
    /// MessagePack, with field names and in serde's human-readable mode.
    MessagePack,
}

/// A host's own transport, as the runtime calls it.
struct Custom(Box<dyn Transport>);

impl IntoObject for Box<dyn Transport> {
    fn into_object(self) -> Arc<dyn Object> {
        Arc::new(Custom(self))
    }
}

impl Object for Custom {
    fn call(&self, request: Request<'_>, sink: &mut Sink<'_>) -> Result<Vec<Ref>, Failure> {
        if !request.refs.is_empty() {
            return Err(Failure::coded(
                code::INCOMPATIBLE,
                "its delivery carries no handles or streams",
            ));
        }
        let bytes = self.0.call(request.method, request.args)?;
        Ok(sink.put(Payload { bytes, refs: Vec::new() }))
    }

    fn format(&self) -> Format {
        if self.0.encoding() == Encoding::Json { Format::Json } else { Format::MessagePack }
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

/// Any instance, called with JSON.
struct Json(Arc<dyn Object>);

impl FromObject<()> for Box<dyn Transport> {
    fn from_object(object: Arc<dyn Object>, (): ()) -> Result<Self, Failure> {
        Ok(Box::new(Json(object)))
    }
}

impl Json {
    fn exchange(&self, method: &str, args: &[u8]) -> Result<Payload> {
        let (limits, mut bytes) = (self.0.limits(), Vec::new());
        let request = Request { format: Format::Json, method, args, refs: Vec::new(), limits };
        let refs = self.0.call(request, &mut Sink::Buffer(&mut bytes))?;
        check_json_depth(limits, &bytes)?;
        Ok(Payload { bytes, refs })
    }
}

impl Transport for Json {
    fn call(&self, method: &str, args: &[u8]) -> Result<Vec<u8>> {
        Ok(self.exchange(method, args)?.bytes)
    }

    fn call_each(
        &self,
        method: &str,
        args: &[u8],
        each: &mut dyn FnMut(Result<&[u8]>) -> Result<()>,
    ) -> Result<Option<Vec<u8>>> {
        let Payload { bytes, mut refs } = self.exchange(method, args)?;
        let is_stream = |it: &Ref| {
            it.kind == RefKind::Stream && serde_json::from_slice::<Place>(&bytes).is_ok()
        };
        let Some(Ref { object, .. }) = refs.pop().filter(is_stream) else { return Ok(Some(bytes)) };
        for item in Stream::<Box<RawValue>>::from_object(object, Format::Json) {
            let checked = item.and_then(|it| {
                Ok(check_json_depth(self.0.limits(), it.get().as_bytes()).map(|()| it)?)
            });
            each(checked.as_ref().map(|json| json.get().as_bytes()).map_err(Clone::clone))?;
        }
        Ok(None)
    }
}
