use std::fmt::{self, Write};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::{Error, Result, code};

/// Shows text from a plugin or a user with its control characters escaped, so that it can't move
/// the cursor, change colours or reorder a line in a terminal.
///
/// `{}` keeps the text on one line; `{:#}` lets line breaks and tabs through.
///
/// ```
/// use plugin_core::Printable;
///
/// assert_eq!(Printable("a\x1b[2J\nb").to_string(), r"a\u{1b}[2J\nb");
/// assert_eq!(format!("{:#}", Printable("a\nb")), "a\nb");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Printable<T>(pub T);

/// Control characters, and those that change the direction or break the line without being one.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

impl<T: fmt::Display> fmt::Display for Printable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let multiline = f.alternate();
        let text = self.0.to_string();
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '\r' if multiline && chars.peek() == Some(&'\n') => {}
                '\n' | '\t' if multiline => f.write_char(c)?,
                _ if is_unprintable(c) => write!(f, "{}", c.escape_default())?,
                _ => f.write_char(c)?,
            }
        }
        Ok(())
    }
}

/// The text of a file as editors save it: UTF-8 with or without a BOM, or UTF-16 with one.
pub fn decode_text(bytes: &[u8]) -> Result<String> {
    let fault = |cause: String| Error::coded(code::INVALID, cause);
    let wide = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect();
        String::from_utf16(&units).map_err(|_| fault("it is not valid UTF-16".into()))
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let before = &bytes[..error.utf8_error().valid_up_to()];
            fault(format!("line {} is not UTF-8", before.split(|&byte| byte == b'\n').count()))
        })?,
    };
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// A text file as people save it, or `None` if it is absent. Errors don't name it.
pub fn read_text(path: &Path, limit: u64) -> Result<Option<String>> {
    // Opening a FIFO would hang.
    let about = fs::metadata(path).ok();
    if about.as_ref().is_some_and(|about| !about.is_file()) {
        return Err(Error::coded(code::INVALID, "it is not a file"));
    }
    // Only opening tells that it is absent, since another process may remove it at any moment.
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    let mut bytes =
        Vec::with_capacity(about.map_or(0, |about| about.len().min(1 << 16) as usize + 1));
    file.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(too_large("it", limit));
    }
    decode_text(&bytes)
        .map(Some)
        .map_err(|error| Error::coded(code::INVALID, format_args!("{error}; save it as UTF-8")))
}

/// A parser's message, with the line of `text` that its span starts on.
pub fn at_line(text: &str, span: Option<std::ops::Range<usize>>, message: &str) -> Error {
    let before = text.get(..span.unwrap_or_default().start).unwrap_or_default();
    let line = before.matches('\n').count() + 1;
    Error::coded(code::INVALID, format_args!("line {line}: {}", message.trim()))
}

/// The refusal of `what` for being over `limit` bytes.
pub fn too_large(what: &str, limit: u64) -> Error {
    let units = [(30, "GiB"), (20, "MiB"), (0, "bytes")];
    let (shift, unit) = units
        .into_iter()
        .find(|(shift, _)| limit >> shift > 0 && limit.trailing_zeros() >= *shift)
        .unwrap_or(units[2]);
    Error::coded(
        code::LIMIT,
        format!("{what} is past the limit of {} {unit}, which the host can raise", limit >> shift),
    )
}

/// How deep a document may nest, unless the host says otherwise.
pub const NESTING: usize = 64;

/// The refusal of a document that nests deeper than `limit`.
pub fn too_deep(limit: usize) -> Error {
    Error::coded(code::LIMIT, format!("it is nested past the limit of {limit} levels"))
}
