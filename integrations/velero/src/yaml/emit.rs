//! Writes a new value in the style of its neighbours. A `model` is a neighbour of the same shape.

use serde_json::{Map, Value};

use super::tree::{Node, Quoting, column, dash};

/// What people write first in a container, where no neighbour says otherwise.
const FIRST_KEYS: [&str; 5] = ["name", "image", "imagePullPolicy", "mountPath", "volumeMounts"];

#[derive(Clone, Copy)]
pub(super) struct Style {
    /// How far a map is indented under its key.
    pub(super) map_indent: usize,
    /// How far a list's dashes are.
    pub(super) list_indent: usize,
    /// From a dash to its item.
    item_indent: usize,
    /// Whether keys are in alphabetical order, as programs write them.
    is_sorted: bool,
    /// Whether keys have quotes.
    is_json: bool,
}

/// The first answer of `measure` for an entry of a block map, at any depth.
fn first<T>(node: &Node, measure: &impl Fn(&Node, &Node) -> Option<T>) -> Option<T> {
    let own = node.entries().iter().filter(|_| !node.is_flow).find_map(|(key, value)| {
        measure(key, value).filter(|_| !value.is_flow).or_else(|| first(value, measure))
    });
    own.or_else(|| node.items().iter().find_map(|item| first(item, measure)))
}

impl Style {
    /// `nodes` go from the nearest neighbour to the whole document.
    pub(super) fn of(text: &str, nodes: &[&Node]) -> Self {
        let from =
            |key: &Node, at: usize| column(text, at).checked_sub(column(text, key.range.start));
        let map = |key: &Node, value: &Node| {
            from(key, value.entries().first()?.0.range.start).filter(|it| *it > 0)
        };
        let list = |key: &Node, value: &Node| from(key, dash(text, value.items().first()?)?);
        let map_indent = nodes.iter().find_map(|node| first(node, &map)).unwrap_or(2);
        let is_sorted = |node: &&Node| node.entries().is_sorted_by_key(|(key, _)| key.text());
        Self {
            map_indent,
            list_indent: nodes.iter().find_map(|node| first(node, &list)).unwrap_or(map_indent),
            item_indent: 2,
            is_sorted: nodes.iter().all(is_sorted) && nodes.iter().any(|it| it.entries().len() > 2),
            is_json: nodes
                .iter()
                .find_map(|node| node.entries().first())
                .is_some_and(|(key, _)| key.quoting() == Some(Quoting::Double)),
        }
    }

    pub(super) fn with_item_indent(self, item_indent: usize) -> Self {
        Self { item_indent, ..self }
    }

    fn ordered<'a>(
        &self,
        map: &'a Map<String, Value>,
        model: Option<&'a Node>,
    ) -> Vec<(&'a str, &'a Value, Option<&'a Node>)> {
        let place = |key: &str| {
            let own = model.and_then(|model| {
                model.entries().iter().position(|(own, _)| own.text() == Some(key))
            });
            let usual = FIRST_KEYS.iter().position(|it| *it == key).unwrap_or(usize::MAX);
            (own.unwrap_or(usize::MAX), usual)
        };
        let mut entries: Vec<_> = map
            .iter()
            .map(|(key, value)| (&**key, value, model.and_then(|it| Some(&it.entry(key)?.1))))
            .collect();
        entries.sort_by_key(|(key, ..)| ((!self.is_sorted).then(|| place(key)), *key));
        entries
    }

    /// The lines of a map or a list, with no indentation of their own.
    pub(super) fn block(&self, value: &Value, model: Option<&Node>) -> Vec<String> {
        match value {
            Value::Object(map)
                if !map.is_empty() && model.is_none_or(|it| !it.is_flow || it.is_empty()) =>
            {
                self.ordered(map, model)
                    .into_iter()
                    .flat_map(|(key, value, model)| self.entry(key, value, model))
                    .collect()
            }
            Value::Array(items) if !items.is_empty() => items
                .iter()
                .flat_map(|item| self.item(item, model.and_then(|it| it.items().last())))
                .collect(),
            _ => vec![self.flow(value, model)],
        }
    }

    pub(super) fn entry(&self, key: &str, value: &Value, model: Option<&Node>) -> Vec<String> {
        let key = scalar(key, None);
        let indent = match value {
            _ if model.is_some_and(|it| it.is_flow && !it.is_empty()) => None,
            Value::Object(map) if !map.is_empty() => Some(self.map_indent),
            Value::Array(items) if !items.is_empty() => Some(self.list_indent),
            _ => None,
        };
        match indent {
            None => vec![format!("{key}: {}", self.flow(value, model))],
            Some(indent) => [format!("{key}:")]
                .into_iter()
                .chain(self.block(value, model).iter().map(|line| format!("{:indent$}{line}", "")))
                .collect(),
        }
    }

    pub(super) fn item(&self, value: &Value, model: Option<&Node>) -> Vec<String> {
        let (lines, indent) = (self.block(value, model), self.item_indent);
        lines
            .iter()
            .enumerate()
            .map(|(at, line)| format!("{:indent$}{line}", if at == 0 { "-" } else { "" }))
            .collect()
    }

    /// The value on one line.
    pub(super) fn flow(&self, value: &Value, model: Option<&Node>) -> String {
        match value {
            Value::String(text) if !self.is_json => scalar(text, model.and_then(Node::quoting)),
            Value::Array(items) => {
                let items = items
                    .iter()
                    .map(|item| self.flow(item, model.and_then(|it| it.items().last())));
                format!("[{}]", items.collect::<Vec<_>>().join(", "))
            }
            Value::Object(map) => {
                let entries = self.ordered(map, model).into_iter().map(|(key, value, model)| {
                    format!("{}: {}", self.flow(&key.into(), None), self.flow(value, model))
                });
                format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
            }
            other => other.to_string(),
        }
    }

    /// The lines of a value among others that each start a line, within brackets.
    pub(super) fn spread(&self, value: &Value, model: Option<&Node>, indent: usize) -> Vec<String> {
        let indent = " ".repeat(indent);
        let (mut bytes, formatter) =
            (Vec::new(), serde_json::ser::PrettyFormatter::with_indent(indent.as_bytes()));
        let pretty = serde::Serialize::serialize(
            value,
            &mut serde_json::Serializer::with_formatter(&mut bytes, formatter),
        );
        match pretty.is_ok() && self.is_json && !indent.is_empty() {
            true => String::from_utf8_lossy(&bytes).lines().map(Into::into).collect(),
            false => vec![self.flow(value, model)],
        }
    }
}

/// Kubernetes and Helm read YAML 1.1, which takes more words for numbers and booleans than 1.2 does.
fn needs_no_quotes(text: &str) -> bool {
    let is_word = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"]
        .iter()
        .any(|it| text.eq_ignore_ascii_case(it));
    let is_quantity = ["m", "Ki", "Mi", "Gi"]
        .iter()
        .any(|unit| text.strip_suffix(unit).is_some_and(|it| it.parse::<u64>().is_ok()));
    text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:@".contains(c))
        && text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '/')
        && !text.ends_with(':')
        && (text.starts_with(char::is_alphabetic) && !is_word || text.contains('/') || is_quantity)
}

fn scalar(text: &str, quoting: Option<Quoting>) -> String {
    match quoting {
        Some(Quoting::Single) if !text.contains(char::is_control) => {
            format!("'{}'", text.replace('\'', "''"))
        }
        None | Some(Quoting::Plain) if needs_no_quotes(text) => text.into(),
        _ => Value::from(text).to_string(),
    }
}
