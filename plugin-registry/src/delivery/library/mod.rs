//! Shared libraries. See `docs/abi.md`.

mod abi;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use plugin_core::{Delivery, Error, Result, code};
use plugin_core_runtime::{Object, lock};

use self::abi::Functions;
use super::loader::{Creation, Loader};
use crate::discover::{LibraryFile, Stamp, abort_problem};

/// Every library that this process has opened. The system would answer a second request for a path
/// with the old code, whatever the file holds by then.
static OPENED: Mutex<BTreeMap<PathBuf, Stamp>> = Mutex::new(BTreeMap::new());

/// A library that has been listed, and is opened at its first load.
struct Library {
    file: LibraryFile,
    functions: OnceLock<Functions>,
}

pub(crate) fn library(file: LibraryFile) -> Arc<dyn Loader> {
    Arc::new(Library { file, functions: OnceLock::new() })
}

impl Loader for Library {
    fn delivery(&self) -> Delivery {
        Delivery::Library
    }

    fn create(self: Arc<Self>, creation: Creation) -> Result<Arc<dyn Object>> {
        if self.file.manifest.aborts_on_panic() && !creation.settings.allow_abort {
            return Err(Error::coded(code::REFUSED, format!("{:#}", abort_problem())));
        }
        self.open()?.create(&creation, &self.file.manifest)
    }
}

impl Library {
    fn open(&self) -> Result<Functions> {
        let changed = |when: &str, remedy: &str| {
            Error::coded(
                code::CHANGED,
                format!("the file was replaced after it was {when}; {remedy}"),
            )
        };
        let stamp = fs::metadata(&self.file.path).map(|file| Stamp::of(&file));
        if let Some(functions) = self.functions.get() {
            // A file that is merely gone leaves no newer code to prefer.
            let is_same = stamp.map_or(true, |stamp| stamp == self.file.stamp);
            return if is_same {
                Ok(*functions)
            } else {
                Err(changed("loaded", "restart the host to use the new one"))
            };
        }
        let gone = |error| {
            Error::coded(code::CHANGED, format!("the file that was listed is gone: {error}"))
        };
        if stamp.map_err(gone)? != self.file.stamp {
            return Err(changed("listed", "build the registry again"));
        }
        let path = self.file.path.canonicalize().map_err(gone)?;
        if lock(&OPENED).get(&path).is_some_and(|opened| *opened != self.file.stamp) {
            return Err(changed("loaded", "restart the host to use the new one"));
        }
        let library = abi::open(&path).map_err(|error| {
            let cause = format!("{:#}", Error::wrap(error));
            Error::coded(
                code::LOAD,
                format!("{cause}; install what it lacks, or build it again on this machine"),
            )
        })?;
        lock(&OPENED).insert(path, self.file.stamp);
        let functions = abi::enter(&library, &self.file.manifest)?;
        Ok(*self.functions.get_or_init(|| functions))
    }
}
