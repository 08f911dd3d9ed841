//! The process protocol's messages: JSON-RPC 2.0, one to a line. See `docs/reference/protocol.md`.

use std::borrow::Cow;
use std::io::Write;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::failure::Details;
use crate::{Failure, RefKind, code, null_as_empty};

/// JSON-RPC's number for text that is not JSON.
pub const PARSE_ERROR: i64 = -32700;
/// JSON-RPC's number for JSON that is not a request.
pub const INVALID_REQUEST: i64 = -32600;
const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;
const SERVER_ERROR: i64 = -32000;

/// A request, a notification or a response.
#[derive(Debug, Deserialize)]
pub struct Message<'a> {
    /// The version of JSON-RPC, which may be left out.
    #[serde(default, borrow)]
    pub jsonrpc: Option<&'a RawValue>,
    /// Absent from a notification.
    #[serde(default, borrow, deserialize_with = "present")]
    pub id: Option<&'a RawValue>,
    /// Absent from a response.
    #[serde(default, borrow)]
    pub method: Option<Cow<'a, str>>,
    /// The parameters of a request or notification.
    #[serde(default, borrow)]
    pub params: Option<&'a RawValue>,
    /// A response's value, which may be `null`.
    #[serde(default, borrow, deserialize_with = "present")]
    pub result: Option<&'a RawValue>,
    /// A response's error.
    #[serde(default)]
    pub error: Option<ErrorObject>,
    // Release 0.1 ignored the members below, so a plugin of that time may give them any shape.
    #[serde(default, borrow)]
    refs: Option<&'a RawValue>,
    #[serde(default, borrow)]
    depth: Option<&'a RawValue>,
    #[serde(default, borrow)]
    attachments: Option<&'a RawValue>,
}

fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(from).map(Some)
}

impl<'a> Message<'a> {
    /// Reads one JSON object.
    pub fn parse(json: &'a [u8]) -> serde_json::Result<Self> {
        match json {
            [b'{', ..] => serde_json::from_slice(json),
            _ => Err(serde::de::Error::custom("expected a JSON object")),
        }
    }

    /// The handles, streams and attachments in the parameters or the result.
    pub fn refs(&self) -> serde_json::Result<Vec<NumberedRef>> {
        self.refs.map_or(Ok(Vec::new()), |refs| serde_json::from_str(refs.get()))
    }

    /// How many other calls a request is inside, if it says.
    pub fn depth(&self) -> Option<u32> {
        self.depth?.get().parse().ok()
    }

    /// Whether the answer to a request may have attachments.
    pub fn takes_attachments(&self) -> bool {
        self.attachments.is_some_and(|it| it.get() == "true")
    }

    /// Decodes the parameters.
    pub fn params<T: Deserialize<'a>>(&self) -> crate::Result<T> {
        serde_json::from_str(self.params.map_or("{}", RawValue::get))
            .map_err(|error| Failure::coded(code::ENCODING, format_args!("bad `params`: {error}")))
    }
}

/// A line without its byte-order mark and the white space round it.
pub fn trimmed(line: &[u8]) -> &[u8] {
    line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line).trim_ascii()
}

/// One entry of a message's `refs`: `{"handle": 3}`, `{"stream": 4}` or `{"attachment": 0}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NumberedRef {
    /// A handle's number.
    Handle(u64),
    /// A stream's number.
    Stream(u64),
    /// An attachment's place among those that came just before the message.
    Attachment(u64),
}

impl NumberedRef {
    pub(crate) fn new(kind: RefKind, number: u64) -> Self {
        match kind {
            RefKind::Handle => Self::Handle(number),
            RefKind::Stream => Self::Stream(number),
            RefKind::Attachment => Self::Attachment(number),
        }
    }

    pub(crate) fn parts(self) -> (RefKind, u64) {
        match self {
            Self::Handle(number) => (RefKind::Handle, number),
            Self::Stream(number) => (RefKind::Stream, number),
            Self::Attachment(number) => (RefKind::Attachment, number),
        }
    }
}

