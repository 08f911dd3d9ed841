//! `pins.json`: the user's packages that `upgrade` leaves alone.

use std::collections::BTreeSet;

use plugin_core::{Result, code};
use serde::{Deserialize, Serialize};

use crate::store::{Locked, Store};
use crate::{Installer, Package, files};

#[derive(Default, Serialize, Deserialize)]
struct Pins {
    pinned: BTreeSet<String>,
}

impl Store {
    pub(crate) fn pins(&self) -> Result<BTreeSet<String>> {
        Ok(files::read_json::<Pins>(&self.path("pins.json"))?.unwrap_or_default().pinned)
    }
}

impl Locked<'_> {
    /// A pin goes with its package. A damaged file is left for the user to see, since it holds their choices.
    pub(crate) fn keep_pins(&self, is_installed: impl Fn(&str) -> bool) -> Result<()> {
        let old = self.store().pins().unwrap_or_default();
        let pinned: BTreeSet<_> = old.iter().filter(|seat| is_installed(seat)).cloned().collect();
        if pinned == old {
            Ok(())
        } else {
            self.write(&self.store().path("pins.json"), &Pins { pinned })
        }
    }
}

/// # The user's plugins
impl Installer {
    /// Sets whether [`upgrade`](Self::upgrade) leaves the package called `name` alone.
    ///
    /// # Errors
    /// If it is not installed.
    pub fn set_pinned(&self, name: &str, is_pinned: bool) -> Result<Package> {
        let package = self.find(name)?;
        if !self.dry_run {
            let locked = self.store.lock()?;
            let mut pinned = self.store.pins().or_else(|error| {
                if error.code() == Some(code::INVALID) { Ok([].into()) } else { Err(error) }
            })?;
            pinned.retain(|seat| *seat != package.seat());
            pinned.extend(is_pinned.then(|| package.seat()));
            locked.write(&self.store.path("pins.json"), &Pins { pinned })?;
        }
        Ok(package)
    }
}
