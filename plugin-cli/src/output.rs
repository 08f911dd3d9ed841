//! Everything that goes to stdout. Text from plugins and users is escaped here.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use plugin_core::Printable;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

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

pub(crate) fn lines(lines: impl IntoIterator<Item = impl Display>) -> Outcome {
    let mut text = String::new();
    lines.into_iter().for_each(|line| _ = writeln!(text, "{}", Printable(line)));
    raw(text.as_bytes())
}

/// Lines with their cells aligned. An empty cell is a `-`, so that every line has the same fields.
pub(crate) fn columns(rows: &[Vec<String>]) -> Vec<String> {
    let cell =
        |text: &String| if text.is_empty() { "-".into() } else { Printable(text).to_string() };
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(cell).collect()).collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for (at, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        widths[at] = cell.width().max(widths[at]);
    }
    let line = |row: &Vec<String>| {
        let padded = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width() + 2)));
        padded.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

pub(crate) fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Outcome {
    let header = header.iter().map(ToString::to_string).collect();
    lines(columns(&[header].into_iter().chain(rows).collect::<Vec<_>>()))
}

/// Prints `value` as JSON or YAML, `names` for `-o name`, and leaves the rest to `human`.
pub(crate) fn result<'a>(
    format: Format,
    value: &impl Serialize,
    names: impl IntoIterator<Item = &'a str>,
    human: impl FnOnce() -> Outcome,
) -> Outcome {
    match format {
        Format::Table => human(),
        Format::Json | Format::Yaml => data(format, value),
        Format::Name => {
            let mut seen = std::collections::HashSet::new();
            lines(names.into_iter().filter(|name| seen.insert(*name)))
        }
    }
}

pub(crate) fn data(format: Format, value: &impl Serialize) -> Outcome {
    let text = match format {
        Format::Yaml => serde_saphyr::to_string(value).map_err(|error| error.to_string()),
        _ => {
            serde_json::to_string_pretty(value).map(escape_json).map_err(|error| error.to_string())
        }
    };
    let text = text.map_err(|error| Failure::new(Exit::Failed, error))?;
    raw(format!("{}\n", text.trim_end_matches('\n')).as_bytes())
}

/// JSON escapes only the lowest control characters, and a terminal obeys others too.
fn escape_json(json: String) -> String {
    let is_plain = |c: char| c < '\x7f' || Printable(c).to_string().chars().count() == 1;
    if json.chars().all(is_plain) {
        return json;
    }
    json.chars()
        .map(|c| if is_plain(c) { c.into() } else { format!("\\u{:04x}", c as u32) })
        .collect()
}
