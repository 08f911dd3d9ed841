use std::fmt;
use std::str::FromStr;

use plugin_core::{Error, Result};

use crate::Platform;
use crate::source::{Kind, PackageSource, Wanted};

/// A plugin that a project needs: `[index/]name[@req]`.
///
/// ```
/// use plugin_install::Declaration;
///
/// let declaration: Declaration = "team/lint@^1.2".parse()?;
/// assert_eq!(declaration.name(), "lint");
/// # Ok::<(), plugin_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration(
    pub(crate) Wanted,
    /// The platforms that need it, each as `OS` or `OS/ARCH`. With none, all do.
    pub(crate) Vec<String>,
);

impl Declaration {
    /// The package's name, or a plugin's full name.
    pub fn name(&self) -> &str {
        self.0.key.name()
    }

    /// `old`, with the index and the requirement that this one has.
    pub(super) fn over(&self, old: &Self) -> Result<Self> {
        let key = match self.suffix().as_str() {
            "" => old.0.key.clone(),
            requirement => format!("{}{requirement}", old.name()).parse()?,
        };
        Ok(Self(
            Wanted { index: self.0.index.clone().or_else(|| old.0.index.clone()), key },
            old.1.clone(),
        ))
    }

    pub(super) fn is_for(&self, platform: &Platform) -> bool {
        self.1.is_empty()
            || self.1.iter().any(|it| *it == platform.os || *it == platform.to_string())
    }

    /// The platforms to look for a build for, where the current one does not need it.
    pub(super) fn platforms(&self) -> impl Iterator<Item = Platform> {
        let spelt =
            self.1.iter().flat_map(|it| ["", "/amd64", "/arm64"].map(|arch| format!("{it}{arch}")));
        spelt.filter_map(|it| it.parse().ok())
    }

    /// What follows the name: `@^1.2`, `/v1` or nothing.
    fn suffix(&self) -> String {
        self.0.key.to_string().split_off(self.name().len())
    }

    /// What stands to the right of the `=`.
    pub(super) fn requirement(&self) -> String {
        match self.suffix().as_str() {
            "" => "*".into(),
            rest => rest.trim_start_matches('@').into(),
        }
    }
}

impl FromStr for Declaration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Wanted::parse(text).map(|wanted| Self(wanted, Vec::new()))
    }
}

impl fmt::Display for Declaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl PackageSource {
    /// `[index/]name[@req]`, if that is what it is.
    pub fn declaration(&self) -> Option<Declaration> {
        match &self.0 {
            Kind::Entry(wanted) => Some(Declaration(wanted.clone(), Vec::new())),
            _ => None,
        }
    }
}
