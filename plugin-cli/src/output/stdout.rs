//! Writes to stdout, in the format that the user asked for. Text from plugins and users is escaped here.

use std::collections::HashSet;
use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use plugin_core::Printable;
use serde::Serialize;

use crate::args::Format;
use crate::failure::{Exit, Failure, Outcome};

/// A reader that stops early, like `head`, is no failure.
pub(crate) fn raw(bytes: &[u8]) -> Outcome {
    write(bytes).map(drop)
}

/// Returns whether anyone still reads.
fn write(bytes: &[u8]) -> Outcome<bool> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::new(Exit::Failed, format_args!("can't write the result: {error}")))
        }
        written => Ok(written.is_ok()),
    }
}

/// Prints one item of a stream, as a line of JSON or as an item of a YAML list. Returns whether anyone still reads.
pub(crate) fn item(format: Format, value: &serde_json::Value) -> Outcome<bool> {
    let dash = if format == Format::Yaml { "- " } else { "" };
    write(format!("{dash}{}\n", escape_json(value.to_string())).as_bytes())
}

fn lines(lines: impl IntoIterator<Item = impl Display>) -> Outcome {
    let mut text = String::new();
    lines.into_iter().for_each(|line| _ = writeln!(text, "{}", Printable(line)));
    raw(text.as_bytes())
}

/// A command's result. It serialises as that command's JSON.
pub(crate) trait Report: Serialize {
    /// What `-o name` prints.
    fn names(&self) -> Vec<&str>;

    /// What people read.
    fn lines(&self) -> Vec<String>;
}

pub(crate) fn print(format: Format, report: &impl Report) -> Outcome {
    match format {
        Format::Table => lines(report.lines()),
        Format::Json | Format::Yaml => data(format, report),
        Format::Name => {
            let mut seen = HashSet::new();
            lines(report.names().into_iter().filter(|name| seen.insert(*name)))
        }
    }
}

pub(crate) fn data(format: Format, value: &impl Serialize) -> Outcome {
    let json =
        || serde_json::to_string_pretty(value).map(escape_json).map_err(|error| error.to_string());
    let text = match format {
        // The YAML writer leaves the characters that reorder a line as they are. JSON is YAML too, and escapes them.
        Format::Yaml => serde_saphyr::to_string(value)
            .map_err(|error| error.to_string())
            .and_then(|yaml| if yaml.chars().all(is_plain) { Ok(yaml) } else { json() }),
        _ => json(),
    };
    let text = text.map_err(|error| Failure::new(Exit::Failed, error))?;
    raw(format!("{}\n", text.trim_end_matches('\n')).as_bytes())
}

/// JSON escapes only the lowest control characters, and a terminal obeys others too.
fn escape_json(json: String) -> String {
    if json.chars().all(is_plain) {
        return json;
    }
    json.chars()
        .map(|c| if is_plain(c) { c.into() } else { format!("\\u{:04x}", c as u32) })
        .collect()
}

/// Whether a terminal shows it as it is, or else JSON and YAML escape it themselves.
fn is_plain(c: char) -> bool {
    c < '\x7f' || Printable(c).to_string().chars().count() == 1
}
