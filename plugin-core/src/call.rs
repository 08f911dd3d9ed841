//! One call as the side that serves it sees it. The code that `#[interface]` writes uses this.

use std::any::Any;
use std::fmt::Display;
use std::marker::PhantomData;

use plugin_core_runtime::{OwnedRequest, Payload, Ref, Request, Sink};
use plugin_core_wire::{Failure, Format, Result, code};
use serde::Serialize;
use serde::de::DeserializeSeed;
use serde_json::Value;

use crate::error::Error;
use crate::value::args::{ByName, Lone, Slots, Whole};
use crate::value::codec::{decode, encode, read_message_pack, to_value};
use crate::value::output::Output;
use crate::value::refs;

/// A call's encoded arguments.
#[derive(Debug)]
pub struct Arguments<'a>(Request<'a>);

impl<'a> Arguments<'a> {
    /// Decodes the arguments called `names`.
    #[inline(always)]
    pub fn decode<L: Slots<'a>>(self, names: &[&str]) -> Result<L> {
        // Going straight to a lone argument saves a tenth of a small call. Whatever fails here is read again, for
        // its error.
        if let Some(value) = self.lone_value(names) {
            if let Ok(lone) = read_message_pack(self.0.limits, value, Lone(PhantomData)) {
                return Ok(lone);
            }
        }
        self.decode_by_name(names)
    }

    /// A lone argument in MessagePack is a known head and then its value.
    #[inline(always)]
    fn lone_value(&self, names: &[&str]) -> Option<&'a [u8]> {
        match (self.0.format, names, self.0.args, &self.0.refs[..]) {
            (Format::MessagePack, [name], [0x81, length @ 0xa0..0xc0, rest @ ..], []) => rest
                .strip_prefix(name.as_bytes())
                .filter(|_| usize::from(length - 0xa0) == name.len()),
            _ => None,
        }
    }

    #[inline(never)]
    fn decode_by_name<L: Slots<'a>>(self, names: &[&str]) -> Result<L> {
        let Request { format, args, refs, limits, .. } = self.0;
        refs::provide(refs, || decode(format, limits, args, || ByName(names, PhantomData)))
    }

    /// Decodes arguments that borrow from within, like `&[&str]`. A JSON string with an escape can't
    /// be borrowed in place, so JSON is first parsed into `tree`.
    pub fn decode_nested<'t, L: Slots<'t>>(self, names: &[&str], tree: &'t mut Value) -> Result<L>
    where
        'a: 't,
    {
        if !self.0.format.is_json() {
            return Arguments::<'t>(self.0).decode_by_name(names);
        }
        let Request { format, args, refs, limits, .. } = self.0;
        *tree = decode(format, limits, args, || PhantomData)?;
        let args = refs::provide(refs, || ByName(names, PhantomData).deserialize(&*tree));
        args.map_err(|error| Failure::coded(code::ENCODING, error))
    }
}

/// Where a method's result goes.
#[allow(missing_debug_implementations)]
pub struct Responder<'a, 's> {
    format: Format,
    sink: &'a mut Sink<'s>,
}

impl Responder<'_, '_> {
    /// Encodes what the method returned. `text` gives an interface's own error type its message.
    #[inline]
    pub fn reply<T, E>(
        self,
        result: Result<T, E>,
        text: impl FnOnce(&E) -> Option<String>,
    ) -> Result<Vec<Ref>>
    where
        T: Serialize + 'static,
        E: Serialize + 'static,
    {
        let (value, mut refs) =
            (result.map_err(|error| encode_error(&error, text(&error)))?, Vec::new());
        Output::with(self.sink, |to| encode(self.format, &Whole(&value), to, &mut refs))?;
        Ok(refs)
    }
}

/// A call to a blocking method.
#[allow(missing_debug_implementations)]
pub struct Call<'a, 's> {
    request: Request<'a>,
    sink: &'a mut Sink<'s>,
}

impl<'a, 's> Call<'a, 's> {
    #[inline]
    pub(crate) fn new(request: Request<'a>, sink: &'a mut Sink<'s>) -> Self {
        Self { request, sink }
    }

    /// The method's name.
    #[inline]
    pub fn method(&self) -> &'a str {
        self.request.method
    }

    /// Its arguments, and the place for its result.
    #[inline]
    pub fn split(self) -> (Arguments<'a>, Responder<'a, 's>) {
        let responder = Responder { format: self.request.format, sink: self.sink };
        (Arguments(self.request), responder)
    }
}

/// A call to an async method.
#[derive(Debug)]
pub struct AsyncCall(pub(crate) OwnedRequest);

impl AsyncCall {
    /// The method's name.
    pub fn method(&self) -> &str {
        &self.0.method
    }

    /// Its arguments, and the place for its result.
    pub fn split(&mut self) -> (Arguments<'_>, AsyncResponder) {
        let responder = AsyncResponder(self.0.format);
        (Arguments(self.0.lend()), responder)
    }
}

/// Where an async method's result goes.
#[derive(Debug)]
pub struct AsyncResponder(Format);

impl AsyncResponder {
    /// As [`Responder::reply`].
    pub fn reply<T, E>(
        self,
        result: Result<T, E>,
        text: impl FnOnce(&E) -> Option<String>,
    ) -> Result<Payload>
    where
        T: Serialize + 'static,
        E: Serialize + 'static,
    {
        let mut bytes = Vec::new();
        let refs = Responder { format: self.0, sink: &mut Sink::Buffer(&mut bytes) }
            .reply(result, text)?;
        Ok(Payload { bytes, refs })
    }
}

#[cold]
fn encode_error<E: Serialize + 'static>(error: &E, text: Option<String>) -> Failure {
    if let Some(error) = (error as &dyn Any).downcast_ref::<Error>() {
        return error.clone().into();
    }
    match to_value(error) {
        Ok(data) => Failure::new(text.unwrap_or_else(|| data.to_string())).with_data(data),
        Err(cause) => cause.at("its error can't be encoded"),
    }
}

/// Gets an error's `Display` text if it has one, as `(&Text(error)).text()`. Method lookup prefers
/// [`Displayed`], which needs one reference fewer.
#[derive(Debug)]
pub struct Text<'a, E>(pub &'a E);

/// See [`Text`].
pub trait Displayed {
    /// The text.
    fn text(&self) -> Option<String>;
}

impl<E: Display> Displayed for Text<'_, E> {
    fn text(&self) -> Option<String> {
        Some(self.0.to_string())
    }
}

/// See [`Text`].
pub trait Undisplayed {
    /// No text.
    fn text(&self) -> Option<String> {
        None
    }
}

impl<E> Undisplayed for &Text<'_, E> {}
