use std::io::Write;

use serde::Serialize;
use serde::de::DeserializeSeed;

use crate::bytes::with_binary;
use crate::{Error, Result, code};

/// The bytes between a host and one plugin instance. Implement it to add a delivery.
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

    // Not public API: `call`, into an empty buffer that may have room already.
    #[doc(hidden)]
    fn __call_into(&self, method: &str, args: &[u8], reply: &mut Vec<u8>) -> Result<()> {
        self.call(method, args).map(|result| *reply = result)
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

#[cold]
fn fault(error: impl std::fmt::Display) -> Error {
    Error::coded(code::ENCODING, error)
}

impl Encoding {
    #[inline]
    pub(crate) fn encode(self, value: &impl Serialize, to: &mut impl Write) -> Result<()> {
        with_binary(self == Self::MessagePack, || match self {
            Self::Json => serde_json::to_writer(to, value).map_err(fault),
            Self::MessagePack => {
                let mut to = rmp_serde::Serializer::new(to).with_struct_map().with_human_readable();
                value.serialize(&mut to).map_err(fault)
            }
        })
    }

    #[inline]
    pub(crate) fn decode<'de, S: DeserializeSeed<'de>>(
        self,
        seed: S,
        from: &'de [u8],
    ) -> Result<S::Value> {
        match self {
            Self::Json => {
                let mut from = serde_json::Deserializer::from_slice(from);
                let value = seed.deserialize(&mut from).map_err(fault)?;
                from.end().map_err(fault).map(|()| value)
            }
            Self::MessagePack => {
                let mut from = rmp_serde::Deserializer::from_read_ref(from).with_human_readable();
                // serde_json's depth, so that the encodings take the same values.
                from.set_max_depth(128);
                seed.deserialize(&mut from).map_err(fault)
            }
        }
    }
}
