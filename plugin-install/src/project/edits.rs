//! Adding a plugin to a project, and taking one out.

use plugin_core::{Error, Result, code};

use super::sync::Occasion;
use super::{Declaration, LockPolicy, Project, lock};
use crate::files::{self, At};
use crate::source::{Kind, Wanted};
use crate::{Installer, PackageSource, Report};

/// # Projects
impl Installer {
    /// Declares a plugin in a project's `plugins.toml`, and syncs. The file changes only if that plugin installs,
    /// and keeps its comments.
    ///
    /// A package that is declared already, under any of its names, keeps the index or the requirement that
    /// `declaration` leaves out. A new one with no requirement gets `^` and its newest version.
    ///
    /// # Errors
    /// As [`select`](Self::select) and [`sync`](Self::sync), or if the project's declarations are the host's own.
    pub fn declare(&self, project: &Project, declaration: &Declaration) -> Result<Report> {
        self.declare_all(project, std::slice::from_ref(declaration))
    }

    /// What a project would declare for `source`. A registry is asked for the package's name. A file or a URL can't
    /// be declared, and gives `None`.
    ///
    /// # Errors
    /// As [`select`](Self::select).
    pub fn declaration_for(&self, source: &PackageSource) -> Result<Option<Declaration>> {
        let Kind::Registry(reference) = &source.0 else { return Ok(source.declaration()) };
        let crate::Release { index, name, version, .. } =
            self.select_in_registry(reference, None)?;
        let wanted = match reference.selector {
            Some(_) => Wanted::exactly(&index, &name, &version)?,
            None => Wanted { index: Some(index), key: name.parse()? },
        };
        Ok(Some(Declaration(wanted, Vec::new())))
    }

    /// As [`declare`](Self::declare), for several plugins.
    ///
    /// # Errors
    /// As [`declare`](Self::declare).
    pub fn declare_all(&self, project: &Project, declarations: &[Declaration]) -> Result<Report> {
        if project.document.is_none() {
            return Err(Error::new(
                "this project's plugins are declared in its own configuration; add it there, then `sync`",
            ));
        }
        self.begin();
        let (pins, mut project, mut edits) =
            (self.read_lock(project)?.unwrap_or_default(), project.clone(), Vec::new());
        let mut named = Vec::new();
        let package_of = |name: &str| lock::find(&pins, name).map(|pin| pin.package);
        for declaration in declarations {
            let (name, package) = (declaration.name(), package_of(declaration.name()));
            let is_its_package =
                |old: &&Declaration| package.is_some() && package_of(old.name()) == package;
            let declared = || project.declarations.iter();
            let old = declared()
                .find(|old| old.name() == name)
                .or_else(|| declared().find(is_its_package));
            let new = match old {
                Some(old) => declaration.over(old)?,
                None if declaration.0.key.has_version() => declaration.clone(),
                None => {
                    let key = format!("{name}@^{}", self.select_wanted(&declaration.0)?.version)
                        .parse()?;
                    Declaration(Wanted { key, ..declaration.0.clone() }, Vec::new())
                }
            };
            named.push(new.clone());
            if old != Some(&new) {
                project.declarations.retain(|other| other.name() != new.name());
                project.declarations.push(new.clone());
                edits.push(new);
            }
        }
        // The user has typed these, which is their consent.
        let typed = declarations.iter().filter_map(|it| it.0.registry());
        self.work().agreed.extend(typed.map(Into::into));
        self.sync_asking(
            &project,
            &LockPolicy::Fill,
            Occasion::Declaring { named: &named, edits: &edits },
        )
    }

    /// Takes a declaration out of a project and its lock, or by a package's name all that want that package.
    /// The package is unlinked once none does.
    ///
    /// # Errors
    /// If the project does not have it, or its declarations are the host's own.
    pub fn undeclare(&self, project: &Project, name: &str) -> Result<()> {
        if project.document.is_none() || project.implied.iter().any(|implied| implied == name) {
            return Err(Error::new(format!(
                "`{name}` is declared in the project's configuration; take it out there, then `sync`"
            )));
        }
        let is_locked = self.read_lock(project)?.iter().flatten().any(|pin| pin.package == name);
        let links = || self.store.links(&[self.store.project_dir(&project.root)]);
        if !is_locked && !project.declares(name) && links()?.iter().all(|link| link.name != name) {
            return Err(Error::coded(
                code::NOT_FOUND,
                format!("the project does not declare `{name}`"),
            ));
        } else if self.dry_run {
            return Ok(());
        }
        let (dir, _turn) = self.take_turn(project, true)?;
        let (mut project, mut pins) =
            (project.clone(), self.read_lock(project)?.unwrap_or_default());
        let was_synced = self.is_synced(&project)?;
        let gone: Vec<_> =
            pins.extract_if(.., |pin| pin.package == name || pin.name == name).collect();
        for name in gone.iter().map(|pin| &*pin.name).chain([name]) {
            project.declarations.retain(|other| other.name() != name);
            project.document.iter_mut().try_for_each(|document| document.remove(name))?;
        }
        super::sync::write_files(&project, Some(&pins), project.document.as_ref())?;
        let locked = self.store.lock()?;
        let package = gone.first().map_or(name, |pin| &pin.package);
        if pins.iter().all(|pin| pin.package != package) {
            for link in links()?.iter().filter(|link| link.name == package) {
                files::remove(&link.path).at(&link.path)?;
            }
        }
        if was_synced {
            self.mark_synced(&locked, &project, &pins, &dir)?;
        }
        self.tidy(&locked);
        Ok(())
    }
}
