//! Several plugins in a row.

mod graph;
mod order;

use std::str::FromStr;

use plugin_core::{Error, Result, code};
use serde::Serialize;
use serde_json::Value;

pub use self::order::{Order, Step};
use crate::Key;

/// The plugins that a caller wants run, as in `go/v4,multicluster-runtime/v1-alpha`.
///
/// ```
/// use plugin_resolve::Chain;
///
/// let chain: Chain = "lint@>=1,<3, format".parse()?;
/// let keys: Vec<_> = chain.links().iter().map(|link| link.key().to_string()).collect();
/// assert_eq!(keys, ["lint@>=1, <3", "format"]);
/// # Ok::<(), plugin_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chain {
    links: Vec<Link>,
    ordered: bool,
}

impl Chain {
    /// Runs the links as written. A plugin that would rather be elsewhere gets a warning.
    pub fn ordered(links: impl IntoIterator<Item = Link>) -> Self {
        Self { links: links.into_iter().collect(), ordered: true }
    }

    /// Lets `needs`, `before` and `after` decide the order. Ties go by the name in the link.
    pub fn unordered(links: impl IntoIterator<Item = Link>) -> Self {
        Self { ordered: false, ..Self::ordered(links) }
    }

    /// Its links.
    pub fn links(&self) -> &[Link] {
        &self.links
    }
}

impl FromStr for Chain {
    type Err = Error;

    /// Reads keys between commas. A comma before an operator continues a requirement.
    fn from_str(text: &str) -> Result<Self> {
        let mut links = Vec::new();
        let mut start = 0;
        for end in text.match_indices(',').map(|(comma, _)| comma).chain([text.len()]) {
            let next = text.get(end + 1..).unwrap_or_default().trim_start();
            if next.starts_with(['<', '>', '=', '^', '~']) && text[start..end].contains('@') {
                continue;
            }
            let key = text[start..end].trim();
            if key.is_empty() {
                let message =
                    "a chain has an empty link; write keys between commas, as in `a,b/v1`";
                return Err(Error::coded(code::INVALID, message));
            }
            links.push(Link::new(key.parse()?));
            start = end + 1;
        }
        Ok(Self::ordered(links))
    }
}

/// One key of a [`Chain`], with what the caller says of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    key: Key,
    config: Value,
    optional: bool,
    before: Vec<Key>,
    after: Vec<Key>,
}

impl Link {
    /// A required link with no configuration.
    pub fn new(key: Key) -> Self {
        Self { key, config: Value::Null, optional: false, before: Vec::new(), after: Vec::new() }
    }

    /// Its key.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Its configuration, to pass to `load_with`. It is `null` if none was set.
    pub fn config(&self) -> &(impl Serialize + std::fmt::Debug + use<>) {
        &self.config
    }

    /// Whether the chain goes on without it.
    pub fn is_optional(&self) -> bool {
        self.optional
    }

    /// Sets its configuration. A bundle passes it to each member.
    ///
    /// # Errors
    /// If `config` can't be written as JSON.
    pub fn with_config(self, config: &impl Serialize) -> Result<Self> {
        let config =
            serde_json::to_value(config).map_err(|error| Error::coded(code::CONFIG, error))?;
        Ok(Self { config, ..self })
    }

    /// Sets whether the chain goes on, with a warning, when no plugin fits the key.
    #[must_use]
    pub fn with_optional(self, optional: bool) -> Self {
        Self { optional, ..self }
    }

    /// Runs it before these, where they are in the chain.
    #[must_use]
    pub fn with_before(self, keys: impl IntoIterator<Item = Key>) -> Self {
        Self { before: keys.into_iter().collect(), ..self }
    }

    /// Runs it after these, where they are in the chain.
    #[must_use]
    pub fn with_after(self, keys: impl IntoIterator<Item = Key>) -> Self {
        Self { after: keys.into_iter().collect(), ..self }
    }
}

impl FromStr for Link {
    type Err = Error;

    fn from_str(key: &str) -> Result<Self> {
        key.parse().map(Self::new)
    }
}
