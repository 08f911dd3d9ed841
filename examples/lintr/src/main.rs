//! A small linter whose rules are plugins. `lintr plugin …` manages them.

mod lint;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use lintr_interface::Rule;
use plugin_cli::Plugins;
use plugin_core::{Error, Printable, Result};
use plugin_registry::{Builder, Registry};

use crate::lint::{Sources, lint};

plugin_registry::builtin!(lintr_rules::LongLines as Rule);

/// Checks text files with the rules that you have installed
#[derive(Parser)]
#[command(version)]
enum Cli {
    /// Check files, and exit with 1 if a rule finds anything
    Check {
        /// The files and folders to check
        #[arg(default_value = ".")]
        paths: Vec<PathBuf>,
    },
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let builder =
        Registry::builder("lintr").host_version(env!("CARGO_PKG_VERSION")).standard_dirs();
    let Cli::Check { paths } = Plugins::new(builder.clone()).fetch_on_demand().parse();

    // A built-in rule runs on the executor and may block it, so the work gets a task of its own.
    tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => std::process::exit(130),
        is_clean = async { tokio::spawn(check(builder, paths)).await } => {
            Ok(if is_clean.map_err(Error::wrap)?? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
        }
    }
}

async fn check(builder: Builder, paths: Vec<PathBuf>) -> Result<bool> {
    let rules = builder.build().load_all::<dyn Rule>();
    for (_, error) in rules.failed() {
        eprintln!("error: {}", Printable(format_args!("{error:#}")));
    }
    Ok(lint(rules.instances(), &Sources::find(&paths)?).await && rules.failed().is_empty())
}
