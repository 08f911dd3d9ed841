//! Names and text from a schema, made safe for source code.

use std::collections::HashSet;
use std::fmt::Write;

use heck::{ToLowerCamelCase, ToSnakeCase, ToUpperCamelCase};
use plugin_core::Printable;

/// The identifiers of one scope. Each that it gives out is valid and new.
pub(crate) struct Names(HashSet<String>);

impl Names {
    /// `reserved` has the words that it must not give out, between spaces.
    pub(crate) fn without(reserved: &str) -> Self {
        Self(reserved.split_whitespace().map(Into::into).collect())
    }

    pub(crate) fn pascal(&mut self, words: &str) -> String {
        self.claim(ascii(words).to_upper_camel_case())
    }

    pub(crate) fn camel(&mut self, words: &str) -> String {
        self.claim(ascii(words).to_lower_camel_case())
    }

    pub(crate) fn snake(&mut self, words: &str) -> String {
        self.claim(ascii(words).to_snake_case())
    }

    pub(crate) fn shouting(&mut self, words: &str) -> String {
        self.claim(ascii(words).to_snake_case().to_uppercase())
    }

    fn claim(&mut self, mut name: String) -> String {
        while !self.0.insert(name.clone()) {
            name.push('_');
        }
        name
    }
}

/// The ASCII letters and digits of `words`, starting with a letter.
fn ascii(words: &str) -> String {
    let kept = words.replace(|c: char| !c.is_ascii_alphanumeric(), " ");
    if kept.trim_start().starts_with(char::is_alphabetic) { kept } else { format!("x{kept}") }
}

/// A string literal that Python, Go and TOML all read.
pub(crate) fn quoted(text: &str) -> String {
    let mut literal = String::from('"');
    for c in text.chars() {
        let _ = match c {
            '"' | '\\' => write!(literal, "\\{c}"),
            ' '..='~' => write!(literal, "{c}"),
            ..='\u{ffff}' => write!(literal, "\\u{:04x}", u32::from(c)),
            _ => write!(literal, "\\U{:08x}", u32::from(c)),
        };
    }
    literal + "\""
}

/// The lines of a doc comment, with nothing in them that a compiler or a terminal would obey.
pub(crate) fn doc_lines(doc: &str) -> Vec<String> {
    doc.trim()
        .lines()
        .map(|line| Printable(line.trim_end()).to_string().replace('\u{feff}', ""))
        .collect()
}

/// Source code that is being written.
#[derive(Default)]
pub(crate) struct Code(pub(crate) String);

impl Code {
    pub(crate) fn line(&mut self, line: impl std::fmt::Display) {
        let _ = writeln!(self.0, "{line}");
    }
}

/// A list between commas.
pub(crate) fn commas(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}
