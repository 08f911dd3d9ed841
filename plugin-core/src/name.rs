use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

use crate::text::is_unprintable;
use crate::{Error, Printable, Result, code};

/// A plugin's name: `[domain/]word`, as in `memory` or `example.io/memory`.
///
/// Both parts are made of ASCII letters, digits, `.`, `-` and `_`, and start with a letter or a
/// digit. A domain has a dot.
///
/// ```
/// use plugin_core::Name;
///
/// assert!("example.io/memory".parse::<Name>().is_ok());
/// assert!("example/memory".parse::<Name>().is_err());
///
/// // It is deserialised as a name from another system, so that every name comes back.
/// let foreign = Name::foreign("example/memory")?;
/// assert_eq!(serde_json::from_str::<Name>(&serde_json::to_string(&foreign)?)?, foreign);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The derive checks its name when it is compiled:
///
/// ```compile_fail,E0080
/// #[derive(Default, plugin_core::Plugin)]
/// #[plugin(name = "example/memory")]
/// struct Memory;
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Name(Cow<'static, str>);

/// The name of an interface, as in `ObjectStore`: one word, like the last part of a [`Name`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Kind(Cow<'static, str>);

impl Name {
    /// The most bytes in a name or a query.
    pub const MAX_LEN: usize = 1024;

    /// Takes a name from another system as it comes.
    ///
    /// # Errors
    /// If it is empty, longer than [`MAX_LEN`](Self::MAX_LEN) or has a control character.
    pub fn foreign(name: impl Into<String>) -> Result<Self> {
        let name = name.into();
        Self::check(&name, Self::MAX_LEN)?;
        Ok(Self(name.into()))
    }

    /// Checks what names and users' queries have in common, with a length of the caller's choice.
    ///
    /// # Errors
    /// If `text` is blank, longer than `max_len` bytes or has a control character.
    pub fn check(text: &str, max_len: usize) -> Result<()> {
        if text.len() > max_len {
            let length = text.len();
            let message = format!("a name of {length} bytes is past the limit of {max_len} bytes");
            Err(Error::coded(code::LIMIT, message))
        } else if text.trim().is_empty() {
            Err(Error::coded(code::INVALID, "a name can't be empty"))
        } else if text.chars().any(is_unprintable) {
            let message =
                format!("`{}` has a control character, which no name has", Printable(text));
            Err(Error::coded(code::INVALID, message))
        } else {
            Ok(())
        }
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::foreign(String::deserialize(from)?).map_err(serde::de::Error::custom)
    }
}

impl Kind {
    /// The kind of command plugins, which are run rather than called.
    pub const COMMAND: Self = Self::from_static("Command");
}

const fn is_word(text: &[u8]) -> bool {
    let mut at = 0;
    while at < text.len() {
        if !(text[at].is_ascii_alphanumeric() || at > 0 && matches!(text[at], b'.' | b'-' | b'_')) {
            return false;
        }
        at += 1;
    }
    at > 0 && at <= Name::MAX_LEN
}

const fn position(text: &[u8], wanted: u8) -> Option<usize> {
    let mut at = 0;
    while at < text.len() {
        if text[at] == wanted {
            return Some(at);
        }
        at += 1;
    }
    None
}

/// Whether a key would read this last segment as a version.
const fn is_version(text: &[u8]) -> bool {
    let mut rest = if let [b'v', rest @ ..] = text { rest } else { text };
    let before = rest.len();
    while let [b'0'..=b'9', tail @ ..] = rest {
        rest = tail;
    }
    rest.len() < before && matches!(rest, b"" | b"-" | b"-alpha" | b"-beta")
}

const fn name_fault(name: &str) -> Option<&'static str> {
    const SHAPE: &str = "a plugin's name is `word` or `example.io/word`, made of ASCII letters, \
                         digits, `.`, `-` and `_`";
    let name = name.as_bytes();
    let Some(slash) = position(name, b'/') else {
        return if is_word(name) { None } else { Some(SHAPE) };
    };
    let (domain, word) = (name.split_at(slash).0, name.split_at(slash + 1).1);
    if !is_word(domain) || !is_word(word) || name.len() > Name::MAX_LEN {
        Some(SHAPE)
    } else if is_version(word) {
        Some("a plugin's name can't end in a version; give the version apart")
    } else if position(domain, b'.').is_none() {
        Some("the part of a plugin's name before `/` is a domain, so it needs a dot")
    } else {
        None
    }
}

const fn kind_fault(kind: &str) -> Option<&'static str> {
    if is_word(kind.as_bytes()) {
        None
    } else {
        Some("a kind is one word of ASCII letters, digits, `.`, `-` and `_`, as in `ObjectStore`")
    }
}

/// Gives `Name` and `Kind` the same face, each with its own grammar.
macro_rules! text_type {
    ($type:ident, $fault:ident, $assert:ident) => {
        /// Fails the build on a malformed literal.
        pub const fn $assert(text: &str) {
            if let Some(fault) = $fault(text) {
                panic!("{}", fault);
            }
        }

        impl $type {
            pub(crate) const fn from_static(checked: &'static str) -> Self {
                Self(Cow::Borrowed(checked))
            }

            /// The text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $type {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                Name::check(&text, Name::MAX_LEN)?;
                match $fault(&text) {
                    None => Ok(Self(text.into())),
                    Some(fault) => Err(Error::coded(code::INVALID, format!("`{text}`: {fault}"))),
                }
            }
        }

        impl FromStr for $type {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                text.to_owned().try_into()
            }
        }

        impl AsRef<str> for $type {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

text_type!(Name, name_fault, assert_name);
text_type!(Kind, kind_fault, assert_kind);
