//! One change to one document.

use std::ops::Range;

use plugin_core::{Error, Result};
use serde_json::{Value, json};

use super::emit::Style;
use super::tree::{self, Kind, Node, Quoting, column, dash, line_end, line_start};

/// One step of the way to a value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    Key(String),
    Index(usize),
    /// Into the YAML that a string holds.
    Inside,
}

pub(crate) enum Operation {
    /// Adds an item to the list there, which is made if need be.
    Append(Value),
    /// Takes the item with this number out of the list there.
    Remove(usize),
    Set(Value),
}

fn by_hand(why: impl std::fmt::Display) -> Error {
    Error::new(format!("{why}; so nothing was changed: edit it by hand"))
}

fn unsafe_edit() -> Error {
    by_hand("the edit would change another value too, as when an anchor there is used elsewhere")
}

/// `newline` ends each line that is added.
pub(crate) fn edit(
    text: &str,
    path: &[Step],
    operation: &Operation,
    newline: &str,
) -> Result<String> {
    if text.split("\r\n").any(|line| line.contains('\r')) {
        return Err(by_hand("a line of it ends in a carriage return alone"));
    }
    Editor { text, newline, indent: 0 }.run(path, operation)
}

struct Editor<'a> {
    text: &'a str,
    newline: &'a str,
    /// The indentation of a document that has no value yet.
    indent: usize,
}

/// The value at the end of `path`, which is made if it is missing.
fn reach<'v>(value: &'v mut Value, path: &[Step]) -> Option<&'v mut Value> {
    path.iter().try_fold(value, |value, step| match step {
        Step::Key(key) if value.is_null() || value.is_object() => Some(&mut value[key]),
        Step::Index(at) => value.get_mut(at),
        _ => None,
    })
}

