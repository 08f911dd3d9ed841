use std::path::PathBuf;

use crate::{Package, Release};

/// Where one package comes from.
pub(crate) enum Source {
    /// A build of this release. It is fetched from its own URL, or from the copy at this one.
    Release(Box<Release>, Option<String>),
    /// A file, a folder or a URL, and its checksum.
    Direct(String, Option<String>),
    /// The store has it, and it is whole.
    Stored(Box<Package>),
    /// krew has verified this release, and unpacked it into this folder.
    Imported(Box<Release>, PathBuf),
}
