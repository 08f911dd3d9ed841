use std::error::Error as StdError;
use std::{fmt, io};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// The result of an interface method.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The codes of failed deliveries. Each starts with `plugin.`, which plugins leave to the host.
pub mod code {
    /// No plugin fits the key.
    pub const NOT_FOUND: &str = "plugin.not-found";
    /// Several plugins fit the key.
    pub const AMBIGUOUS: &str = "plugin.ambiguous";
    /// The name is that of a built-in, which nothing can remove or replace.
    pub const BUILTIN: &str = "plugin.builtin";
    /// A name, key, manifest or chain is malformed.
    pub const INVALID: &str = "plugin.invalid";
    /// The plugin is made for another interface, ABI, protocol or platform.
    pub const INCOMPATIBLE: &str = "plugin.incompatible";
    /// The host's settings forbid loading the plugin.
    pub const REFUSED: &str = "plugin.refused";
    /// The library could not be opened, or the process could not be started.
    pub const LOAD: &str = "plugin.load";
    /// The file is no longer the one that was listed or loaded.
    pub const CHANGED: &str = "plugin.changed";
    /// The configuration does not have the shape that the plugin takes.
    pub const CONFIG: &str = "plugin.config";
    /// The plugin does not have the method.
    pub const UNKNOWN_METHOD: &str = "plugin.unknown-method";
    /// An argument or result could not be encoded or decoded.
    pub const ENCODING: &str = "plugin.encoding";
    /// The plugin panicked.
    pub const PANIC: &str = "plugin.panic";
    /// The plugin broke the wire contract.
    pub const PROTOCOL: &str = "plugin.protocol";
    /// The plugin took longer than the host allows.
    pub const TIMEOUT: &str = "plugin.timeout";
    /// An input is past one of the limits.
    pub const LIMIT: &str = "plugin.limit";
    /// The plugin's process is gone, and the instance's state with it.
    pub const LOST: &str = "plugin.lost";
}

/// A plugin's own error, or a failure to deliver a call.
///
/// Its message, chain of sources and code are the same on both sides of every delivery. `{}` shows
/// the message, and `{:#}` adds the sources.
///
/// ```
/// use plugin_core::Error;
///
/// let cause = "x".parse::<u8>().unwrap_err();
/// let error = Error::wrap(cause).context("bad port").with_code("config.port");
/// assert_eq!(format!("{error:#}"), "bad port: invalid digit found in string");
/// assert_eq!(error.code(), Some("config.port"));
/// assert!(!error.is_delivery());
/// ```
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    cause: Cause,
    code: Option<String>,
    /// The serialised form of an interface's own error type.
    data: Option<Value>,
}

#[derive(Clone, Debug)]
struct Cause {
    message: String,
    source: Option<Box<Cause>>,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl StdError for Cause {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.source.as_deref().map(|cause| cause as _)
    }
}

/// A chain is a list on the wire and a recursion here, so a plugin must not set its depth.
const MAX_CAUSES: usize = 64;

impl Cause {
    fn chain(message: String, mut causes: Vec<String>) -> Self {
        if causes.len() > MAX_CAUSES {
            let rest = causes.split_off(MAX_CAUSES - 1);
            causes.push(rest.join(": "));
        }
        let link = |source, message| Some(Box::new(Cause { message, source }));
        Cause { message, source: causes.into_iter().rev().fold(None, link) }
    }
}

fn messages<'a>(first: Option<&'a (dyn StdError + 'static)>) -> impl Iterator<Item = String> + 'a {
    std::iter::successors(first, |&error| error.source()).map(ToString::to_string)
}

/// What [`Error::wrap`] takes. No one `Into` of std's covers both kinds of box, and the marker, which is
/// always inferred, keeps the two implementations apart.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an error",
    note = "`Error::new` takes anything that implements `Display`"
)]
pub trait AnyError<Marker> {
    fn boxed(self) -> Box<dyn StdError>;
}

impl<E: Into<Box<dyn StdError>>> AnyError<()> for E {
    fn boxed(self) -> Box<dyn StdError> {
        self.into()
    }
}

impl AnyError<Self> for Box<dyn StdError + Send + Sync> {
    fn boxed(self) -> Box<dyn StdError> {
        self
    }
}

impl Error {
    /// An error with this message and no code.
    pub fn new(message: impl fmt::Display) -> Self {
        Self::from_parts(message.to_string(), Vec::new(), None, None)
    }

