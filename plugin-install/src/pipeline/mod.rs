//! The one way that anything is installed. `add`, `upgrade`, `rollback`, `sync` and `import` differ only in the
//! [sources](Source) that they give it.
//!
//! 1. The links are read into a [`State`].
//! 2. A [plan](plan::plan) is made from what the index says. A dry run reports that plan, and stops.
//! 3. The sources are fetched and verified in parallel, outside the store's lock. The user is asked for grants.
//! 4. Under the lock the plan is made again, from the packages as they really are, and then committed.
//!
//! A source that fails at any step holds up no other.

mod commit;
mod fetch;
mod plan;
mod source;
mod state;

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::Path;

use plugin_core::{Delivery, Result};

use self::fetch::Fetch;
pub(crate) use self::fetch::Verified;
use self::plan::{Plan, Rules, plan};
pub(crate) use self::source::Source;
pub(crate) use self::state::State;
use crate::signature::Expectation;
use crate::staging::release_id;
use crate::store::{Locked, Stage};
use crate::{Installer, Package, Report, parallel, payload};

const PARALLEL_DOWNLOADS: usize = 16;

/// Whose links change. The defaults are the user's. `succeeded` has an answer for each source.
pub(crate) trait Owner {
    /// A project's folder of links.
    fn project_dir(&self) -> Option<&Path> {
        None
    }

    /// The names of the packages that stay linked, if all others go.
    fn keeps(&self, _succeeded: &[bool]) -> Option<HashSet<String>> {
        None
    }

    /// What it expects of the signature of the source with this number.
    fn expectation(&self, _source: usize) -> Expectation {
        Expectation::default()
    }

    /// Writes the owner's own files, given each source's package unless that has failed. No link has changed yet,
    /// and none does if this fails.
    fn record(&self, _packages: &[Option<&Package>]) -> Result<()> {
        Ok(())
    }

    /// Every link has been made.
    fn finish(&self, _locked: &Locked<'_>) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct User;

impl Owner for User {}

/// A package that is ready for the store, and what the user grants it.
type Ready = (Verified, Vec<String>);

pub(crate) struct Pipeline<'a> {
    pub(crate) installer: &'a Installer,
    pub(crate) owner: &'a dyn Owner,
    pub(crate) state: &'a State,
}

impl Pipeline<'_> {
    pub(crate) fn run(&self, sources: Vec<Result<Source>>) -> Result<Report> {
        let Self { installer, owner, state } = *self;
        let is_idle = |source: &Result<Source>| match source {
            Ok(Source::Stored(package)) => {
                self.is_linked(package) && package.delivery() != Delivery::Wasm
            }
            other => other.is_err(),
        };
        let stops =
            installer.dry_run || owner.project_dir().is_none() && sources.iter().all(is_idle);
        let drafts = sources
            .iter()
            .map(|source| self.draft(source.as_ref().map_err(Clone::clone)?, stops))
            .collect();
        let foreseen = self.plan(state, self.checked(drafts, &sources), !stops);
        if stops {
            return Ok(foreseen.into_report());
        }
        let sources: Vec<_> = foreseen
            .steps
            .into_iter()
            .zip(sources)
            .map(|(step, source)| step.and(source))
            .collect();
        loop {
            let stage = sources
                .iter()
                .flatten()
                .any(|it| !matches!(it, Source::Stored(_)))
                .then(|| installer.store.stage())
                .transpose()?;
            let ready = self.prepare(&sources, stage.as_ref().map_or(Path::new(""), Stage::path));
            if owner.project_dir().is_none() && ready.iter().all(Result::is_err) {
                return Ok(Report {
                    changes: Vec::new(),
                    errors: ready.into_iter().filter_map(Result::err).collect(),
                });
            }
            let locked = installer.store.lock()?;
            // Another process may have collected a package that was in the store.
            if ready.iter().flatten().all(|(verified, _)| verified.package().file().is_file()) {
                return self.commit(&locked, ready);
            }
        }
    }

    fn is_linked(&self, package: &Package) -> bool {
        self.state
            .current(&self.installer.seat(&package.receipt))
            .is_some_and(|current| current.id == package.id)
    }

    fn placed(&self, package: Package) -> Package {
        Package {
            link: Some(self.installer.link_path(&package.receipt, self.owner.project_dir())),
            ..package
        }
    }