/// JSON-RPC's error object.
#[derive(Debug, Serialize, Deserialize)]
pub struct ErrorObject {
    #[serde(default)]
    code: i64,
    message: String,
    #[serde(default)]
    data: Value,
}

impl ErrorObject {
    /// The answer to what is not a request. `number` is [`PARSE_ERROR`] or [`INVALID_REQUEST`].
    pub fn malformed(number: i64, cause: impl std::fmt::Display) -> Self {
        Self { code: number, ..Self::from(&Failure::coded(code::PROTOCOL, cause)) }
    }
}

impl From<&Failure> for ErrorObject {
    fn from(failure: &Failure) -> Self {
        Self {
            code: match failure.code() {
                Some(code::UNKNOWN_METHOD) => METHOD_NOT_FOUND,
                Some(code::ENCODING) => INVALID_PARAMS,
                _ => SERVER_ERROR,
            },
            message: failure.to_string(),
            data: serde_json::to_value(failure.details()).unwrap_or_default(),
        }
    }
}

impl From<ErrorObject> for Failure {
    fn from(error: ErrorObject) -> Self {
        // JSON-RPC allows any `data`. What is not ours is kept as a cause.
        let mut details = Option::<Details>::deserialize(&error.data).map_or_else(
            |_| Details { causes: vec![error.data.to_string()], ..Details::default() },
            Option::unwrap_or_default,
        );
        let standard = match error.code {
            METHOD_NOT_FOUND => Some(code::UNKNOWN_METHOD),
            INVALID_PARAMS => Some(code::ENCODING),
            PARSE_ERROR | INVALID_REQUEST => Some(code::PROTOCOL),
            _ => None,
        };
        details.code = details.code.or(standard.map(Into::into));
        Self::from_parts(error.message, details)
    }
}

/// The parameters of `$log`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Log {
    /// The instance that speaks.
    #[serde(default)]
    pub instance: u64,
    /// `error`, `warn`, `info`, `debug` or `trace`.
    pub level: String,
    /// The text.
    pub message: String,
    /// The module that a tracing event came from. A plain message has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// A tracing event's fields.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Map::is_empty")]
    pub fields: Map<String, Value>,
}

/// Appends one message to a buffer, a member at a time.
#[derive(Debug)]
pub struct Writer<'a> {
    to: &'a mut Vec<u8>,
    start: usize,
}

impl<'a> Writer<'a> {
    /// Starts a message at the end of `to`.
    pub fn new(to: &'a mut Vec<u8>) -> Self {
        let start = to.len();
        to.extend_from_slice(br#"{"jsonrpc":"2.0""#);
        Self { to, start }
    }

    /// Adds a member whose value is these pieces of JSON.
    #[must_use]
    pub fn raw(self, name: &str, pieces: &[&[u8]]) -> Self {
        self.to.reserve(64 + pieces.iter().map(|piece| piece.len()).sum::<usize>());
        for piece in [&b",\""[..], name.as_bytes(), b"\":"].iter().chain(pieces) {
            self.to.extend_from_slice(piece);
        }
        self
    }

    /// Adds a member.
    #[must_use]
    pub fn value(self, name: &str, value: &(impl Serialize + ?Sized)) -> Self {
        let this = self.raw(name, &[]);
        // None of the protocol's own types can fail to serialise, and nor can writing to a `Vec`.
        let _ = serde_json::to_writer(this.to.by_ref(), value);
        this
    }

    /// Adds a member if there is a value.
    #[must_use]
    pub fn optional(self, name: &str, value: Option<impl Serialize>) -> Self {
        value.into_iter().fold(self, |this, value| this.value(name, &value))
    }

    /// Ends the message and its line.
    pub fn finish(self) {
        // A `RawValue` keeps its line breaks. In JSON they are only ever white space.
        let written = &mut self.to[self.start..];
        if written.contains(&b'\n') {
            written.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
        }
        self.to.extend_from_slice(b"}\n");
    }
}
