//! The commands and flags that came after release 0.1. Each gives way to a command plugin or a host's flag of the
//! same name, which worked before it. After `--own`, they are always ours.

use std::ffi::OsString;

use clap::{Arg, ArgAction, Command};
use plugin_host::Flag;

const OWN: &str = "own";
const FLAGS: [&str; 11] = [
    "allow",
    "archive",
    "check",
    "interface-crate",
    "key",
    "lang",
    "mirror",
    "run",
    "shell",
    "sign",
    "verify",
];
const COMMANDS: [&str; 10] =
    ["env", "gc", "import", "new", "pin", "push", "schema", "test", "unpin", "vendor"];

/// Whether `--own` is among the words, and is ours.
pub(crate) fn has_own(words: &[OsString], flags: &[Flag]) -> bool {
    let is_given = words.iter().take_while(|word| *word != "--").any(|word| word == "--own");
    is_given && flags.iter().all(|flag| flag.long != OWN)
}

/// If `args` ask for a newer command: their flags, and the words that would run a command plugin of its name.
pub(crate) fn as_command_plugin(
    command: &Command,
    args: &[OsString],
) -> Option<(clap::ArgMatches, Vec<OsString>)> {
    args.iter().find(|word| COMMANDS.iter().any(|name| word == name))?;
    let rename = |inner: Command| match COMMANDS.contains(&inner.get_name()) {
        true => {
            let name = format!("{OWN}-{}", inner.get_name());
            inner.name(name)
        }
        false => inner,
    };
    let matches = command.clone().mut_subcommands(rename).try_get_matches_from(args).ok()?;
    let (name, rest) = matches.subcommand().filter(|(name, _)| COMMANDS.contains(name))?;
    let words: Vec<_> = [name.into()]
        .into_iter()
        .chain(rest.get_raw("").into_iter().flatten().map(Into::into))
        .collect();
    Some((matches, words))
}

/// Adds `--own`. Unless that `is_given`, it frees the names that the host's flags have.
pub(super) fn give_way(command: Command, flags: &[Flag], is_given: bool) -> Command {
    fn free(command: Command, is_taken: &impl Fn(&str) -> bool) -> Command {
        let rename =
            |arg: Arg| match arg.get_long().filter(|long| FLAGS.contains(long) && is_taken(long)) {
                Some(long) => {
                    let long = format!("{OWN}-{long}");
                    arg.long(long).hide(true)
                }
                None => arg,
            };
        command.mut_args(rename).mut_subcommands(|inner| free(inner, is_taken))
    }

    let is_taken = |long: &str| flags.iter().any(|flag| flag.long == long);
    let help = "Run our own command with our own flags, even if a command plugin or the host has those names";
    let own = Arg::new(OWN).long(OWN).action(ArgAction::SetTrue).help(help);
    let is_free = !is_taken(OWN)
        && command.get_arguments().all(|arg| arg.get_long() != Some(OWN) && arg.get_id() != OWN);
    let command = command.args(is_free.then_some(own));
    if is_given || !FLAGS.into_iter().any(is_taken) { command } else { free(command, &is_taken) }
}
