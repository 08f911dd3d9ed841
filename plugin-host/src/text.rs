use std::path::Path;

use plugin_core::Result;

/// Reads one of the program's own text files, such as its configuration, or gives `None` if it is absent.
/// The file may be UTF-8 with or without a byte-order mark, or UTF-16 with one.
///
/// # Errors
/// If it is not a regular file, is longer than `limit` bytes, or is in another encoding. The error does not
/// name the file.
pub fn read_text(path: impl AsRef<Path>, limit: u64) -> Result<Option<String>> {
    plugin_registry_input::read_text(path.as_ref(), limit)
}
