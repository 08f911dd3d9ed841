use plugin_core::{PluginInfo, Version};
use plugin_registry::InterfaceSpec;
use serde::{Deserialize, Serialize};

/// What a host has compiled in. The host leaves it in `host.json`, so that `plugctl --host NAME`, which
/// can't see inside it, makes the same checks.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Profile {
    pub(crate) builtins: Vec<PluginInfo>,
    pub(crate) interfaces: Vec<(String, Version)>,
    /// The interfaces that the host has declared in full.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) declared: Vec<InterfaceSpec>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) default_index_keys: Vec<crate::PublicKey>,
}
