use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{ArgMatches, Command, FromArgMatches};
use plugin_core::Result;
use plugin_host::{About, Host, Layout};
use plugin_registry::{Builder, Instance, Registry};

use crate::args::{self, Action, Options};
use crate::commands::{self, Session};
use crate::failure::{Exit, Failure, Outcome};
use crate::target::Target;

/// The plugin commands of one program.
#[derive(Clone, Debug)]
pub struct Plugins {
    pub(crate) name: String,
    pub(crate) about: About,
    pub(crate) host: Option<Instance<dyn Host>>,
    pub(crate) builder: Option<Builder>,
    /// The program's own subcommands, which no command plugin displaces.
    pub(crate) reserved: Vec<String>,
    #[cfg(feature = "install")]
    pub(crate) install: crate::install::Settings,
}

impl Plugins {
    /// The commands for the plugins that `builder` finds.
    pub fn new(builder: Builder) -> Self {
        let name = builder.host_settings().host().to_owned();
        let about = About::new().with_layout(Layout::new(&name));
        Self::of(name, about, None, Some(builder))
    }

    /// The commands for another program, through its [`Host`].
    ///
    /// # Errors
    /// If the host's `about` fails.
    pub fn of_host(host: Instance<dyn Host>) -> Result<Self> {
        use plugin_core::Metadata;

        let about = host.about()?;
        let builder = about.layout.as_ref().map(|layout| {
            let env = layout.env.clone();
            let builder = Registry::builder(&layout.app).without_builtins();
            if layout.versioned_dir.is_some() {
                return builder;
            }
            let builder = builder
                .command_style(layout.style)
                .prepare_process(move |_, command| _ = command.envs(&env))
                .project_plugins()
                .env_dirs()
                .user_plugins();
            layout.bin_dirs.iter().fold(builder, Builder::bin_dir).path_dirs()
        });
        let name = Instance::info(&host).name().to_owned();
        Ok(Self::of(name, about, Some(host), builder))
    }

    fn of(
        name: String,
        about: About,
        host: Option<Instance<dyn Host>>,
        builder: Option<Builder>,
    ) -> Self {
        Self {
            name,
            about,
            host,
            builder,
            reserved: Vec::new(),
            #[cfg(feature = "install")]
            install: crate::install::Settings::default(),
        }
    }

    /// Runs a whole command line, for a program that does nothing but manage plugins. `command` gives
    /// its name, version and own flags, and `args` starts with its name.
    pub fn main(
        &self,
        command: Command,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> ExitCode {
        ExitCode::from(self.status(command, None, args.into_iter().map(Into::into).collect()))
    }

    /// `root` is the program that `command` is mounted in.
    pub(crate) fn status(
        &self,
        command: Command,
        root: Option<Command>,
        args: Vec<OsString>,
    ) -> u8 {
        let command = args::augment(command, &self.about.flags);
        let parsed = command.clone().try_get_matches_from(&args).or_else(|error| match root {
            None if is_help(&error) => {
                self.with_installed(command.clone()).try_get_matches_from(&args)
            }
            _ => Err(error),
        });
        match parsed {
            Ok(matches) => finish(self.execute(&matches, command, root)),
            Err(error) => {
                crate::console::clap(&error);
                if error.use_stderr() { Exit::Usage as u8 } else { 0 }
            }
        }
    }

    fn execute(&self, matches: &ArgMatches, command: Command, root: Option<Command>) -> Outcome {
        let options = Options::from_arg_matches(matches).map_err(Failure::usage)?;
        let action = Action::from_arg_matches(matches).map_err(Failure::usage)?;
        let target =
            Target::new(self, args::request(matches, &self.about.flags), args::dirs(matches));
        commands::run(&Session { target, options, command, root }, action)
    }

    /// The folder that the host reads itself, if its layout has one.
    pub(crate) fn versioned_dir(&self) -> Option<&Path> {
        self.about.layout.as_ref()?.versioned_dir.as_deref()
    }

    /// Lists the installed commands among the subcommands, for help and completions.
    pub(crate) fn with_installed(&self, command: Command) -> Command {
        let target = Target::new(self, plugin_host::Request::default(), Vec::new());
        commands::with_installed(command, &target)
    }
}

pub(crate) fn is_help(error: &clap::Error) -> bool {
    use clap::error::ErrorKind::{DisplayHelp, DisplayHelpOnMissingArgumentOrSubcommand};

    matches!(error.kind(), DisplayHelp | DisplayHelpOnMissingArgumentOrSubcommand)
}

pub(crate) fn finish(outcome: Outcome) -> u8 {
    outcome.inspect_err(Failure::report).map_or_else(|failure| failure.exit as u8, |()| 0)
}
