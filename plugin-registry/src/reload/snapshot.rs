use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::PathBuf;

use crate::discover::Stamp;

/// What some files and folders looked like at one moment. An absent one has no stamp.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Snapshot(BTreeMap<PathBuf, Option<(Stamp, ChangeTime)>>);

type ChangeTime = (i64, i64);

impl Snapshot {
    pub(super) fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let look = |path: PathBuf| {
            let stamp = fs::metadata(&path).ok().map(|file| (Stamp::of(&file), change_time(&file)));
            (path, stamp)
        };
        Self(paths.into_iter().map(look).collect())
    }

    /// The same paths, as they are now.
    pub(super) fn again(&self) -> Self {
        Self::of(self.0.keys().cloned())
    }

    /// With the stamps of `earlier` where that has them, so that a change since then is still found.
    pub(super) fn backdated(mut self, earlier: &Self) -> Self {
        for (path, stamp) in &mut self.0 {
            *stamp = earlier.0.get(path).copied().unwrap_or(*stamp);
        }
        self
    }

    /// Whether any of the files is known to be open for writing.
    pub(super) fn is_being_written(&self) -> bool {
        #[cfg(target_os = "linux")]
        return self.0.keys().any(|path| super::abi::is_being_written(path));
        #[cfg(not(target_os = "linux"))]
        return false;
    }
}

/// It moves with `chmod`, and with a copy that keeps the time of modification.
#[cfg(unix)]
fn change_time(file: &Metadata) -> ChangeTime {
    use std::os::unix::fs::MetadataExt;
    (file.ctime(), file.ctime_nsec())
}

#[cfg(not(unix))]
fn change_time(_: &Metadata) -> ChangeTime {
    (0, 0)
}
