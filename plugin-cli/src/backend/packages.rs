//! Installed packages among another back end's files. They are listed with their receipts, and removed whole.

use std::cell::OnceCell;
use std::path::Path;

use plugin_core::{Error, Metadata, Problem, Result};
use plugin_host::{Artifact, Change, Listed, Plan};
use plugin_install::{Installer, Package, Project};
use plugin_registry::{Origin, Registry};

use super::interface::{Backend, Found};
use crate::args::Options;
use crate::console;
use crate::install::setup;
use crate::target::Target;

pub(super) struct Packages<'a> {
    target: &'a Target,
    files: Box<dyn Backend + 'a>,
    /// It is made when the first link is found.
    installer: OnceCell<Option<Installer>>,
}

impl<'a> Packages<'a> {
    pub(super) fn new(target: &'a Target, files: Box<dyn Backend + 'a>) -> Self {
        Self { target, files, installer: OnceCell::new() }
    }

    fn installer(&self) -> Option<&Installer> {
        self.installer
            .get_or_init(|| setup::installer(self.target, &Options::default()).ok())
            .as_ref()
    }

    /// The package behind a file, and the installer of its folder.
    fn at(&self, link: &Path) -> Option<(Installer, Package)> {
        let mut installer =
            plugin_registry_input::layout::read_link(link).and_then(|_| self.installer())?.clone();
        if self.target.folders.is_some() && !self.target.dirs.is_empty() {
            installer = installer.with_dir(link.parent()?);
        }
        installer.package_at(link).map(|package| (installer, package))
    }

    /// An installed file of a plugin folder, called by its package's name.
    fn renamed(&self, artifact: &Artifact) -> Option<Artifact> {
        let path = artifact.path().filter(|_| self.target.folders.is_some())?;
        let (_, package) = self.at(Path::new(path))?;
        Some(Artifact::new(package.name()).with_path(path).with_commands(artifact.commands()?))
    }
}

impl Backend for Packages<'_> {
    fn noun(&self) -> &str {
        self.files.noun()
    }

    fn find(&self) -> Result<(Vec<Found>, Vec<Problem>)> {
        let (mut plugins, problems) = self.files.find()?;
        for Found { listed, file, is_shadowed_by_project } in &mut plugins {
            if let Some((_, package)) = file.as_deref().and_then(|file| self.at(file)) {
                add_receipt(listed, &package);
                // That a project overrides the user's own version is the point of declaring it.
                listed.overridden |= *is_shadowed_by_project;
            }
        }
        Ok((plugins, problems))
    }

    fn artifacts(&self) -> Result<Vec<Artifact>> {
        Ok(self
            .files
            .artifacts()?
            .into_iter()
            .map(|file| self.renamed(&file).unwrap_or(file))
            .collect())
    }

    fn plan(&self, change: &Change) -> Result<Plan> {
        Removal::of(self, change)
            .map_or_else(|| self.files.plan(change), |removal| removal.plan(change))
    }

    fn apply(&self, plan: &Plan) -> Result<()> {
        if let Some(removal) = Removal::of(self, &plan.change) {
            return removal.apply();
        }
        self.files.apply(plan)?;
        // Such a host unlinks packages itself. The removal is done by now, so this can't fail it.
        if self.target.program.versioned_dir().is_some()
            && let Some(Err(error)) = self.installer().map(Installer::remove_unused_packages)
        {
            console::warning(format_args!("old packages were not deleted: {error:#}"));
        }
        Ok(())
    }

    fn registry(&self) -> Option<&Registry> {
        self.files.registry()
    }
}

fn add_receipt(listed: &mut Listed, package: &Package) {
    let (mut name, version) =
        (package.name().to_owned(), package.version().map(ToString::to_string));
    match (listed.version(), version) {
        (None, Some(version)) => listed.info = listed.info.clone().with_version(version),
        (Some(own), Some(version)) if own != version => name += &format!(" {version}"),
        _ => {}
    }
    let signer = package.signer().map(|signer| {
        format!(
            "{} ({})",
            signer.key(),
            if signer.is_required() { "required" } else { "first seen" }
        )
    });
    *listed = listed
        .clone()
        .with_detail("Package", name)
        .with_detail("Index", package.index().unwrap_or_default())
        .with_detail("From", package.uri())
        .with_detail("SHA-256", package.sha256())
        .with_detail("Signer", signer.unwrap_or_default())
        .with_detail("Caveats", package.caveats());
}

/// The removal of a package, from the user's plugins or from a project.
struct Removal {
    installer: Installer,
    package: Package,
    project: Option<Result<Project>>,
}

impl Removal {
    fn of(packages: &Packages<'_>, change: &Change) -> Option<Self> {
        let Change::Remove { artifact, .. } = change else { return None };
        let link = Path::new(artifact.path()?);
        let (installer, package) = packages.at(link)?;
        let folders = packages.target.folders.as_ref()?.dirs();
        let (_, origin) = folders.iter().find(|(folder, _)| Some(&**folder) == link.parent())?;
        // A copy of a link, in some other folder, is only a link.
        let folder = |link: &Path| link.parent()?.canonicalize().ok();
        let here = folder(link);
        let is_users =
            installer.installed().ok()?.iter().any(|own| own.link().and_then(folder) == here);
        let project = || {
            setup::project(packages.target, &installer)?.ok_or_else(|| {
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
