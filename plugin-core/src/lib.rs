//! Write a plugin once, then deliver it compiled in, as a shared library, as a process or in a sandbox.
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
//! # Four deliveries
//!
//! | line | goes in | when the plugin crashes |
//! |---|---|---|
//! | `plugin_registry::builtin!(Memory as ObjectStore);` | the host | as any Rust code |
//! | [`export_library!(Memory as ObjectStore);`](export_library) | a `cdylib` | a panic is an error; a segfault ends the host |
//! | [`export_executable!(Memory as ObjectStore);`](export_executable) | a binary | an error |
//! | the same `export_library!` | a `cdylib` built for `wasm32-wasip1` | an error, which ends the instance |
//!
//! A WebAssembly module runs in a sandbox. In every other delivery, a plugin runs with its host's rights.
//!
//! # Calls in both directions
//!
//! A method may be `async`, and its arguments and its result may hold these. They work alike in every delivery.
//!
//! - A [`Handle`] is an object that the other side can call, such as the host's files or a plugin's session.
//! - A [`Stream`] is items that arrive as they are made.
//!
//! A plugin gets the host's services from [`Context::host`]. A host cancels a call by dropping its future, or with a
//! [`Cancel`], and the plugin sees [`cancelled`].
//!
//! # Features
//!
//! - `schema`: `#[interface(schema)]` describes an interface's types, which then derive `JsonSchema` from schemars 1.
//! - `tokio`: an exported plugin's methods run inside a tokio runtime of its own. In a host, its handles and streams
//!   run inside the runtime that they were made in.
//! - `tracing`: a plugin's events reach the host's subscriber. Both sides turn it on.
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
mod call;
mod cancel;
pub mod code;
mod context;
mod descriptor;
mod error;
mod export;
mod handle;
mod instance;
mod interface;
mod manifest;
mod metadata;
mod method;
mod name;
mod outline;
mod plugin;
mod problem;
mod remote;
mod schema;
mod spec;
mod stream;
mod style;
mod text;
mod transport;
mod typed;
mod value;

pub use plugin_core_macros::{Plugin, interface};
pub use semver::Version;

pub use crate::cancel::{Cancel, block_on, cancelled};
pub use crate::context::{Context, Level};
pub use crate::error::{Error, Result};
pub use crate::handle::Handle;
pub use crate::instance::Instance;
pub use crate::interface::{Interface, Portable};
pub use crate::manifest::Manifest;
pub use crate::metadata::{Delivery, Metadata, PluginInfo};
pub use crate::method::Method;
pub use crate::name::{Kind, Name};
pub use crate::plugin::{Configure, Plugin};
pub use crate::problem::Problem;
pub use crate::schema::InterfaceSchema;
pub use crate::spec::Spec;
pub use crate::stream::{IntoItem, IntoIter, Sender, Stream};
pub use crate::style::CommandStyle;
pub use crate::text::Printable;
pub use crate::transport::{Encoding, Transport};
pub use crate::value::bytes::Bytes;

// Not public API: only the output of this crate's macros uses it.
#[doc(hidden)]
pub mod __private {
    pub use plugin_core_runtime::{BoxFuture, Payload, Ref};
    pub use plugin_core_wire::{Failure, Result as Outcome, abi};
    pub use serde_json;

    pub use crate::abi::library::Library;
    pub use crate::call::{AsyncCall, Call, Displayed, Text, Undisplayed};
    pub use crate::descriptor::Descriptor;
    pub use crate::export::embed::Embedded;
    #[cfg(target_family = "wasm")]
    pub use crate::export::module;
    pub use crate::export::process::serve;
    pub use crate::export::record::{Export, erase};
    pub use crate::method::{Omissible, Required, unknown_method};
    pub use crate::name::{assert_kind, assert_name};
    pub use crate::outline::{MethodOutline, Outline, Types, untyped};
    pub use crate::plugin::{configured, defaulted};
    pub use crate::remote::Remote;
    pub use crate::schema::{typed, typed_result};
    pub use crate::value::args::{Arg, BytesArg, BytesRef, StrArg, Whole};
}
