//! Reading a binary's scattered headers with few system calls, which are most of the cost of listing.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

/// Enough for an ELF file's headers at its start, and for its section table and names at its end.
const WINDOW: usize = 3 << 10;

/// A file of known length. Seeking is free, and a small read brings its neighbours along.
pub(super) struct Windowed {
    file: File,
    length: u64,
    position: u64,
    start: u64,
    window: Vec<u8>,
}

impl Windowed {
    pub(super) fn new(file: File, length: u64) -> Self {
        Self { file, length, position: 0, start: 0, window: Vec::new() }
    }

    fn held(&self) -> Option<&[u8]> {
        let skip = usize::try_from(self.position.checked_sub(self.start)?).ok()?;
        self.window.get(skip..).filter(|held| !held.is_empty())
    }
}

fn read_at(file: &File, buffer: &mut [u8], position: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, buffer, position);
    #[cfg(not(unix))]
    return (&*file).seek(SeekFrom::Start(position)).and_then(|_| (&*file).read(buffer));
}

impl Read for Windowed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.held().is_none() && buffer.len() < WINDOW {
            self.start = self.position.min(self.length.saturating_sub(WINDOW as u64));
            self.window.resize(WINDOW, 0);
            let filled = read_at(&self.file, &mut self.window, self.start);
            self.window.truncate(*filled.as_ref().unwrap_or(&0));
        }
        let count = match self.held() {
            Some(mut held) => held.read(buffer)?,
            None => read_at(&self.file, buffer, self.position)?,
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Windowed {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.length.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
