use std::fmt::{self, Write};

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
pub fn decode_text(bytes: &[u8]) -> crate::Result<String> {
    let fault = |cause: String| crate::Error::coded(crate::code::INVALID, cause);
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
