//! The process protocol's messages: JSON-RPC 2.0, one to a line. See `docs/protocol.md`.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::Details;
use crate::{Error, Level, code};

/// The protocol's version.
pub const PROTOCOL: u32 = 1;

const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;
const PARSE_ERROR: i64 = -32700;
const SERVER_ERROR: i64 = -32000;

/// A request, a notification or a response.
#[derive(Debug, Deserialize)]
pub struct Message<'a> {
    /// Absent from a notification.
    #[serde(default, borrow)]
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
    pub error: Option<Failure>,
}

fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(from).map(Some)
}

impl<'a> Message<'a> {
    /// Reads one line; a blank one is `None`.
    pub fn parse(line: &'a [u8]) -> serde_json::Result<Option<Self>> {
        match line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line).trim_ascii() {
            [] => Ok(None),
            line @ [b'{', ..] => serde_json::from_slice(line).map(Some),
            _ => Err(serde::de::Error::custom("expected a JSON object")),
        }
    }

    /// Decodes the parameters.
    pub fn params<T: Deserialize<'a>>(&self) -> crate::Result<T> {
        serde_json::from_str(self.params.map_or("{}", RawValue::get))
            .map_err(|error| Error::coded(code::ENCODING, format!("bad `params`: {error}")))
    }
}

/// JSON-RPC's error object.
#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    #[serde(default)]
    code: i64,
    message: String,
    #[serde(default)]
    data: Value,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        // JSON-RPC allows any `data`. What is not ours is kept as a cause.
        let details = Option::<Details>::deserialize(&failure.data).map_or_else(
            |_| Details { causes: vec![failure.data.to_string()], ..Details::default() },
            Option::unwrap_or_default,
        );
        let standard = match failure.code {
            METHOD_NOT_FOUND => Some(code::UNKNOWN_METHOD),
            INVALID_PARAMS => Some(code::ENCODING),
            PARSE_ERROR => Some(code::PROTOCOL),
            _ => None,
        };
        let code = details.code.or(standard.map(Into::into));
        Self::from_parts(failure.message, details.causes, code, details.data)
    }
}

/// The parameters of `$log`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Log<'a> {
    /// The instance that speaks.
    #[serde(default)]
    pub instance: u64,
    /// How much it matters.
    pub level: Level,
    /// The text.
    pub message: Cow<'a, str>,
}

/// The line that asks for `method`. `params` is JSON with no line break, in pieces.
pub fn request(id: u64, method: &str, params: &[&[u8]]) -> Vec<u8> {
    line(format_args!(r#""id":{id},"method":{},"params":"#, Value::from(method)), params)
}

/// The line that tells of `method` and wants no answer.
pub fn notification(method: &str, params: &impl Serialize) -> Vec<u8> {
    let params = serde_json::to_vec(params).unwrap_or_default();
    line(format_args!(r#""method":{},"params":"#, Value::from(method)), &[&params])
}

/// The line that answers the request `id`.
pub fn response(id: Option<&RawValue>, result: Result<&[u8], &Error>) -> Vec<u8> {
    let id = id.map_or("null", RawValue::get);
    let error = match result {
        Ok(result) => return line(format_args!(r#""id":{id},"result":"#), &[result]),
        Err(error) => error,
    };
    let failure = Failure {
        code: match error.code() {
            Some(code::UNKNOWN_METHOD) => METHOD_NOT_FOUND,
            Some(code::ENCODING) => INVALID_PARAMS,
            Some(code::PROTOCOL) => PARSE_ERROR,
            _ => SERVER_ERROR,
        },
        message: error.to_string(),
        data: serde_json::to_value(error.details()).unwrap_or_default(),
    };
    let failure = serde_json::to_vec(&failure).unwrap_or_default();
    line(format_args!(r#""id":{id},"error":"#), &[&failure])
}

fn line(head: std::fmt::Arguments<'_>, body: &[&[u8]]) -> Vec<u8> {
    use std::io::Write;

    let mut line = Vec::with_capacity(96 + body.iter().map(|piece| piece.len()).sum::<usize>());
    // Writing to a `Vec` can't fail.
    let _ = write!(line, r#"{{"jsonrpc":"2.0",{head}"#);
    body.iter().for_each(|piece| line.extend_from_slice(piece));
    // A `RawValue` keeps its line breaks. In JSON they are only ever white space.
    if line.contains(&b'\n') {
        line.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
    }
    line.extend_from_slice(b"}\n");
    line
}
