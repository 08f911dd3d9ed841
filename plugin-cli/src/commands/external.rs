//! Command plugins: running them, and showing them among the subcommands.

use std::ffi::OsString;

use clap::Command;
use plugin_core::Metadata;
use plugin_registry::Registry;
use plugin_resolve::suggest;

use crate::console;
use crate::failure::{Exit, Failure, Outcome};
use crate::target::{Target, is_command};

/// krew's words for our commands. They are no aliases, so that command plugins can have those names.
const SYNONYMS: [(&str, &str); 4] =
    [("install", "add"), ("uninstall", "remove"), ("update", "upgrade"), ("info", "describe")];

/// Becomes the command plugin that `words` name. `own` has the subcommands that the user may have meant.
pub(crate) fn run_command(target: &Target<'_>, words: &[OsString], own: &Command) -> Outcome {
    let found = target.folders.as_ref().and_then(|folders| folders.builder.find_command(words));
    let used = found.as_ref().map_or(1, |command| command.name().split(' ').count());
    let typed: Vec<_> = words.iter().take(used).map(|word| word.to_string_lossy()).collect();
    let (typed, host) = (typed.join(" "), target.name());
    if !target.builtin_clashes(std::slice::from_ref(&typed))?.is_empty() {
        let failure = Failure::new(
            Exit::Builtin,
            format_args!("`{typed}` is built in to {host}, so it is no plugin"),
        );
        return Err(failure.help(format_args!("run `{host} {typed}`")));
    }
    if let Some(command) = found {
        return Err(command.exec().into());
    }

    // Only a miss pays for reading the folders.
    let registry = target.folders.as_ref().map(|folders| folders.registry());
    if let Some(folders) = &target.folders {
        let settings = folders.builder.host_settings();
        let file = settings.command_style().file_name(settings.host(), &typed);
        let problems = folders.registry().problems().iter();
        problems
            .filter(|problem| problem.path().is_some_and(|path| path.ends_with(&file)))
            .for_each(console::problem);
    }
    let own = own.get_subcommands().filter(|own| !own.is_hide_set()).map(Command::get_name);
    let own: Vec<_> = own.collect();
    let names = own.iter().copied().chain(registry.into_iter().flat_map(installed));
    let close = match SYNONYMS.iter().find(|(theirs, ours)| *theirs == typed && own.contains(ours))
    {
        Some((_, ours)) => vec![*ours],
        None => suggest(&typed, names.filter(|name| *name != typed)),
    };
    let failure =
        Failure::usage(format_args!("`{typed}` is not a command, nor a command plugin of {host}"));
    Err(failure.suggest(&close).help("`--help` lists the commands"))
}

fn installed(registry: &Registry) -> impl Iterator<Item = &str> {
    registry.entries().iter().filter(is_command).map(Metadata::name)
}

/// Adds a subcommand for each installed command, where `command` has none of that name.
pub(crate) fn with_installed(command: Command, target: &Target<'_>) -> Command {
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
    let names = target.folders.iter().flat_map(|folders| installed(folders.registry()));
    let mut names: Vec<_> = names
        .filter(is_free)
        .filter(|name| name.split(' ').all(is_plain))
        .map(String::from)
        .collect();
    let taken = target.builtin_clashes(&names).unwrap_or_default();
    names.retain(|name| !taken.contains(name));
    names.sort();
    names.iter().fold(command, |command, name| {
        add(command, &name.split(' ').collect::<Vec<_>>(), "A command plugin")
    })
}
