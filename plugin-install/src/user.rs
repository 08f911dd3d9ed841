//! The user's own plugins: add, upgrade, rollback and remove.

use std::path::Path;

use plugin_core::{Delivery, Error, Metadata, Result, code};
use plugin_resolve::Key;

use crate::files::{self, At};
use crate::source::{Kind, Wanted};
use crate::staging::{Staged, release_id};
use crate::store::{Link, Locked, Receipt};
use crate::{Installer, Package, PackageChange, PackageSource, Release, Report};

/// # The user's plugins
impl Installer {
    /// The user's packages, by name.
    ///
    /// # Errors
    /// If the link folders can't be read.
    pub fn installed(&self) -> Result<Vec<Package>> {
        let mut packages: Vec<_> =
            self.user_links()?.iter().filter_map(|link| self.store.linked(link).ok()?).collect();
        packages.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(packages)
    }

    /// Installs a package for the user. Adding it again is a success, and changes nothing; to get a newer
    /// version, ask for it or [`upgrade`](Self::upgrade).
    ///
    /// # Errors
    /// If it can't be found, fetched or verified, or its name is taken. Nothing has then changed.
    pub fn add(&self, source: &PackageSource) -> Result<PackageChange> {
        self.begin();
        match &source.0 {
            Kind::Entry(wanted) => self.add_entry(wanted),
            Kind::Url { url, sha256 } if self.dry_run => {
                self.foresee(self.direct_draft(url, sha256), String::new())
            }
            Kind::Url { url, sha256 } => self.install(|| self.stage_direct(url, Some(sha256))),
            Kind::File { path, sha256 } => {
                let path = files::resolve_parent(path)?;
                if path.extension().is_some_and(|end| end == "yaml" || end == "yml") {
                    let release =
                        Release::read(&path, "", path.parent().unwrap_or(&path), &self.limits)?;
                    return self.install_release(
                        &release.ok_or_else(|| Error::new("the manifest is gone"))?,
                    );
                }
                let path = files::path_text(&path)?;
                self.install(|| self.stage_direct(path, sha256.as_deref()))
            }
        }
    }

    /// Moves the package called `name`, or every one, to the newest version in its index. One that fails
    /// holds up no other.
    ///
    /// # Errors
    /// If `name` is not installed, or did not come from an index.
    pub fn upgrade(&self, name: Option<&str>) -> Result<Report> {
        self.begin();
        let packages = name.map_or_else(|| self.installed(), |name| Ok(vec![self.find(name)?]))?;
        self.indexes().refresh(|index| {
            packages.iter().any(|package| package.index() == Some(index.name()))
        })?;
        let mut report = Report::default();
        for package in packages {
            let Some(index) = package.index() else {
                let message = format!(
                    "`{}` came from {}, not from an index; `add` a newer file to upgrade it",
                    package.name(),
                    package.uri()
                );
                if name.is_some() {
                    return Err(Error::new(message));
                }
                self.observer.warn(&message);
                continue;
            };
            let newest = self.select_wanted(&Wanted {
                index: Some(index.into()),
                // Projects name a versioned folder's seat, so an upgrade stays within it.
                key: package.seat().parse().unwrap_or_else(|_| Key::any(package.name())),
            });
            let newest = newest
                .map_err(|error| error.at(format_args!("can't upgrade `{}`", package.name())));
            report.push(newest.and_then(|newest| {
                match package.version() < Some(newest.version()) {
                    true => self.install_release(&newest),
                    false => Ok(PackageChange::new(package.clone(), Some(&package))),
                }
            }));
        }
        Ok(report)
    }

    /// Goes back to the version that the last add, upgrade or rollback replaced. It needs no network.
    ///
    /// # Errors
    /// If `name` is not installed, or has no earlier version.
    pub fn rollback(&self, name: &str) -> Result<PackageChange> {
        self.install(|| {
            let current = self.find(name)?;
            let earlier =
                self.store.history(&current.seat())?.into_iter().find(|id| *id != current.id);
            let package =
                earlier.map(|id| self.store.package(current.name(), &id)).transpose()?.flatten();
            let none = || {
                Error::new(format!(
                    "`{name}` has no earlier version here; `add` the one that you want"
                ))
            };
            Ok(Staged { package: package.ok_or_else(none)?, _stage: None })
        })
    }

