//! Write a plugin once, then deliver it compiled in, as a shared library or as a process.
//!
//! This is the crate that plugin authors depend on. A host adds `plugin-registry`.
//!
//! # One trait
//!
//! The host's author writes an [`interface`], in a crate that host and plugins share. A plugin is
//! a type that derives [`Plugin`](macro@Plugin) and implements it.
//!
//! ```
//! use std::collections::BTreeMap;
//! use std::sync::Mutex;
//!
//! #[plugin_core::interface(kind = "ObjectStore", version = "1.0.0")]
//! pub trait ObjectStore {
//!     fn put(&self, key: &str, body: &[u8]) -> plugin_core::Result<()>;
//!     fn list(&self, prefix: &str) -> plugin_core::Result<Vec<String>>;
//! }
//!
//! #[derive(Default, plugin_core::Plugin)]
//! #[plugin(name = "example.io/memory")]
//! pub struct Memory(Mutex<BTreeMap<String, Vec<u8>>>);
//!
//! impl ObjectStore for Memory {
//!     fn put(&self, key: &str, body: &[u8]) -> plugin_core::Result<()> {
//!         self.0.lock().unwrap().insert(key.into(), body.into());
//!         Ok(())
//!     }
//!
//!     fn list(&self, prefix: &str) -> plugin_core::Result<Vec<String>> {
//!         let objects = self.0.lock().unwrap();
//!         Ok(objects.keys().filter(|key| key.starts_with(prefix)).cloned().collect())
//!     }
//! }
//!
//! // A plugin is an ordinary type, so its tests need no host.
//! let store = Memory::default();
//! store.put("a", b"hello")?;
//! assert_eq!(store.list("")?, ["a"]);
//! # Ok::<(), plugin_core::Error>(())
//! ```
//!
//! # Three deliveries
//!
//! | line | goes in | when the plugin crashes |
//! |---|---|---|
//! | `plugin_registry::builtin!(Memory as ObjectStore);` | the host | as any Rust code |
//! | [`export_library!(Memory as ObjectStore);`](export_library) | a `cdylib` | a panic is an error; a segfault ends the host |
//! | [`export_executable!(Memory as ObjectStore);`](export_executable) | a binary | an error |
//!
//! A plugin runs with its host's rights in every delivery. Pick a process when a crash or a hang
//! must not take the host along.
//!
//! # Where the delivery line goes
//!
//! It is tempting to put the line beside the plugin, behind a feature:
//!
//! ```text
//! memory/src/lib.rs            pub struct Memory;
//!                              #[cfg(feature = "library")]      // wrong
//!                              export_library!(Memory as ObjectStore);
//! ```
//!
//! Cargo unifies features, so the manifest leaks into a host that compiles `Memory` in, and two
//! such crates clash over one symbol. A `builtin!` in a crate that the host never names is dropped
//! by the linker. Keep the plugin in a plain library, and the line in the final crate:
//!
//! ```text
//! memory/src/lib.rs            pub struct Memory;
//! memory-library/src/lib.rs    export_library!(memory::Memory as ObjectStore);
//! ```

mod abi;
mod bytes;
mod context;
mod error;
mod export;
mod instance;
mod interface;
mod manifest;
mod metadata;
mod name;
mod plugin;
mod problem;
mod spec;
mod style;
mod text;
mod transport;
mod wire;

pub use plugin_core_macros::{Plugin, interface};
pub use semver::Version;

pub use crate::bytes::Bytes;
pub use crate::context::{Context, Level};
pub use crate::error::{Error, Result, code};
pub use crate::instance::Instance;
pub use crate::interface::Interface;
pub use crate::manifest::Manifest;
pub use crate::metadata::{Delivery, Metadata, PluginInfo};
pub use crate::name::{Kind, Name};
pub use crate::plugin::{Configure, Plugin};
pub use crate::problem::Problem;
pub use crate::spec::{Method, Spec};
pub use crate::style::CommandStyle;
pub use crate::text::Printable;
pub use crate::transport::{Encoding, Transport};

// Not public API: used by the macros' output and by the crates released with this one.
#[doc(hidden)]
pub mod __private {
    pub use semver::VersionReq;
    pub use serde_json;

    pub use crate::abi::library::Library;
    pub use crate::abi::table;
    pub use crate::error::null_as_empty;
    pub use crate::export::{Export, Object, Served, panic_error};
    pub use crate::interface::{Remote, unknown_method};
    pub use crate::name::{assert_kind, assert_name};
    pub use crate::plugin::{Descriptor, configured, defaulted, read_config};
    pub use crate::spec::lenient_version;
    pub use crate::text::{NESTING, too_deep, too_large};
    pub use crate::wire::args::{Arg, BytesArg, BytesRef, StrArg, Whole};
    pub use crate::wire::call::Call;
    pub use crate::wire::embed::Embedded;
    pub use crate::wire::rpc;
    pub use crate::wire::server::serve;
    pub use crate::wire::{Create, HostId};
}
