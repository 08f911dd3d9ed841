//! What the user last agreed to, so that a host can check a project at every start.

use std::path::Path;

use plugin_core::Result;
use serde::{Deserialize, Serialize};

use super::lock::Pin;
use super::sync::Occasion;
use super::{LockPolicy, Project};
use crate::store::{Link, Locked};
use crate::{Installer, PackageChange, Report, files};

/// `.synced.json` among a project's links: what the user last agreed to.
#[derive(PartialEq, Serialize, Deserialize)]
struct Synced {
    root: String,
    digest: String,
    packages: Vec<(String, String)>,
}

/// # Projects
impl Installer {
    /// Installs what a project declares if that is not done yet; call it before building the registry.
    ///
    /// When nothing has changed since the last sync it reads a few small files. Otherwise it asks the
    /// [`Observer`](crate::Observer), because a cloned repository must not run code unasked.
    ///
    /// # Errors
    /// [`code::REFUSED`](plugin_core::code::REFUSED) without a yes, or the first error of the sync.
    pub fn ensure(&self, project: &Project) -> Result<Vec<PackageChange>> {
        if self.is_synced(project)? {
            return Ok(Vec::new());
        }
        self.begin();
        let (last, now) = self.last_and_now(project)?;
        let is_new = last.is_none_or(|last| last.digest != now.digest);
        let Report { changes, errors } = self.sync_asking(
            project,
            &LockPolicy::Fill,
            if is_new { Occasion::OnDemand } else { Occasion::Asked },
        )?;
        errors.into_iter().next().map_or(Ok(changes), Err)
    }

    /// Whether the project's declarations, its lock and its links are as the last sync left them.
    ///
    /// # Errors
    /// If its lock can't be read.
    pub fn is_synced(&self, project: &Project) -> Result<bool> {
        if self.store.versioned.is_some() {
            return self.has_all(project, &self.read_lock(project)?.unwrap_or_default());
        }
        let (last, now) = self.last_and_now(project)?;
        let is_whole = now
            .packages
            .iter()
            .all(|(name, id)| matches!(self.store.package(name, id), Ok(Some(_))));
        Ok(last.map_or(project.declarations.is_empty(), |last| last == now && is_whole))
    }

    /// The names of the packages that a project needs on this platform, as far as its lock tells.
    pub(crate) fn declared_packages(&self, project: &Project) -> Result<Vec<String>> {
        let pins = self.read_lock(project)?.unwrap_or_default();
        let needed = project.declarations.iter().filter(|it| it.is_for(&self.platform));
        Ok(needed
            .flat_map(|it| {
                super::lock::find(&pins, it.name())
                    .map(|pin| pin.package)
                    .into_iter()
                    .chain([it.name().into()])
            })
            .collect())
    }

    fn state(&self, project: &Project, pins: &[Pin], links: &[Link]) -> Synced {
        let mut declared: Vec<_> =
            project.declarations.iter().map(|it| it.to_string() + &it.1.join(" ")).collect();
        declared.sort();
        Synced {
            root: project.root.canonicalize().unwrap_or_default().to_string_lossy().into(),
            digest: files::digest(&(declared, pins, self.platform.to_string())),
            packages: links.iter().map(|link| (link.name.clone(), link.id.clone())).collect(),
        }
    }

    fn last_and_now(&self, project: &Project) -> Result<(Option<Synced>, Synced)> {
        let dir = self.store.project_dir(&project.root);
        let last = files::read_json(&dir.join(".synced.json")).unwrap_or_default();
        Ok((
            last,
            self.state(
                project,
                &self.read_lock(project)?.unwrap_or_default(),
                &self.store.links(&[dir])?,
            ),
        ))
    }

    pub(super) fn mark_synced(
        &self,
        locked: &Locked<'_>,
        project: &Project,
        pins: &[Pin],
        dir: &Path,
    ) -> Result<()> {
        locked.write(
            &dir.join(".synced.json"),
            &self.state(project, pins, &self.store.links(&[dir.into()])?),
        )
    }
}
