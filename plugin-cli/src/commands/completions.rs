//! `completions`.

use clap::Command;
use clap_complete::Shell;

use crate::failure::Outcome;
use crate::session::Session;
use crate::{merged, output};

/// `command` has the plugin commands, and `root` is the program that they are mounted in.
pub(super) fn run(
    session: &Session<'_>,
    shell: Shell,
    command: Command,
    root: Option<Command>,
) -> Outcome {
    let (name, command) = match root {
        Some(root) => (session.target.name().to_owned(), merged::whole(root, command)),
        None => (command.get_name().to_owned(), command),
    };
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut merged::with_installed(command, session, merged::Purpose::Completions),
        name,
        &mut script,
    );
    output::raw(&script)
}
