//! Unpacks tar and zip archives and bare files, told apart by content. Names keep their exact bytes.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read, Write};
use std::path::{Path, PathBuf};

use plugin_core::{Error, Result, code};
use tar::EntryType;
use zip::System;
use zip::result::ZipError;

use super::compression::{Decompressor, Format};
use super::sparse::Sparse;
use super::tree::{below, check_links, make_parents};
use crate::Limits;
use crate::files::{self, At, invalid, path_from_bytes};
use crate::limits::too_large;

/// The most that tar may read between two entries. It keeps long names and pax records in memory.
const HEADERS: u64 = 1 << 20;

/// What a download turned out to be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unpacked {
    Archive,
    /// One file, now called by the name that was given for this case.
    Bare,
}

fn damaged(error: impl std::fmt::Display) -> Error {
    invalid(format_args!("the archive is damaged or cut off: {error}"))
}

/// A decompressor passes a limit's refusal up inside an I/O error.
fn unreadable(error: io::Error) -> Error {
    error.downcast::<Error>().unwrap_or_else(damaged)
}

/// Unpacks `download` into the new folder `root`.
pub(crate) fn unpack(
    download: &Path,
    root: &Path,
    bare_name: &str,
    limits: &Limits,
) -> Result<Unpacked> {
    let mut tree = Tree::new(root, limits)?;
    let open = || File::open(download).map(BufReader::new).at(download);
    let (mut head, mut rest) = sniff(Box::new(open()?))?;
    // A tar starts with a file's name, which may look like anything.
    if let Some(format) = Format::of(&head).filter(|_| !has_tar_checksum(&head)) {
        let contents = Decompressor::new(format, open()?, limits.window).map_err(unreadable)?;
        (head, rest) = sniff(Box::new(contents))?;
    } else if head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06") {
        unzip(open()?, &mut tree)?;
        return tree.finish();
    }
    let unsupported = [
        (&b"7z\xbc\xaf"[..], "7z"),
        (b"Rar!\x1a\x07", "rar"),
        (b"\x04\x22\x4d\x18", "lz4"),
        (b"LZIP\x01", "lzip"),
    ];
    let unsupported =
        unsupported.iter().find(|(magic, _)| head.starts_with(magic)).map(|(_, name)| *name);
    let is_packed_twice =
        !is_tar(&head) && (Format::of(&head).is_some() || head.starts_with(b"PK\x03\x04"));
    if let Some(format) =
        unsupported.or(is_packed_twice.then_some("two formats, one inside the other"))
    {
        return Err(invalid(format_args!(
            "it is packed with {format}; publish it as zip, or as tar or a bare file with gzip, xz, zstd or bzip2"
        )));
    } else if head.is_empty() {
        return Err(invalid("the file is empty"));
    }
    let is_tar = is_tar(&head);
    let mut stream = Cursor::new(head).chain(rest);
    if !is_tar {
        tree.file(&below(bare_name)?, 0o755, None, &mut stream)?;
        return Ok(Unpacked::Bare);
    }
    untar(stream, &mut tree)?;
    tree.finish()
}

fn sniff(mut stream: Box<dyn Read>) -> Result<(Vec<u8>, Box<dyn Read>)> {
    let mut head = Vec::new();
    stream.by_ref().take(512).read_to_end(&mut head).map_err(unreadable)?;
    Ok((head, stream))
}

/// The oldest tars have no magic, but every header has a checksum.
fn is_tar(head: &[u8]) -> bool {
    head.get(257..262) == Some(b"ustar") && head.len() == 512 || has_tar_checksum(head)
}

fn has_tar_checksum(head: &[u8]) -> bool {
    let sum: u32 = head
        .iter()
        .enumerate()
        .map(|(at, &byte)| u32::from(if (148..156).contains(&at) { b' ' } else { byte }))
        .sum();
    head.len() == 512 && tar::Header::from_byte_slice(head).cksum().is_ok_and(|said| said == sum)
}

/// Fails once it has read what `left` allows.
struct Rationed<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        self.1.set(
            self.1
                .get()
                .checked_sub(read as u64)
                .ok_or_else(|| io::Error::other("a header is over 1 MiB"))?,
        );
        Ok(read)
    }
}