    /// The package as far as it is known before its download. Unless this `is_final`, what is only a guess is left
    /// out, so that nothing is refused for it.
    fn draft(&self, source: &Source, is_final: bool) -> Result<Package> {
        let installer = self.installer;
        let (receipt, id, is_guess) = match source {
            Source::Stored(package)
                if installer
                    .key
                    .as_ref()
                    .is_some_and(|key| package.signer().map(crate::Signer::key) != Some(key)) =>
            {
                let name = package.name();
                return Err(plugin_core::Error::coded(
                    crate::code::SIGNATURE,
                    format!(
                        "`{name}` stays at a version that was not signed with that key; `add` a version that is"
                    ),
                ));
            }
            Source::Stored(package) => return Ok(self.placed((**package).clone())),
            Source::Direct(uri, _) if is_final && payload::is_local(uri) => {
                let stage = Stage::elsewhere()?;
                let package = self.fetch(source, stage.path())?.package().clone();
                installer
                    .authorize(&package, self.state.current(&installer.seat(&package.receipt)))?;
                (package.receipt, package.id, false)
            }
            Source::Direct(uri, sha256) => {
                let mut receipt =
                    installer.direct_draft(uri, sha256.as_deref().unwrap_or_default());
                receipt.name.retain(|_| is_final);
                (receipt, String::new(), true)
            }
            Source::Release(release, _) | Source::Imported(release, _) => {
                let build = release.build_for(&installer.platform)?;
                (
                    installer.draft(release, build),
                    release_id(release, build),
                    release.annotations == Default::default(),
                )
            }
        };
        let mut package = Package {
            dir: installer.store.package_dir(&receipt.name, &id),
            receipt,
            id,
            link: None,
        };
        if is_guess && !is_final {
            package.receipt.plugins.clear();
            return Ok(package);
        }
        Ok(self.placed(package))
    }

    /// Holds each package that is not linked yet to the host's own names, and to the plugins from elsewhere.
    fn checked(
        &self,
        packages: Vec<Result<Package>>,
        sources: &[Result<Source>],
    ) -> Vec<Result<Package>> {
        let (installer, others) = (self.installer, OnceCell::new());
        let is_new = |package: &Package| !package.name().is_empty() && !self.is_linked(package);
        installer.ask_host_about(
            packages.iter().flatten().filter(|it| is_new(it)).map(|it| &it.receipt),
        );
        let check = |package: &Package, source: &Result<Source>| {
            installer.check_host(&package.receipt)?;
            let may_shadow = installer.force
                || self.owner.project_dir().is_some()
                || matches!(source, Ok(Source::Imported(..)));
            if may_shadow || package.link.is_none() || self.state.current(&package.seat()).is_some()
            {
                return Ok(());
            }
            package.link().into_iter().try_for_each(|path| installer.check_path(path))?;
            Installer::check_other_sources(
                &package.receipt,
                others.get_or_init(|| installer.other_sources()),
            )
        };
        let each = packages.into_iter().zip(sources);
        each.map(|(package, source)| {
            package
                .and_then(|it| if is_new(&it) { check(&it, source).map(|()| it) } else { Ok(it) })
        })
        .collect()
    }

    fn plan(&self, state: &State, mut packages: Vec<Result<Package>>, is_draft: bool) -> Plan {
        for package in &mut packages {
            if let Some(Err(error)) = package
                .as_ref()
                .ok()
                .and_then(Package::link)
                .map(|path| self.installer.check_path(path))
            {
                *package = Err(error);
            }
        }
        let keeps = self.owner.keeps(&packages.iter().map(Result::is_ok).collect::<Vec<_>>());
        plan(
            state,
            packages,
            &Rules { keeps, is_project: self.owner.project_dir().is_some(), is_draft },
        )
    }

    fn prepare(&self, sources: &[Result<Source>], stage: &Path) -> Vec<Result<Ready>> {
        let numbered: Vec<_> = sources
            .iter()
            .enumerate()
            .map(|(at, source)| (at, source, self.owner.expectation(at)))
            .collect();
        let fetched = parallel::map(&numbered, PARALLEL_DOWNLOADS, {
            let (installer, state) = (self.installer, self.state);
            move |(at, source, expected)| {
                Fetch { installer, state, expected, scratch: &stage.join(at.to_string()) }
                    .run(source.as_ref().map_err(Clone::clone)?)
            }
        });
        let packages = fetched.iter().map(|it| {
            it.as_ref().map(|it| self.placed(it.package().clone())).map_err(Clone::clone)
        });
        let authorize = |package: Package| {
            self.installer.authorize(&package, self.state.current(&package.seat()))
        };
        let checked = self.checked(packages.collect(), sources).into_iter().zip(fetched);
        checked
            .map(|(package, verified)| {
                package.and_then(authorize).and_then(|granted| Ok((verified?, granted)))
            })
            .collect()
    }

    fn fetch(&self, source: &Source, scratch: &Path) -> Result<Verified> {
        Fetch {
            installer: self.installer,
            state: self.state,
            expected: &Expectation::default(),
            scratch,
        }
        .run(source)
    }
}
