//! Syncing into a versioned folder. Other projects use it too, so nothing is pruned, and nothing is
//! replaced unasked.

use plugin_core::{Error, Result, code};
use plugin_resolve::Key;

use super::lock::Pin;
use super::{Declaration, Project};
use crate::files::{self, name_of};
use crate::pipeline::State;
use crate::source::Wanted;
use crate::{Installer, Package, Release};

/// What the folder already has for a declaration.
pub(super) enum Present {
    Package(Box<Package>),
    /// A file that was put there by hand.
    File,
}

impl Installer {
    pub(super) fn present(
        &self,
        declaration: &Declaration,
        state: &State,
    ) -> Result<Option<Present>> {
        let Some(root) = &self.store.versioned else { return Ok(None) };
        let (name, Wanted { index, key }) = (declaration.name(), &declaration.0);
        let is_its_key = |slot: &str| {
            let own = format!("{name}/{slot}").parse::<Key>();
            own.is_ok_and(|own| !key.has_version() || own == *key)
        };
        let fits = |package: &Package| {
            package.name() == name
                && index.as_deref().is_none_or(|index| package.index() == Some(index))
                && package.version().map_or_else(|| is_its_key("v1"), |version| key.allows(version))
        };
        let newest =
            state.packages(name).filter(|it| fits(it)).max_by_key(|own| own.version()).cloned();
        if let Some(package) = newest {
            return Ok(Some(Present::Package(package.into())));
        }
        let slots = files::children(&root.join(name))?;
        let slots = slots.iter().filter(|slot| is_its_key(&name_of(slot)));
        let is_by_hand =
            slots.flat_map(|slot| files::children(slot).unwrap_or_default()).any(|file| {
                let label = name_of(&file);
                (label == name || label.split('.').next() == Some(name))
                    && file.is_file()
                    && self.store.link(&file).is_none()
            });
        Ok(is_by_hand.then_some(Present::File))
    }

    /// The release of what is there, so that locking it disturbs no other project.
    pub(super) fn release_of(&self, present: &Present) -> Option<Release> {
        let Present::Package(package) = present else { return None };
        let wanted = Wanted::exactly(package.index()?, package.name(), package.version()?).ok()?;
        self.select_wanted(&wanted).ok()
    }

    /// Refuses to take a seat from another build, which another project may have locked.
    pub(super) fn check_seat(&self, release: &Release, state: &State) -> Result<()> {
        let Some(root) = &self.store.versioned else { return Ok(()) };
        let build = release.build_for(&self.platform)?;
        let seat = self.seat(&self.draft(release, build));
        match state.current(&seat) {
            Some(other) if other.sha256() != build.sha256 && !self.force => {
                let theirs = other.version().map_or(other.uri().into(), ToString::to_string);
                Err(Error::coded(
                    code::REFUSED,
                    format!(
                        "version clash on `{seat}`: this project wants {}, and {} has {theirs}, for all projects; \
                         replace it with --force, or move this project with `upgrade --project {}`",
                        release.version,
                        root.display(),
                        release.name,
                    ),
                ))
            }
            _ => Ok(()),
        }
    }

    /// Whether the folder has all that the project declares, in the versions that it has locked.
    pub(super) fn has_all(&self, project: &Project, pins: &[Pin]) -> Result<bool> {
        let state = State::read(self, None)?;
        for declaration in project.declarations.iter().filter(|it| it.is_for(&self.platform)) {
            let pin = super::lock::find(pins, declaration.name());
            let exact = pin.map(|pin| format!("{}@{}", pin.package, pin.version).parse());
            if self.present(exact.transpose()?.as_ref().unwrap_or(declaration), &state)?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
