//! Everything that goes to stderr, and questions. Text from plugins and users is escaped here, and
//! loses the passwords in its URLs.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use plugin_core::{Printable, Problem};
use plugin_registry_input::{Message, without_secrets};

use crate::layout;

fn say(label: &str, colour: AnsiColor, message: impl Display) {
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let message = message.to_string();
    let _ = writeln!(
        anstream::stderr(),
        "{style}{label}:{style:#} {}",
        Message(without_secrets(&message))
    );
}

pub(crate) fn error(message: impl Display) {
    say("error", AnsiColor::Red, message);
}

pub(crate) fn warning(message: impl Display) {
    say("warning", AnsiColor::Yellow, message);
}

pub(crate) fn help(message: impl Display) {
    say("help", AnsiColor::Cyan, message);
}

pub(crate) fn note(message: impl Display) {
    say("note", AnsiColor::Green, message);
}

/// Prints clap's help or error. An error may quote an argument that holds a password or a control character.
pub(crate) fn clap(error: &clap::Error) {
    let (raw, plain) = (error.render().ansi().to_string(), error.to_string());
    let quoted = error.context().map(|(_, value)| value.to_string());
    let odd =
        quoted.filter(|text| !text.starts_with("Usage:") && Printable(text).to_string() != *text);
    let escaped = odd.fold(None, |escaped: Option<String>, text| {
        Some(escaped.as_ref().unwrap_or(&raw).replace(&text, &Printable(&text).to_string()))
    });
    let text =
        escaped.map_or(plain.clone(), |text| anstream::adapter::strip_str(&text).to_string());
    let _ = match without_secrets(&text) {
        same if same == plain => error.print(),
        text => write!(io::stderr(), "{:#}", Printable(text)),
    };
}

/// A problem does not stop a listing, so here it is a warning whatever its weight.
pub(crate) fn problem(problem: &Problem) {
    warning(Printable(format_args!("{problem:#}")));
}

pub(crate) fn indented(rows: &[Vec<String>]) {
    for line in layout::columns(rows) {
        let _ = writeln!(io::stderr(), "  {line}");
    }
}

pub(crate) fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Only a clear yes is a yes.
pub(crate) fn ask(question: impl Display) -> bool {
    let _ = write!(io::stderr(), "{} [y/N] ", Message(question));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok()
        && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}
