//! Puts the plugin commands into a host's own command line.
//!
//! The host's parser only collects the words after `plugin`, and a parser of ours reads them. So the
//! host's global flags can't clash with ours.

use std::ffi::OsString;
use std::process::{self, ExitCode};

use clap::error::ErrorKind;
use clap::{ArgMatches, Args, Command, Parser};

use crate::merged::{self, NAME};
use crate::plugins::Plugins;
use crate::program::Program;
use crate::run::{self, finish, is_help};
use crate::{args, console};

/// The id of the argument of [`PluginArgs`].
const WORDS: &str = "plugin_words";
const ABOUT: &str = "Manage plugins";

/// The words after `plugin`, for a host that declares the subcommand itself and passes them to
/// [`Plugins::run`]. That lets the host's own flags decide where plugins are.
#[derive(Clone, Debug, Args)]
#[command(about = ABOUT, long_about = None, disable_help_flag = true)]
pub struct PluginArgs {
    /// A plugin command and its arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "COMMAND")]
    plugin_words: Vec<OsString>,
}

impl Plugins {
    /// As `P::parse()`, with `plugin` and the command plugins added. If the user asked for one of those,
    /// it is run and the process exits, as it does for `--help`.
    pub fn parse<P: Parser>(&self) -> P {
        let mut matches = self.get_matches_from(P::command(), std::env::args_os());
        P::from_arg_matches_mut(&mut matches)
            .unwrap_or_else(|error| error.format(&mut P::command()).exit())
    }

    /// As [`parse`](Self::parse), for clap's builder. `args` starts with the program's name.
    pub fn get_matches_from(
        &self,
        command: Command,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> ArgMatches {
        let args: Vec<OsString> = args.into_iter().map(Into::into).collect();
        let program = within(&self.program, &command);
        let runs_commands = runs_commands(&command);
        let negates = !command.has_subcommands() || command.is_subcommand_negates_reqs_set();
        let has_own = command.find_subcommand(NAME).is_some();
        let mounted = |stub: Command| {
            let mounted = command
                .clone()
                .subcommand_negates_reqs(negates)
                .subcommands((!has_own).then_some(stub));
            if runs_commands { mounted.allow_external_subcommands(true) } else { mounted }
        };
        let stub = PluginArgs::augment_args(Command::new(NAME));

        let matches = mounted(stub.clone()).try_get_matches_from(&args).unwrap_or_else(|error| {
            let mut shown = error;
            if is_help(&shown) || shown.kind() == ErrorKind::InvalidSubcommand {
                let full = merge(&program, &command).subcommand_negates_reqs(negates);
                shown = full.try_get_matches_from(&args).err().unwrap_or(shown);
            }
            console::clap(&shown);
            process::exit(shown.exit_code())
        });
        let words = |inner: &ArgMatches, id| {
            inner.get_raw(id).into_iter().flatten().map(Into::into).collect::<Vec<_>>()
        };
        #[cfg(feature = "install")]
        if matches.subcommand_name() != Some(NAME) && program.install.on_demand {
            match finish(self.fetch_declared().map_err(Into::into)) {
                0 => {}
                status => process::exit(status.into()),
            }
        }
        let status = match matches.subcommand() {
            Some((NAME, inner)) if !has_own => run_words(&program, command, words(inner, WORDS)),
            Some((name, inner)) if runs_commands && command.find_subcommand(name).is_none() => {
                let words = [vec![name.into()], words(inner, "")].concat();
                finish(run::command_plugin(&program, &words, &mounted(stub)))
            }
            _ => return matches,
        };
        process::exit(status.into())
    }

    /// The host's command line with the plugin commands in it, for completions and man pages of the host's own.
    /// It has the command plugins that are installed now, unless the builder is
    /// [`without_dirs`](plugin_registry::Builder::without_dirs). To parse arguments, use [`parse`](Self::parse).
    ///
    /// ```
    /// use plugin_cli::{Plugins, clap::Command};
    ///
    /// let plugins = Plugins::new(plugin_registry::Registry::builder("myapp"));
    /// let whole = plugins.command(Command::new("myapp").subcommand(Command::new("greet")));
    /// assert!(whole.find_subcommand("plugin").unwrap().find_subcommand("describe").is_some());
    /// ```
    pub fn command(&self, host: Command) -> Command {
        merge(&within(&self.program, &host), &host)
    }

    /// Runs `myapp plugin …`. `command` is the host's whole command line, for completions and for the
    /// names that no command plugin can take.
    pub fn run(&self, command: Command, args: PluginArgs) -> ExitCode {
        run_words(&within(&self.program, &command), command, args.plugin_words).into()
    }
}

/// The program, with the subcommands of `command` as its own.
fn within(program: &Program, command: &Command) -> Program {
    let own =
        command.get_subcommands().flat_map(|own| own.get_all_aliases().chain([own.get_name()]));
    Program { reserved: own.chain([NAME, "help"]).map(Into::into).collect(), ..program.clone() }
}

/// A stray word is a command plugin, unless the host has a use for it.
fn runs_commands(host: &Command) -> bool {
    host.get_positionals().next().is_none() && !host.is_allow_external_subcommands_set()
}

fn merge(program: &Program, host: &Command) -> Command {
    // A host may have a `plugin` subcommand that has nothing to do with ours.
    let is_ours = |own: &Command| own.get_arguments().any(|arg| arg.get_id() == WORDS);
    let whole = match host.find_subcommand(NAME).is_none_or(is_ours) {
        true => merged::whole(host.clone(), args::augment(subcommand(program), program, false)),
        false => host.clone(),
    };
    if runs_commands(host) { run::with_installed(program, whole) } else { whole }
}

fn subcommand(program: &Program) -> Command {
    Command::new(NAME).bin_name(format!("{} {NAME}", program.name)).about(ABOUT)
}

fn run_words(program: &Program, root: Command, words: Vec<OsString>) -> u8 {
    run::status(program, subcommand(program), Some(root), [vec![NAME.into()], words].concat())
}
