//! The user's own plugins: add, upgrade, rollback and remove.

use std::collections::HashSet;
use std::path::Path;

use plugin_core::{Error, Metadata, Result, code};
use plugin_resolve::Key;

use crate::files::{self, At};
use crate::pipeline::{Pipeline, Source, State, User};
use crate::source::{Kind, Wanted};
use crate::store::{Depth, Link};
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
        self.add_all(std::slice::from_ref(source))?.into_only()
    }

    /// As [`add`](Self::add), for several packages, which are fetched in parallel. One that fails holds up no other.
    ///
    /// # Errors
    /// If the store can't be read or locked.
    pub fn add_all(&self, sources: &[PackageSource]) -> Result<Report> {
        self.begin();
        let state = State::read(self, None)?;
        self.install(&state, sources.iter().map(|source| self.source_of(source, &state)).collect())
    }

    /// Moves the package called `name`, or every one, to the newest version in its index. A
    /// [pinned](Self::set_pinned) one stays. One that fails holds up no other.
    ///
    /// # Errors
    /// If `name` is not installed, or did not come from an index.
    pub fn upgrade(&self, name: Option<&str>) -> Result<Report> {
        self.begin();
        let (state, pins) = (State::read(self, None)?, self.store.pins()?);
        let packages = name.map_or_else(|| self.installed(), |name| Ok(vec![self.find(name)?]))?;
        let used: HashSet<_> = packages.iter().filter_map(Package::index).collect();
        self.indexes().refresh(|index| used.contains(index.name()))?;
        let lost = state.all().filter(|linked| linked.package.is_none() && name.is_none());
        let mut sources: Vec<_> = lost.map(|linked| Err(lost_package(&linked.link))).collect();
        for package in packages {
            let (own, seat) = (package.name(), package.seat());
            let Some(index) = package.index() else {
                let message = format!(
                    "`{own}` came from {}, not from an index; `add` a newer file to upgrade it",
                    package.uri()
                );
                if name.is_some() {
                    return Err(Error::new(message));
                }
                self.observer.warn(&message);
                continue;
            };
            if pins.contains(&seat) {
                self.observer.warn(&format!(
                    "`{own}` is pinned, so it is not upgraded; `unpin {seat}` lets it move"
                ));
                sources.push(Ok(Source::Stored(package.into())));
                continue;
            }
            // Projects name a versioned folder's seat, so an upgrade stays within it.
            let newest = self.select_wanted(&Wanted {
                index: Some(index.into()),
                key: seat.parse().unwrap_or_else(|_| Key::any(own)),
            });
            sources.push(
                match newest.map_err(|error| error.at(format_args!("can't upgrade `{own}`"))) {
                    Ok(newest)
                        if package.version() > Some(newest.version())
                            || package.version() == Some(newest.version())
                                && self.key.is_none() =>
                    {
                        Ok(Source::Stored(package.into()))
                    }
                    newest => newest.map(|newest| Source::Release(newest.into(), None)),
                },
            );
        }
        self.install(&state, sources)
    }

    /// Goes back to the version that the last add, upgrade or rollback replaced. It needs no network.
    ///
    /// # Errors
    /// If `name` is not installed, or has no earlier version.
    pub fn rollback(&self, name: &str) -> Result<PackageChange> {
        self.begin();
        let current = self.find(name)?;
        let earlier = self.store.history(&current.seat())?.into_iter().find(|id| *id != current.id);
        let package =
            earlier.map(|id| self.store.package(current.name(), &id)).transpose()?.flatten();
        let none = || {
            Error::new(format!("`{name}` has no earlier version here; `add` the one that you want"))
        };
        let package =
            package.filter(|package| package.damage(Depth::Contents).is_none()).ok_or_else(none)?;
        self.install(&State::read(self, None)?, vec![Ok(Source::Stored(package.into()))])?
            .into_only()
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
        locked.collect_garbage().and_then(|()| self.update_shims(Vec::new()))
    }

    /// Deletes the packages whose links something else has removed.
    ///
    /// # Errors
    /// If the store can't be changed.
    pub fn remove_unused_packages(&self) -> Result<()> {
        match self.dry_run || !self.store.path("packages").exists() {
            true => Ok(()),
            false => self.store.lock()?.collect_garbage(),
        }
    }

    pub(crate) fn user_links(&self) -> Result<Vec<Link>> {
        self.store.links(&self.store.user_dirs())
    }

    /// The user's package of this name, or the one that holds a plugin of this name.
    pub(crate) fn find(&self, name: &str) -> Result<Package> {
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
        let links = self.user_links().unwrap_or_default();
        if let Some(link) = links.iter().find(|link| link.name == name) {
            return lost_package(link);
        }
        let installed = self.installed().unwrap_or_default();
        let names = installed.iter().map(Package::name).collect::<Vec<_>>().join(", ");
        let there = if names.is_empty() { String::new() } else { format!("; these are: {names}") };
        Error::coded(code::NOT_FOUND, format!("no package called `{name}` is installed{there}"))
    }

    pub(crate) fn install(&self, state: &State, sources: Vec<Result<Source>>) -> Result<Report> {
        Pipeline { installer: self, owner: &User, state }.run(sources)
    }

    fn source_of(&self, PackageSource(kind): &PackageSource, state: &State) -> Result<Source> {
        let manifest = |path: &Path, copy| {
            let release = Release::read(path, "", path.parent().unwrap_or(path), &self.limits)?;
            Ok(Source::Release(
                release.ok_or_else(|| Error::new("the manifest is gone"))?.into(),
                copy,
            ))
        };
        match kind {
            Kind::Entry(wanted) => self.entry_source(wanted, state),
            Kind::Registry(reference) => {
                let release = self.select_in_registry(reference, None)?;
                match reference.selector {
                    Some(_) => Ok(Source::Release(release.into(), None)),
                    None => self.installed_or(&Key::any(&release.name), release, state),
                }
            }
            Kind::Url { url, sha256 } => Ok(Source::Direct(url.clone(), Some(sha256.clone()))),
            Kind::Carried { manifest: path, archive } => manifest(
                &files::resolve_parent(path)?,
                Some(files::path_text(&files::resolve_parent(archive)?)?.into()),
            ),
            Kind::File { path, sha256 } => match files::resolve_parent(path)? {
                path if path.extension().is_some_and(|end| end == "yaml" || end == "yml") => {
                    manifest(&path, None)
                }
                path => Ok(Source::Direct(files::path_text(&path)?.into(), sha256.clone())),
            },
        }
    }

    fn entry_source(&self, wanted: &Wanted, state: &State) -> Result<Source> {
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
        self.installed_or(&wanted.key, release, state)
    }

    /// What is installed stays if it fits, even though there is a newer version.
    fn installed_or(&self, key: &Key, release: Release, state: &State) -> Result<Source> {
        // `1.0.0` allows `1.0.0+build.2`, but is that very version where the index lists it.
        let exact = key.exact_version().filter(|exact| *exact == release.version());
        let is_enough = |current: &Package| {
            current.index() == Some(release.index())
                && exact.is_none_or(|exact| current.version() == Some(exact))
                && current.version().is_some_and(|version| key.allows(version))
        };
        let is_native = self.platform == crate::Platform::current();
        let Some(current) =
            state.packages(&release.name).filter(|own| is_native && is_enough(own)).last().cloned()
        else {
            return Ok(Source::Release(release.into(), None));
        };
        if current.version() < Some(release.version()) {
            let seat = self.seat(&self.draft(&release, release.build_for(&self.platform)?));
            let command =
                if seat == current.seat() { "upgrade".into() } else { format!("add {seat}") };
            self.observer.warn(&format!(
                "`{}` {} is out; `{command}` installs it",
                release.name, release.version
            ));
        }
        if self.is_intact(&current) && self.key.is_none() {
            return Ok(Source::Stored(current.into()));
        }
        let same = Wanted::exactly(
            &release.index,
            &release.name,
            current.version().unwrap_or(&release.version),
        )?;
        let help = |error: Error| {
            let cause =
                if self.is_intact(&current) { "has to be checked again" } else { "is damaged" };
            error.at(format_args!(
                "`{0}` {cause}, and `remove {0}` makes room for another version",
                release.name
            ))
        };
        Ok(Source::Release(self.select_wanted(&same).map_err(help)?.into(), None))
    }
}

/// The error for a link whose package has lost its receipt or its file.
fn lost_package(Link { name, .. }: &Link) -> Error {
    Error::coded(code::INVALID, format!("the package `{name}` is damaged; `add` it again"))
}
