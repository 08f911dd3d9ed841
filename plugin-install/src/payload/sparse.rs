//! Files with holes in a pax archive, as bsdtar and GNU tar write them.
//!
//! Such an entry holds only the parts of the file that are not zeros, and a map of where they go. Versions
//! 0.0 and 0.1 of the format have the map in the entry's pax records, and version 1.0 before its data. The
//! `tar` crate knows none of them, and would hand out the stored bytes as if they were the file.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;

/// The most parts in a map, which is kept in memory.
const MOST_PARTS: u64 = 1 << 20;

/// What the pax records of a sparse entry say.
#[derive(Default)]
pub(super) struct Sparse {
    /// The file's real name. The entry has another, for programs that don't know the format.
    pub(super) name: Option<Vec<u8>>,
    /// The file's size with its holes.
    pub(super) size: u64,
    /// The offset and the length of each part, in turn.
    map: Vec<u64>,
    map_is_in_data: bool,
}

fn malformed() -> io::Error {
    io::Error::other("the map of a sparse file is malformed")
}

fn number(text: &[u8]) -> io::Result<u64> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or_else(malformed)
}

impl Sparse {
    /// `None` for an ordinary entry.
    pub(super) fn of(entry: &mut tar::Entry<'_, impl Read>) -> io::Result<Option<Self>> {
        let mut found: Option<Self> = None;
        // The `tar` crate can't read a record with a line break in it, such as an extended attribute.
        for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
            let Some(key) = record.key_bytes().strip_prefix(b"GNU.sparse.") else { continue };
            let (sparse, value) = (found.get_or_insert_default(), record.value_bytes());
            match key {
                b"name" => sparse.name = Some(value.into()),
                b"size" | b"realsize" => sparse.size = number(value)?,
                b"offset" | b"numbytes" | b"map" => {
                    for text in value.split(|&byte| byte == b',').filter(|text| !text.is_empty()) {
                        sparse.map.push(number(text)?);
                    }
                }
                b"major" if number(value)? > 1 => return Err(malformed()),
                b"major" => sparse.map_is_in_data = value == b"1",
                _ => {}
            }
        }
        Ok(found)
    }

    /// The file's contents, given the entry's.
    pub(super) fn expand<R: Read>(mut self, mut data: R) -> io::Result<Expanded<R>> {
        if self.map_is_in_data {
            self.map = read_map(&mut data)?;
        }
        let (mut parts, mut end) = (VecDeque::new(), 0);
        for pair in self.map.chunks(2) {
            let &[offset, length] = pair else { return Err(malformed()) };
            let fits = |new_end: &u64| end <= offset && *new_end <= self.size;
            end = offset.checked_add(length).filter(fits).ok_or_else(malformed)?;
            parts.push_back(offset..end);
        }
        Ok(Expanded { data, parts, position: 0, size: self.size })
    }
}

/// The map is lines of one number each, the first of which counts the parts. It fills whole blocks.
fn read_map(data: &mut impl Read) -> io::Result<Vec<u64>> {
    let (mut numbers, mut line, mut block) = (Vec::new(), Vec::new(), [0; 512]);
    loop {
        data.read_exact(&mut block)?;
        for byte in block {
            if byte != b'\n' {
                line.push(byte);
                continue;
            }
            numbers.push(number(&std::mem::take(&mut line))?);
            if numbers[0] > MOST_PARTS {
                return Err(io::Error::other(format!("a sparse file has over {MOST_PARTS} parts")));
            } else if numbers.len() as u64 == 1 + 2 * numbers[0] {
                numbers.remove(0);
                return Ok(numbers);
            }
        }
        if line.len() > block.len() {
            return Err(malformed());
        }
    }
}

/// A sparse file's contents, with zeros in its holes.
pub(super) struct Expanded<R> {
    data: R,
    parts: VecDeque<Range<u64>>,
    position: u64,
    size: u64,
}

impl<R: Read> Read for Expanded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.parts.front().is_some_and(|part| part.end <= self.position) {
            self.parts.pop_front();
        }
        let read = match self.parts.front() {
            Some(part) if part.start <= self.position => {
                self.data.by_ref().take(part.end - self.position).read(buffer)?
            }
            // Data that the map has no place for would be lost.
            None if self.position == self.size && self.data.read(&mut [0])? > 0 => {
                return Err(malformed());
            }
            next => {
                let hole = next.map_or(self.size, |part| part.start) - self.position;
                io::repeat(0).take(hole).read(buffer)?
            }
        };
        self.position += read as u64;
        Ok(read)
    }
}
