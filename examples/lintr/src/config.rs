//! The rules' settings in `lintr.toml`. Its table `plugins` is read by `lintr plugin …`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use plugin_core::{Error, Metadata, Result};
use plugin_registry::{Builder, Entry, Key};
use serde::Deserialize;
use serde::de::IgnoredAny;

pub const FILE: &str = "lintr.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Each rule's settings, by its full or its short name.
    rules: BTreeMap<String, toml::Table>,
    #[serde(rename = "plugins")]
    _plugins: IgnoredAny,
}

impl Config {
    /// The file of the project round the current folder.
    pub fn path(builder: &Builder) -> PathBuf {
        builder.host_settings().project_root().unwrap_or_default().join(FILE)
    }

    pub fn read(builder: &Builder) -> Result<Self> {
        let path = Self::path(builder);
        let text = plugin_host::read_text(&path, 1 << 20);
        let config =
            text.and_then(|text| toml::from_str(&text.unwrap_or_default()).map_err(Error::wrap));
        config.map_err(|error| error.at(path.display()))
    }

    pub fn of(&self, rule: &Entry) -> Option<&toml::Table> {
        let by_short_name = || self.rules.iter().find(|(name, _)| Key::any(*name).fits(rule));
        self.rules.get(rule.name()).or_else(|| Some(by_short_name()?.1))
    }

    /// Fails on settings that no rule would get, since a name is most likely mistyped.
    pub fn check_names(&self, rules: &[&Entry]) -> Result<()> {
        match self.rules.keys().find(|name| !rules.iter().any(|rule| Key::any(*name).fits(*rule))) {
            Some(name) => Err(Error::new(format!(
                "{FILE} has settings for `{name}`, which is not a rule; `lintr plugin get` lists them"
            ))),
            None => Ok(()),
        }
    }
}