    /// An error with this code and message.
    pub fn coded(code: impl Into<String>, message: impl fmt::Display) -> Self {
        Self::new(message).with_code(code)
    }

    /// Takes over the message and sources of any other error, boxed or not, as in `.map_err(Error::wrap)?`.
    ///
    /// ```
    /// use plugin_core::Error;
    ///
    /// let sendable: Box<dyn std::error::Error + Send + Sync> = "no route".into();
    /// let local: Box<dyn std::error::Error> = Box::new(Error::coded("full", "no room"));
    /// assert_eq!(Error::wrap(sendable).to_string(), "no route");
    /// assert_eq!(Error::wrap(local).code(), Some("full"));
    /// ```
    pub fn wrap<Marker>(error: impl AnyError<Marker>) -> Self {
        match error.boxed().downcast::<Self>() {
            Ok(error) => *error,
            Err(other) => {
                Self::from_parts(other.to_string(), messages(other.source()).collect(), None, None)
            }
        }
    }

    /// Sets the code that callers match on.
    #[must_use]
    pub fn with_code(mut self, code: impl Into<String>) -> Self {
        self.0.code = Some(code.into());
        self
    }

    /// Says what was being done. The old message becomes the source, and the code stays.
    #[must_use]
    pub fn context(mut self, message: impl fmt::Display) -> Self {
        let outer = Cause { message: message.to_string(), source: None };
        let inner = std::mem::replace(&mut self.0.cause, outer);
        self.0.cause.source = Some(Box::new(inner));
        self
    }

    /// The code, if one was set. An [`io::Error`] of a common kind gets one like `io.not-found`, and any
    /// other `io.other`.
    pub fn code(&self) -> Option<&str> {
        self.0.code.as_deref()
    }

    /// Whether the delivery failed, as opposed to the plugin answering with an error of its own.
    pub fn is_delivery(&self) -> bool {
        self.code().is_some_and(|code| code.starts_with("plugin."))
    }

    // Not public API. A failed delivery says where it happened in its own message, because many
    // programs print no sources.
    #[doc(hidden)]
    #[must_use]
    pub fn __at(mut self, place: impl fmt::Display) -> Self {
        self.0.cause.message = format!("{place}: {}", self.0.cause.message);
        self
    }

    pub(crate) fn from_parts(
        message: String,
        causes: Vec<String>,
        code: Option<String>,
        data: Option<Value>,
    ) -> Self {
        Self(Box::new(Inner { cause: Cause::chain(message, causes), code, data }))
    }

    pub(crate) fn data(&self) -> Option<&Value> {
        self.0.data.as_ref()
    }

    pub(crate) fn details(&self) -> Details {
        Details {
            code: self.0.code.clone(),
            causes: messages(self.source()).collect(),
            data: self.0.data.clone(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.cause.message)?;
        if f.alternate() {
            messages(self.source()).try_for_each(|cause| write!(f, ": {cause}"))?;
        }
        Ok(())
    }
}

/// Readable, because this is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#}")?;
        self.code().map_or(Ok(()), |code| write!(f, " [{code}]"))
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.cause.source()
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind as Kind;

        // A fixed list, so that a code does not depend on the compiler that built the plugin.
        let code = match error.kind() {
            Kind::NotFound => "io.not-found",
            Kind::PermissionDenied => "io.permission-denied",
            Kind::AlreadyExists => "io.already-exists",
            Kind::InvalidInput => "io.invalid-input",
            Kind::InvalidData => "io.invalid-data",
            Kind::UnexpectedEof => "io.unexpected-eof",
            Kind::BrokenPipe => "io.broken-pipe",
            Kind::TimedOut => "io.timed-out",
            Kind::ConnectionRefused => "io.connection-refused",
            Kind::StorageFull => "io.storage-full",
            Kind::Unsupported => "io.unsupported",
            _ => "io.other",
        };
        Self::wrap(error).with_code(code)
    }
}

/// All that an error carries beside its message.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Details {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) code: Option<String>,
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Vec::is_empty")]
    pub(crate) causes: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) data: Option<Value>,
}

/// Go writes an empty slice as `null`.
pub fn null_as_empty<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

#[derive(Serialize, Deserialize)]
struct Wire {
    message: String,
    #[serde(flatten)]
    details: Details,
}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        Wire { message: self.to_string(), details: self.details() }.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Error {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Wire { message, details } = Wire::deserialize(from)?;
        Ok(Self::from_parts(message, details.causes, details.code, details.data))
    }
}
