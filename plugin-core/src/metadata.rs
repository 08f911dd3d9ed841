use std::fmt;

use serde::{Deserialize, Serialize};

use plugin_core_wire::null_as_empty;

/// What a user sees of a plugin. The resolver takes any implementor.
///
/// The values are plain text because they may come from another system, with its own idea of a
/// name or a version.
pub trait Metadata {
    /// The name that users type, as in `example.io/memory`.
    fn name(&self) -> &str;

    /// The interface that the plugin implements, as in `ObjectStore`.
    fn kind(&self) -> &str;

    /// The file that holds the plugin's code, when known. For a built-in it is the host's binary.
    fn command(&self) -> Option<&str>;

    /// Whether the plugin is part of its host, and so can't be removed.
    fn is_builtin(&self) -> bool;

    /// The plugin's own version, when known.
    fn version(&self) -> Option<&str> {
        None
    }
}

macro_rules! through {
    ($($pointer:ty),*) => {$(
        impl<T: Metadata + ?Sized> Metadata for $pointer {
            fn name(&self) -> &str {
                T::name(self)
            }

            fn kind(&self) -> &str {
                T::kind(self)
            }

            fn command(&self) -> Option<&str> {
                T::command(self)
            }

            fn is_builtin(&self) -> bool {
                T::is_builtin(self)
            }

            fn version(&self) -> Option<&str> {
                T::version(self)
            }
        }
    )*};
}

through!(&T, Box<T>, std::sync::Arc<T>);

/// [`Metadata`] as plain data: one row of `plugin get -o json`.
///
/// ```
/// use plugin_core::{Metadata, PluginInfo};
///
/// let row = r#"{"name": "velero.io/pod", "kind": "BackupItemAction", "builtIn": true}"#;
/// let info: PluginInfo = serde_json::from_str(row)?;
/// assert!(info.is_builtin());
/// assert_eq!(info, PluginInfo::new("velero.io/pod", "BackupItemAction").with_builtin(true));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PluginInfo {
    name: String,
    kind: String,
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "String::is_empty")]
    version: String,
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "String::is_empty")]
    command: String,
    #[serde(
        default,
        deserialize_with = "null_as_empty",
        skip_serializing_if = "std::ops::Not::not"
    )]
    built_in: bool,
}

impl PluginInfo {
    /// A plugin that is not built in, with no known command or version.
    pub fn new(name: impl Into<String>, kind: impl Into<String>) -> Self {
        let (version, command) = Default::default();
        Self { name: name.into(), kind: kind.into(), version, command, built_in: false }
    }

    /// Copies any other metadata.
    pub fn of(plugin: &(impl Metadata + ?Sized)) -> Self {
        Self::new(plugin.name(), plugin.kind())
            .with_version(plugin.version().unwrap_or_default())
            .with_command(plugin.command().unwrap_or_default())
            .with_builtin(plugin.is_builtin())
    }

    /// Sets the version.
    #[must_use]
    pub fn with_version(self, version: impl Into<String>) -> Self {
        Self { version: version.into(), ..self }
    }

    /// Sets the command.
    #[must_use]
    pub fn with_command(self, command: impl Into<String>) -> Self {
        Self { command: command.into(), ..self }
    }

    /// Sets whether the plugin is built in.
    #[must_use]
    pub fn with_builtin(self, built_in: bool) -> Self {
        Self { built_in, ..self }
    }
}

impl Metadata for PluginInfo {
    fn name(&self) -> &str {
        &self.name
    }

    fn kind(&self) -> &str {
        &self.kind
    }

    fn command(&self) -> Option<&str> {
        Some(&*self.command).filter(|command| !command.is_empty())
    }

    fn is_builtin(&self) -> bool {
        self.built_in
    }

    fn version(&self) -> Option<&str> {
        Some(&*self.version).filter(|version| !version.is_empty())
    }
}

/// How a plugin reaches its host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Delivery {
    /// Linked into the host, or registered by it.
    Builtin,
    /// A shared library.
    Library,
    /// A process that answers calls.
    Executable,
    /// A program that is run with the user's arguments.
    Command,
    /// A delivery of the host's own, through a [`Transport`](crate::Transport).
    Custom,
    /// A WebAssembly module, which runs in a sandbox.
    Wasm,
}

impl fmt::Display for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Builtin => "builtin",
            Self::Library => "library",
            Self::Executable => "executable",
            Self::Command => "command",
            Self::Custom => "custom",
            Self::Wasm => "wasm",
        })
    }
}
