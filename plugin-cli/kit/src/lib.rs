//! What `plugin schema`, `plugin new` and `plugin test` are made of.
//!
//! An interface's OpenRPC document is read into one [`Api`]. Bindings, the check for breaking changes and the
//! conformance tests all work from that.
//!
//! This crate is internal to `plugin-cli`. Any release may change it.
//!
//! ```
//! use plugin_cli_kit::{Api, breaks};
//! use serde_json::json;
//!
//! let info = json!({"title": "Rule", "version": "1.0.0"});
//! let old = Api::read(&json!({"info": info, "methods": [{"name": "check", "params": []}]}))?;
//! let new = Api::read(&json!({"info": info, "methods": []}))?;
//! assert_eq!(breaks(&old, &new), ["Rule: the method `check` is gone"]);
//! # Ok::<(), plugin_core::Error>(())
//! ```

mod conformance;
mod evolution;
mod languages;
mod model;
mod read;
mod text;
mod values;

pub use crate::conformance::{Check, Tester, Verdict};
pub use crate::evolution::breaks;
pub use crate::languages::{Language, NewPlugin, go_bindings, python_bindings};
pub use crate::model::Api;
pub use crate::read::without_rust;
