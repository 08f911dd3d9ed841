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
                _ if is_unprintable(c) || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}') => {
                    write!(f, "{}", c.escape_default())?
                }
                _ => f.write_char(c)?,
            }
        }
        Ok(())
    }
}
