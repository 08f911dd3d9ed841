//! One module for each subcommand.

mod author;
mod call;
mod change;
mod completions;
mod describe;
mod doctor;
mod external;
mod get;
#[cfg(feature = "install")]
mod install;
mod remove;
mod resolve;

use clap::Command;

pub(crate) use self::external::run_command;
#[cfg(feature = "install")]
pub(crate) use self::install::fetch_declared;
use crate::args::Action;
use crate::failure::Outcome;
use crate::session::Session;

/// `command` has the plugin commands, and `root` is the program that they are mounted in.
pub(crate) fn run(
    session: &Session<'_>,
    action: Action,
    command: Command,
    root: Option<Command>,
) -> Outcome {
    match action {
        Action::Get { name } => get::run(session, name.as_deref()),
        Action::Describe { name } => describe::run(session, &name),
        #[cfg(feature = "install")]
        Action::Remove { query, project: true } => {
            install::undeclare(session, &query.query.unwrap_or_default())
        }
        Action::Remove { query, .. } => remove::run(session, &query),
        Action::Resolve { query, from } => resolve::run(session, &query, from.as_deref()),
        Action::Call { name, method, args, config } => {
            call::run(session, &name, &method, args.as_deref(), config.as_deref())
        }
        #[cfg(feature = "install")]
        Action::Add(add) if session.target.program.builder.is_some() => {
            install::add(session, &add.source, &add.options)
        }
        #[cfg(feature = "install")]
        Action::Add(add) if !add.options.more.is_empty() => Err(crate::failure::Failure::usage(
            format_args!("{} takes one source at a time", session.target.name()),
        )),
        Action::Add(add) => change::add(session, &add.source),
        #[cfg(feature = "install")]
        Action::Install(action) => install::run(session, action),
        Action::Author(action) => author::run(session, action),
        #[cfg(feature = "install")]
        Action::Doctor { load, verify } => {
            doctor::run(session, load, |problems| install::diagnose(session, verify, problems))
        }
        #[cfg(not(feature = "install"))]
        Action::Doctor { load } => doctor::run(session, load, |_| {}),
        Action::Completions { shell } => completions::run(session, shell, command, root),
        Action::Run(words) => run_command(session, &words, &command),
    }
}
