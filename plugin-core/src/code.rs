//! The codes of failed deliveries. Each starts with `plugin.`, which plugins leave to the host.

use plugin_core_wire::code as wire;

/// `plugin.not-found`: no plugin fits the key.
pub const NOT_FOUND: &str = wire::NOT_FOUND;
/// `plugin.ambiguous`: several plugins fit the key.
pub const AMBIGUOUS: &str = wire::AMBIGUOUS;
/// `plugin.builtin`: the name is that of a built-in, which nothing can remove or replace.
pub const BUILTIN: &str = wire::BUILTIN;
/// `plugin.invalid`: a name, key, manifest or chain is malformed.
pub const INVALID: &str = wire::INVALID;
/// `plugin.incompatible`: the plugin is made for another interface, ABI, protocol or platform.
pub const INCOMPATIBLE: &str = wire::INCOMPATIBLE;
/// `plugin.refused`: the host's settings forbid loading the plugin.
pub const REFUSED: &str = wire::REFUSED;
/// `plugin.load`: the library could not be opened, or the process could not be started.
pub const LOAD: &str = wire::LOAD;
/// `plugin.changed`: the file is no longer the one that was listed or loaded.
pub const CHANGED: &str = wire::CHANGED;
/// `plugin.config`: the configuration does not have the shape that the plugin takes.
pub const CONFIG: &str = wire::CONFIG;
/// `plugin.unknown-method`: the plugin does not have the method.
pub const UNKNOWN_METHOD: &str = wire::UNKNOWN_METHOD;
/// `plugin.encoding`: an argument or result could not be encoded or decoded.
pub const ENCODING: &str = wire::ENCODING;
/// `plugin.panic`: the plugin panicked.
pub const PANIC: &str = wire::PANIC;
/// `plugin.protocol`: the plugin broke the wire contract.
pub const PROTOCOL: &str = wire::PROTOCOL;
/// `plugin.timeout`: the plugin took longer than the host allows.
pub const TIMEOUT: &str = wire::TIMEOUT;
/// `plugin.limit`: an input is past one of the limits.
pub const LIMIT: &str = wire::LIMIT;
/// `plugin.lost`: the plugin's process is gone, and the instance's state with it.
pub const LOST: &str = wire::LOST;
/// `plugin.cancelled`: the call was cancelled.
pub const CANCELLED: &str = wire::CANCELLED;
