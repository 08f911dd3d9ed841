//! Puts the plugin commands into a host's own command line.
//!
//! The host's parser only collects the words after `plugin`, and a parser of ours reads them. So the
//! host's global flags can't clash with ours.

use std::ffi::OsString;
use std::process::{self, ExitCode};

use clap::{ArgMatches, Args, Command, Parser};
use plugin_host::Request;

use crate::plugins::{finish, is_help};
use crate::target::Target;
use crate::{Plugins, args, commands};

const NAME: &str = "plugin";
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
        let this = self.within(&command);
        // A stray word is a command plugin, unless the host has a use for it.
        let runs_commands = command.get_positionals().next().is_none()
            && !command.is_allow_external_subcommands_set();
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
            if !is_help(&error) && error.kind() != clap::error::ErrorKind::InvalidSubcommand {
                error.exit();
            }
            let help = args::augment(this.subcommand(), &[]).render_help();
            let full = mounted(stub.clone().override_help(help));
            let full = if runs_commands { this.with_installed(full) } else { full };
            full.try_get_matches_from(&args).err().unwrap_or(error).exit()
        });
        let words = |inner: &ArgMatches, id| {
            inner.get_raw(id).into_iter().flatten().map(Into::into).collect::<Vec<_>>()
        };
        #[cfg(feature = "install")]
        if matches.subcommand_name() != Some(NAME) && this.install.on_demand {
            match finish(this.fetch_declared().map_err(Into::into)) {
                0 => {}
                status => process::exit(status.into()),
            }
        }
        let status = match matches.subcommand() {
            Some((NAME, inner)) if !has_own => {
                this.run_words(command, words(inner, "plugin_words"))
            }
            Some((name, inner)) if runs_commands && command.find_subcommand(name).is_none() => {
                let target = Target::new(&this, Request::default(), Vec::new());
                let words = [vec![name.into()], words(inner, "")].concat();
                finish(commands::run_command(&target, &words, &mounted(stub)))
            }
            _ => return matches,
        };
        process::exit(status.into())
    }

    /// Runs `myapp plugin …`. `command` is the host's whole command line, for completions and for the
    /// names that no command plugin can take.
    pub fn run(&self, command: Command, args: PluginArgs) -> ExitCode {
        self.within(&command).run_words(command, args.plugin_words).into()
    }

    fn within(&self, command: &Command) -> Self {
        let own =
            command.get_subcommands().flat_map(|own| own.get_all_aliases().chain([own.get_name()]));
        Self { reserved: own.chain([NAME, "help"]).map(Into::into).collect(), ..self.clone() }
    }

    fn subcommand(&self) -> Command {
        Command::new(NAME).bin_name(format!("{} {NAME}", self.name)).about(ABOUT)
    }

    fn run_words(&self, root: Command, words: Vec<OsString>) -> u8 {
        self.status(self.subcommand(), Some(root), [vec![NAME.into()], words].concat())
    }
}

/// The host's command line with the real `plugin` subcommand in it, for completions.
pub(crate) fn whole(root: Command, plugin: Command) -> Command {
    let is_ours = |arg: &clap::Arg| {
        let mut ours = plugin.get_subcommands().chain([&plugin]).flat_map(Command::get_arguments);
        ours.any(|our| {
            our.get_short().is_some_and(|short| arg.get_short() == Some(short))
                || our.get_long().is_some_and(|long| arg.get_long() == Some(long))
        })
    };
    let root = root.mut_args(|arg| if is_ours(&arg) { arg.global(false) } else { arg });
    let plugin = plugin.bin_name(clap::builder::Resettable::Reset);
    match root.find_subcommand(NAME) {
        Some(_) => root.mut_subcommand(NAME, |_| plugin),
        None => root.subcommand(plugin),
    }
}
