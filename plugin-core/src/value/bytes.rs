use std::fmt;
use std::ops::{Deref, DerefMut};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use plugin_core_wire::{Attachment, Format};
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::refs;

/// Bytes inside another type: base64 in JSON, and binary in MessagePack.
///
/// A whole argument or result of `&[u8]` or `Vec<u8>` is sent this way already. Anywhere else serde
/// writes a `Vec<u8>` as a list of numbers, which is some hundred times slower.
///
/// Between a Rust host and a Rust process, large bytes travel beside the JSON as they are. Both sides must then declare
/// them as bytes: a `String` or a `serde_json::Value` in their place would get only a reference.
///
/// ```
/// #[derive(serde::Serialize)]
/// struct Object {
///     body: plugin_core::Bytes,
/// }
///
/// let object = Object { body: b"hi".to_vec().into() };
/// assert_eq!(serde_json::to_string(&object)?, r#"{"body":"aGk="}"#);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(Vec<u8>);

/// The name of the newtype round large bytes, by which a call's own serializer knows them. To any other
/// serializer, such as one that a `Serialize` makes for itself, they stay base64.
pub(super) const LARGE: &str = "$plugin_core::LargeBytes";

pub(crate) fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
    match refs::format() {
        Some(Format::MessagePack) => to.serialize_bytes(bytes),
        Some(Format::JsonWithAttachments) if bytes.len() >= Attachment::THRESHOLD => {
            to.serialize_newtype_struct(LARGE, &BinaryOrBase64(bytes))
        }
        _ => BinaryOrBase64(bytes).serialize(to),
    }
}

struct BinaryOrBase64<'a>(&'a [u8]);

impl Serialize for BinaryOrBase64<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() {
            to.serialize_str(&STANDARD.encode(self.0))
        } else {
            to.serialize_bytes(self.0)
        }
    }
}

/// Bytes that have been read, and are copied only if their reader has to own them.
#[derive(Debug)]
pub enum Received<'de> {
    Borrowed(&'de [u8]),
    Owned(Vec<u8>),
    Attached(Attachment),
}

impl Received<'_> {
    pub(crate) fn into_owned(self) -> Vec<u8> {
        match self {
            Self::Owned(bytes) => bytes,
            lent => lent.to_vec(),
        }
    }
}

impl Deref for Received<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Owned(bytes) => bytes,
            Self::Attached(bytes) => bytes,
        }
    }
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Received<'de>, D::Error> {
    if from.is_human_readable() {
        from.deserialize_any(AnyBytes)
    } else {
        from.deserialize_byte_buf(AnyBytes)
    }
}

struct AnyBytes;

impl<'de> Visitor<'de> for AnyBytes {
    type Value = Received<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("bytes, as a base64 string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        if let Some(attached) = refs::claim(text) {
            return attached.map(Received::Attached);
        }
        let fault = |error| E::custom(format_args!("bytes must be base64: {error}"));
        STANDARD.decode(text).map(Received::Owned).map_err(fault)
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
        Ok(Received::Borrowed(bytes))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(Received::Owned(bytes.to_vec()))
    }

    /// Go writes an empty slice as `null`.
    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Received::Borrowed(&[]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Received::Owned)
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        serialize(&self.0, to)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        deserialize(from).map(|bytes| Self(bytes.into_owned()))
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "b\"{}\"", self.0.escape_ascii())
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for Bytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl From<&[u8]> for Bytes {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }
}

impl From<Bytes> for Vec<u8> {
    fn from(bytes: Bytes) -> Self {
        bytes.0
    }
}
