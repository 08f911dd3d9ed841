//! From the files of a package to an archive.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use plugin_core::Result;
use tar::{Builder, EntryType, Header};

use crate::files::{self, At};

/// Writes a tar.gz of `root`. It has no times or owners, so the same files give the same checksum.
pub(crate) fn pack(root: &Path, to: &Path) -> Result<()> {
    let file = files::create(to, 0o644).at(to)?;
    let mut archive = Builder::new(GzEncoder::new(file, Compression::default()));
    for path in files::descendants(root)? {
        append(&mut archive, &path, path.strip_prefix(root).unwrap_or(&path)).at(&path)?;
    }
    archive.into_inner().and_then(GzEncoder::finish).map(drop).at(to)
}

fn append(archive: &mut Builder<impl io::Write>, path: &Path, name: &Path) -> io::Result<()> {
    let (about, mut header) = (path.symlink_metadata()?, Header::new_gnu());
    header.set_mode(if files::mode(&about) & 0o111 == 0 { 0o644 } else { 0o755 });
    header.set_size(if about.is_file() { about.len() } else { 0 });
    header.set_uid(0);
    header.set_gid(0);
    if about.is_symlink() {
        header.set_entry_type(EntryType::Symlink);
        archive.append_link(&mut header, name, fs::read_link(path)?)
    } else if about.is_dir() {
        header.set_entry_type(EntryType::Directory);
        archive.append_data(&mut header, name, io::empty())
    } else {
        header.set_entry_type(EntryType::Regular);
        archive.append_data(&mut header, name, File::open(path)?)
    }
}
