//! Runs plugins as WebAssembly modules, in a sandbox.
//!
//! A plugin's author builds the crate that has `export_library!` with `--target wasm32-wasip1`. The host adds one
//! call, and loads the module as it does any plugin.
//!
//! ```
//! use plugin_registry::Registry;
//! use plugin_wasm::{Grants, Sandbox};
//!
//! let sandbox = Sandbox::new().grant("example.io/todo", Grants::new().read("src"));
//! let registry = Registry::builder("myapp").dir("plugins").sandbox(sandbox).build();
//! ```
//!
//! Without a grant, a module has no files, environment, network or services. It reaches the host only through the
//! handles that it is passed. `docs/guides/sandbox.md` is the guide, and `docs/reference/security.md` says what is guarded.

mod abi;
mod cache;
mod engine;
mod grants;
mod guest;
mod imports;
mod instance;
mod output;
mod sandbox;
mod signals;
mod state;
mod step;
mod turns;
mod wasi;

pub use crate::grants::Grants;
pub use crate::sandbox::Sandbox;
