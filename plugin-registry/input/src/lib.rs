//! Reads the text files, paths and URLs that users give to a host.
//!
//! This crate is internal to `plugin-registry` and the crates that are released with it. Any release may
//! change it. It is apart from `plugin-core` so that plugins don't link it.
//!
//! ```
//! use plugin_registry_input::Text;
//!
//! // What PowerShell writes: UTF-16 with a byte-order mark.
//! assert_eq!(Text::read(&b"\xff\xfeh\0i\0"[..], 1024)?.contents, "hi");
//! # Ok::<(), plugin_core::Error>(())
//! ```

pub mod layout;
mod limits;
mod message;
mod path;
mod secrets;
mod text;

pub use crate::limits::{NESTING, check_toml_size, too_deep, too_large};
pub use crate::message::Message;
pub use crate::path::{absolute, locate, path_dirs, stable_name};
pub use crate::secrets::{secrets_in, without_secrets};
pub use crate::text::{Text, at_line, one_yaml_document, read_text};
