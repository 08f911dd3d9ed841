//! A small linter whose rules are plugins. `lintr plugin …` manages them.

mod config;
mod lint;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use lintr_interface::Rule;
use plugin_cli::Plugins;
use plugin_core::{Error, Metadata, Result};
use plugin_registry::{Builder, Registry};

use crate::config::Config;
use crate::lint::{Sources, lint, report};
use crate::watch::watch;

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
        /// Check again whenever a file or a rule changes
        #[arg(long)]
        watch: bool,
    },
}

#[tokio::main]
async fn main() -> ExitCode {
    let builder = Registry::builder("lintr")
        .host_version(env!("CARGO_PKG_VERSION"))
        .interface::<dyn Rule>()
        .project_table(config::FILE, "plugins")
        .sandbox(plugin_wasm::Sandbox::new())
        .standard_dirs();
    let Cli::Check { paths, watch: keeps_watching } = Plugins::new(builder.clone())
        .with_interface_crate(concat!(env!("CARGO_MANIFEST_DIR"), "/interface"))
        .fetch_on_demand()
        .parse();
    let work = async move {
        if keeps_watching { watch(builder, paths).await } else { check(builder, paths).await }
    };

    // A built-in rule runs on the executor and may block it, so the work gets a task of its own.
    let is_clean = tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => std::process::exit(130),
        done = async { tokio::spawn(work).await } => done.unwrap_or_else(|panic| Err(Error::wrap(panic))),
    };
    if is_clean.inspect_err(report).unwrap_or(false) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

async fn check(builder: Builder, paths: Vec<PathBuf>) -> Result<bool> {
    let (registry, config) = (builder.build(), Config::read(&builder)?);
    config.check_names(
        &registry.entries().iter().filter(|entry| entry.kind() == "Rule").collect::<Vec<_>>(),
    )?;
    let rules = registry.load_all_with::<dyn Rule>(|rule| config.of(rule));
    rules.failed().iter().for_each(|(_, error)| report(error));
    Ok(lint(rules.instances(), &Sources::find(&paths)?).await && rules.failed().is_empty())
}
