//! Installed packages among a registry's files: they are listed with their receipts, and removed whole.

use std::path::Path;

use plugin_core::{Error, Metadata, Problem, Result};
use plugin_host::{Artifact, Change, Listing, Plan};
use plugin_install::{Installer, Package, Project};
use plugin_registry::Origin;

use crate::target::Target;

/// The package behind a file that the registry found.
fn package(target: &Target<'_>, link: &Path) -> Option<(Installer, Package)> {
    let folders = target.folders.as_ref().filter(|_| link.is_symlink())?;
    let installer = target.plugins.installer(&target.request).ok()?;
    let installer =
        if folders.dirs.is_empty() { installer } else { installer.with_dir(link.parent()?) };
    installer.package_at(link).map(|package| (installer, package))
}

/// `listing` has the registry's entries, in order.
pub(crate) fn annotate(target: &Target<'_>, listing: &mut Listing) {
    let entries = target.folders.iter().flat_map(|folders| folders.registry().entries());
    for (listed, entry) in listing.plugins.iter_mut().zip(entries) {
        let Some((_, package)) = entry.path().and_then(|path| package(target, path)) else {
            continue;
        };
        if let (None, Some(version)) = (listed.version(), package.version()) {
            listed.info = listed.info.clone().with_version(version.to_string());
        }
        // That a project overrides the user's own version is the point of declaring it.
        let winner =
            target.folders.as_ref().and_then(|folders| folders.registry().shadowed_by(entry));
        listed.is_overridden = winner.is_some_and(|winner| winner.origin() == Origin::Project);
        *listed = listed
            .clone()
            .with_detail("Package", package.name())
            .with_detail("Index", package.index().unwrap_or_default())
            .with_detail("From", package.uri())
            .with_detail("SHA-256", package.sha256())
            .with_detail("Caveats", package.caveats());
    }
}

/// What is wrong with the indexes and the project, as far as can be told without the network.
pub(crate) fn problems(target: &Target<'_>) -> Vec<Problem> {
    let Some(installer) = target
        .installer()
        .ok()
        .filter(|_| target.folders.iter().all(|folders| folders.dirs.is_empty()))
    else {
        return Vec::new();
    };
    let installer = installer.with_offline(true).with_dry_run(true);
    let mut problems = Vec::new();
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
        .own_project(&installer)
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

/// Calls each installed file by its package's name.
pub(crate) fn as_packages(target: &Target<'_>, artifacts: Vec<Artifact>) -> Vec<Artifact> {
    let rename = |artifact: &Artifact| {
        let (_, package) = package(target, Path::new(artifact.path()?))?;
        Some(
            Artifact::new(package.name())
                .with_path(artifact.path()?)
                .with_commands(artifact.commands()?),
        )
    };
    artifacts.into_iter().map(|artifact| rename(&artifact).unwrap_or(artifact)).collect()
}

/// The removal of a package, from the user's plugins or from a project.
pub(crate) struct Removal {
    installer: Installer,
    package: Package,
    project: Option<Result<Project>>,
}

impl Removal {
    pub(crate) fn of(target: &Target<'_>, change: &Change) -> Option<Self> {
        let Change::Remove { artifact, .. } = change else { return None };
        let link = Path::new(artifact.path()?);
        let (installer, package) = package(target, link)?;
        let folders = target.folders.as_ref()?.builder.folders();
        let (_, origin) = folders.iter().find(|(folder, _)| Some(&**folder) == link.parent())?;
        // A copy of a link, in some other folder, is only a link.
        let folder = |link: &Path| link.parent()?.canonicalize().ok();
        let here = folder(link);
        let is_users =
            installer.installed().ok()?.iter().any(|own| own.link().and_then(folder) == here);
        let project = || {
            target.plugins.project(&installer)?.ok_or_else(|| {
                Error::new("the project's declarations are gone; restore them, and `sync`")
            })
        };
        let project = (*origin == Origin::Project).then(project);
        (is_users || project.is_some()).then_some(Self { installer, package, project })
    }

    pub(crate) fn plan(self, change: &Change) -> Result<Plan> {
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

    pub(crate) fn apply(self) -> Result<()> {
        match self.project.transpose()? {
            None => self.installer.remove(self.package.name()),
            Some(project) => self.installer.undeclare(&project, self.package.name()),
        }
    }
}
