//! The ways in which a plugin reaches its host. Each is a [`Loader`], which turns what was listed into an object
//! that can be called.

mod builtin;
mod copy;
mod library;
mod loader;
mod logger;
mod module;
mod process;

pub(crate) use self::builtin::{Bundle, Command, closure, transport};
pub(crate) use self::library::library;
pub(crate) use self::loader::{Creation, Loader};
pub(crate) use self::module::module;
pub(crate) use self::process::{process, start_failure};
