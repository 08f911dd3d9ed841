//! From one plugin to its artifact, by the programs that were found in each.

use super::finding::Finding;
use crate::{Artifact, Executable, Rule};

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether no artifact is left that could hold a plugin unseen.
pub(super) fn are_known(artifacts: &[Artifact]) -> bool {
    artifacts.iter().any(|it| it.executables().is_some())
        && artifacts.iter().all(|it| it.executables().is_some() || it.commands().is_some())
}

pub(super) fn find(artifacts: &[Artifact], name: &str, command: Option<&str>) -> Option<Finding> {
    let has_name = |file: &Executable| {
        file.names()
            .iter()
            .any(|own| own == name || own.split_once('/').is_some_and(|(_, short)| short == name))
    };
    let is_command =
        |file: &Executable| command.is_some_and(|it| file_name(it) == file_name(file.path()));
    let search = |rule, is_it: &dyn Fn(&Executable) -> bool| {
        let each = artifacts.iter().enumerate();
        let holders: Vec<_> = each
            .filter_map(|(at, artifact)| {
                Some((at, artifact.executables()?.iter().find(|file| is_it(file))?))
            })
            .collect();
        let explanation = match (&holders[..], rule) {
            ([], _) => return None,
            ([(_, file)], Rule::Command) => {
                format!("it has the plugin's command, as `{}`", file.path())
            }
            ([(_, file)], _) => format!("its program `{}` holds the name `{name}`", file.path()),
            _ => format!("each has a program that may be `{name}`"),
        };
        Some(Finding {
            rule,
            found: holders.iter().map(|(at, _)| *at).collect(),
            certain: true,
            explanation,
        })
    };
    // Plugins that are made from one template keep its file's name. So a file that holds only the names of other
    // plugins is not this one's.
    search(Rule::Command, &|file| is_command(file) && has_name(file))
        .or_else(|| search(Rule::Command, &|file| is_command(file) && file.names().is_empty()))
        .or_else(|| search(Rule::Contents, &has_name))
}
