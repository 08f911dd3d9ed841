//! Aligns text in columns. Each cell is escaped, so it stays on its line.

use plugin_core::Printable;
use unicode_width::UnicodeWidthStr;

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

/// Rows in columns, under a header.
pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [impl Into<String>; N]>,
) -> Vec<String> {
    let rows = rows.into_iter().map(|row| row.map(Into::into).into());
    columns(&[header.map(String::from).into()].into_iter().chain(rows).collect::<Vec<_>>())
}

/// Labels on the left, and their lines on the right. What has no text is left out.
pub(crate) fn block<'a>(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<String> {
    let rows = fields.into_iter().flat_map(|(label, text)| {
        let labels = [format!("{label}:")].into_iter().chain(std::iter::repeat(" ".into()));
        labels.zip(text.lines()).map(|(label, line)| vec![label, format!("{line} ")])
    });
    columns(&rows.collect::<Vec<_>>())
}
