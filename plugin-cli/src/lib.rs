//! The `plugin` subcommand for any clap CLI, and `myapp foo` for its command plugins.
//!
//! ```no_run
//! use clap::Parser;
//! use plugin_cli::Plugins;
//! use plugin_registry::Registry;
//!
//! #[derive(Parser)]
//! enum Cli {
//!     Greet { name: String },
//! }
//!
//! let builder = Registry::builder("myapp").standard_dirs();
//! // Like `Cli::parse()`, but it also answers `myapp plugin …` and runs `myapp-foo`.
//! let Cli::Greet { name } = Plugins::new(builder.clone()).parse();
//! let registry = builder.build();
//! ```
//!
//! `docs/reference/command-line.md` lists the commands, their output and their exit codes.

mod args;
mod backend;
mod commands;
mod console;
mod failure;
#[cfg(feature = "install")]
mod install;
mod interrupt;
mod layout;
mod merged;
mod mount;
mod output;
mod plugins;
mod program;
mod run;
mod session;
mod target;

pub use clap;
pub use plugin_host::Host;
#[cfg(feature = "install")]
pub use plugin_install::{Installer, Project};

pub use crate::mount::PluginArgs;
pub use crate::plugins::Plugins;
