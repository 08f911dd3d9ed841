//! The errors that name a limit.

use plugin_core::Error;
pub use plugin_core_wire::NESTING;
use toml_parser::lexer::TokenKind;

/// The refusal of `what` for being over `limit` bytes.
pub fn too_large(what: &str, limit: u64) -> Error {
    plugin_core_wire::too_large(what, limit).into()
}

/// The refusal of a document that nests deeper than `limit`.
pub fn too_deep(limit: usize) -> Error {
    plugin_core_wire::too_deep(limit).into()
}

/// Refuses TOML with too many keys and values, each of which takes hundreds of bytes once it is parsed.
///
/// # Errors
/// If there is more than one for each 16 bytes of `limit`, which is the file's limit and counts as 1 MiB at least.
pub fn check_toml_size(text: &str, limit: u64) -> Result<(), Error> {
    let most = limit.max(1 << 20) / 16;
    let (mut parts, mut depth) = (0, 0_usize);
    for token in toml_parser::Source::new(text).lex() {
        match token.kind() {
            TokenKind::Comma | TokenKind::Dot | TokenKind::Equals => parts += 1,
            TokenKind::LeftCurlyBracket | TokenKind::LeftSquareBracket => depth += 1,
            TokenKind::RightCurlyBracket | TokenKind::RightSquareBracket => {
                depth = depth.saturating_sub(1);
                // The parser builds nothing that is nested deeper than 80 levels, and says so itself.
                parts += u64::from(depth <= 80);
            }
            _ => {}
        }
    }
    if parts <= most {
        return Ok(());
    }
    Err(Error::coded(
        plugin_core::code::LIMIT,
        format!("it is over the limit of {most} keys and values"),
    ))
}
