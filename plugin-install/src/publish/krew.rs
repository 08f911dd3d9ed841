//! What this installer takes, and krew does not.

use plugin_core::{Delivery, Result};

use crate::files::{self, name_of};
use crate::{Build, Package};

pub(super) fn objections(
    name: &str,
    package: &Package,
    build: &Build,
) -> Result<Vec<&'static str>> {
    let all = files::descendants(&package.dir())?;
    let is_licence = |file: &_| {
        ["licen", "copying", "unlicen"]
            .iter()
            .any(|start| name_of(file).to_lowercase().starts_with(start))
    };
    let checks = [
        (name.contains('.'), "its name has a dot; give another with --package"),
        (!build.uri.starts_with("http"), "its archive has no web address; give --base-url"),
        (package.delivery() != Delivery::Command, "it is no command"),
        (
            all.iter().any(|file| file.is_symlink()),
            "it holds a symbolic link; pack the file itself",
        ),
        (
            all.iter().any(|file| name_of(file).contains("..")),
            "a file's name has `..`; rename that",
        ),
        (
            !all.iter().any(|file| is_licence(file)),
            "its index asks for a licence file; pack one with --include",
        ),
    ];
    Ok(checks.into_iter().filter(|(fails, _)| *fails).map(|(_, objection)| objection).collect())
}
