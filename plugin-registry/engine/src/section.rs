//! Finds the manifest of a module, and checks that the file is whole.
//!
//! A module is eight bytes of header and then sections. Each has a byte for its kind, its size, and its contents.
//! Those of a custom section, which is kind 0, start with its name.

use std::io::{self, Read, Seek, SeekFrom};

use plugin_core::{Error, Result, code};
use plugin_registry_input::too_large;

use crate::engine::MODULE_BYTES;

/// How every WebAssembly file starts.
pub const MAGIC: &[u8] = b"\0asm";

const NAME: &[u8] = b"\x08.plugins";
const MOST_SECTIONS: usize = 1000;

fn invalid(cause: &str) -> Error {
    Error::coded(code::INVALID, cause)
}

/// The contents of the custom section `.plugins`, which may be up to `limit` bytes, in a file of `length` bytes.
///
/// # Errors
/// If it is no core module, is cut short, or is past a limit.
pub fn manifest_section(
    mut file: impl Read + Seek,
    length: u64,
    limit: usize,
) -> Result<Option<Vec<u8>>> {
    let mut header = [0; 8];
    if file.read_exact(&mut header).is_err() || !header.starts_with(MAGIC) {
        return Err(invalid("it is empty, or not a WebAssembly module"));
    } else if header[4..] != [1, 0, 0, 0] {
        return Err(invalid("it is a WebAssembly component, not a core module for wasm32-wasip1"));
    } else if length > MODULE_BYTES {
        return Err(Error::coded(
            code::LIMIT,
            format!("it is past the limit of {} MiB for a module", MODULE_BYTES >> 20),
        ));
    }
    let damaged = |_| invalid("it is truncated or damaged");
    let (mut manifest, mut next) = (None::<Vec<u8>>, header.len() as u64);
    for _ in 0..MOST_SECTIONS {
        if next == length {
            return Ok(manifest);
        }
        let (is_manifest, end) = read_head(&mut file, next).map_err(damaged)?;
        if end > length {
            return Err(damaged(io::ErrorKind::UnexpectedEof.into()));
        } else if is_manifest {
            let (manifest, size) =
                (manifest.get_or_insert_default(), end - file.stream_position()?);
            if manifest.len() as u64 + size > limit as u64 {
                return Err(too_large("its manifest", limit as u64));
            }
            file.by_ref().take(size).read_to_end(manifest)?;
        }
        next = end;
    }
    Err(Error::coded(code::LIMIT, format!("it is past the limit of {MOST_SECTIONS} sections")))
}

/// Whether the section at `start` is the manifest, and where it ends. The file is left after the manifest's name.
fn read_head(file: &mut (impl Read + Seek), start: u64) -> io::Result<(bool, u64)> {
    file.seek(SeekFrom::Start(start))?;
    let mut byte = || {
        let mut byte = [0];
        file.read_exact(&mut byte).map(|()| byte[0])
    };
    let (kind, mut size) = (byte()?, 0);
    // A size has seven bits in each of up to five bytes. The eighth bit says that another follows.
    for shift in (0..).step_by(7) {
        let next = if shift < 35 { byte()? } else { return Err(io::ErrorKind::InvalidData.into()) };
        size |= u64::from(next & 0x7f) << shift;
        if next < 0x80 {
            break;
        }
    }
    let (end, mut name) = (file.stream_position()? + size, Vec::new());
    file.take(size.min(NAME.len() as u64)).read_to_end(&mut name)?;
    Ok((kind == 0 && name == NAME, end))
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn read(bytes: &[u8]) -> Result<Option<Vec<u8>>, String> {
        manifest_section(Cursor::new(bytes), bytes.len() as u64, 4)
            .map_err(|error| error.to_string())
    }

    #[test]
    fn the_manifest_is_found_and_each_fault_is_named() {
        let module = b"\0asm\x01\0\0\0\x01\x01\0\0\x8b\x80\x80\x80\0\x08.plugins{}\0\x02\x01x";
        assert_eq!(read(module), Ok(Some(b"{}".into())));
        assert_eq!(read(&module[..11]), Ok(None));
        for (bytes, cause) in [
            (&module[..3], "not a WebAssembly module"),
            (&module[..20], "truncated"),
            (&module[..module.len() - 1], "truncated"),
            (b"\0asm\x0d\0\x01\0", "component"),
            (b"\0asm\x01\0\0\0\0\x80\x80\x80\x80\x80\0", "damaged"),
            (b"\0asm\x01\0\0\0\0\x0e\x08.plugins12345", "limit of 4 bytes"),
            (&[&module[..8], &[0; 4000]].concat(), "limit of 1000 sections"),
        ] {
            assert!(
                read(bytes).is_err_and(|error| error.contains(cause)),
                "{cause}: {:?}",
                read(bytes)
            );
        }
    }
}
