//! The command line, as clap sees it.

pub(crate) mod author;
#[cfg(feature = "install")]
pub(crate) mod install;
pub(crate) mod newer;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::StyledStr;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, Subcommand, ValueEnum, value_parser};
use plugin_core::Printable;
use plugin_host::{Flag, Request};
use plugin_registry::{Builder, HostSettings};

use crate::console;
use crate::program::Program;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Table,
    Json,
    Yaml,
    Name,
}

#[derive(Clone, Debug, Default, Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Options {
    /// Only plugins of this kind
    #[arg(long, global = true, value_name = "KIND")]
    pub(crate) kind: Option<String>,
    /// The form of the result
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "table")]
    pub(crate) output: Format,
    /// Say what would change, and change nothing
    #[arg(long, global = true)]
    pub(crate) dry_run: bool,
    /// Go on past warnings without asking
    #[arg(short, long, global = true)]
    pub(crate) yes: bool,
    /// Go on past blockers
    #[arg(long, global = true)]
    pub(crate) force: bool,
}

#[derive(Debug, Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Query {
    /// A plugin's name, or the name, image or path of what holds it
    pub(crate) query: Option<String>,
    /// The exact name of a container, package or file
    #[arg(long, value_name = "NAME")]
    pub(crate) container: Option<String>,
    /// An exact image reference or path
    #[arg(long, value_name = "IMAGE")]
    pub(crate) image: Option<String>,
}

