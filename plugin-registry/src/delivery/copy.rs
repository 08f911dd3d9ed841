//! A private copy of a plugin's file, so that a compiler may write to the file while its code runs.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::{env, io, process};

use plugin_core::{Error, Result, code};

/// Dropping it deletes its folder.
pub(super) struct PrivateCopy {
    pub(super) folder: PathBuf,
    pub(super) file: PathBuf,
}

impl PrivateCopy {
    pub(super) fn of(file: &Path) -> Result<Self> {
        Self::make(file).map_err(|error| {
            let folder = env::temp_dir();
            let message = format!(
                "it can't be copied to {}: {error}; TMPDIR chooses that folder",
                folder.display()
            );
            Error::coded(code::LOAD, message)
        })
    }

    fn make(file: &Path) -> io::Result<Self> {
        let original = file.canonicalize()?;
        let name = format!("plugin-{}-{:016x}", process::id(), RandomState::new().hash_one(()));
        let folder = std::path::absolute(env::temp_dir().join(name))?;
        let builder = &mut DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
        builder.create(&folder)?;
        let copy = Self { file: folder.join(original.file_name().unwrap_or_default()), folder };
        fs::copy(&original, &copy.file)?;
        // A plugin may look beside itself for its data, and for the libraries that it needs.
        #[cfg(unix)]
        for neighbour in original.parent().into_iter().flat_map(fs::read_dir).flatten().flatten() {
            if neighbour.path() != original {
                std::os::unix::fs::symlink(
                    neighbour.path(),
                    copy.folder.join(neighbour.file_name()),
                )?;
            }
        }
        Ok(copy)
    }
}

impl Drop for PrivateCopy {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
