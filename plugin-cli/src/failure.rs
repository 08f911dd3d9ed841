//! Why a command stopped, and its exit code.

use std::fmt::Display;

use plugin_core::{Error, code};

use crate::console;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Failed = 1,
    Usage = 2,
    Builtin = 3,
    NoMatch = 4,
    Ambiguous = 5,
    /// What a shell gives a program that Ctrl-C has ended.
    Interrupted = 130,
}

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) exit: Exit,
    message: String,
    /// Indented under the message, in columns.
    rows: Vec<Vec<String>>,
    help: Vec<String>,
}

impl Failure {
    pub(crate) fn new(exit: Exit, message: impl Display) -> Self {
        Self { exit, message: message.to_string(), rows: Vec::new(), help: Vec::new() }
    }

    /// One that has been explained already.
    pub(crate) fn reported(exit: Exit) -> Self {
        Self::new(exit, "")
    }

    /// What the user typed is at fault.
    pub(crate) fn usage(error: impl Display) -> Self {
        Self::new(Exit::Usage, error)
    }

    pub(crate) fn rows(self, rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        const MOST: usize = 60;
        let mut rows: Vec<_> = rows.into_iter().collect();
        if rows.len() > MOST {
            let more = rows.split_off(MOST).len();
            rows.push(vec![format!("and {more} more")]);
        }
        Self { rows, ..self }
    }

    pub(crate) fn help(mut self, help: impl Display) -> Self {
        self.help.push(help.to_string());
        self
    }

    pub(crate) fn suggest(self, names: &[impl AsRef<str>]) -> Self {
        let names: Vec<_> = names.iter().map(AsRef::as_ref).collect();
        if names.is_empty() {
            self
        } else {
            self.help(format_args!("did you mean `{}`?", names.join("` or `")))
        }
    }

    pub(crate) fn report(&self) {
        if !self.message.is_empty() {
            console::error(&self.message);
        }
        console::indented(&self.rows);
        self.help.iter().for_each(console::help);
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let exit = match error.code() {
            Some(code::NOT_FOUND) => Exit::NoMatch,
            Some(code::AMBIGUOUS) => Exit::Ambiguous,
            Some(code::BUILTIN) => Exit::Builtin,
            _ => Exit::Failed,
        };
        Self::new(exit, format_args!("{error:#}"))
    }
}
