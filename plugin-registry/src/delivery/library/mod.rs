//! Shared libraries. See `docs/reference/abi.md`.

mod abi;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use plugin_core::{Delivery, Error, Result, code};
use plugin_core_runtime::{Object, lock};

use self::abi::Functions;
use super::copy::PrivateCopy;
use super::loader::{Creation, Loader};
use crate::discover::{LibraryFile, Stamp, library_refusal};

/// Every library that this process has opened. The system would answer a second request for a path
/// with the old code, whatever the file holds by then.
static OPENED: Mutex<BTreeMap<PathBuf, Stamp>> = Mutex::new(BTreeMap::new());

/// A library that has been listed, and is opened at its first load.
struct Library {
    file: LibraryFile,
    functions: OnceLock<Functions>,
    /// What is opened in place of `file`. It is deleted once it is open.
    copy: Mutex<Option<PrivateCopy>>,
}

pub(crate) fn library(file: LibraryFile) -> Arc<dyn Loader> {
    Arc::new(Library { file, functions: OnceLock::new(), copy: Mutex::new(None) })
}

impl Loader for Library {
    fn delivery(&self) -> Delivery {
        Delivery::Library
    }

    fn create(self: Arc<Self>, creation: Creation) -> Result<Arc<dyn Object>> {
        if let Some(problem) = library_refusal(&self.file.manifest, &creation.settings) {
            return Err(Error::coded(code::REFUSED, format!("{problem:#}")));
        }
        let copy = lock(&self.copy).take();
        copy.map_or_else(|| self.open(), |copy| self.enter(&copy.file))?
            .create(&creation, &self.file.manifest)
    }

    fn private_copy(&self) -> Result<Option<Arc<dyn Loader>>> {
        #[cfg(unix)]
        if !abi::has_spare_thread_keys() {
            let message = "this process has opened as many libraries as it can; restart the host, or use an executable plugin";
            return Err(Error::coded(code::LIMIT, message));
        }
        let copy = Mutex::new(Some(PrivateCopy::of(&self.file.path)?));
        if !fs::metadata(&self.file.path).is_ok_and(|file| Stamp::of(&file) == self.file.stamp) {
            return Err(changed("listed", "load it again"));
        }
        Ok(Some(Arc::new(Self { file: self.file.clone(), functions: OnceLock::new(), copy })))
    }
}

fn changed(when: &str, remedy: &str) -> Error {
    Error::coded(code::CHANGED, format!("the file was replaced after it was {when}; {remedy}"))
}

impl Library {
    fn open(&self) -> Result<Functions> {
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
        let functions = self.enter(&path);
        // Only a file that the system could not open is not in this process now.
        if !functions.as_ref().is_err_and(|error| error.code() == Some(code::LOAD)) {
            lock(&OPENED).insert(path, self.file.stamp);
        }
        functions
    }

    fn enter(&self, path: &Path) -> Result<Functions> {
        let library = abi::open(path).map_err(|error| {
            let cause = format!("{:#}", Error::wrap(error));
            Error::coded(
                code::LOAD,
                format!("{cause}; install what it lacks, or build it again on this machine"),
            )
        })?;
        let functions = abi::enter(&library, &self.file.manifest)?;
        Ok(*self.functions.get_or_init(|| functions))
    }
}
