//! Text files, as editors save them.

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use plugin_core::{Error, Result, code};

use crate::limits::too_large;

/// The text of a file that is UTF-8, or UTF-16 with a byte-order mark.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text {
    /// The text, without the mark.
    pub contents: String,
    /// Whether the file starts with a byte-order mark, which an edit should keep.
    pub has_bom: bool,
}

impl Text {
    /// Reads a stream to its end.
    ///
    /// # Errors
    /// If it is longer than `limit` bytes, or is in another encoding. The error does not name the stream.
    pub fn read(from: impl Read, limit: u64) -> Result<Self> {
        let mut bytes = Vec::with_capacity(8 << 10);
        from.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > limit {
            return Err(too_large("it", limit));
        }
        let (text, encoding, is_malformed) = UTF_8.decode(&bytes);
        if is_malformed {
            let line = line_of(&text, text.find('\u{fffd}').unwrap_or_default());
            let message = format!("line {line} is not {}; save it as UTF-8", encoding.name());
            return Err(Error::coded(code::INVALID, message));
        }
        // A file that was converted from one encoding to another may have gained a second mark.
        let contents = text.trim_start_matches('\u{feff}').into();
        Ok(Self { contents, has_bom: Encoding::for_bom(&bytes).is_some() })
    }

    /// Reads a file, or gives `None` if it is absent.
    ///
    /// # Errors
    /// As [`read`](Self::read), or if the path is not a regular file.
    pub fn open(path: &Path, limit: u64) -> Result<Option<Self>> {
        // Opening a FIFO would hang.
        if fs::metadata(path).is_ok_and(|about| !about.is_file()) {
            return Err(Error::coded(code::INVALID, "it is not a file"));
        }
        // Only opening tells that it is absent, since another process may remove it at any moment.
        match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => Self::read(file?, limit).map(Some),
        }
    }
}

/// The contents that [`Text::open`] reads.
///
/// # Errors
/// As that does.
pub fn read_text(path: &Path, limit: u64) -> Result<Option<String>> {
    Ok(Text::open(path, limit)?.map(|text| text.contents))
}

/// A parser's message, with the line of `text` that its span starts on.
pub fn at_line(text: &str, span: Option<Range<usize>>, message: &str) -> Error {
    let line = line_of(text, span.unwrap_or_default().start);
    Error::coded(code::INVALID, format_args!("line {line}: {}", message.trim()))
}

fn line_of(text: &str, offset: usize) -> usize {
    text.get(..offset).unwrap_or_default().matches('\n').count() + 1
}

/// YAML without the empty documents that a `---` at its end would start.
///
/// # Errors
/// If it has a second document that is not empty.
pub fn one_yaml_document(text: &str) -> Result<&str> {
    let is_marker = |line: &str| {
        ["---", "..."].iter().any(|it| {
            line.strip_prefix(it)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))
        })
    };
    let (mut start, mut end, mut at) = (0, None, 0);
    let (mut has_content, mut has_marker) = (false, false);
    for (number, line) in text.split_inclusive('\n').enumerate() {
        let rest = if is_marker(line) { &line[3..] } else { line };
        if is_marker(line) && has_content {
            end.get_or_insert(at);
        } else if is_marker(line) && std::mem::replace(&mut has_marker, true) {
            start = at;
        }
        if !rest.trim().is_empty() && !rest.trim_start().starts_with('#') && !line.starts_with('%')
        {
            if end.is_some() {
                return Err(Error::coded(
                    code::INVALID,
                    format!(
                        "line {}: a second YAML document starts here; keep one in a file",
                        number + 1
                    ),
                ));
            }
            has_content = true;
        }
        at += line.len();
    }
    Ok(&text[start..end.unwrap_or(text.len())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_encoding_reads_alike_and_any_other_is_named() {
        for (bytes, expected) in [
            (&b"a\n\xc3\xa9"[..], Ok(false)),
            (b"\xef\xbb\xbfa\n\xc3\xa9", Ok(true)),
            (b"\xff\xfea\0\n\0\xe9\0", Ok(true)),
            (b"\xfe\xff\0a\0\n\0\xe9", Ok(true)),
            (b"\xff\xfe\xff\xfea\0\n\0\xe9\0", Ok(true)),
            (b"a\n\xe9", Err("line 2 is not UTF-8; save it as UTF-8")),
            (b"\xff\xfea\0\0\xd8", Err("line 1 is not UTF-16LE; save it as UTF-8")),
            (&[b'a'; 17], Err("it is past the limit of 16 bytes, which the host can raise")),
        ] {
            let expected = expected.map(|has_bom| Text { contents: "a\né".into(), has_bom });
            let read = Text::read(bytes, 16).map_err(|error| error.to_string());
            assert_eq!(read, expected.map_err(String::from));
        }
    }

    #[test]
    fn empty_yaml_documents_are_dropped() {
        for (text, kept) in [
            ("a: 1\n---\n", "a: 1\n"),
            ("---\r\na: 1\r\n...\r\n--- # end\r\n\r\n", "---\r\na: 1\r\n"),
            ("---\n# none\n---\na: |\n  ---\n", "---\na: |\n  ---\n"),
            ("a: 1\n---b: 2", "a: 1\n---b: 2"),
        ] {
            assert_eq!(one_yaml_document(text).unwrap(), kept);
        }
        assert!(
            one_yaml_document("a: 1\n---\nb: 2")
                .unwrap_err()
                .to_string()
                .starts_with("line 3: a second")
        );
    }
}
