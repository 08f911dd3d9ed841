//! One module for each subcommand.

mod call;
mod change;
pub(crate) mod describe;
mod doctor;
mod external;
mod get;
mod remove;
mod resolve;

use clap::Command;
use plugin_core::Metadata;

pub(crate) use self::external::{run_command, with_installed};
use crate::args::{Action, Options};
use crate::failure::Outcome;
use crate::target::Target;
use crate::{mount, output};

pub(crate) struct Session<'a> {
    pub(crate) target: Target<'a>,
    pub(crate) options: Options,
    /// The plugin commands.
    pub(crate) command: Command,
    /// The program that they are mounted in.
    pub(crate) root: Option<Command>,
}

impl Session<'_> {
    /// Whether `--kind` lets the plugin in.
    fn wants(&self, plugin: &impl Metadata) -> bool {
        self.options.kind.as_ref().is_none_or(|kind| kind.eq_ignore_ascii_case(plugin.kind()))
    }
}

pub(crate) fn run(session: &Session<'_>, action: Action) -> Outcome {
    match action {
        Action::Get { name } => get::run(session, name.as_deref()),
        Action::Describe { name } => describe::run(session, &name),
        #[cfg(feature = "install")]
        Action::Remove { query, project: true } => {
            crate::install::undeclare(session, &query.query.unwrap_or_default())
        }
        Action::Remove { query, .. } => remove::run(session, &query),
        Action::Resolve { query, from } => resolve::run(session, &query, from.as_deref()),
        Action::Call { name, method, args, config } => {
            call::run(session, &name, &method, args.as_deref(), config.as_deref())
        }
        #[cfg(feature = "install")]
        Action::Add(add) if session.target.plugins.builder.is_some() => {
            crate::install::add(session, &add.source, &add.options)
        }
        Action::Add(add) => change::add(session, &add.source),
        #[cfg(feature = "install")]
        Action::Install(action) => crate::install::run(session, action),
        Action::Doctor { load } => doctor::run(session, load),
        Action::Completions { shell } => completions(session, shell),
        Action::Run(words) => run_command(&session.target, &words, &session.command),
    }
}

fn completions(session: &Session<'_>, shell: clap_complete::Shell) -> Outcome {
    let command = match session.root.clone() {
        Some(root) => mount::whole(root, session.command.clone()),
        None => session.command.clone(),
    };
    let name =
        session.root.as_ref().map_or(command.get_name(), |_| session.target.name()).to_owned();
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut with_installed(command, &session.target),
        name,
        &mut script,
    );
    output::raw(&script)
}
