//! The plugin's side of a library, a process or a module.

pub(crate) mod embed;
mod macros;
#[cfg(target_family = "wasm")]
pub mod module;
pub(crate) mod process;
pub(crate) mod record;