    /// Removes the user's package of exactly this name, with the version kept for a rollback.
    ///
    /// # Errors
    /// If it is not installed.
    pub fn remove(&self, name: &str) -> Result<()> {
        let locked = (!self.dry_run).then(|| self.store.lock()).transpose()?;
        let links: Vec<_> =
            self.user_links()?.into_iter().filter(|link| link.name == name).collect();
        if links.is_empty() {
            return Err(self.not_installed(name));
        }
        let Some(locked) = locked else { return Ok(()) };
        links.iter().try_for_each(|link| files::remove(&link.path).at(&link.path))?;
        locked.collect_garbage()
    }

    // Not public API. Deletes the packages whose links something else has removed.
    #[doc(hidden)]
    pub fn __remove_unused(&self) -> Result<()> {
        match self.dry_run || !self.store.path("packages").exists() {
            true => Ok(()),
            false => self.store.lock()?.collect_garbage(),
        }
    }

    pub(crate) fn user_links(&self) -> Result<Vec<Link>> {
        self.store.links(&self.store.user_dirs())
    }

    pub(crate) fn current(&self, seat: &str, links: &[Link]) -> Result<Option<Package>> {
        links
            .iter()
            .find(|link| link.seat() == seat)
            .map_or(Ok(None), |link| self.store.linked(link))
    }

    /// The user's package of this name, or the one that holds a plugin of this name.
    fn find(&self, name: &str) -> Result<Package> {
        let mut packages = self.installed()?;
        let is_named = |package: &Package| {
            name == package.name()
                || name == package.seat()
                || package
                    .index()
                    .is_some_and(|index| name == format!("{index}/{}", package.name()))
        };
        let holds = |package: &Package| {
            package.receipt.plugins.iter().any(|plugin| Key::any(name).fits(plugin))
        };
        let is_exact = packages.iter().any(is_named);
        packages.retain(|package| if is_exact { is_named(package) } else { holds(package) });
        if packages.len() > 1 {
            let names = packages.iter().map(Package::seat).collect::<Vec<_>>().join("` or `");
            return Err(Error::coded(
                code::AMBIGUOUS,
                format!("`{name}` is in several packages; choose `{names}`"),
            ));
        }
        packages.pop().ok_or_else(|| self.not_installed(name))
    }

    fn not_installed(&self, name: &str) -> Error {
        if self.builder.clone().without_dirs().build().get(name).is_some_and(Metadata::is_builtin) {
            return Error::coded(
                code::BUILTIN,
                format!("`{name}` is built in, and changes only with {}", self.settings.host()),
            );
        }
        let installed = self.installed().unwrap_or_default();
        let names = installed.iter().map(Package::name).collect::<Vec<_>>().join(", ");
        let there = if names.is_empty() { String::new() } else { format!("; these are: {names}") };
        Error::coded(code::NOT_FOUND, format!("no package called `{name}` is installed{there}"))
    }

