//! The `PROJECT` file.

use std::path::Path;

use plugin_core::{Error, Result};
use serde::{Deserialize, Deserializer, Serialize};

const MOST_BYTES: u64 = 1 << 20;
const UNREADABLE: &str = "kubebuilder.project";
const MARKER: &str = "// kubebuilder-plugin: ";

/// What a project's `PROJECT` file says. A plugin can read it, and can't change it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Project {
    /// The domain of its API groups.
    #[serde(deserialize_with = "null_as_empty")]
    pub domain: String,
    /// Its Go module.
    #[serde(deserialize_with = "null_as_empty")]
    pub repo: String,
    /// Its name.
    #[serde(deserialize_with = "null_as_empty")]
    pub project_name: String,
    /// The keys of the plugins that run when `--plugins` is not given. In a request, Kubebuilder has put
    /// the running plugin's key first, whether or not the file has it.
    #[serde(deserialize_with = "one_or_many")]
    pub layout: Vec<String>,
    /// Whether each API group has its own packages.
    #[serde(deserialize_with = "null_as_empty")]
    pub multigroup: bool,
    /// Whether its manager watches only some namespaces.
    #[serde(deserialize_with = "null_as_empty")]
    pub namespaced: bool,
}

fn one_or_many<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "`layout` is not a list of plugin keys")]
    enum Layout {
        One(String),
        Many(Vec<String>),
    }

    Ok(match Option::deserialize(from)? {
        Some(Layout::One(key)) => vec![key],
        Some(Layout::Many(keys)) => keys,
        None => Vec::new(),
    })
}

impl Project {
    /// Reads the text of a `PROJECT` file.
    ///
    /// # Errors
    /// If it is not such a file.
    ///
    /// ```
    /// let project = plugin_kubebuilder::Project::parse("domain: example.com\nprojectName:\n")?;
    /// assert_eq!((&*project.domain, &*project.project_name), ("example.com", ""));
    /// # assert_eq!(plugin_kubebuilder::Project::parse("\u{feff}domain: a\n")?.domain, "a");
    /// # Ok::<(), plugin_core::Error>(())
    /// ```
    pub fn parse(text: &str) -> Result<Self> {
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! { max_depth: 64, max_aliases: 1000 },
            with_snippet: false,
        };
        let text = plugin_registry_input::one_yaml_document(text)
            .map_err(|error| error.with_code(UNREADABLE))?;
        serde_saphyr::from_str_with_options(text, options).map_err(|error| {
            Error::coded(UNREADABLE, format_args!("{error}; correct it, or restore it from git"))
        })
    }

    /// The project in `dir`, if there is one.
    pub(crate) fn read(dir: &Path) -> Result<Option<Self>> {
        let path = dir.join("PROJECT");
        let read = || read_text(&path)?.map(|text| Self::parse(&text)).transpose();
        read().map_err(|error| error.at(path.display()).with_code(UNREADABLE))
    }
}

/// The comment with which a plugin says, in `cmd/main.go`, that the project's `layout` needs it. `doctor`
/// reports a key that is marked so and missing from there.
///
/// ```
/// assert_eq!(plugin_kubebuilder::marker("lint/v1"), "// kubebuilder-plugin: lint/v1");
/// ```
pub fn marker(key: &str) -> String {
    format!("{MARKER}{key}")
}

/// The keys that are marked in the project in `dir`.
pub(crate) fn marked(dir: &Path) -> Vec<String> {
    let main = read_text(&dir.join("cmd/main.go")).unwrap_or_default().unwrap_or_default();
    main.lines().filter_map(|line| line.trim().strip_prefix(MARKER)).map(Into::into).collect()
}

fn read_text(path: &Path) -> Result<Option<String>> {
    // A folder of that name marks no project.
    if path.is_dir() { Ok(None) } else { plugin_host::read_text(path, MOST_BYTES) }
}

/// Go writes an empty list as `null`, and YAML reads a field with no value so.
fn null_as_empty<'de, D: serde::Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}
