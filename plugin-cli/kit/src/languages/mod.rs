//! Bindings in each language, and the files of a new plugin.

mod go;
mod python;
mod rust;
mod rust_crates;

use std::path::PathBuf;

use plugin_core::{Error, Result, code};

pub use self::go::bindings as go_bindings;
pub use self::python::bindings as python_bindings;
use crate::model::{Api, Type};
use crate::text::{Names, doc_lines};

/// What stands beside a value whose shape is not covered.
const UNCOVERED: &str = "This shape has no type of its own here, so it is a plain JSON value.";

/// A language that a plugin can be started in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Language {
    Rust,
    Python,
    Go,
}

/// A plugin that is about to be written.
#[derive(Debug)]
pub struct NewPlugin<'a> {
    /// Its interface.
    pub api: &'a Api,
    /// Its name, which is also its folder's.
    pub name: &'a str,
    /// The words that run the host's plugin commands, such as `myapp plugin`.
    pub command: &'a str,
    /// For Rust, where the interface's crate is: a folder, a git URL, or a version.
    pub interface_crate: Option<&'a str>,
}

type Files = Vec<(PathBuf, String)>;

impl NewPlugin<'_> {
    /// Each file's path within the folder, and its text.
    ///
    /// # Errors
    /// If the name won't do, or the interface can't be implemented from outside.
    pub fn files(&self, language: Language) -> Result<Vec<(PathBuf, String)>> {
        let (name, kind) = (self.name, self.api.kind());
        let is_word =
            name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c));
        if !is_word || !name.starts_with(char::is_alphabetic) || name.len() > 64 {
            let message = format!(
                "`{name}` can't name a new plugin; use up to 64 small letters, digits, `-` and `_`, and start with a letter"
            );
            return Err(Error::coded(code::INVALID, message));
        } else if self.api.interfaces[0].rust.local {
            return Err(Error::new(format!(
                "the {kind} interface is `local`, so only a built-in can have it"
            )));
        }
        match language {
            Language::Rust => rust::files(self),
            Language::Python => Ok(python::files(self)),
            Language::Go => Ok(go::files(self)),
        }
    }

    /// The name of the author's own type. It is none that the bindings have.
    fn class(&self, reserved: &str) -> String {
        let interfaces = self
            .api
            .interfaces
            .iter()
            .flat_map(|it| [it.name.clone(), format!("{}Defaults", it.name)]);
        let taken: Vec<_> =
            interfaces.chain(self.api.types.keys().cloned()).chain([reserved.into()]).collect();
        let name = Names::without("").pascal(self.name);
        let is_taken = taken.iter().flat_map(|words| words.split(' ')).any(|word| word == name);
        if is_taken { name + "Plugin" } else { name }
    }

    fn readme(&self, source: &str, commands: &str, rest: &str) -> (PathBuf, String) {
        let (name, kind) = (self.name, self.api.kind());
        let text = format!(
            "# {name}\n\nA {kind} plugin. Write its methods in `{source}`. Then, in this folder:\n\n```sh\n{commands}\n```\n\n{rest}\n"
        );
        ("README.md".into(), text)
    }
}

/// A doc comment, and a note if one of these types is not covered.
fn noted<'a>(doc: &str, types: impl IntoIterator<Item = &'a Type>) -> Vec<String> {
    let note = if types.into_iter().any(Type::is_uncovered) { UNCOVERED } else { "" };
    doc_lines(&format!("{doc}\n\n{note}"))
}
