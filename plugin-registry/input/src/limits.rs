//! The errors that name a limit.

use plugin_core::Error;
pub use plugin_core_wire::NESTING;

/// The refusal of `what` for being over `limit` bytes.
pub fn too_large(what: &str, limit: u64) -> Error {
    plugin_core_wire::too_large(what, limit).into()
}

/// The refusal of a document that nests deeper than `limit`.
pub fn too_deep(limit: usize) -> Error {
    plugin_core_wire::too_deep(limit).into()
}
