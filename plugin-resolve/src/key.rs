use std::fmt;
use std::str::FromStr;

use plugin_core::{Error, Metadata, Name, Result, Version, code};
use semver::VersionReq;
use serde::{Deserialize, Serialize, Serializer};

/// What a user types to pick a plugin: `name`, `name/v1-alpha` or `name@^1.2`.
///
/// | form | picks |
/// |---|---|
/// | `memory` | any version |
/// | `memory/v1` | a stable 1.x |
/// | `memory/v1-alpha`, `memory/v1-beta` | a 1.x at that stage |
/// | `memory@^1.2`, `memory@>=1,<3` | what the requirement allows, as in Cargo |
/// | `memory@1.2.3` | that version, as in `cargo install` |
/// | `memory@1.2.3+build.1` | that build of it, and no other |
///
/// ```
/// use plugin_resolve::Key;
///
/// let key: Key = "go/4".parse()?;
/// assert_eq!((key.name(), key.to_string().as_str()), ("go", "go/v4"));
/// assert!(key.allows(&"4.16.0".parse().unwrap()));
/// # Ok::<(), plugin_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Key {
    name: String,
    selector: Selector,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Selector {
    Any,
    Major(u64, Option<&'static str>),
    /// A whole version. Unlike a requirement, it can tell two builds of one version apart.
    Exact(Version),
    Requirement(VersionReq),
}

/// How a key's name fits a plugin's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    Exact,
    Short,
}

/// The part after the `/`, or else each run of leading labels.
pub(crate) fn short_forms(name: &str) -> impl Iterator<Item = &str> {
    let word = name.split_once('/').map(|(_, word)| word);
    let labels = name.match_indices('.').take_while(move |_| word.is_none());
    word.into_iter().chain(labels.map(|(dot, _)| &name[..dot])).filter(|form| !form.is_empty())
}

/// Kubebuilder's grammar: an optional `v`, a number, and an optional stage.
fn major(segment: &str) -> Option<(&str, Option<&'static str>)> {
    let rest = segment.strip_prefix('v').unwrap_or(segment);
    let (number, stage) = rest.split_once('-').unwrap_or((rest, ""));
    let stage = match stage {
        "" => None,
        "alpha" => Some("alpha"),
        "beta" => Some("beta"),
        _ => return None,
    };
    (!number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit()))
        .then_some((number, stage))
}

/// Reads a version from another system: `1.2.3`, `v1.2` or `v1-alpha`.
pub(crate) fn read_version(text: &str) -> Option<Version> {
    let full = match major(text) {
        Some((number, None)) => format!("{}.0.0", number.parse::<u64>().ok()?),
        Some((number, Some(stage))) => format!("{}.0.0-{stage}", number.parse::<u64>().ok()?),
        None => return plugin_core_wire::lenient_version(text),
    };
    full.parse().ok()
}

impl Key {
    /// The key of any version of `name`, which is taken as it comes.
    pub fn any(name: impl Into<String>) -> Self {
        Self { name: name.into(), selector: Selector::Any }
    }

    /// The name, full or short.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it limits the version.
    pub fn has_version(&self) -> bool {
        self.selector != Selector::Any
    }

    /// The version, if the key names a whole one, as `memory@1.2.3` does.
    pub fn exact_version(&self) -> Option<&Version> {
        match &self.selector {
            Selector::Exact(version) => Some(version),
            _ => None,
        }
    }

    /// Whether a plugin of this version fits.
    pub fn allows(&self, version: &Version) -> bool {
        match &self.selector {
            Selector::Any => true,
            Selector::Exact(exact) if exact.build.is_empty() => {
                exact.cmp_precedence(version).is_eq()
            }
            Selector::Exact(exact) => exact == version,
            Selector::Requirement(requirement) => requirement.matches(version),
            Selector::Major(major, stage) => {
                let theirs = version.pre.split(|c: char| !c.is_ascii_alphabetic()).next();
                version.major == *major
                    && stage.map_or(version.pre.is_empty(), |_| theirs == *stage)
            }
        }
    }

    /// Whether `plugin` fits, by its full name or a short form, and by its version.
    pub fn fits(&self, plugin: &impl Metadata) -> bool {
        self.fit(plugin).is_some()
    }

    pub(crate) fn fit(&self, plugin: &impl Metadata) -> Option<Fit> {
        let fit = if plugin.name() == self.name {
            Fit::Exact
        } else {
            short_forms(plugin.name()).find(|form| *form == self.name).map(|_| Fit::Short)?
        };
        let version = || plugin.version().and_then(read_version);
        (!self.has_version() || version().is_some_and(|version| self.allows(&version)))
            .then_some(fit)
    }

    pub(crate) fn parse(text: &str, max_len: usize) -> Result<Self> {
        Name::check(text, max_len)?;
        let fault = |cause: &dyn fmt::Display| {
            let forms = "write `name`, `name/v1-alpha` or `name@^1.2`";
            Error::coded(code::INVALID, format!("`{text}` is not a plugin key: {cause}; {forms}"))
        };
        let trimmed = text.trim();
        let (name, selector) = if let Some((name, written)) = trimmed.rsplit_once('@') {
            let written = written.trim();
            let without_v = |comparison: &str| {
                let (operator, version) =
                    comparison.split_at(comparison.find(|c| !"<>=^~ ".contains(c)).unwrap_or(0));
                format!("{operator}{}", version.strip_prefix('v').unwrap_or(version))
            };
            let bare = &*written.split(',').map(without_v).collect::<Vec<_>>().join(",");
            match Version::parse(bare.strip_prefix('=').unwrap_or(bare).trim_start()) {
                Ok(version) => (name, Selector::Exact(version)),
                Err(_) => {
                    (name, Selector::Requirement(bare.parse().map_err(|error| fault(&error))?))
                }
            }
        } else {
            match trimmed.rsplit_once('/').map(|(name, last)| (name, last, major(last))) {
                Some((name, "", _)) => (name, Selector::Any),
                Some((name, _, Some((number, stage)))) => {
                    (name, Selector::Major(number.parse().map_err(|error| fault(&error))?, stage))
                }
                _ => (trimmed, Selector::Any),
            }
        };
        let name = name.trim();
        if name.is_empty() || name.ends_with('/') || name.contains('@') {
            return Err(fault(&"it has no name"));
        }
        if name.rsplit_once('/').is_some_and(|(_, last)| major(last).is_some()) {
            return Err(fault(&"it has two versions"));
        }
        Ok(Self { name: name.into(), selector })
    }
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, Name::MAX_LEN)
    }
}

impl TryFrom<String> for Key {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        match &self.selector {
            Selector::Any => Ok(()),
            Selector::Major(major, None) => write!(f, "/v{major}"),
            Selector::Major(major, Some(stage)) => write!(f, "/v{major}-{stage}"),
            Selector::Exact(version) => write!(f, "@={version}"),
            Selector::Requirement(requirement) => write!(f, "@{requirement}"),
        }
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}