#[derive(Debug, Args)]
pub(crate) struct Add {
    /// `[index/]name[@req]`, `oci://HOST/REPO[:TAG]`, a file or folder, or a URL; or what the host takes, such as an image
    pub(crate) source: String,
    #[cfg(feature = "install")]
    #[command(flatten)]
    pub(crate) options: install::AddOptions,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Action {
    /// List plugins
    #[command(visible_alias = "list")]
    Get {
        /// Only the plugins with this name
        name: Option<String>,
    },
    /// Show all that is known of a plugin
    Describe {
        /// The plugin's name
        name: String,
    },
    /// Remove a plugin by the name that `get` shows
    Remove {
        #[command(flatten)]
        query: Query,
        /// Take this exact name out of plugins.toml, installed or not
        #[cfg(feature = "install")]
        #[arg(long, conflicts_with_all = ["container", "image"])]
        project: bool,
    },
    /// Say what `remove` would match, and by which rule
    Resolve {
        #[command(flatten)]
        query: Query,
        /// Read plugins and artifacts from this JSON file, or from stdin with `-`
        #[arg(long, value_name = "FILE")]
        from: Option<PathBuf>,
    },
    /// Call a method of a library or executable plugin
    Call {
        /// The plugin's name
        name: String,
        /// The method, as `describe` lists it
        method: String,
        /// The arguments as an object by name, or `-` to read them from stdin
        #[arg(value_name = "JSON")]
        args: Option<String>,
        /// The plugin's configuration
        #[arg(long, value_name = "JSON")]
        config: Option<String>,
    },
    /// Install a plugin
    Add(Add),
    #[cfg(feature = "install")]
    #[command(flatten)]
    Install(install::InstallAction),
    #[command(flatten)]
    Author(author::AuthorAction),
    /// Show every problem with its remedy
    Doctor {
        /// Also open each library and start each executable, which runs their code
        #[arg(long)]
        load: bool,
        /// Also check the installed files against the checksums that they had
        #[cfg(feature = "install")]
        #[arg(long)]
        verify: bool,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    #[command(external_subcommand)]
    Run(Vec<OsString>),
}

/// Adds the subcommands, their flags and the host's flags to `command`.
pub(crate) fn augment(command: Command, program: &Program, has_own: bool) -> Command {
    let about = command.get_about().cloned();
    let dir = Arg::new("dir")
        .long("dir")
        .value_name("DIR")
        .value_parser(value_parser!(PathBuf))
        .action(ArgAction::Append)
        .help("A plugin folder, in place of the standard ones and PATH; repeatable");
    let mut command = everywhere(Action::augment_subcommands(Options::augment_args(command)), &dir);
    command = about.into_iter().fold(command, Command::about);
    let has_own_names = |settings: &HostSettings| {
        settings.project_file() != "plugins.toml"
            || settings.lock_file() != Path::new("plugins.lock")
    };
    if let Some(settings) =
        program.builder.as_ref().map(Builder::host_settings).filter(has_own_names)
    {
        command = command.mut_subcommands(|inner| naming_project_files(inner, &settings));
    }
    command = newer::give_way(command, &program.about.flags, has_own);
    for flag in &program.about.flags {
        match host_flag(&command, flag) {
            Some(arg) => command = everywhere(command, &arg),
            None => console::warning(format_args!(
                "the host's flag `--{}` is malformed or taken",
                flag.long
            )),
        }
    }
    command.subcommand_required(true).arg_required_else_help(true)
}

/// Puts the host's own names for a project's files into the help.
fn naming_project_files(command: Command, settings: &HostSettings) -> Command {
    let rename = |text: Option<&StyledStr>| {
        let text =
            text?.to_string().replace("plugins.lock", &settings.lock_file().to_string_lossy());
        Some(StyledStr::from(text.replace("plugins.toml", settings.project_file())))
    };
    let about = rename(command.get_about());
    about
        .into_iter()
        .fold(command, Command::about)
        .mut_args(|arg| rename(arg.get_help()).into_iter().fold(arg, Arg::help))
}

/// Adds `arg` to each command that has no such flag of its own, so that a command's new flag can't take
/// a host's away. clap's global flags would clash there, and drop the outer values of a repeated one.
fn everywhere(command: Command, arg: &Arg) -> Command {
    let is_free = command.get_arguments().all(|own| own.get_long() != arg.get_long());
    command.args(is_free.then_some(arg)).mut_subcommands(|inner| everywhere(inner, arg))
}

/// The command's matches, then its subcommand's, and so on.
fn levels(matches: &ArgMatches) -> impl Iterator<Item = &ArgMatches> {
    std::iter::successors(Some(matches), |level| level.subcommand().map(|(_, inner)| inner))
}

pub(crate) fn dirs(matches: &ArgMatches) -> Vec<PathBuf> {
    levels(matches).filter_map(|level| level.try_get_many("dir").ok()?).flatten().cloned().collect()
}

fn flag_id(flag: &Flag) -> String {
    format!("host:{}", flag.long)
}

fn host_flag(command: &Command, flag: &Flag) -> Option<Arg> {
    fn uses(command: &Command, is_it: &impl Fn(&Arg) -> bool) -> bool {
        command.get_arguments().any(is_it)
            || command.get_subcommands().any(|inner| uses(inner, is_it))
    }

    let long = flag.long.as_str();
    let is_word = long.starts_with(|c: char| c.is_ascii_alphanumeric())
        && long.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    if !is_word
        || ["help", "version"].contains(&long)
        || command.get_arguments().any(|arg| arg.get_long() == Some(long))
    {
        return None;
    }
    let is_free = |short: &char| {
        short.is_ascii_alphanumeric()
            && !"hV".contains(*short)
            && !uses(command, &|arg| arg.get_short() == Some(*short))
    };
    let arg = Arg::new(flag_id(flag))
        .long(flag.long.clone())
        .short(flag.short.filter(is_free))
        .help(Printable(&flag.help).to_string())
        .help_heading("Host options");
    Some(match &flag.value_name {
        Some(name) => arg
            .value_name(Printable(name).to_string())
            .default_values(flag.default.iter().map(|value| Printable(value).to_string())),
        None => arg.action(ArgAction::SetTrue),
    })
}

/// The innermost value of each flag counts.
pub(crate) fn request(matches: &ArgMatches, flags: &[Flag]) -> Request {
    flags.iter().fold(Request::default(), |request, flag| {
        let id = flag_id(flag);
        let given = levels(matches).filter(|level| {
            level.try_contains_id(&id).is_ok_and(|has| has)
                && level.value_source(&id) == Some(ValueSource::CommandLine)
        });
        let value = match (&flag.value_name, given.last()) {
            (Some(_), level) => {
                level.unwrap_or(matches).try_get_one::<String>(&id).ok().flatten().cloned()
            }
            (None, level) => level.map(|_| "true".into()),
        };
        value.into_iter().fold(request, |request, value| request.with_flag(&flag.long, value))
    })
}
