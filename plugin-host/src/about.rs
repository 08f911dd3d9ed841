use std::collections::BTreeMap;
use std::path::PathBuf;

use plugin_core::CommandStyle;
use serde::{Deserialize, Serialize};

/// What a [`Host`](crate::Host) says of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct About {
    /// What users call one of its artifacts, as in `init container`. The plural adds an `s`.
    pub artifact_noun: String,
    /// Words that tell none of its plugins from another.
    pub ignored_words: Vec<String>,
    /// Its own command-line flags.
    pub flags: Vec<Flag>,
    /// Where it keeps plugins, if that is in folders.
    pub layout: Option<Layout>,
    /// The name of the switch, among its flags, that has [`Host::inspect`](crate::Host::inspect) called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inspect_flag: Option<String>,
}

impl Default for About {
    fn default() -> Self {
        Self {
            artifact_noun: "artifact".into(),
            ignored_words: Vec::new(),
            flags: Vec::new(),
            layout: None,
            inspect_flag: None,
        }
    }
}

impl About {
    /// A host with no flags and no folders.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets [`artifact_noun`](Self::artifact_noun).
    #[must_use]
    pub fn with_artifact_noun(self, noun: impl Into<String>) -> Self {
        Self { artifact_noun: noun.into(), ..self }
    }

    /// Adds to [`ignored_words`](Self::ignored_words).
    #[must_use]
    pub fn with_ignored_words(
        mut self,
        words: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.ignored_words.extend(words.into_iter().map(Into::into));
        self
    }

    /// Adds a flag.
    #[must_use]
    pub fn with_flag(mut self, flag: Flag) -> Self {
        self.flags.push(flag);
        self
    }

    /// Adds a switch, and makes it the [`inspect_flag`](Self::inspect_flag).
    #[must_use]
    pub fn with_inspect_flag(self, flag: Flag) -> Self {
        Self { inspect_flag: Some(flag.long.clone()), ..self.with_flag(flag) }
    }

    /// Sets [`layout`](Self::layout).
    #[must_use]
    pub fn with_layout(self, layout: Layout) -> Self {
        Self { layout: Some(layout), ..self }
    }
}

/// A command-line flag of a host's own. Its value arrives in the [`Request`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Flag {
    /// Its name, without the dashes.
    pub long: String,
    /// Its letter.
    pub short: Option<char>,
    /// What `--help` calls its value. A flag without one is a switch, whose value is `true`.
    pub value_name: Option<String>,
    /// Its value when it is not given.
    pub default: Option<String>,
    /// A line for `--help`.
    pub help: String,
}

impl Flag {
    /// A switch.
    pub fn new(long: impl Into<String>, help: impl Into<String>) -> Self {
        Self { long: long.into(), help: help.into(), ..Self::default() }
    }

    /// Sets [`short`](Self::short).
    #[must_use]
    pub fn with_short(self, short: char) -> Self {
        Self { short: Some(short), ..self }
    }

    /// Makes it take a value.
    #[must_use]
    pub fn with_value_name(self, name: impl Into<String>) -> Self {
        Self { value_name: Some(name.into()), ..self }
    }

    /// Sets [`default`](field@Self::default).
    #[must_use]
    pub fn with_default(self, value: impl Into<String>) -> Self {
        Self { default: Some(value.into()), ..self }
    }
}

/// The values of a host's flags on this run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    flags: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dirs: Vec<PathBuf>,
}

impl Request {
    /// The value of the flag `long`, if it was given or has a default.
    pub fn flag(&self, long: &str) -> Option<&str> {
        self.flags.get(long).map(String::as_str)
    }

    /// The folders given with `--dir`. They replace a [`Layout::versioned_dir`].
    pub fn dirs(&self) -> &[PathBuf] {
        &self.dirs
    }

    /// Adds to [`dirs`](Self::dirs).
    #[must_use]
    pub fn with_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dirs.push(dir.into());
        self
    }

    /// Sets a flag.
    #[must_use]
    pub fn with_flag(mut self, long: impl Into<String>, value: impl Into<String>) -> Self {
        self.flags.insert(long.into(), value.into());
        self
    }
}

/// How a host keeps its plugins in folders: the standard ones of an app of this name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Layout {
    /// The prefix of its commands, and the name of its folders.
    pub app: String,
    /// How it names and calls commands.
    pub style: CommandStyle,
    /// Folders that it searches before `PATH`, where other programs install things.
    pub bin_dirs: Vec<PathBuf>,
    /// Variables that it sets for a command.
    pub env: BTreeMap<String, String>,
    /// The index that its users have without adding one.
    pub default_index: Option<String>,
    /// The minisign public keys of which one must have signed each build from that index.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub default_index_keys: Vec<String>,
    /// The one folder that it reads in place of the standard ones, with plugins at `NAME/VERSION/NAME`.
    ///
    /// Such a host lists and removes what is there itself. Packages are linked in for it, each after
    /// [`Host::plan`](crate::Host::plan) has been asked about adding its key, such as `lint/v1-alpha`.
    pub versioned_dir: Option<PathBuf>,
}

impl Layout {
    /// The standard folders of `app`, with commands in git's style.
    pub fn new(app: impl Into<String>) -> Self {
        Self { app: app.into(), ..Self::default() }
    }

    /// Sets [`style`](Self::style).
    #[must_use]
    pub fn with_style(self, style: CommandStyle) -> Self {
        Self { style, ..self }
    }

    /// Adds to [`bin_dirs`](Self::bin_dirs).
    #[must_use]
    pub fn with_bin_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.bin_dirs.push(dir.into());
        self
    }

    /// Adds to [`env`](Self::env).
    #[must_use]
    pub fn with_env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Sets [`versioned_dir`](Self::versioned_dir).
    #[must_use]
    pub fn with_versioned_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { versioned_dir: Some(dir.into()), ..self }
    }

    /// Sets [`default_index`](Self::default_index) to a git URL or a folder.
    #[must_use]
    pub fn with_default_index(self, source: impl Into<String>) -> Self {
        Self { default_index: Some(source.into()), ..self }
    }

    /// Adds to [`default_index_keys`](Self::default_index_keys).
    #[must_use]
    pub fn with_default_index_key(mut self, key: impl Into<String>) -> Self {
        self.default_index_keys.push(key.into());
        self
    }
}

/// The plugins that a program's own project file calls for. `sync` adds them to those of `plugins.toml`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Declared {
    /// The project's folder.
    pub root: PathBuf,
    /// The keys of its plugins that are not built in.
    pub keys: Vec<String>,
}

impl Declared {
    /// The project in `root`, which needs `keys`.
    pub fn new(
        root: impl Into<PathBuf>,
        keys: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self { root: root.into(), keys: keys.into_iter().map(Into::into).collect() }
    }
}
