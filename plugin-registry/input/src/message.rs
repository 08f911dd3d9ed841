use std::fmt;

use plugin_core::Printable;

/// Shows a message that may hold other people's text. Control characters are escaped, and each line after the
/// first is indented, so that none can pass for a message of its own.
///
/// ```
/// use plugin_registry_input::Message;
///
/// assert_eq!(Message("a\nerror: b\n  c").to_string(), "a\n  error: b\n  c");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Message<T>(pub T);

impl<T: fmt::Display> fmt::Display for Message<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, line) in format!("{:#}", Printable(&self.0)).split('\n').enumerate() {
            let indent = if line.is_empty() || line.starts_with("  ") { "" } else { "  " };
            if at == 0 { f.write_str(line)? } else { write!(f, "\n{indent}{line}")? }
        }
        Ok(())
    }
}
