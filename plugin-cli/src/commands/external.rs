//! Runs a command plugin.

use std::ffi::OsString;

use clap::Command;
use plugin_resolve::suggest;

use crate::console;
use crate::failure::{Exit, Failure, Outcome};
use crate::merged::installed;
use crate::session::Session;

/// krew's words for our commands. They are no aliases, so that command plugins can have those names.
const SYNONYMS: [(&str, &str); 4] =
    [("install", "add"), ("uninstall", "remove"), ("update", "upgrade"), ("info", "describe")];

/// Becomes the command plugin that `words` name. `own` has the subcommands that the user may have meant.
pub(crate) fn run_command(session: &Session<'_>, words: &[OsString], own: &Command) -> Outcome {
    let target = session.target;
    let found = target.folders.as_ref().and_then(|builder| builder.find_command(words));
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
    let registry = session.backend.registry();
    if let Some((builder, registry)) = target.folders.as_ref().zip(registry) {
        let settings = builder.host_settings();
        let file = settings.command_style().file_name(settings.host(), &typed);
        let problems = registry.problems().iter();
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
