use plugin_core::{Metadata, PluginInfo, Problem};
use serde::{Deserialize, Serialize};

/// A host's plugins, beside what went wrong in finding them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Listing {
    /// The plugins.
    pub plugins: Vec<Listed>,
    /// What `get` prints on stderr, and `doctor` with its remedy.
    pub problems: Vec<Problem>,
}

impl<T: Into<Listed>> FromIterator<T> for Listing {
    fn from_iter<I: IntoIterator<Item = T>>(plugins: I) -> Self {
        Self { plugins: plugins.into_iter().map(Into::into).collect(), problems: Vec::new() }
    }
}

/// One plugin of a [`Listing`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Listed {
    /// The row that `get` prints.
    #[serde(flatten)]
    pub info: PluginInfo,
    /// What `describe` adds: labels and their text, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<Detail>,
    /// The plugin that is used in place of this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shadowed_by: Option<PluginInfo>,
    /// Whether being shadowed is what the user asked for, and so needs no warning.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overridden: bool,
    /// Whether it is no plugin, but stands for the artifact of this name, whose plugins are unknown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_artifact: bool,
}

/// One line of `describe`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Detail {
    /// What it is about, such as `Description`.
    pub label: String,
    /// What there is to say.
    pub text: String,
}

impl Listed {
    /// Adds a detail, unless its text is empty.
    #[must_use]
    pub fn with_detail(mut self, label: impl Into<String>, text: impl Into<String>) -> Self {
        let detail = Detail { label: label.into(), text: text.into() };
        self.details.extend(Some(detail).filter(|detail| !detail.text.is_empty()));
        self
    }
}

impl From<PluginInfo> for Listed {
    fn from(info: PluginInfo) -> Self {
        Self { info, details: Vec::new(), shadowed_by: None, overridden: false, is_artifact: false }
    }
}

impl Metadata for Listed {
    fn name(&self) -> &str {
        self.info.name()
    }

    fn kind(&self) -> &str {
        self.info.kind()
    }

    fn command(&self) -> Option<&str> {
        self.info.command()
    }

    fn is_builtin(&self) -> bool {
        self.info.is_builtin()
    }

    fn version(&self) -> Option<&str> {
        self.info.version()
    }
}
