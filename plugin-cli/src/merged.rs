//! The whole command line as one `clap::Command`, for help and completions. Nothing is run from it.

use clap::Command;
use plugin_core::Metadata;
use plugin_registry::Registry;

use crate::session::Session;
use crate::target::is_command;

/// The name of the subcommand that a host gets.
pub(crate) const NAME: &str = "plugin";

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

/// The names of the command plugins.
pub(crate) fn installed(registry: &Registry) -> impl Iterator<Item = &str> {
    registry.entries().iter().filter(is_command).map(Metadata::name)
}

/// Adds a subcommand for each installed command, where `command` has none of that name.
pub(crate) fn with_installed(command: Command, session: &Session<'_>) -> Command {
    fn add(command: Command, words: &[&str], about: &str) -> Command {
        match words {
            [] => command.about(about.to_owned()),
            [word, rest @ ..] if command.find_subcommand(word).is_some() => {
                command.mut_subcommand(word, |inner| add(inner, rest, about))
            }
            [word, rest @ ..] => command.subcommand(add(
                Command::new(word.to_string()).about(about.to_owned()),
                rest,
                about,
            )),
        }
    }

    // A file's name ends up in a shell script here, so only plain ones are taken.
    let is_plain = |word: &str| {
        word.starts_with(|c: char| c.is_alphanumeric())
            && word.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
            && !word.contains("__")
            && !word.ends_with('_')
    };
    let own = command.clone();
    let is_free = |name: &&str| {
        name.split(' ')
            .next()
            .is_some_and(|word| word != "help" && own.find_subcommand(word).is_none())
    };
    let names = session.backend.registry().into_iter().flat_map(installed);
    let mut names: Vec<_> = names
        .filter(is_free)
        .filter(|name| name.split(' ').all(is_plain))
        .map(String::from)
        .collect();
    let taken = session.target.builtin_clashes(&names).unwrap_or_default();
    names.retain(|name| !taken.contains(name));
    names.sort();
    names.iter().fold(command, |command, name| {
        add(command, &name.split(' ').collect::<Vec<_>>(), "A command plugin")
    })
}
