//! Edits the text of a TOML file in place, so that every byte outside the edit stays as it is.
//!
//! Writing a parsed document out again would change its line endings, and the order of its dotted keys. So the
//! parser only says where things are. A path is a list of keys from the top of the file.

use std::ops::Range;

use plugin_core::{Error, Result};
use toml_edit::{Document, InlineTable, Item, Key, Table, TableLike, Value};

#[derive(Clone, Debug)]
pub(super) struct TomlText(pub(super) String);

fn dotted(path: &[&str]) -> String {
    path.iter().map(|key| Key::new(*key).display_repr().into_owned()).collect::<Vec<_>>().join(".")
}

/// The top table, and then the item at each step of `path`, as far as there is one.
fn along<'a>(toml: &'a Document<String>, path: &[&str]) -> Vec<&'a Item> {
    let mut keys = path.iter();
    std::iter::successors(Some(toml.as_item()), |item| item.as_table_like()?.get(keys.next()?))
        .collect()
}

impl TomlText {
    pub(super) fn parse(&self) -> Result<Document<String>> {
        Document::parse(self.0.clone()).map_err(Error::wrap)
    }

    /// Sets a value, and makes the tables above it.
    pub(super) fn set(&mut self, path: &[&str], value: impl Into<Value>) -> Result<()> {
        let (toml, value): (_, Value) = (self.parse()?, value.into());
        let (items, Some((key, tables))) = (along(&toml, path), path.split_last()) else {
            return Ok(());
        };
        if let Some(old) = items.get(path.len()).and_then(|item| item.span()) {
            self.0.replace_range(old, &value.to_string());
        } else if items.iter().any(|item| item.is_inline_table()) {
            self.edit_inline(&items, path, |table| _ = table.insert(key, Item::Value(value)));
        } else if let Some(table) = items
            .get(tables.len())
            .and_then(|item| item.as_table())
            .filter(|it| it.is_dotted() || !it.is_implicit())
        {
            // The keys of a dotted table start from the nearest table that has a header.
            let header =
                items.iter().rposition(|item| item.as_table().is_some_and(|it| !it.is_dotted()));
            self.append_to(table, &format!("{} = {value}", dotted(&path[header.unwrap_or(0)..])));
        } else {
            // At the very end, it parts no comment from what that is about.
            let newline = self.newline();
            while !self.0.trim().is_empty() && !self.0.ends_with(&newline.repeat(2)) {
                self.0 += newline;
            }
            self.0 +=
                &format!("[{}]{newline}{} = {value}{newline}", dotted(tables), dotted(&[key]));
        }
        Ok(())
    }

    /// Gives an entry another key. It keeps its place and its comments.
    pub(super) fn rename(&mut self, path: &[&str], new: &str) -> Result<()> {
        let toml = self.parse()?;
        let old = path.split_last().and_then(|(key, tables)| {
            along(&toml, tables).pop()?.as_table_like()?.key(key)?.span()
        });
        old.into_iter().for_each(|old| self.0.replace_range(old, &dotted(&[new])));
        Ok(())
    }

    /// Takes out an entry's own lines. The comments above it may be about more than it, so they stay.
    pub(super) fn remove(&mut self, path: &[&str]) -> Result<()> {
        let toml = self.parse()?;
        let Some((key, tables)) = path.split_last() else { return Ok(()) };
        let items = along(&toml, tables);
        if items.iter().any(|item| item.is_inline_table()) {
            self.edit_inline(&items, path, |table| _ = table.remove(key));
            return Ok(());
        }
        let own = items
            .get(tables.len())
            .and_then(|item| item.as_table())
            .map(|it| spans(it, key))
            .unwrap_or_default();
        let mut end = 0;
        let kept = self.0.split_inclusive('\n').filter(|line| {
            let start = end;
            end += line.len();
            own.iter().all(|span| span.end <= start || end <= span.start)
        });
        self.0 = kept.collect();
        Ok(())
    }

