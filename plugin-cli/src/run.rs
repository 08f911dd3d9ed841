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
    let has_own = args::newer::has_own(&args, &program.about.flags);
    let command = args::augment(command, program, has_own);
    if !has_own && let Some((matches, words)) = args::newer::as_command_plugin(&command, &args) {
        let target = target(program, &matches);
        if target.folders.as_ref().is_some_and(|builder| builder.find_command(&words).is_some()) {
            let session = Session::new(&target, Options::default());
            return finish(
                session.and_then(|session| commands::run_command(&session, &words, &command)),
            );
        }
    }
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
    commands::run(&Session::new(&target(program, matches), options)?, action, command, root)
}

fn target(program: &Program, matches: &ArgMatches) -> Target {
    Target::new(program, args::request(matches, &program.about.flags), args::dirs(matches))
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
