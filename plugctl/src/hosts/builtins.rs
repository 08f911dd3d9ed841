use std::path::Path;

use plugin_core::{Error, Kind, PluginInfo, Problem, Result};
use plugin_host::{Listed, Listing};

/// The built-in commands that `list` gets from the program called `name`, each as a name and a description. The
/// files on `PATH` are worth listing even when it can't be asked.
pub(super) fn listing(
    name: &str,
    program: Option<&Path>,
    list: impl Fn(&Path) -> Result<Vec<(String, String)>>,
) -> Listing {
    let listed =
        program.ok_or_else(|| Error::new(format!("{name} is not on PATH"))).and_then(|program| {
            let builtin = |(command, about): (String, String)| {
                let info = PluginInfo::new(command, Kind::COMMAND.as_str())
                    .with_command(program.to_string_lossy());
                Listed::from(info.with_builtin(true)).with_detail("Description", about)
            };
            Ok(list(program)?.into_iter().map(builtin).collect())
        });
    listed.unwrap_or_else(|error| {
        let mut listing = Listing::default();
        let cause = format!("the built-in commands are not listed: {error}");
        listing.problems.push(Problem::warning(cause, format_args!("check that `{name}` runs")));
        listing
    })
}