fn untar(stream: impl Read, tree: &mut Tree<'_>) -> Result<()> {
    let ration = Cell::new(HEADERS);
    let mut archive = tar::Archive::new(Rationed(stream, &ration));
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(unreadable)?;
        let (kind, mode, size) =
            (entry.header().entry_type(), entry.header().mode().unwrap_or(0o644), entry.size());
        let sparse = if kind.is_file() { Sparse::of(&mut entry).map_err(damaged)? } else { None };
        let real_name = sparse.as_ref().and_then(|sparse| sparse.name.clone());
        let name = real_name.unwrap_or_else(|| entry.path_bytes().into());
        let target = entry.link_name_bytes().unwrap_or_default().into_owned();
        ration.set(u64::MAX);
        match kind {
            EntryType::XGlobalHeader => tree.count()?,
            EntryType::Directory => tree.folder(&entry_path(&name)?)?,
            EntryType::Regular if name.ends_with(b"/") => tree.folder(&entry_path(&name)?)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let (size, mut contents): (_, Box<dyn Read>) = match sparse {
                    Some(sparse) => {
                        (sparse.size, Box::new(sparse.expand(entry).map_err(unreadable)?))
                    }
                    None => (size, Box::new(entry)),
                };
                tree.file(&entry_path(&name)?, mode, Some(size), &mut contents)?;
            }
            EntryType::Symlink => tree.symlink(entry_path(&name)?, path_from_bytes(&target)?)?,
            EntryType::Link => tree.hard_link(&entry_path(&name)?, &entry_path(&target)?)?,
            _ => {
                return Err(invalid(format_args!(
                    "`{}` is a device or a pipe, which no plugin needs",
                    name.escape_ascii()
                )));
            }
        }
        ration.set(HEADERS);
    }
    // The compressor's own checksum comes after tar's last block.
    let rest = archive.into_inner().0;
    io::copy(&mut rest.take(HEADERS), &mut io::sink()).map(drop).map_err(unreadable)
}

fn unzip(file: BufReader<File>, tree: &mut Tree<'_>) -> Result<()> {
    let mut archive = zip::ZipArchive::new(file).map_err(damaged)?;
    tree.check(
        archive.len() as u64,
        archive.decompressed_size().map_or(0, |size| size.try_into().unwrap_or(u64::MAX)),
    )?;
    for at in 0..archive.len() {
        let mut entry = archive.by_index(at).map_err(|error| match error {
            ZipError::Io(_) | ZipError::InvalidArchive(_) => damaged(error),
            _ => invalid(format_args!(
                "{error}; publish a zip that uses deflate and has no password"
            )),
        })?;
        // The format says that a name is in code page 437 unless it is marked as UTF-8. But many tools write
        // UTF-8 and don't say so, and those on Unix write whatever bytes the name has.
        let is_exact = str::from_utf8(entry.name_raw()).is_ok() || entry.system() == System::Unix;
        let name: Vec<u8> = if is_exact {
            entry.name_raw().into()
        } else {
            entry.name().map_err(damaged)?.as_bytes().into()
        };
        let path = entry_path(&name)?;
        if matches!(name.last(), Some(b'/' | b'\\')) {
            tree.folder(&path)?;
        } else if entry.is_symlink() {
            // One byte more than any system takes, so that a longer target fails and is never cut.
            let mut target = Vec::new();
            entry.take(4097).read_to_end(&mut target).map_err(damaged)?;
            tree.symlink(path, path_from_bytes(&target)?)?;
        } else {
            let mode = entry.unix_mode().filter(|mode| mode & 0o777 != 0).unwrap_or(0o644);
            tree.file(&path, mode, Some(entry.size()), &mut entry)?;
        }
    }
    Ok(())
}

/// Copies a local folder under an archive's rules. Version control is left behind.
pub(crate) fn copy_folder(
    from: &Path,
    root: &Path,
    limits: &Limits,
    mut is_wanted: impl FnMut(&Path) -> bool,
) -> Result<()> {
    let mut tree = Tree::new(root, limits)?;
    let mut open = vec![from.to_owned()];
    while let Some(dir) = open.pop() {
        for path in files::children(&dir)?
            .into_iter()
            .filter(|path| !path.ends_with(".git") && !root.starts_with(path) && is_wanted(path))
        {
            let (about, name) =
                (path.symlink_metadata().at(&path)?, path.strip_prefix(from).unwrap_or(&path));
            if about.is_symlink() {
                tree.symlink(name.into(), fs::read_link(&path).at(&path)?)?;
            } else if about.is_file() {
                tree.file(
                    name,
                    files::mode(&about),
                    Some(about.len()),
                    &mut File::open(&path).at(&path)?,
                )?;
            } else if about.is_dir() {
                tree.folder(name)?;
                open.push(path);
            }
        }
    }
    tree.finish().map(drop)
}

