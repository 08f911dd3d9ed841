//! One call as the plugin sees it, and how an interface's own error type travels.

use std::any::Any;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::{DeserializeOwned, DeserializeSeed};
use serde_json::Value;

use super::args::{ByName, Lone, Slots, Whole};
use super::output::Output;
use crate::{Encoding, Error, Result, code};

/// A method's name and arguments, and the place for its result.
#[allow(missing_debug_implementations)]
pub struct Call<'a, 'o> {
    encoding: Encoding,
    method: &'a str,
    args: &'a [u8],
    output: &'a mut Output<'o>,
}

impl<'a, 'o> Call<'a, 'o> {
    pub(crate) fn new(
        encoding: Encoding,
        method: &'a str,
        args: &'a [u8],
        output: &'a mut Output<'o>,
    ) -> Self {
        Self { encoding, method, args, output }
    }

    /// The method's name.
    #[inline]
    pub fn method(&self) -> &'a str {
        self.method
    }

    /// Decodes the arguments called `names`.
    #[inline]
    pub fn args<L: Slots<'a>>(&self, names: &[&str]) -> Result<L> {
        // A lone argument in MessagePack is a known head and then its value. Going straight to that
        // saves a tenth of a small call. Whatever fails here is read again, for its error.
        if let (Encoding::MessagePack, [name], [0x81, length @ 0xa0..0xc0, rest @ ..]) =
            (self.encoding, names, self.args)
        {
            let value = rest
                .strip_prefix(name.as_bytes())
                .filter(|_| usize::from(length - 0xa0) == name.len());
            if let Some(Ok(lone)) =
                value.map(|value| self.encoding.decode(Lone(PhantomData), value))
            {
                return Ok(lone);
            }
        }
        self.encoding.decode(ByName(names, PhantomData), self.args)
    }

    /// Decodes arguments that borrow from within, like `&[&str]`. A JSON string with an escape can't
    /// be borrowed in place, so JSON is first parsed into `tree`.
    pub fn nested_args<'t, L: Slots<'t>>(&self, names: &[&str], tree: &'t mut Value) -> Result<L>
    where
        'a: 't,
    {
        if self.encoding != Encoding::Json {
            return self.encoding.decode(ByName(names, PhantomData), self.args);
        }
        *tree = self.encoding.decode(PhantomData, self.args)?;
        let args = ByName(names, PhantomData).deserialize(&*tree);
        args.map_err(|error| Error::coded(code::ENCODING, error))
    }

    /// Encodes what the method returned.
    #[inline]
    pub fn reply<T, E>(self, result: Result<T, E>) -> Result<()>
    where
        T: Serialize + 'static,
        E: Serialize + 'static,
    {
        self.encoding.encode(&Whole(&result.map_err(encode_error)?), self.output)
    }
}

fn encode_error<E: Serialize + 'static>(error: E) -> Error {
    if let Some(error) = (&error as &dyn Any).downcast_ref::<Error>() {
        return error.clone();
    }
    match serde_json::to_value(&error) {
        Ok(data) => Error::from_parts(data.to_string(), Vec::new(), None, Some(data)),
        Err(cause) => Error::coded(code::ENCODING, cause).__at("its error can't be encoded"),
    }
}

/// An error that `E` can't read, such as a variant from a newer interface, still arrives as text.
pub(crate) fn decode_error<E: DeserializeOwned + From<Error> + 'static>(error: Error) -> E {
    let is_plain = std::any::TypeId::of::<E>() == std::any::TypeId::of::<Error>();
    let typed = error.data().filter(|_| !is_plain).and_then(|data| E::deserialize(data).ok());
    typed.unwrap_or_else(|| error.into())
}
