//! Where each value of a YAML document is in its text.

use std::ops::Range;

use plugin_core::{Error, Result};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span, StructureStyle};

pub(super) const MOST_DEPTH: usize = 128;

#[derive(Debug)]
pub(super) struct Node {
    /// It leaves out an anchor or a tag before it, and white space and comments after it.
    pub(super) range: Range<usize>,
    pub(super) kind: Kind,
    /// Whether it is in brackets or braces.
    pub(super) is_flow: bool,
}

#[derive(Debug)]
pub(super) enum Kind {
    Scalar(String, Quoting),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
    Alias,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Quoting {
    Plain,
    Single,
    Double,
    /// A block of text after a `|`.
    Literal,
    Folded,
}

impl Node {
    pub(super) fn text(&self) -> Option<&str> {
        if let Kind::Scalar(text, _) = &self.kind { Some(text) } else { None }
    }

    pub(super) fn quoting(&self) -> Option<Quoting> {
        if let Kind::Scalar(_, quoting) = self.kind { Some(quoting) } else { None }
    }

    pub(super) fn items(&self) -> &[Self] {
        if let Kind::List(items) = &self.kind { items } else { &[] }
    }

    pub(super) fn entries(&self) -> &[(Self, Self)] {
        if let Kind::Map(entries) = &self.kind { entries } else { &[] }
    }

    pub(super) fn entry(&self, key: &str) -> Option<&(Self, Self)> {
        self.entries().iter().find(|(own, _)| own.text() == Some(key))
    }

    /// Whether it is null, `""`, `[]` or `{}`.
    pub(super) fn is_empty(&self) -> bool {
        match &self.kind {
            Kind::Scalar(text, Quoting::Plain) => ["~", "null", "Null", "NULL"].contains(&&**text),
            Kind::Scalar(text, _) => text.is_empty(),
            Kind::List(items) => items.is_empty(),
            Kind::Map(entries) => entries.is_empty(),
            Kind::Alias => false,
        }
    }
}

pub(super) fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

/// Where the next line starts, or the text ends.
pub(super) fn line_end(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |end| at + end + 1)
}

pub(super) fn column(text: &str, at: usize) -> usize {
    text[line_start(text, at)..at].chars().count()
}

/// Where the `-` of a block list's item is. Only comments can lie between the two.
pub(super) fn dash(text: &str, item: &Node) -> Option<usize> {
    let mut end = item.range.start;
    loop {
        let start = line_start(text, end);
        let line = &text[start..end];
        if line.trim_start().starts_with('-') {
            return Some(start + line.len() - line.trim_start().len());
        }
        end = start.checked_sub(1)?;
    }
}

/// The `|` or `>` of an empty block, with its modifiers. `end` is the end of that line's text.
fn block_header(text: &str, end: usize) -> Range<usize> {
    let line = line_start(text, end);
    let start = text[line..end].find(['|', '>']).map_or(end, |at| line + at);
    start..text[start..end].find(char::is_whitespace).map_or(end, |length| start + length)
}

fn events(text: &str) -> impl Iterator<Item = Result<(Event<'_>, Span)>> {
    Parser::new_from_str(text).map(|event| {
        event.map_err(|error| {
            let has_tabs = text.lines().any(|line| line.trim_start_matches(' ').starts_with('\t'));
            Error::new(format!(
                "{error}{}",
                if has_tabs { "; YAML is indented with spaces, not tabs" } else { "" }
            ))
        })
    })
}

pub(super) fn document_starts(text: &str) -> Result<Vec<usize>> {
    let mut starts = Vec::new();
    for event in events(text) {
        if let (Event::DocumentStart { .. }, span) = event? {
            starts.push(line_start(text, span.start.byte_offset().unwrap_or_default()));
        }
    }
    Ok(starts)
}

/// The first document, or `None` if it holds only comments.
pub(super) fn parse(text: &str) -> Result<Option<Node>> {
    // Each open collection, with whether it is a map, and its children so far.
    let mut open: Vec<(Range<usize>, bool, bool, Vec<Node>)> = Vec::new();
    for event in events(text) {
        let (event, span) = event?;
        let mut range = span.byte_range().unwrap_or_default();
        let node = match event {
            Event::SequenceStart { style, .. } | Event::MappingStart { style, .. }
                if open.len() < MOST_DEPTH =>
            {
                open.push((
                    range,
                    matches!(style, StructureStyle::Flow),
                    matches!(event, Event::MappingStart { .. }),
                    Vec::new(),
                ));
                continue;
            }
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                return Err(Error::new(format!("it is past the limit of {MOST_DEPTH} levels")));
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some((start, is_flow, is_map, children)) = open.pop() else { continue };
                let end =
                    children.last().filter(|_| !is_flow).map_or(range.end, |last| last.range.end);
                let mut children = children.into_iter();
                let kind = match is_map {
                    true => Kind::Map(
                        std::iter::from_fn(|| children.next().zip(children.next())).collect(),
                    ),
                    false => Kind::List(children.collect()),
                };
                Node { range: start.start.min(end)..end, kind, is_flow }
            }
            Event::Alias { .. } => Node { range, kind: Kind::Alias, is_flow: false },
            Event::Scalar { value, style, .. } => {
                let quoting = match style {
                    ScalarStyle::SingleQuoted { .. } => Quoting::Single,
                    ScalarStyle::DoubleQuoted { .. } => Quoting::Double,
                    ScalarStyle::Literal { .. } => Quoting::Literal,
                    ScalarStyle::Folded { .. } => Quoting::Folded,
                    ScalarStyle::Plain { .. } if range.is_empty() && open.is_empty() => {
                        return Ok(None);
                    }
                    _ => Quoting::Plain,
                };
                if matches!(quoting, Quoting::Literal | Quoting::Folded) {
                    range.end = text[..range.end].trim_end().len();
                    if range.start >= range.end {
                        range = block_header(text, range.end);
                    }
                }
                Node { range, kind: Kind::Scalar(value.into(), quoting), is_flow: false }
            }
            _ => continue,
        };
        match open.last_mut() {
            Some((.., children)) => children.push(node),
            None => return Ok(Some(node)),
        }
    }
    Ok(None)
}