    /// Edits the table that the last key of `path` is in, within the outermost inline table among `items`.
    fn edit_inline(
        &mut self,
        items: &[&Item],
        path: &[&str],
        edit: impl FnOnce(&mut dyn TableLike),
    ) {
        let Some(depth) = items.iter().position(|item| item.is_inline_table()) else { return };
        let span = items[depth].span().unwrap_or_default();
        let Ok(Value::InlineTable(mut outer)) = self.0[span.clone()].parse() else { return };
        let table = path[depth..path.len() - 1].iter().try_fold(&mut outer, |table, key| {
            table.entry(*key).or_insert(InlineTable::new().into()).as_inline_table_mut()
        });
        if let Some(table) = table {
            edit(table);
            self.0.replace_range(span, &outer.to_string());
        }
    }

    /// Adds a line after the table's last value, with the same indentation, or else after its header.
    fn append_to(&mut self, table: &Table, line: &str) {
        let values = table.get_values().into_iter().filter_map(|(_, value)| value.span());
        let last = values.max_by_key(|span| span.end).or(table.span()).unwrap_or_default();
        let own_line = &self.0[self.0[..last.start].rfind('\n').map_or(0, |at| at + 1)..];
        let (indent, newline) =
            (&own_line[..own_line.len() - own_line.trim_start().len()], self.newline());
        let (at, text) = match self.0[last.end..].find('\n') {
            Some(end) => (last.end + end + 1, format!("{indent}{line}{newline}")),
            None => (self.0.len(), format!("{newline}{indent}{line}{newline}")),
        };
        self.0.insert_str(at, &text);
    }

    fn newline(&self) -> &'static str {
        if self.0.contains("\r\n") { "\r\n" } else { "\n" }
    }
}

/// Where an entry's keys and values are in the text.
fn spans(table: &Table, key: &str) -> Vec<Range<usize>> {
    let within = match &table[key] {
        Item::Table(fields) => fields.iter().flat_map(|(field, _)| spans(fields, field)).collect(),
        value => Vec::from_iter(value.span()),
    };
    table.key(key).and_then(toml_edit::Key::span).into_iter().chain(within).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_added_in_the_style_of_its_table_and_removed_again() {
        for (before, after) in [
            (
                "[t.p]\na = '1' # one\n\n# next\n[u]\n",
                "[t.p]\na = '1' # one\nnew = \"2\"\n\n# next\n[u]\n",
            ),
            (
                "x.a = 1\r\ny = 2\nx.b = 3\r\n[t.p]\r\n  a = '1'\r\n",
                "x.a = 1\r\ny = 2\nx.b = 3\r\n[t.p]\r\n  a = '1'\r\n  new = \"2\"\r\n",
            ),
            ("[t.p] # none\n[t.p.a]\nv = '1'\n", "[t.p] # none\nnew = \"2\"\n[t.p.a]\nv = '1'\n"),
            ("[t]\np.a = '1'\nq = 2\n", "[t]\np.a = '1'\np.new = \"2\"\nq = 2\n"),
            ("t.p.a = '1'\n", "t.p.a = '1'\nt.p.new = \"2\"\n"),
            (
                "t = {p = {a = '1'}, q = 2} # all\n",
                "t = {p = {a = '1', new = \"2\" }, q = 2} # all\n",
            ),
        ] {
            let mut text = TomlText(before.into());
            text.set(&["t", "p", "new"], "2").unwrap();
            assert_eq!(text.0, after);
            text.remove(&["t", "p", "new"]).unwrap();
            assert_eq!(text.0, before);
        }
    }

    #[test]
    fn a_missing_table_goes_at_the_end() {
        for (before, gap) in [
            ("", ""),
            ("a = 1", "\n\n"),
            ("[t]\nq = 1\n", "\n"),
            ("[t.p.a]\nv = 1\n\n", ""),
            ("t.q = 1\n", "\n"),
        ] {
            let mut text = TomlText(before.into());
            text.set(&["t", "p", "a.b/c"], "2").unwrap();
            assert_eq!(text.0, format!("{before}{gap}[t.p]\n\"a.b/c\" = \"2\"\n"));
            assert_eq!(text.parse().unwrap()["t"]["p"]["a.b/c"].as_str(), Some("2"));
        }
    }
}
