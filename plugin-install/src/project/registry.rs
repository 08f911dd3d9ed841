//! The goals of declarations that name an OCI registry.

use std::path::PathBuf;

use plugin_core::{Error, Result, code};

use super::goal::Goal;
use super::lock::Pin;
use super::{Declaration, Project};
use crate::files::invalid;
use crate::oci::{Reference, Tagged};
use crate::{Installer, Package, Release};

impl Installer {
    /// Even a manifest is not fetched from a repository that only the project names. The user has agreed to one if
    /// they have just typed it, or have installed this package from it before.
    fn agree_to(&self, place: &str, name: &str) -> Result<()> {
        let is_from_there =
            |package: &Package| package.index() == Some(place) && package.uri().starts_with(place);
        let is_known = self.work().agreed.contains(place)
            || self.store.versions(name).iter().any(is_from_there);
        let case =
            format!("the project wants `{name}` from {place}, which you have not installed from");
        if !is_known && !self.observer.confirm(&format!("{case}. Fetch it from there?")) {
            let command = self.observer.command_prefix(self.settings.host());
            return Err(Error::coded(
                code::REFUSED,
                format!("{case}; if you trust that place, run `{command} sync --yes`"),
            ));
        }
        self.work().agreed.insert(place.into());
        Ok(())
    }

    pub(super) fn fresh_goal_in_registry(
        &self,
        place: &str,
        declaration: &Declaration,
        earlier: Option<&Pin>,
    ) -> Result<Goal> {
        self.agree_to(place, earlier.map_or(declaration.name(), |pin| &pin.package))?;
        let release = self.select_wanted(&declaration.0)?;
        match earlier.filter(|pin| {
            pin.index == place && pin.version == release.version && !pin.is_within(&release)
        }) {
            None => Ok(Goal::new(declaration, release)),
            Some(pin) => Err(Error::coded(
                crate::code::CHECKSUM,
                format!(
                    "{}, so it is refused; ask its publisher for a new version, or to accept the new files, `remove --project {}` and add it again",
                    moved(pin),
                    pin.name
                ),
            )),
        }
    }

    pub(super) fn locked_goal_in_registry(&self, project: &Project, pin: &Pin) -> Result<Goal> {
        let contradiction = || {
            invalid(format_args!(
                "{} contradicts {} on `{}` {}, so it is refused; restore the lock, or `remove --project {2}` and add it again",
                project.lock_file.display(),
                pin.index,
                pin.name,
                pin.version
            ))
        };
        if !pin.holds(&pin.name) {
            return Err(contradiction());
        }
        let locked = pin.release(&pin.index, PathBuf::new());
        let stored = locked
            .build_for(&self.platform)
            .ok()
            .map(|build| self.stored(&locked, build))
            .transpose()?
            .flatten();
        // The store's package came by these very checksums. If it has to be fetched again, that is by digest.
        if self.offline || stored.is_some_and(|package| package.uri().starts_with(&pin.index)) {
            return Ok(Goal::sure(pin.clone(), locked));
        }
        self.agree_to(&pin.index, &pin.package)?;
        let repository = self.repository(&Reference::parse(&pin.index)?);
        let is_locked = |release: &Release| release.name == pin.package && pin.is_within(release);
        match repository.tagged(&pin.version) {
            Ok(Some(Tagged { release, .. })) if is_locked(&release) => {
                return Ok(self.listed_goal(pin, &release));
            }
            Err(error) if error.code() == Some(crate::code::NETWORK) => return Err(error),
            _ => {}
        }
        let by_digest = |uri: &str| {
            repository.release(&Reference::parse(uri)?.selector.unwrap_or_default()).map_err(
                |error| match error.code() {
                    Some(code::NOT_FOUND) => Error::coded(
                        crate::code::CHECKSUM,
                        format!(
                            "{}, and the locked build is gone; ask its publisher to restore {uri}",
                            moved(pin)
                        ),
                    ),
                    _ => error,
                },
            )
        };
        let mut parts = pin.builds.iter().map(|build| by_digest(&build.uri));
        let mut release = parts.next().ok_or_else(contradiction)??;
        for part in parts {
            release.absorb(part?);
        }
        if !is_locked(&release) {
            return Err(contradiction());
        }
        self.observer.warn(&format!("{}; the locked build is used", moved(pin)));
        Ok(self.listed_goal(pin, &release))
    }
}

fn moved(Pin { name, version, index, .. }: &Pin) -> String {
    format!("the tag of `{name}` {version} in {index} has moved since it was locked")
}
