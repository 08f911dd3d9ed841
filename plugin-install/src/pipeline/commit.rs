//! Carries a plan out, under the store's lock.

use plugin_core::{Delivery, Result};

use super::plan::{Plan, Step};
use super::{Pipeline, Ready, State};
use crate::files::{self, At};
use crate::store::Locked;
use crate::{Installer, Package, PackageChange, Report};

impl Pipeline<'_> {
    pub(super) fn commit(&self, locked: &Locked<'_>, ready: Vec<Result<Ready>>) -> Result<Report> {
        let Self { installer, owner, .. } = *self;
        let packages = ready.iter().map(|it| {
            it.as_ref()
                .map(|(verified, _)| self.placed(verified.package().clone()))
                .map_err(Clone::clone)
        });
        let Plan { unlinks, steps } =
            self.plan(&State::read(installer, owner.project_dir())?, packages.collect(), false);
        installer.record_profile(locked)?;
        owner.record(
            &steps
                .iter()
                .map(|step| step.as_ref().ok().map(|step| &step.change.package))
                .collect::<Vec<_>>(),
        )?;

        let mut report = Report::default();
        for linked in unlinks {
            files::remove(&linked.link.path).at(&linked.link.path)?;
            report.changes.extend(linked.into_removal());
        }
        for (step, ready) in steps.into_iter().zip(ready) {
            report.push(step.and_then(|step| self.switch(locked, step, ready?)));
        }
        if report.errors.is_empty() {
            owner.finish(locked)?;
        }
        installer.tidy(locked);
        Ok(report)
    }

    /// Publishes one package, and moves its link.
    fn switch(
        &self,
        locked: &Locked<'_>,
        Step { change, replaces }: Step,
        (verified, granted): Ready,
    ) -> Result<PackageChange> {
        let (installer, path) = (self.installer, change.package.link.clone().unwrap_or_default());
        installer.record_consent(locked, &change.package, &path, granted)?;
        let package = Package { link: Some(path.clone()), ..verified.publish(locked)? };
        // A project goes back by its lock, and the user by `rollback`.
        let has_rollback =
            self.owner.project_dir().is_none() || installer.store.versioned.is_some();
        replaces
            .iter()
            .filter(|link| has_rollback && link.id != package.id)
            .take(1)
            .try_for_each(|link| locked.remember(link))?;
        if !path.is_file()
            || !replaces.iter().any(|link| link.path == path && link.id == package.id)
        {
            locked.link(&package.file(), &path)?;
        }
        replaces
            .iter()
            .filter(|link| link.path != path)
            .try_for_each(|link| files::remove(&link.path).at(&link.path))?;
        if package.delivery() == Delivery::Command {
            locked.link_helper(&package, installer.settings.host())?;
        }
        Ok(PackageChange { package, ..change })
    }
}

impl Installer {
    /// The change is made by now, so a failure to clean up is no failure of it.
    pub(crate) fn tidy(&self, locked: &Locked<'_>) {
        if let Err(error) = locked.collect_garbage() {
            self.observer.warn(&format!("old packages were not deleted: {error:#}"));
        }
        if let Err(error) = self.update_shims(Vec::new()) {
            self.observer.warn(&format!("the commands for `env` are not up to date: {error:#}"));
        }
    }
}
