//! An error as it travels between a host and a plugin.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::code;

/// A result with a [`Failure`].
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// A message with its causes and its code. `plugin_core::Error` is a wrapper round this.
#[derive(Clone)]
pub struct Failure(Box<Inner>);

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

impl Error for Cause {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.source.as_deref().map(|cause| cause as _)
    }
}

/// Dropping a chain of causes is recursive, so a plugin must not be able to make one of any length.
const MAX_CAUSES: usize = 64;

fn messages<'a>(first: Option<&'a (dyn Error + 'static)>) -> impl Iterator<Item = String> + 'a {
    std::iter::successors(first, |&error| error.source()).map(ToString::to_string)
}

impl Failure {
    /// One with this message alone.
    pub fn new(message: impl fmt::Display) -> Self {
        Self::from_parts(message.to_string(), Details::default())
    }

    /// One with this code and message.
    #[cold]
    pub fn coded(code: &str, message: impl fmt::Display) -> Self {
        Self::new(message).with_code(code)
    }

    /// What a cancelled call fails with.
    pub fn cancelled() -> Self {
        Self::coded(code::CANCELLED, "it was cancelled")
    }

    /// One with the message and the sources of another error.
    pub fn of(error: &dyn Error) -> Self {
        let causes = messages(error.source()).collect();
        Self::from_parts(error.to_string(), Details { causes, ..Details::default() })
    }

    /// What a caught panic becomes. `who` panicked, as in "the plugin".
    #[cold]
    pub fn of_panic(who: &str, payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        // This is how tokio complains on a thread that is in no runtime, as ours are without the feature.
        let hint = match text.starts_with("there is no reactor running") {
            true => "; turn on plugin-core's feature `tokio` in that program",
            false => "",
        };
        let failure = Self::coded(code::PANIC, format_args!("{who} panicked: {text}{hint}"));
        // A payload's own `Drop` may panic too.
        if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            std::mem::forget(second);
        }
        failure
    }

    pub(crate) fn from_parts(message: String, Details { code, mut causes, data }: Details) -> Self {
        if causes.len() > MAX_CAUSES {
            let rest = causes.split_off(MAX_CAUSES - 1);
            causes.push(rest.join(": "));
        }
        let link = |source, message| Some(Box::new(Cause { message, source }));
        let cause = Cause { message, source: causes.into_iter().rev().fold(None, link) };
        Self(Box::new(Inner { cause, code, data }))
    }

    /// Sets the code.
    #[must_use]
    pub fn with_code(mut self, code: impl Into<String>) -> Self {
        self.0.code = Some(code.into());
        self
    }

    /// Sets the value of an interface's own error type.
    #[must_use]
    pub fn with_data(mut self, data: Value) -> Self {
        self.0.data = Some(data);
        self
    }

    /// Makes the old message the cause of a new one.
    #[must_use]
    pub fn context(mut self, message: impl fmt::Display) -> Self {
        let outer = Cause { message: message.to_string(), source: None };
        let inner = std::mem::replace(&mut self.0.cause, outer);
        self.0.cause.source = Some(Box::new(inner));
        self
    }

    /// Puts `place` in front of the message.
    #[must_use]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.0.cause.message = format!("{place}: {}", self.0.cause.message);
        self
    }

    /// The code, if it has one.
    pub fn code(&self) -> Option<&str> {
        self.0.code.as_deref()
    }

    /// Whether the delivery failed, as opposed to the other side answering with an error of its own.
    pub fn is_delivery(&self) -> bool {
        self.code().is_some_and(|code| code.starts_with("plugin."))
    }

    /// The value of an interface's own error type.
    pub fn data(&self) -> Option<&Value> {
        self.0.data.as_ref()
    }

    pub(crate) fn details(&self) -> Details {
        let causes = messages(self.source()).collect();
        Details { code: self.0.code.clone(), causes, data: self.0.data.clone() }
    }

    /// Reads what a library passed to `fail`. Text that is not our JSON is taken for the message.
    pub fn from_json(json: &[u8]) -> Self {
        serde_json::from_slice(json).unwrap_or_else(|_| Self::new(String::from_utf8_lossy(json)))
    }

    /// What a library passes to `fail`.
    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }
}

/// `{}` shows the message, and `{:#}` adds the causes.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.cause.message)?;
        if f.alternate() {
            messages(self.source()).try_for_each(|cause| write!(f, ": {cause}"))?;
        }
        Ok(())
    }
}

/// Readable, because this is what a `main` that returns the error prints.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#}")?;
        self.code().map_or(Ok(()), |code| write!(f, " [{code}]"))
    }
}

impl Error for Failure {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.cause.source()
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
struct Written {
    message: String,
    #[serde(flatten)]
    details: Details,
}

impl Serialize for Failure {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        Written { message: self.to_string(), details: self.details() }.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Failure {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Written { message, details } = Written::deserialize(from)?;
        Ok(Self::from_parts(message, details))
    }
}