fn entry_path(name: &[u8]) -> Result<PathBuf> {
    if matches!(name, [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..]) {
        return Err(invalid(format_args!(
            "the archive has the absolute path `{}`, outside the plugin's folder",
            String::from_utf8_lossy(name)
        )));
    }
    below(name).map_err(|error| error.at("in the archive"))
}

/// A folder being filled.
struct Tree<'a> {
    root: &'a Path,
    limits: &'a Limits,
    entries: u64,
    bytes: u64,
    /// Made last, so that no entry is ever written through one.
    links: Vec<(PathBuf, PathBuf)>,
    link_bytes: u64,
    buffer: Vec<u8>,
}

impl<'a> Tree<'a> {
    fn new(root: &'a Path, limits: &'a Limits) -> Result<Self> {
        files::make_dirs(root).at(root)?;
        Ok(Self {
            root,
            limits,
            entries: 0,
            bytes: 0,
            links: Vec::new(),
            link_bytes: 0,
            buffer: vec![0; 128 << 10],
        })
    }

    fn check(&self, entries: u64, bytes: u64) -> Result<()> {
        if entries > self.limits.entries {
            let message = format!(
                "the archive is past the limit of {} entries, which the host can raise",
                self.limits.entries
            );
            return Err(Error::coded(code::LIMIT, message));
        }
        if bytes > self.limits.unpacked {
            Err(too_large("unpacked, the archive", self.limits.unpacked))
        } else {
            Ok(())
        }
    }

    fn count(&mut self) -> Result<()> {
        self.entries += 1;
        self.check(self.entries, self.bytes)
    }

    /// The place for a new file. A later entry replaces an earlier one of its name, as in tar.
    fn place(&mut self, path: &Path) -> Result<PathBuf> {
        self.count()?;
        make_parents(self.root, path)?;
        let full = self.root.join(path);
        match full.symlink_metadata() {
            Ok(about) if about.is_dir() => Err(invalid(format_args!(
                "`{}` is both a folder and a file or link",
                path.display()
            ))),
            _ => files::remove(&full).at(path).map(|()| full),
        }
    }

    fn folder(&mut self, path: &Path) -> Result<()> {
        self.count()?;
        make_parents(self.root, &path.join("_"))
    }

    fn file(
        &mut self,
        path: &Path,
        mode: u32,
        size: Option<u64>,
        from: &mut dyn Read,
    ) -> Result<()> {
        self.check(0, self.bytes.saturating_add(size.unwrap_or(0)))?;
        let (full, before) = (self.place(path)?, self.bytes);
        let mut file = files::create(&full, mode).at(&full)?;
        while let read @ 1.. = from.read(&mut self.buffer).map_err(unreadable)? {
            self.bytes += read as u64;
            self.check(0, self.bytes)?;
            file.write_all(&self.buffer[..read]).at(&full)?;
        }
        match size {
            Some(size) if self.bytes - before != size => {
                Err(damaged(format_args!("`{}` is not whole", path.display())))
            }
            _ => Ok(()),
        }
    }

    fn hard_link(&mut self, path: &Path, target: &Path) -> Result<()> {
        // GNU tar stores a file that it is given twice as a link to itself.
        if path == target {
            return self.count();
        }
        fs::hard_link(self.root.join(target), self.place(path)?).at(path)
    }

    fn symlink(&mut self, path: PathBuf, target: PathBuf) -> Result<()> {
        self.link_bytes += (path.as_os_str().len() + target.as_os_str().len()) as u64;
        if self.link_bytes > 16 * HEADERS {
            return Err(too_large("the text of the archive's links", 16 * HEADERS));
        }
        self.links.push((path, target));
        self.count()
    }

    fn finish(mut self) -> Result<Unpacked> {
        for (path, target) in std::mem::take(&mut self.links) {
            self.entries -= 1;
            let link = self.place(&path)?;
            // Windows makes no symbolic link without a special right. A hard link does as well for a file.
            let inside = cfg!(windows)
                .then(|| super::tree::resolve(self.root, &path.with_file_name(&target)))
                .flatten();
            match inside.map(|inside| self.root.join(inside)).filter(|file| file.is_file()) {
                Some(file) => fs::hard_link(file, link).at(&path)?,
                None => files::symlink(&target, &link).at(&path)?,
            }
        }
        check_links(self.root).map(|()| Unpacked::Archive)
    }
}
