//! Copies a project's downloads into a folder, each under its checksum.

use std::collections::HashSet;
use std::path::Path;

use plugin_core::{Error, Result, Version, code};

use super::goal::Goal;
use super::policy::check_policy;
use super::{LockPolicy, Project, lock};
use crate::files::{self, At};
use crate::signature::Expectation;
use crate::{Build, Installer, Platform, PublicKey, Release, parallel};

/// The builds that [`Installer::vendor`] has put in a mirror, beside the errors of those that it could not.
#[derive(Clone, Debug, Default)]
pub struct Vendored {
    builds: Vec<VendoredBuild>,
    errors: Vec<Error>,
}

impl Vendored {
    /// The builds that are in the mirror.
    pub fn builds(&self) -> &[VendoredBuild] {
        &self.builds
    }

    /// One error for each build that is not.
    pub fn errors(&self) -> &[Error] {
        &self.errors
    }
}

/// One build in a mirror. Its file there is named by its checksum.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VendoredBuild {
    name: String,
    version: Version,
    build: Build,
    is_new: bool,
}

impl VendoredBuild {
    /// The package's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its version.
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// Its entry in the lock.
    pub fn build(&self) -> &Build {
        &self.build
    }

    /// Whether it was not in the mirror yet.
    pub fn is_new(&self) -> bool {
        self.is_new
    }
}

/// # Projects
impl Installer {
    /// Copies each build in a project's lock into `dir`, which is then a [mirror](Self::with_mirror). With
    /// `platforms`, only the builds for those are copied.
    ///
    /// # Errors
    /// If the lock is not up to date.
    pub fn vendor(
        &self,
        project: &Project,
        dir: &Path,
        platforms: &[Platform],
    ) -> Result<Vendored> {
        self.begin();
        let pins = self.read_lock(project)?;
        check_policy(project, pins.as_deref(), &LockPolicy::Locked).map_err(|_| {
            Error::new(format!(
                "{} does not have all that the project declares; run `sync` first",
                project.lock_file.display()
            ))
        })?;
        let (pins, mut report, mut wanted) =
            (pins.unwrap_or_default(), Vendored::default(), Vec::new());
        // Another platform's build needs consent too, even if the store has this platform's.
        let installer =
            self.clone().with_platform(Platform { os: String::new(), arch: String::new() });
        let mut seen = HashSet::new();
        for (declaration, pin) in
            project.declarations.iter().filter_map(|it| Some((it, lock::find(&pins, it.name())?)))
        {
            let mut goals = Vec::from_iter(
                installer
                    .locked_goal(project, declaration, &pin)
                    .map_err(|error| report.errors.push(error)),
            );
            self.get_consent(project, &mut goals, false, &mut report.errors)?;
            for Goal { release, pin, .. } in goals {
                let needed = platforms
                    .iter()
                    .filter(|platform| declaration.is_for(platform))
                    .map(|platform| release.build_for(platform));
                let all = release.builds.iter().filter(|_| platforms.is_empty()).map(Ok);
                for build in all.chain(needed) {
                    match build {
                        Ok(build) => wanted.extend(
                            seen.insert(build.sha256.clone())
                                .then(|| (release.clone(), build.clone(), pin.signer.clone())),
                        ),
                        Err(error) => report.errors.push(Error::coded(
                            code::NOT_FOUND,
                            format!("{error}; say where it is needed with `platforms`"),
                        )),
                    }
                }
            }
        }
        let copied = parallel::map(&wanted, 8, |(release, build, signer)| {
            self.copy(release, build, signer.clone(), dir).map_err(|error| {
                error.at(format_args!("can't copy `{}` {}", release.name, release.version))
            })
        });
        for copied in copied {
            match copied {
                Ok(build) => report.builds.push(build),
                Err(error) => report.errors.push(error),
            }
        }
        Ok(report)
    }

    /// The copy is held to the lock's `signer` here, since nothing can be mended beyond an air gap.
    fn copy(
        &self,
        release: &Release,
        build: &Build,
        signer: Option<PublicKey>,
        dir: &Path,
    ) -> Result<VendoredBuild> {
        let file = dir.join(&build.sha256);
        let is_there = files::sha256(&file).is_ok_and(|sha256| sha256 == build.sha256);
        if !self.dry_run {
            let scratch = files::make_dirs(dir)
                .and_then(|()| tempfile::Builder::new().prefix(".").tempdir_in(dir))
                .at(dir)?;
            let uri = self.in_mirror(build).unwrap_or(build.uri.clone());
            let download = if is_there { file.clone() } else { scratch.path().join("download") };
            if !is_there {
                self.fetcher(&release.name).fetch(
                    &uri,
                    &release.base,
                    Some(&build.sha256),
                    &download,
                )?;
            }
            let expected =
                Expectation { is_locked: true, in_project: true, signer, is_bystander: false };
            let trust = self.trust(&self.draft(release, build), None, &expected)?;
            if let Some(signature) = self.signature_of(release, build, &uri, &trust)? {
                trust.verify_release(&download, Some(&signature), release, build.platforms())?;
                files::replace(&files::with_ending(&file, ".minisig"), &signature, scratch.path())?;
            } else {
                trust.verify(&download, None)?;
            }
            std::fs::rename(download, &file).at(&file)?;
        }
        let (name, version) = (release.name.clone(), release.version.clone());
        Ok(VendoredBuild { name, version, build: build.clone(), is_new: !is_there })
    }
}
