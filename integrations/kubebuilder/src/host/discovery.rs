//! Reads the plugin folder as Kubebuilder does, but goes on past what makes Kubebuilder give up.

use std::path::{Path, PathBuf};
use std::{env, fs};

use plugin_core::{Error, Problem, Result};

use super::in_tree::InTree;
use crate::key::{self, Key, NAME_RULE, VERSION_RULE};

const DROPS_ALL: &str = "so Kubebuilder drops all its external plugins";
const STOPS: &str = "so Kubebuilder does not start";

/// The one folder that Kubebuilder reads.
pub(super) fn root() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let usual = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    let config = || variable("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(usual)));
    let root =
        variable("EXTERNAL_PLUGINS_PATH").or_else(|| Some(config()?.join("kubebuilder/plugins")));
    let root =
        root.ok_or_else(|| Error::new("there is no home folder; set EXTERNAL_PLUGINS_PATH"))?;
    Ok(std::path::absolute(root)?)
}

/// A file that is a plugin, or that breaks the others.
#[derive(Debug)]
pub(super) struct File {
    pub(super) path: PathBuf,
    /// The key that it takes, if it is sound by itself.
    pub(super) key: Option<Key>,
}

#[derive(Debug, Default)]
pub(super) struct Discovery {
    pub(super) files: Vec<File>,
    pub(super) problems: Vec<Problem>,
}

impl Discovery {
    pub(super) fn new(roots: &[PathBuf], in_tree: &[InTree]) -> Self {
        let mut found = Self::default();
        for root in roots {
            let is_named = env::var_os("EXTERNAL_PLUGINS_PATH")
                .is_some_and(|named| std::path::absolute(named).is_ok_and(|named| named == *root));
            if is_named && !root.exists() {
                let cause = "EXTERNAL_PLUGINS_PATH names this folder, and it does not exist";
                found
                    .problems
                    .push(Problem::warning(cause, "`add` a plugin, or unset it").with_path(root));
            } else if root.exists() && !root.is_dir() {
                let cause = "it is not a folder, so Kubebuilder finds no external plugins";
                found.problems.push(Problem::new(cause, "move it away").with_path(root));
            }
            let names = if root.is_dir() { found.folders(root) } else { Vec::new() };
            for version in names.iter().flat_map(|name| found.folders(name)).collect::<Vec<_>>() {
                for path in found.children(&version) {
                    found.judge(path, in_tree);
                }
            }
        }
        found
    }

    /// The plugins, with their keys.
    pub(super) fn plugins(&self) -> impl Iterator<Item = (&Key, &Path)> {
        self.files.iter().filter_map(|file| Some((file.key.as_ref()?, &*file.path)))
    }

    fn children(&mut self, dir: &Path) -> Vec<PathBuf> {
        let read = fs::read_dir(dir).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<_> = read.unwrap_or_else(|error| {
            let cause = format_args!("it can't be read ({error}), {DROPS_ALL}");
            self.problems.push(Problem::new(cause, "correct its permissions").with_path(dir));
            Vec::new()
        });
        paths.sort();
        paths
    }

    fn folders(&mut self, dir: &Path) -> Vec<PathBuf> {
        let mut paths = self.children(dir);
        paths.retain(|path| path.is_dir());
        for link in paths.iter().filter(|path| path.is_symlink()) {
            let cause = "it is a link to a folder, which Kubebuilder passes over";
            let remedy = "make it a real folder, and link the plugin's file";
            self.problems.push(Problem::warning(cause, remedy).with_path(link));
        }
        paths.retain(|path| !path.is_symlink());
        paths
    }

    fn judge(&mut self, path: PathBuf, in_tree: &[InTree]) {
        let mut parts = path.iter().rev().map(|part| part.to_string_lossy());
        let [file, folder, name] = [(); 3].map(|()| parts.next().unwrap_or_default());
        if file != name && file.split('.').next() != Some(&name) && !file.starts_with('.') {
            return;
        }
        let key = Key { name: name.to_string(), version: key::version(&folder) };
        let twin = self
            .plugins()
            .find(|(other, _)| **other == key)
            .map(|(_, twin)| twin.display().to_string());
        let fault = if file.starts_with('.') {
            Some((format!("its name starts with a dot, {DROPS_ALL}"), "delete it".into()))
        } else if !is_executable(&path) {
            let remedy = "`chmod +x` it if it is the plugin, or else give it another name";
            Some((
                format!("it is named like its plugin and is not executable, {DROPS_ALL}"),
                remedy.into(),
            ))
        } else if key.version.is_none() {
            Some((
                format!("`{folder}` is not a version, {DROPS_ALL}"),
                format!("rename that folder: {VERSION_RULE}"),
            ))
        } else if !key::is_name(&name) {
            Some((
                format!("`{name}` is not a plugin's name, {STOPS}"),
                format!("rename it and its folder: {NAME_RULE}"),
            ))
        } else if in_tree.iter().any(|own| own.key == key) {
            Some((format!("`{key}` is built in too, {STOPS}"), "remove it".into()))
        } else {
            twin.map(|twin| {
                (format!("{twin} is `{key}` too, {STOPS}"), "remove one of them".into())
            })
        };
        let is_sound = fault.is_none();
        let fault = fault.or_else(|| {
            let cause = "it is a folder or a broken link, so the plugin can't run";
            (!path.is_file()).then(|| (cause.into(), "remove it, and add it again".into()))
        });
        self.problems
            .extend(fault.map(|(cause, remedy)| Problem::new(cause, remedy).with_path(&path)));
        self.files.push(File { key: is_sound.then_some(key), path });
    }
}

/// Kubebuilder does not follow a link for this.
fn is_executable(_path: &Path) -> bool {
    #[cfg(unix)]
    return _path
        .symlink_metadata()
        .is_ok_and(|about| std::os::unix::fs::MetadataExt::mode(&about) & 0o111 != 0);
    #[cfg(not(unix))]
    true
}