    fn add_entry(&self, wanted: &Wanted) -> Result<PackageChange> {
        let release = self.select_wanted(wanted).map_err(|error| {
            match self.not_installed(wanted.key.name()) {
                builtin
                    if builtin.code() == Some(code::BUILTIN)
                        && error.code() == Some(code::NOT_FOUND) =>
                {
                    builtin
                }
                _ => error,
            }
        })?;
        // `1.0.0` allows `1.0.0+build.2`, but is that very version where the index lists it.
        let exact = wanted.key.exact_version().filter(|exact| *exact == release.version());
        let is_enough = |current: &Package| {
            current.index() == Some(release.index())
                && exact.is_none_or(|exact| current.version() == Some(exact))
                && current.version().is_some_and(|version| wanted.key.allows(version))
        };
        let is_native = self.platform == crate::Platform::current();
        let installed = self.installed()?.into_iter();
        match installed.filter(|own| is_native && own.name() == release.name).rfind(is_enough) {
            Some(current) => {
                if current.version() < Some(release.version()) {
                    let seat = self.seat(&self.draft(&release, release.build_for(&self.platform)?));
                    let command = if seat == current.seat() {
                        "upgrade".into()
                    } else {
                        format!("add {seat}")
                    };
                    self.observer.warn(&format!(
                        "`{}` {} is out; `{command}` installs it",
                        release.name, release.version
                    ));
                }
                // Adding a module again is how it is granted what it still lacks.
                match current.delivery() {
                    Delivery::Wasm => {
                        self.install(|| Ok(Staged { package: current.clone(), _stage: None }))
                    }
                    _ => Ok(PackageChange::new(current.clone(), Some(&current))),
                }
            }
            None => self.install_release(&release),
        }
    }

    fn install_release(&self, release: &Release) -> Result<PackageChange> {
        let build = release.build_for(&self.platform)?;
        let mut draft = self.draft(release, build);
        if self.dry_run {
            return self.foresee(draft, release_id(release, build));
        }
        // What can be refused before the download is. A guess that it is a command may prove wrong.
        if release.annotations == Default::default() {
            draft.plugins.clear();
        }
        self.check_host(&draft)?;
        let same_name: Vec<_> =
            self.user_links()?.into_iter().filter(|link| link.name == release.name).collect();
        self.check_neighbours(&draft, Path::new(""), &same_name)?;
        self.install(|| self.stage(release))
    }

    /// A dry run's answer.
    fn foresee(&self, receipt: Receipt, id: String) -> Result<PackageChange> {
        let (links, path) = (self.user_links()?, self.link_path(&receipt, None));
        self.check_host(&receipt)?;
        self.check_neighbours(&receipt, &path, &links)?;
        let current = self.current(&self.seat(&receipt), &links)?;
        if current.is_none() {
            self.check_other_sources(&receipt)?;
        }
        let dir = self.store.package_dir(&receipt.name, &id);
        Ok(PackageChange::new(Package { receipt, id, dir, link: Some(path) }, current.as_ref()))
    }

    fn install(&self, stage: impl Fn() -> Result<Staged>) -> Result<PackageChange> {
        loop {
            let Staged { package, _stage } = stage()?;
            let foreseen = self.foresee(package.receipt.clone(), package.id.clone())?;
            let current = self.current(&self.seat(&package.receipt), &self.user_links()?)?;
            let granted = self.authorize(&package, current.as_ref())?;
            if self.dry_run {
                return Ok(foreseen);
            }
            let locked = self.store.lock()?;
            // It was in the store, and another process has since collected it.
            if !package.file().is_file() {
                continue;
            }
            let (links, path) = (self.user_links()?, self.link_path(&package.receipt, None));
            self.check_neighbours(&package.receipt, &path, &links)?;
            self.record_profile(&locked)?;
            self.record_consent(&locked, &package, &path, granted)?;
            let change = self.switch(&locked, &package, &path, &links)?;
            self.tidy(&locked);
            return Ok(change);
        }
    }

    /// Publishes a package and links it among the user's, keeping what it replaces for a rollback.
    pub(crate) fn switch(
        &self,
        locked: &Locked<'_>,
        staged: &Package,
        path: &Path,
        links: &[Link],
    ) -> Result<PackageChange> {
        let seat = self.seat(&staged.receipt);
        let (current, package) = (self.current(&seat, links)?, locked.publish(staged)?);
        if let Some(link) = links.iter().find(|link| link.seat() == seat && link.id != package.id) {
            locked.remember(link)?;
        }
        Ok(PackageChange::new(locked.link(&package, path, links)?, current.as_ref()))
    }

    /// The change is made by now, so a failure to clean up is no failure of it.
    pub(crate) fn tidy(&self, locked: &Locked<'_>) {
        if let Err(error) = locked.collect_garbage() {
            self.observer.warn(&format!("old packages were not deleted: {error:#}"));
        }
    }
}
