//! From the words of a plugin command to its exit code.

use std::ffi::OsString;

use clap::{ArgMatches, Command, FromArgMatches};

use crate::args::{self, Action, Options};
use crate::failure::{Exit, Failure, Outcome};
use crate::program::Program;
use crate::session::Session;
use crate::target::Target;
use crate::{commands, console, merged};

/// Adds the plugin commands to `command`, and runs the one in `args`. `root` is the program that `command` is
/// mounted in.
pub(crate) fn status(
    program: &Program,
    command: Command,
    root: Option<Command>,
    args: Vec<OsString>,
) -> u8 {
    let command =
        args::augment(command, program, args::newer::has_own(&args, &program.about.flags));
    let parsed = command.clone().try_get_matches_from(&args).or_else(|error| match root {
        None if is_help(&error) => {
            with_installed(program, command.clone()).try_get_matches_from(&args)
        }
        _ => Err(error),
    });
    match parsed {
        Ok(matches) => finish(execute(program, &matches, command, root)),
        Err(error) => {
            console::clap(&error);
            if error.use_stderr() { Exit::Usage as u8 } else { 0 }
        }
    }
}

fn execute(
    program: &Program,
    matches: &ArgMatches,
    command: Command,
    root: Option<Command>,
) -> Outcome {
    let options = Options::from_arg_matches(matches).map_err(Failure::usage)?;
    let action = Action::from_arg_matches(matches).map_err(Failure::usage)?;
    let target =
        Target::new(program, args::request(matches, &program.about.flags), args::dirs(matches));
    commands::run(&Session::new(&target, options)?, action, command, root)
}

/// Becomes the command plugin that `words` name. `own` has the subcommands that the user may have meant.
pub(crate) fn command_plugin(program: &Program, words: &[OsString], own: &Command) -> Outcome {
    commands::run_command(&Session::new(&Target::plain(program), Options::default())?, words, own)
}

/// Lists the installed commands among the subcommands.
pub(crate) fn with_installed(program: &Program, command: Command) -> Command {
    match Session::new(&Target::plain(program), Options::default()) {
        Ok(session) => merged::with_installed(command, &session, merged::Purpose::Help),
        Err(_) => command,
    }
}

pub(crate) fn is_help(error: &clap::Error) -> bool {
    use clap::error::ErrorKind::{DisplayHelp, DisplayHelpOnMissingArgumentOrSubcommand};

    matches!(error.kind(), DisplayHelp | DisplayHelpOnMissingArgumentOrSubcommand)
}

pub(crate) fn finish(outcome: Outcome) -> u8 {
    outcome.inspect_err(Failure::report).map_or_else(|failure| failure.exit as u8, |()| 0)
}
