//! The plugins that are compiled into Kubebuilder.

use std::path::Path;
use std::process::Command;

use plugin_core::{Interface, PluginInfo, Result};
use plugin_host::{Listed, program};

use crate::Scaffolder;
use crate::key::Key;

/// Those of v4.16.0. Its help shortens their names, and leaves out the two that are marked `false`.
const KNOWN: &[(&str, bool)] = &[
    ("autoupdate.kubebuilder.io/v1-alpha", true),
    ("base.go.kubebuilder.io/v4", false),
    ("deploy-image.go.kubebuilder.io/v1-alpha", true),
    ("go.kubebuilder.io/v4", true),
    ("grafana.kubebuilder.io/v1-alpha", true),
    ("helm.kubebuilder.io/v1-alpha", false),
    ("helm.kubebuilder.io/v2-alpha", true),
    ("kustomize.common.kubebuilder.io/v2", true),
];

#[derive(Debug)]
pub(super) struct InTree {
    pub(super) key: Key,
    pub(super) listed: Listed,
}

/// What the `kubebuilder` on `PATH` says that it has, or else the known ones.
pub(super) fn list() -> Vec<InTree> {
    let program = program::locate("kubebuilder");
    let help = program.as_deref().and_then(|program| ask(program).ok()).unwrap_or_default();
    let command = program.as_deref().map(Path::to_string_lossy).unwrap_or_default();
    let describe = |(key, about): (Key, String)| {
        let info = PluginInfo::new(&key.name, <dyn Scaffolder>::KIND)
            .with_version(key.version.clone().unwrap_or_default())
            .with_command(&*command)
            .with_builtin(true);
        InTree { key, listed: Listed::from(info).with_detail("Description", about) }
    };
    read(&help).into_iter().map(describe).collect()
}

/// In an empty folder it sees neither a project nor an external plugin.
fn ask(kubebuilder: &Path) -> Result<String> {
    let empty = tempfile::tempdir()?;
    let mut command = Command::new(kubebuilder);
    program::ask(
        command.arg("--help").current_dir(&empty).env("EXTERNAL_PLUGINS_PATH", empty.path()),
    )
}

fn read(help: &str) -> Vec<(Key, String)> {
    let known = || KNOWN.iter().filter_map(|(key, shown)| Some((Key::parse(key).ok()?, *shown)));
    let rows = help.lines().filter_map(|line| {
        let (word, about) = line.trim().split_once(' ')?;
        let key = Key::parse(word).ok().filter(|key| key.version.is_some())?;
        Some((key, about.trim()))
    });
    let mut has_full_names = false;
    let mut plugins = Vec::new();
    for (key, about) in rows {
        // Older versions print full keys, and a column of project versions.
        if key.name.ends_with(".kubebuilder.io") {
            has_full_names = true;
            plugins.push((key, String::new()));
            continue;
        }
        let same = known().find(|(own, _)| own.short().name == key.name);
        let name = same.map_or_else(|| format!("{}.kubebuilder.io", key.name), |(own, _)| own.name);
        plugins.push((Key { name, ..key }, about.into()));
    }
    let is_silent = plugins.is_empty();
    for (key, _) in known().filter(|(_, shown)| !has_full_names && (is_silent || !shown)) {
        if plugins.iter().all(|(listed, _)| *listed != key) {
            plugins.push((key, String::new()));
        }
    }
    plugins
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_programs_own_list_wins() {
        let keys =
            |help| super::read(help).iter().map(|(key, _)| key.to_string()).collect::<Vec<_>>();
        let newer =
            keys("  KEY  DESCRIPTION\n  go/v5  Default\n  lint/v1-beta  Lints\n  see a/b here\n");
        assert_eq!(newer[..2], ["go.kubebuilder.io/v5", "lint.kubebuilder.io/v1-beta"]);
        assert!(!newer.contains(&"go.kubebuilder.io/v4".into()));
        assert_eq!(keys("   go.kubebuilder.io/v3 |   2, 3\n"), ["go.kubebuilder.io/v3"]);
        assert_eq!(keys("").len(), super::KNOWN.len());
    }
}
