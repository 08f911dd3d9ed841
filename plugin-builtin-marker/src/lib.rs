//! Compiles plugins into a host, and answers "is this built in?".
//!
//! Being built in is derived, never claimed. A plugin is built in when its host names it in
//! [`builtin!`]; for a list from another process, when its command is that [`HostBinary`].
//!
//! ```
//! #[plugin_core::interface(kind = "Greeter", version = "1.0.0")]
//! pub trait Greeter {
//!     fn greet(&self) -> plugin_core::Result<String>;
//! }
//!
//! #[derive(Default, plugin_core::Plugin)]
//! #[plugin(name = "english")]
//! struct English;
//!
//! impl Greeter for English {
//!     fn greet(&self) -> plugin_core::Result<String> {
//!         Ok("hello".into())
//!     }
//! }
//!
//! plugin_builtin_marker::builtin!(English as Greeter);
//!
//! fn main() {
//!     let mut linked = plugin_builtin_marker::builtins();
//!     assert!(linked.any(|builtin| builtin.spec().name().as_str() == "english"));
//! }
//! ```

mod binary;
mod record;

pub use crate::binary::HostBinary;
pub use crate::record::{Builtin, builtins};

// Not public API: used by the macro's output.
#[doc(hidden)]
pub mod __private {
    pub use {inventory, plugin_core};
}
