//! The codes of failed deliveries. `plugin_core::code` publishes them.

/// No plugin fits the key.
pub const NOT_FOUND: &str = "plugin.not-found";
/// Several plugins fit the key.
pub const AMBIGUOUS: &str = "plugin.ambiguous";
/// The name is that of a built-in, which nothing can remove or replace.
pub const BUILTIN: &str = "plugin.builtin";
/// A name, key, manifest or chain is malformed.
pub const INVALID: &str = "plugin.invalid";
/// The plugin is made for another interface, ABI, protocol or platform.
pub const INCOMPATIBLE: &str = "plugin.incompatible";
/// The host's settings forbid loading the plugin.
pub const REFUSED: &str = "plugin.refused";
/// The library could not be opened, or the process could not be started.
pub const LOAD: &str = "plugin.load";
/// The file is no longer the one that was listed or loaded.
pub const CHANGED: &str = "plugin.changed";
/// The configuration does not have the shape that the plugin takes.
pub const CONFIG: &str = "plugin.config";
/// The plugin does not have the method.
pub const UNKNOWN_METHOD: &str = "plugin.unknown-method";
/// An argument or result could not be encoded or decoded.
pub const ENCODING: &str = "plugin.encoding";
/// The plugin panicked.
pub const PANIC: &str = "plugin.panic";
/// The plugin broke the wire contract.
pub const PROTOCOL: &str = "plugin.protocol";
/// The plugin took longer than the host allows.
pub const TIMEOUT: &str = "plugin.timeout";
/// An input is past one of the limits.
pub const LIMIT: &str = "plugin.limit";
/// The plugin's process is gone, and the instance's state with it.
pub const LOST: &str = "plugin.lost";
/// The call was cancelled.
pub const CANCELLED: &str = "plugin.cancelled";