impl Editor<'_> {
    fn run(&self, path: &[Step], operation: &Operation) -> Result<String> {
        let (outer, inner) =
            path.split_at(path.iter().position(|step| *step == Step::Inside).unwrap_or(path.len()));
        let (root, mut expected) = (tree::parse(self.text)?, super::value(self.text)?);
        let target = reach(&mut expected, outer)
            .ok_or_else(|| by_hand("it has another shape than Velero's"))?;
        // The nodes on the way, each with its key.
        let mut nodes: Vec<(Option<&Node>, &Node)> = root.iter().map(|root| (None, root)).collect();
        for step in outer {
            let next = match (step, nodes.last()) {
                (Step::Key(key), Some((_, node))) => {
                    node.entry(key).map(|(key, value)| (Some(key), value))
                }
                (Step::Index(at), Some((_, node))) => {
                    node.items().get(*at).map(|item| (None, item))
                }
                _ => None,
            };
            let Some(next) = next else { break };
            nodes.push(next);
        }
        let missing = &outer[nodes.len().saturating_sub(1)..];
        if nodes.iter().any(|(_, node)| matches!(node.kind, Kind::Alias))
            || !missing.is_empty() && !target.is_null() && !matches!(operation, Operation::Set(_))
        {
            return Err(by_hand("that value comes from an anchor, which other values may use"));
        }
        let edited = match (inner, nodes.last()) {
            ([], _) => {
                match (operation, &mut *target) {
                    (Operation::Append(item), Value::Array(items)) => items.push(item.clone()),
                    (Operation::Append(item), other) => *other = json!([item]),
                    (Operation::Remove(at), Value::Array(items)) if *at < items.len() => {
                        _ = items.remove(*at)
                    }
                    (Operation::Remove(_), _) => return Err(by_hand("it has no such item")),
                    (Operation::Set(value), other) => *other = value.clone(),
                }
                self.change(&nodes, missing, operation)?
            }
            ([_, rest @ ..], Some(&(Some(key), node)))
                if node.quoting() == Some(Quoting::Literal) =>
            {
                // The block's own lines are YAML too, whatever their indentation.
                let lines = line_end(self.text, key.range.end)
                    .min(line_end(self.text, node.range.end))
                    ..line_end(self.text, node.range.end);
                let indent = if node.is_empty() {
                    column(self.text, key.range.start) + 2
                } else {
                    column(self.text, node.range.start)
                };
                let block =
                    Editor { text: &self.text[lines.clone()], newline: self.newline, indent }
                        .run(rest, operation)?;
                let edited = match self.text[..lines.start].ends_with('\n') {
                    true => self.splice(lines, &block),
                    false => format!("{}{}{block}", self.text, self.newline),
                };
                let mut actual = super::value(&edited).map_err(|_| unsafe_edit())?;
                *target = reach(&mut actual, outer).ok_or_else(unsafe_edit)?.take();
                if super::value(target.as_str().unwrap_or_default())? != super::value(&block)? {
                    return Err(unsafe_edit());
                }
                edited
            }
            _ => {
                return Err(by_hand(
                    "its YAML is in a quoted or folded string, and only a block after `|` can be edited",
                ));
            }
        };
        let mut actual = super::value(&edited).map_err(|_| unsafe_edit())?;
        // A block list with no items reads as null.
        if let Some(emptied) = reach(&mut actual, outer).filter(|it| it.is_null()) {
            *emptied = json!([]);
        }
        if actual == expected { Ok(edited) } else { Err(unsafe_edit()) }
    }

    /// `missing` is the end of the path, which the document does not have yet.
    fn change(
        &self,
        nodes: &[(Option<&Node>, &Node)],
        missing: &[Step],
        operation: &Operation,
    ) -> Result<String> {
        let text = self.text;
        let last = nodes.last().and_then(|(_, node)| node.items().last());
        let style = Style::of(
            text,
            &last.into_iter().chain(nodes.iter().rev().map(|(_, node)| *node)).collect::<Vec<_>>(),
        );
        let value = match operation {
            Operation::Remove(at) => {
                return self.remove(nodes.last().ok_or_else(unsafe_edit)?.1, *at);
            }
            Operation::Append(item) => json!([item]),
            Operation::Set(value) => value.clone(),
        };
        let value = missing.iter().rev().fold(value, |value, step| {
            if let Step::Key(key) = step { json!({key: value}) } else { json!([value]) }
        });
        let Some(&(key, node)) = nodes.last() else {
            return Ok(self.insert_lines(text.len(), self.indent, &style.block(&value, None)));
        };
        let is_in_flow = nodes.iter().rev().nth(1).is_some_and(|(_, parent)| parent.is_flow);
        match (&node.kind, &value, key) {
            (_, Value::Array(_) | Value::Object(_), Some(key))
                if node.is_empty() && !is_in_flow =>
            {
                let indent = column(text, key.range.start)
                    + if value.is_array() { style.list_indent } else { style.map_indent };
                let edited = self.insert_lines(
                    line_end(text, node.range.end),
                    indent,
                    &style.block(&value, None),
                );
                let gone = if node.range.is_empty() {
                    0..0
                } else {
                    text[..node.range.start].trim_end_matches(' ').len()..node.range.end
                };
                Ok([&edited[..gone.start], &edited[gone.end..]].concat())
            }
            (Kind::List(items), Value::Array(new), _)
                if missing.is_empty() && !items.is_empty() =>
            {
                let last = &items[items.len() - 1];
                if node.is_flow {
                    return Ok(self.append_in_flow(last, last, |indent| {
                        style.spread(&new[0], Some(last), indent)
                    }));
                }
                let dash = dash(text, last).ok_or_else(unsafe_edit)?;
                let is_beside = line_start(text, last.range.start) <= dash;
                let item_indent = if is_beside {
                    1 + text[dash + 1..].bytes().take_while(|it| *it == b' ').count()
                } else {
                    2
                };
                let lines = style.with_item_indent(item_indent).item(&new[0], Some(last));
                Ok(self.insert_lines(
                    self.after(last, column(text, dash)),
                    column(text, dash),
                    &lines,
                ))
            }
            (Kind::Map(entries), Value::Object(new), _)
                if !missing.is_empty() && !entries.is_empty() =>
            {
                let (key, last) = &entries[entries.len() - 1];
                if node.is_flow {
                    let entry = style.flow(&value, None);
                    return Ok(
                        self.append_in_flow(key, last, |_| vec![entry[1..entry.len() - 1].into()])
                    );
                }
                let lines: Vec<_> =
                    new.iter().flat_map(|(key, value)| style.entry(key, value, None)).collect();
                let indent = column(text, key.range.start);
                let at = if nodes.len() == 1
                    && self.indent == 0
                    && !text[last.range.end..].contains("\n...")
                {
                    text.len()
                } else {
                    self.after(last, indent)
                };
                Ok(self.insert_lines(at, indent, &lines))
            }
            _ => Ok(self.splice(node.range.clone(), &style.flow(&value, Some(node)))),
        }
    }

    fn remove(&self, list: &Node, at: usize) -> Result<String> {
        let (text, items) = (self.text, list.items());
        let item = items.get(at).ok_or_else(unsafe_edit)?;
        if !list.is_flow {
            let start = line_start(text, dash(text, item).ok_or_else(unsafe_edit)?);
            return Ok(self.splice(start..line_end(text, item.range.end), ""));
        }
        let range = match (items.get(at + 1), at.checked_sub(1)) {
            (Some(next), _) => item.range.start..next.range.start,
            (None, Some(before)) => items[before].range.end..item.range.end,
            (None, None) => list.range.start + 1..list.range.end - 1,
        };
        let gaps = [range.start..item.range.start, item.range.end..range.end];
        match gaps
            .iter()
            .all(|gap| text[gap.clone()].chars().all(|c| c == ',' || c.is_whitespace()))
        {
            true => Ok(self.splice(range, "")),
            false => Err(by_hand("a comment or an anchor between its brackets would be lost")),
        }
    }

    /// Adds an item or an entry after the one that goes from `first` to `last`. If that starts a line, so does the new
    /// one. `lines` is given the indentation within it.
    fn append_in_flow(
        &self,
        first: &Node,
        last: &Node,
        lines: impl Fn(usize) -> Vec<String>,
    ) -> String {
        let (text, end) = (self.text, last.range.end);
        let before = &text[line_start(text, first.range.start)..first.range.start];
        let (joint, indent) = match before.trim().is_empty() {
            true => (
                format!("{}{before}", self.newline),
                last.entries()
                    .first()
                    .filter(|(key, _)| line_start(text, key.range.start) > first.range.start)
                    .map_or(0, |(key, _)| {
                        column(text, key.range.start).saturating_sub(before.len())
                    }),
            ),
            false => (" ".into(), 0),
        };
        self.splice(end..end, &format!(",{joint}{}", lines(indent).join(&joint)))
    }

    /// The end of a node's last line, and of the comments after that which are indented by more than `indent`.
    fn after(&self, node: &Node, indent: usize) -> usize {
        let end = line_end(self.text, node.range.end);
        let is_its = |line: &&str| {
            line.trim_start().starts_with('#') && line.len() - line.trim_start().len() > indent
        };
        end + self.text[end..].split_inclusive('\n').take_while(is_its).map(str::len).sum::<usize>()
    }

    /// `at` starts a line, or ends the text.
    fn insert_lines(&self, at: usize, indent: usize, lines: &[String]) -> String {
        let lines = lines
            .iter()
            .map(|line| format!("{:indent$}{line}", ""))
            .collect::<Vec<_>>()
            .join(self.newline);
        let is_mid_line = at > 0 && !self.text[..at].ends_with('\n');
        self.splice(
            at..at,
            &if is_mid_line { [self.newline, &lines] } else { [&lines, self.newline] }.concat(),
        )
    }

    fn splice(&self, range: Range<usize>, new: &str) -> String {
        [&self.text[..range.start], new, &self.text[range.end..]].concat()
    }
}
