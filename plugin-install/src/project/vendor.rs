//! Copies a project's downloads into a folder, each under its checksum.

use std::collections::HashSet;
use std::path::Path;

use plugin_core::{Error, Result, code};

use super::policy::check_policy;
use super::{LockPolicy, Project, lock};
use crate::files::{self, At};
use crate::{
    Action, Build, Installer, Package, PackageChange, Platform, Release, Report, parallel,
};

/// # Projects
impl Installer {
    /// Copies each build in a project's lock into `dir`, which is then a [mirror](Self::with_mirror). With
    /// `platforms`, only the builds for those are copied. A build that was there already is reported as unchanged.
    ///
    /// # Errors
    /// If the lock is not up to date.
    pub fn vendor(&self, project: &Project, dir: &Path, platforms: &[Platform]) -> Result<Report> {
        self.begin();
        let pins = self.read_lock(project)?;
        check_policy(project, pins.as_deref(), &LockPolicy::Locked).map_err(|_| {
            Error::new(format!(
                "{} does not have all that the project declares; run `sync` first",
                project.lock_file.display()
            ))
        })?;
        let (pins, mut report, mut wanted) =
            (pins.unwrap_or_default(), Report::default(), Vec::new());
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
            for release in goals.into_iter().map(|goal| goal.release) {
                let needed = platforms
                    .iter()
                    .filter(|platform| declaration.is_for(platform))
                    .map(|platform| release.build_for(platform));
                let all = release.builds.iter().filter(|_| platforms.is_empty()).map(Ok);
                for build in all.chain(needed) {
                    match build {
                        Ok(build) => wanted.extend(
                            seen.insert(build.sha256.clone())
                                .then(|| (release.clone(), build.clone())),
                        ),
                        Err(error) => report.errors.push(Error::coded(
                            code::NOT_FOUND,
                            format!("{error}; say where it is needed with `platforms`"),
                        )),
                    }
                }
            }
        }
        let copied = parallel::map(&wanted, 8, |(release, build)| self.copy(release, build, dir));
        copied.into_iter().for_each(|copied| report.push(copied));
        Ok(report)
    }

    fn copy(&self, release: &Release, build: &Build, dir: &Path) -> Result<PackageChange> {
        let file = dir.join(&build.sha256);
        let is_there = files::sha256(&file).is_ok_and(|sha256| sha256 == build.sha256);
        if !is_there && !self.dry_run {
            let scratch = files::make_dirs(dir)
                .and_then(|()| tempfile::Builder::new().prefix(".").tempdir_in(dir))
                .at(dir)?;
            let (uri, download) = (
                self.in_mirror(build).unwrap_or(build.uri.clone()),
                scratch.path().join("download"),
            );
            let fetched = self.fetcher(&release.name).fetch(
                &uri,
                &release.base,
                Some(&build.sha256),
                &download,
            );
            fetched.map_err(|error| {
                error.at(format_args!("can't copy `{}` {}", release.name, release.version))
            })?;
            std::fs::rename(download, &file).at(&file)?;
        }
        let package = Package {
            receipt: self.draft(release, build),
            id: String::new(),
            dir: dir.into(),
            link: Some(file),
        };
        Ok(PackageChange {
            action: if is_there { Action::Unchanged } else { Action::Installed },
            package,
            previous: None,
        })
    }
}
