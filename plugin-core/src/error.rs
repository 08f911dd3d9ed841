use std::error::Error as StdError;
use std::{fmt, io};

use plugin_core_wire::Failure;
use serde::{Deserialize, Serialize};

/// The result of an interface method.
pub type Result<T, E = Error> = std::result::Result<T, E>;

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
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Error(Failure);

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
        Self(Failure::new(message))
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
            Err(other) => Self(Failure::of(&*other)),
        }
    }

    /// Sets the code that callers match on.
    #[must_use]
    pub fn with_code(self, code: impl Into<String>) -> Self {
        Self(self.0.with_code(code))
    }

    /// Says what was being done. The old message becomes the source, and the code stays.
    #[must_use]
    pub fn context(self, message: impl fmt::Display) -> Self {
        Self(self.0.context(message))
    }

    /// Puts a place, such as a file's name, in front of the message. Unlike [`context`](Self::context), this
    /// shows in programs that print no sources.
    ///
    /// ```
    /// assert_eq!(plugin_core::Error::new("it is empty").at("a.toml").to_string(), "a.toml: it is empty");
    /// ```
    #[must_use]
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self(self.0.at(place))
    }

    /// The error for a plugin's panic, from what `catch_unwind` caught. Its code is
    /// [`PANIC`](crate::code::PANIC).
    pub fn from_panic(payload: Box<dyn std::any::Any + Send>) -> Self {
        Self(Failure::of_panic("the plugin", payload))
    }

    /// The code, if one was set. An [`io::Error`] of a common kind gets one like `io.not-found`, and any
    /// other `io.other`.
    pub fn code(&self) -> Option<&str> {
        self.0.code()
    }

    /// Whether the delivery failed, as opposed to the plugin answering with an error of its own.
    pub fn is_delivery(&self) -> bool {
        self.0.is_delivery()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.source()
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self(failure)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        error.0
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind as Kind;

        // WASI's NOTCAPABLE has no kind, and its text is "Capabilities insufficient".
        if cfg!(target_os = "wasi") && error.raw_os_error() == Some(76) {
            return Self::coded(
                "io.permission-denied",
                "the sandbox grants no access to that path",
            );
        }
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
