//! Finds, lists and loads a host's plugins: built-ins, shared libraries, executables, WebAssembly modules and
//! commands.
//!
//! ```
//! #[plugin_core::interface(kind = "Greeter", version = "1.0.0")]
//! pub trait Greeter {
//!     fn greet(&self, name: &str) -> plugin_core::Result<String>;
//! }
//!
//! #[derive(Default, plugin_core::Plugin)]
//! #[plugin(name = "example.io/english")]
//! struct English;
//!
//! impl Greeter for English {
//!     fn greet(&self, name: &str) -> plugin_core::Result<String> {
//!         Ok(format!("hello, {name}"))
//!     }
//! }
//!
//! plugin_registry::builtin!(English as Greeter);
//!
//! fn main() -> plugin_core::Result<()> {
//!     let registry = plugin_registry::Registry::builder("myapp").dir("plugins").build();
//!     for problem in registry.problems() {
//!         eprintln!("warning: {problem:#}");
//!     }
//!     // The same line loads a library or starts a process.
//!     let greeter = registry.load::<dyn Greeter>("english")?;
//!     assert_eq!(greeter.greet("Ada")?, "hello, Ada");
//!     Ok(())
//! }
//! ```
//!
//! Building a [`Registry`] reads files and runs none of them. A bad file becomes a [`Problem`] and
//! hides no other. A plugin is opened at its first `load`, and then runs with the host's rights, unless it is a
//! module in the [sandbox](Builder::sandbox).
//!
//! The features `tokio` and `tracing` turn on those of `plugin-core`.

mod builder;
mod command;
mod delivery;
mod discover;
mod entry;
mod home;
mod host_settings;
mod interface;
mod limits;
mod loaded;
mod origin;
mod registry;
mod reload;
mod settings;
mod setup;
mod source;

pub use plugin_builtin_marker::builtin;
pub use plugin_core::{
    CommandStyle, Delivery, Error, Instance, Level, Metadata, PluginInfo, Problem, Result, Spec,
};
pub use plugin_resolve::{Chain, Key, Link};

pub use crate::builder::Builder;
pub use crate::command::Invocation;
pub use crate::entry::Entry;
pub use crate::home::Home;
pub use crate::host_settings::HostSettings;
pub use crate::interface::InterfaceSpec;
pub use crate::limits::Limits;
pub use crate::loaded::{Configurer, Loaded, Step};
pub use crate::origin::Origin;
pub use crate::registry::Registry;
pub use crate::reload::Reloading;
pub use crate::setup::Setup;
pub use crate::source::{Found, Source};
