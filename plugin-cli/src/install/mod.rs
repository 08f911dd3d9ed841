//! Sets up an installer for the target.

mod clashes;
pub(crate) mod settings;
pub(crate) mod setup;
mod terminal;
