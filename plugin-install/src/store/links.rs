//! Making links. One is made under a hidden name and then renamed, so a crash leaves the old one or the new.

use std::fs;
use std::path::{Component, Path, PathBuf};

use plugin_core::Result;
use plugin_registry_input::layout::TEXT_LINK;

use super::{Locked, Package};
use crate::files::{self, At, invalid, name_of};

/// The name of a link until it is renamed into place. The registry passes over hidden files.
const FRESH_LINK: &str = ".plugin-link";

impl Locked<'_> {
    /// Points `path` at one of a package's files.
    pub(crate) fn link(&self, file: &Path, path: &Path) -> Result<()> {
        let dir = path.parent().unwrap_or(path);
        files::make_dirs(dir).at(dir)?;
        self.store.versioned.iter().try_for_each(|root| self.remember_root(root))?;
        // Kubebuilder fails on any hidden file in a version's folder.
        let (fresh, target) = (
            self.store.versioned.as_deref().unwrap_or(dir).join(FRESH_LINK),
            self.target(dir, file),
        );
        files::remove(&fresh).at(path)?;
        // The host of a versioned folder runs what is there itself, and would not understand a text file.
        if cfg!(windows) && self.store.versioned.is_none() {
            return files::replace(path, &text_link(&target)?, dir);
        }
        files::symlink(&target, &fresh).and_then(|()| fs::rename(&fresh, path)).at(path)
    }

    /// Links a command's completion helper beside the command's own link, if the package has one.
    pub(crate) fn link_helper(&self, package: &Package, host: &str) -> Result<()> {
        let Some(link) = package.link().filter(|_| self.store.versioned.is_none()) else {
            return Ok(());
        };
        let name = name_of(link).replacen(&format!("{host}-"), &format!("{host}_complete-"), 1);
        let stem =
            |file: &Path| file.file_stem().unwrap_or_default().to_string_lossy().replace('-', "_");
        let folders = [package.file().with_file_name(""), package.dir()]
            .map(|folder| files::children(&folder).unwrap_or_default());
        let helper = folders
            .concat()
            .into_iter()
            .find(|file| stem(file) == stem(name.as_ref()) && file.is_file());
        let path = link.with_file_name(name);
        let is_free = self.store.link(&path).map_or(path.symlink_metadata().is_err(), |old| {
            old.is_helper() && old.id != package.id
        });
        let Some(helper) = helper.filter(|_| is_free) else { return Ok(()) };
        helper
            .metadata()
            .and_then(|about| files::set_mode(&helper, files::mode(&about) | 0o111))
            .at(&helper)?;
        self.link(&helper, &path)
    }

    /// A relative path where that is sound, so that a home can be moved or copied into an image.
    fn target(&self, dir: &Path, file: &Path) -> PathBuf {
        let home = self.store.flat.as_deref().unwrap_or(self.store.home.root());
        let relative = || {
            let depth = dir
                .canonicalize()
                .ok()?
                .strip_prefix(home.canonicalize().ok()?)
                .ok()?
                .components()
                .count();
            Some(
                std::iter::repeat_n(Component::ParentDir, depth)
                    .chain(file.strip_prefix(home).ok()?.components())
                    .collect(),
            )
        };
        relative().unwrap_or_else(|| file.into())
    }
}

/// A link for Windows. It is also a batch file that runs its target.
fn text_link(target: &Path) -> Result<String> {
    let (text, folder) =
        (files::path_text(target)?, if target.is_relative() { "%~dp0" } else { "" });
    if text.contains(|c: char| c.is_control() || "%\"".contains(c)) {
        return Err(invalid(format_args!(
            "`{text}` can't be linked on Windows, since it has a `%` or a quote; rename it"
        )));
    }
    let python = if target.extension().is_some_and(|end| end.eq_ignore_ascii_case("py")) {
        "python "
    } else {
        ""
    };
    Ok(format!("{TEXT_LINK}{text}\r\n@{python}\"{folder}{text}\" %*\r\n"))
}
