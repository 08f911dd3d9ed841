//! What the registry, the sandbox and the installer share about WebAssembly modules. None of it needs an engine.
//!
//! This crate is internal to `plugin-registry` and the crates that are released with it. Any release may change it.
//!
//! ```
//! use plugin_registry_engine::Want;
//!
//! assert_eq!(Want::parse("env:TOKEN"), Some(Want::Variable("TOKEN")));
//! assert_eq!(Want::parse("network"), None);
//! ```

mod consent;
mod engine;
mod section;
mod want;

pub use crate::consent::Consent;
pub use crate::engine::{Compiled, Engine, HasEngine, Launch, MODULE_BYTES, Places, cache_in};
pub use crate::section::{MAGIC, manifest_section};
pub use crate::want::Want;
