//! The [`Host`] interface: a program whose plugins can be listed, added and removed.
//!
//! A `Host` teaches `plugctl` about one program. It is an ordinary plugin, so it works in any delivery.
//! Matching, prompts and output belong to the command line; a `Host` only reports and acts.
//!
//! ```
//! use plugin_core::{PluginInfo, Result};
//! use plugin_host::{About, Host, Layout, Listing, Request};
//!
//! #[derive(Default, plugin_core::Plugin)]
//! #[plugin(name = "git")]
//! struct Git;
//!
//! impl Host for Git {
//!     // Its plugins are `git-*` files, so the folder work is done for it.
//!     fn about(&self) -> Result<About> {
//!         Ok(About::new().with_layout(Layout::new("git")))
//!     }
//!
//!     fn plugins(&self, _request: &Request) -> Result<Listing> {
//!         Ok([PluginInfo::new("commit", "Command").with_builtin(true)].into_iter().collect())
//!     }
//! }
//!
//! assert_eq!(Git.builtin_clashes(&Request::default(), &["commit".into(), "lfs".into()])?, ["commit"]);
//! # Ok::<(), plugin_core::Error>(())
//! ```

mod about;
mod host;
mod listing;
mod plan;
pub mod program;
mod text;

pub use plugin_core::{CommandStyle, PluginInfo, Problem};
pub use plugin_resolve::{Artifact, Executable};

pub use crate::about::{About, Declared, Flag, Layout, Request};
pub use crate::host::Host;
pub use crate::listing::{Detail, Listed, Listing};
pub use crate::plan::{Change, Plan, code, fingerprint};
pub use crate::text::read_text;
