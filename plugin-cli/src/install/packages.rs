//! Installed packages among a registry's files: they are listed with their receipts, and removed whole.

use std::cell::OnceCell;
use std::path::Path;

use plugin_core::{Error, Metadata, Problem, Result};
use plugin_host::{Artifact, Change, Listed, Plan};
use plugin_install::{Installer, Package, Project};
use plugin_registry::Origin;

use crate::args::Options;
use crate::console;
use crate::target::Target;

/// Tells which of a target's files are packages. Its installer is made at the first link.
#[derive(Default)]
pub(crate) struct Packages(OnceCell<Option<Installer>>);

impl Packages {
    fn installer(&self, target: &Target<'_>) -> Option<&Installer> {
        self.0.get_or_init(|| target.installer(&Options::default()).ok()).as_ref()
    }

    /// The package behind a file, and the installer of its folder.
    fn at(&self, target: &Target<'_>, link: &Path) -> Option<(Installer, Package)> {
        let mut installer = link.is_symlink().then(|| self.installer(target))??.clone();
        if target.folders.is_some() && !target.request.dirs().is_empty() {
            installer = installer.with_dir(link.parent()?);
        }
        installer.__package_at(link).map(|package| (installer, package))
    }

    /// Adds the receipt of the package at `path`, and says whether there is one.
    pub(crate) fn annotate(&self, target: &Target<'_>, listed: &mut Listed, path: &Path) -> bool {
        let Some((_, package)) = self.at(target, path) else { return false };
        let (mut name, version) =
            (package.name().to_owned(), package.version().map(ToString::to_string));
        match (listed.version(), version) {
            (None, Some(version)) => listed.info = listed.info.clone().with_version(version),
            (Some(own), Some(version)) if own != version => name += &format!(" {version}"),
            _ => {}
        }
        *listed = listed
            .clone()
            .with_detail("Package", name)
            .with_detail("Index", package.index().unwrap_or_default())
            .with_detail("From", package.uri())
            .with_detail("SHA-256", package.sha256())
            .with_detail("Caveats", package.caveats());
        true
    }

    /// Calls an installed file by its package's name.
    pub(crate) fn rename(&self, target: &Target<'_>, artifact: Artifact) -> Artifact {
        let renamed = || {
            let (_, package) = self.at(target, Path::new(artifact.path()?))?;
            let named = Artifact::new(package.name()).with_path(artifact.path()?);
            Some(named.with_commands(artifact.commands()?))
        };
        renamed().unwrap_or(artifact)
    }

    /// `None` unless the change removes a package.
    pub(crate) fn plan(&self, target: &Target<'_>, change: &Change) -> Option<Result<Plan>> {
        Removal::of(target, change).map(|removal| removal.plan(change))
    }

    pub(crate) fn apply(&self, target: &Target<'_>, plan: &Plan) -> Option<Result<()>> {
        Removal::of(target, &plan.change).map(Removal::apply)
    }

    /// Follows a removal that the host made. That is done by now, so this is no failure of it.
    pub(crate) fn tidy(&self, target: &Target<'_>) {
        if let Some(Err(error)) = self.installer(target).map(Installer::__remove_unused) {
            console::warning(format_args!("old packages were not deleted: {error:#}"));
        }
    }
}

/// What is wrong with the packages, the indexes and the project, as far as can be told without the network.
pub(crate) fn problems(target: &Target<'_>) -> Vec<Problem> {
    let Some(installer) =
        target.installer(&Options::default()).ok().filter(|_| target.request.dirs().is_empty())
    else {
        return Vec::new();
    };
    let installer = installer.with_offline(true).with_dry_run(true);
    let mut problems: Vec<_> =
        installer.installed().iter().flatten().filter_map(misnumbered).collect();
    match installer.indexes().search("") {
        Ok(hits) => problems.extend(
            hits.errors()
                .iter()
                .map(|error| Problem::warning(error, "repair the index, or tell its publisher")),
        ),
        Err(error) => problems.push(Problem::new(error, "repair the list of indexes")),
    }
    match target
        .plugins
        .own_project(&installer, &target.request)
        .and_then(|project| project.map_or(Ok(true), |project| installer.is_synced(&project)))
    {
        Ok(true) => {}
        Ok(false) => problems.push(Problem::warning(
            "the project's plugins have changed since its last sync",
            "run `sync`",
        )),
        Err(error) => problems.push(Problem::new(error, "correct the file")),
    }
    problems
}

/// `upgrade` goes by the index's version, and `load` by the plugin's own.
fn misnumbered(package: &Package) -> Option<Problem> {
    let listed = package.version()?.to_string();
    let own: Vec<_> = package.plugins().iter().filter_map(Metadata::version).collect();
    let first = own.first().filter(|_| !own.contains(&&*listed))?;
    let cause =
        format!("`{}` is listed as {listed}, but its own manifest says {first}", package.name());
    Some(Problem::warning(cause, "tell its publisher").with_path(package.link()?))
}

/// The removal of a package, from the user's plugins or from a project.
struct Removal {
    installer: Installer,
    package: Package,
    project: Option<Result<Project>>,
}

impl Removal {
    fn of(target: &Target<'_>, change: &Change) -> Option<Self> {
        let Change::Remove { artifact, .. } = change else { return None };
        let link = Path::new(artifact.path()?);
        let (installer, package) = target.packages.at(target, link)?;
        let folders = target.folders.as_ref()?.builder.dirs();
        let (_, origin) = folders.iter().find(|(folder, _)| Some(&**folder) == link.parent())?;
        // A copy of a link, in some other folder, is only a link.
        let folder = |link: &Path| link.parent()?.canonicalize().ok();
        let here = folder(link);
        let is_users =
            installer.installed().ok()?.iter().any(|own| own.link().and_then(folder) == here);
        let project = || {
            target.plugins.project(&installer, &target.request)?.ok_or_else(|| {
                Error::new("the project's declarations are gone; restore them, and `sync`")
            })
        };
        let project = (*origin == Origin::Project).then(project);
        (is_users || project.is_some()).then_some(Self { installer, package, project })
    }

    fn plan(self, change: &Change) -> Result<Plan> {
        let (name, plan) = (self.package.name(), Plan::new(change.clone()));
        let plan = plan.with_step(format!(
            "unlink {}",
            self.package.link().unwrap_or(Path::new(name)).display()
        ));
        Ok(match self.project.transpose()? {
            None => plan.with_step("delete its files, unless a project uses them"),
            Some(project) => {
                self.installer.with_dry_run(true).undeclare(&project, name)?;
                let root = project.root().display();
                plan.with_step("take it out of the project's declarations and lock").with_warning(
                    format!("the project in {root} declares `{name}`, so this changes its files"),
                )
            }
        })
    }

    fn apply(self) -> Result<()> {
        match self.project.transpose()? {
            None => self.installer.remove(self.package.name()),
            Some(project) => self.installer.undeclare(&project, self.package.name()),
        }
    }
}
