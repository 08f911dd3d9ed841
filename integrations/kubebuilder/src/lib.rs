//! Kubebuilder's external plugins: write one as a [`Scaffolder`], and manage them with the [`Kubebuilder`]
//! host.
//!
//! ```no_run
//! use plugin_core::Result;
//! use plugin_kubebuilder::{Flag, Request, Response, Scaffolder, Subcommand, Usage};
//!
//! #[derive(Default, plugin_core::Plugin)]
//! #[plugin(name = "owners")]
//! struct Owners;
//!
//! impl Scaffolder for Owners {
//!     fn usage(&self, _: Subcommand) -> Result<Usage> {
//!         let team = Flag::new("team", "Who reviews").with_value_name("NAME");
//!         Ok(Usage::new("Adds a CODEOWNERS file").with_flag(team))
//!     }
//!
//!     fn files(&self) -> Result<Vec<String>> {
//!         Ok(vec!["CODEOWNERS".into()])
//!     }
//!
//!     fn scaffold(&self, request: &Request) -> Result<Response> {
//!         Ok(match (request.file("CODEOWNERS"), request.flag("team")) {
//!             (None, Some(team)) => Response::new().with_file("CODEOWNERS", format!("* @{team}\n")),
//!             _ => Response::new(),
//!         })
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     plugin_kubebuilder::serve(&Owners)
//! }
//! ```
//!
//! A `Scaffolder` is an ordinary interface, so a Rust host can chain it in any delivery and run it with
//! [`scaffold_dir`].

mod host;
mod key;
mod project;
mod scaffold;

pub use crate::host::Kubebuilder;
pub use crate::project::{Project, marker};
pub use crate::scaffold::{
    Flag, Request, Response, Scaffolder, Subcommand, Usage, scaffold_dir, serve,
};
