//! Lists, installs and removes the plugins of another program, or its own.

mod hosts;
mod selection;

use std::env;
use std::process::ExitCode;

use clap::{Arg, Command};
use plugin_core::{Printable, code};

use crate::selection::Selection;

fn main() -> ExitCode {
    let host = Arg::new("host").long("host").value_name("NAME").global(true).help(
        "The program whose plugins are managed; without it, plugctl's own, which are its hosts",
    );
    let command = Command::new("plugctl")
        .version(env!("CARGO_PKG_VERSION"))
        .about("List, install and remove the plugins of a program")
        .arg(host);
    let args: Vec<_> = env::args_os().collect();
    match Selection::read(&args).open() {
        Ok(plugins) => plugins.main(command, args),
        Err(error) => {
            // Later lines are indented, so that none can pass for a message of its own.
            eprintln!("error: {:#}", Printable(format!("{error:#}").replace('\n', "\n  ")));
            ExitCode::from(match error.code() {
                Some(code::INVALID | code::LIMIT) => 2,
                Some(code::NOT_FOUND) => 4,
                Some(code::AMBIGUOUS) => 5,
                _ => 1,
            })
        }
    }
}
