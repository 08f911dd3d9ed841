//! The plugin's side of a library or a process.

pub(crate) mod embed;
mod macros;
pub(crate) mod process;
pub(crate) mod record;
