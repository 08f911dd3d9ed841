//! The whole command line as one `clap::Command`, for help and completions. Nothing is run from it.
//!
//! clap offers a global flag under every subcommand. But a host's global flags are not accepted after a plugin
//! command, and no flag of ours or the host's is read after a command plugin's name. So before those are added,
//! each global flag is copied into the subcommands that are there, and stops being global.

use std::collections::{BTreeMap, HashSet};

use clap::builder::Resettable::Reset;
use clap::{Arg, Command};
use plugin_core::Metadata;
use plugin_registry::Registry;

use crate::session::Session;
use crate::target::is_command;

/// The name of the subcommand that a host gets.
pub(crate) const NAME: &str = "plugin";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Help,
    Completions,
}

/// The host's command line with the real `plugin` subcommand in it.
pub(crate) fn whole(root: Command, plugin: Command) -> Command {
    // The host's parser still reads its global flags between `plugin` and the next word.
    let is_free =
        |arg: &&Arg| arg.is_global_set() && !plugin.get_arguments().any(|own| clashes(own, arg));
    let alone = |arg: &Arg| {
        arg.clone().global(false).conflicts_with(Reset).requires(Reset).overrides_with(Reset)
    };
    let accepted: Vec<_> = root.get_arguments().filter(is_free).map(alone).collect();
    let (root, plugin) = (confine_globals(root), plugin.args(accepted).bin_name(Reset));
    match root.find_subcommand(NAME) {
        Some(_) => {
            root.mut_subcommands(|own| if own.get_name() == NAME { plugin.clone() } else { own })
        }
        None => root.subcommand(plugin),
    }
}

fn clashes(a: &Arg, b: &Arg) -> bool {
    a.get_id() == b.get_id()
        || a.get_short().is_some() && a.get_short() == b.get_short()
        || a.get_long().is_some() && a.get_long() == b.get_long()
}

/// Keeps the command's global flags from the subcommands that are added later.
fn confine_globals(command: Command) -> Command {
    let globals: Vec<_> =
        command.get_arguments().filter(|arg| arg.is_global_set()).cloned().collect();
    command.mut_args(|arg| arg.global(false)).mut_subcommands(|inner| {
        let is_new = |arg: &&Arg| inner.get_arguments().all(|own| own.get_id() != arg.get_id());
        let inherited: Vec<_> = globals.iter().filter(is_new).cloned().collect();
        inner.args(inherited)
    })
}

/// The names of the command plugins.
pub(crate) fn installed(registry: &Registry) -> impl Iterator<Item = &str> {
    registry.entries().iter().filter(is_command).map(Metadata::name)
}

/// Adds a subcommand for each command plugin, where `command` has none of that name.
pub(crate) fn with_installed(command: Command, session: &Session<'_>, purpose: Purpose) -> Command {
    // A file's name ends up in a shell script here, so only plain ones are taken.
    let is_plain = |word: &str| {
        word.starts_with(|c: char| c.is_alphanumeric())
            && word.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
            && !word.contains("__")
            && !word.ends_with('_')
    };
    let is_free = |name: &&str| {
        name.split(' ')
            .next()
            .is_some_and(|word| word != "help" && command.find_subcommand(word).is_none())
    };
    let names = session.backend.registry().into_iter().flat_map(installed);
    let names: Vec<_> = names
        .filter(is_free)
        .filter(|name| name.split(' ').all(is_plain))
        .map(String::from)
        .collect();
    let taken: HashSet<_> = session.target.builtin_clashes(&names).into_iter().flatten().collect();
    let mut words = Words::default();
    for name in names.iter().filter(|name| !taken.contains(*name)) {
        name.split(' ').fold(&mut words, |words, word| words.0.entry(word).or_default());
    }
    if words.0.is_empty() {
        command
    } else {
        confine_globals(command).subcommands(words.commands(purpose))
    }
}

/// The words that can come next in a command plugin's name.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Words<'a>(BTreeMap<&'a str, Self>);

impl Words<'_> {
    /// clap_complete takes time in proportion to the square of the number of subcommands, but not of aliases. So
    /// for completions, words that have the same continuations are aliases of one subcommand.
    fn commands(&self, purpose: Purpose) -> Vec<Command> {
        let command = |word: &str, next: &Self| {
            Command::new(word.to_owned())
                .about("A command plugin")
                .subcommands(next.commands(purpose))
        };
        if purpose == Purpose::Help {
            return self.0.iter().map(|(word, next)| command(word, next)).collect();
        }
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        self.0
            .iter()
            .for_each(|(word, next)| alike.entry(next).or_default().push(word.to_string()));
        alike
            .into_iter()
            .map(|(next, words)| command(&words[0], next).visible_aliases(&words[1..]))
            .collect()
    }
}
