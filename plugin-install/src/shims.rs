//! Shims: what a host such as kubectl finds on `PATH` in place of the commands themselves.
//!
//! There is one for each command of the user's and of any project's, and all are the same script. It has the
//! manager pick the version for the current folder. A host that knows nothing of projects thus runs their plugins.
//!
//! A host with a versioned folder finds its plugins there. Its one shim has its own name, and fetches what the project
//! declares before the host runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use plugin_core::{Error, Result};
use plugin_registry_input::layout;

use crate::files::{self, At, name_of};
use crate::{Installer, Project};

/// The script that each shim is a link to, or on Windows a copy of.
const SCRIPT: &str = ".shim";

const ENDING: &str = if cfg!(windows) { ".cmd" } else { "" };

/// # Commands on `PATH`
impl Installer {
    /// Fills the folder of shims, and returns it. Each shim is the program `script`, which finds the command to
    /// run with [`command_for`](Self::command_for). What `project` declares gets one even before it is installed.
    ///
    /// # Errors
    /// If the folder can't be written, or what the project declares can't be read.
    pub fn write_shims(&self, script: &str, project: Option<&Project>) -> Result<PathBuf> {
        let dir = layout::shims(self.user_store.home.root());
        if self.dry_run {
            return Ok(dir);
        }
        files::make_dirs(&dir).at(&dir)?;
        if !files::read_text(&dir.join(SCRIPT), 1 << 20)
            .is_ok_and(|old| old.as_deref() == Some(script))
        {
            files::replace_with(&dir.join(SCRIPT), &dir, &mut script.as_bytes(), Some(0o755))?;
            files::children(&dir)?
                .iter()
                .filter(|shim| cfg!(windows) && !shim.ends_with(SCRIPT))
                .try_for_each(remove_shim)?;
        }
        let declared = project.map(|project| self.declared_commands(project)).transpose()?;
        self.update_shims(declared.unwrap_or_default()).map(|()| dir)
    }

    /// The file that the shim called `name` stands for: the project's version if it declares that command, and else
    /// the user's. A declared one is installed first, as by [`ensure`](Self::ensure).
    ///
    /// # Errors
    /// If the project's version can't be installed. No other ever takes its place.
    pub fn command_for(&self, name: &str, project: Option<&Project>) -> Result<Option<PathBuf>> {
        if self.store.versioned.is_some() {
            return project.map(|project| self.ensure(project)).transpose().map(|_| None);
        }
        let (host, file) = (self.settings.host(), format!("{name}{ENDING}"));
        let command = file.replacen(&format!("{host}_complete-"), &format!("{host}-"), 1);
        let own = Some(self.user_store.home.bin().join(&file)).filter(|file| file.is_file());
        let Some(project) = project else { return Ok(own) };
        if !self.declared_commands(project)?.contains(&command) {
            return Ok(own);
        } else if command == file {
            self.ensure(project)?;
        } else if !self.is_synced(project)? {
            return Err(Error::new("the project's plugins are not installed yet; run `sync`"));
        }
        let dir = self.store.project_dir(project.root());
        // Without a link of that name, the declared package is no command.
        Ok(if dir.join(&command).is_file() { Some(dir.join(file)) } else { own })
    }

    fn declared_commands(&self, project: &Project) -> Result<Vec<String>> {
        let file = |package: String| {
            self.settings.command_style().file_name(self.settings.host(), &package) + ENDING
        };
        Ok(self.declared_packages(project)?.into_iter().map(file).collect())
    }

    /// Gives each command a shim, if shims are in use, and removes those of commands that are gone.
    pub(crate) fn update_shims(&self, more: Vec<String>) -> Result<()> {
        let (store, dir) = (&self.user_store, layout::shims(self.user_store.home.root()));
        if !dir.join(SCRIPT).is_file() {
            return Ok(());
        }
        let mut wanted = match self.store.versioned {
            Some(_) => BTreeSet::from([format!("{}{ENDING}", self.settings.host())]),
            None => BTreeSet::from_iter(more),
        };
        wanted.extend(files::children(&store.home.bin())?.iter().map(|file| name_of(file)));
        for link in store.all_links(&files::children(&store.path("projects"))?)? {
            let is_command = link.is_helper()
                || store
                    .linked(&link)?
                    .is_some_and(|it| it.delivery() == plugin_core::Delivery::Command);
            wanted.extend(is_command.then(|| name_of(&link.path)));
        }
        for shim in files::children(&dir)?.iter().filter(|shim| !name_of(shim).starts_with('.')) {
            if !wanted.remove(&name_of(shim)) {
                remove_shim(shim)?;
            }
        }
        for shim in wanted
            .iter()
            .filter(|name| !name.starts_with('.') && !name.contains(['/', '\\']))
            .map(|name| dir.join(name))
        {
            let made = if cfg!(windows) {
                std::fs::copy(dir.join(SCRIPT), &shim).map(drop)
            } else {
                files::symlink(Path::new(SCRIPT), &shim)
            };
            // Another shell may have made it meanwhile.
            made.or_else(|error| if shim.exists() { Ok(()) } else { Err(error) }).at(&shim)?;
        }
        Ok(())
    }
}

fn remove_shim(path: impl AsRef<Path>) -> Result<()> {
    files::remove(path.as_ref()).at(path.as_ref())
}
