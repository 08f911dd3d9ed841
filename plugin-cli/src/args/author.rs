//! The commands for those who write plugins.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Language {
    Rust,
    Python,
    Go,
}

/// A Rust plugin needs no bindings.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Bindings {
    Python,
    Go,
}

#[derive(Debug, Subcommand)]
pub(crate) enum AuthorAction {
    /// Print an interface as an OpenRPC document, or as bindings
    Schema {
        /// The interface's kind, unless the host has only one
        #[arg(value_name = "KIND")]
        interface: Option<String>,
        /// Fail if the plugins that were written for this older document would break
        #[arg(long, value_name = "OLD.json", conflicts_with = "lang")]
        check: Option<PathBuf>,
        /// Print bindings in this language
        #[arg(long)]
        lang: Option<Bindings>,
    },
    /// Start a plugin in a new folder
    New {
        /// The folder, whose name is the plugin's
        #[arg(value_name = "NAME")]
        folder: PathBuf,
        /// Its language
        #[arg(long)]
        lang: Language,
        /// For Rust: the folder, git URL or version of the crate that has the interface
        #[arg(long, value_name = "LOCATION")]
        interface_crate: Option<String>,
    },
    /// Run a plugin's code, to check that it keeps to the protocol and to its interface
    Test {
        /// The plugin's file, or its folder
        path: PathBuf,
        /// The plugin's configuration
        #[arg(long, value_name = "JSON")]
        config: Option<String>,
    },
}
