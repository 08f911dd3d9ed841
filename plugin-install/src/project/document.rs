//! `plugins.toml`.

use std::ops::Range;
use std::path::{Path, PathBuf};

use plugin_core::{Error, Result};
use plugin_registry_input::{Text, at_line};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::Declaration;
use crate::files::{self, At, invalid};
use crate::source::Wanted;

/// The file, kept as it was written.
#[derive(Clone, Debug)]
pub(super) struct Document {
    path: PathBuf,
    toml: DocumentMut,
    /// The text that was read, if there was a file.
    original: Option<Text>,
    limit: u64,
}

const FORM: &str =
    r#"write `name = "^1.2"` under `[plugins]`, with a name that has a `/` or a dot in quotes"#;

fn declaration(name: &str, item: &Item) -> Result<Declaration> {
    let text = |item: &Item, what: &str| {
        item.as_str()
            .map(|text| text.trim().to_owned())
            .ok_or_else(|| invalid(format_args!("its {what} is not a string; {FORM}")))
    };
    let (requirement, index) = match item.as_table_like() {
        None => (text(item, "version")?, None),
        Some(table) => {
            if let Some((key, _)) =
                table.iter().find(|(key, _)| !["version", "index"].contains(key))
            {
                return Err(invalid(format_args!(
                    "`{key}` means nothing here, where there is `version` and `index`; {FORM}"
                )));
            }
            let requirement =
                table.get("version").map_or(Ok("*".into()), |item| text(item, "version"))?;
            (requirement, table.get("index").map(|item| text(item, "index")).transpose()?)
        }
    };
    if index.is_some() && Wanted::parse(name).is_ok_and(|own| own.index.is_some()) {
        return Err(invalid("it has an index in its name, and another in `index`; keep one"));
    }
    let index = index.map(|index| index + "/").unwrap_or_default();
    let bare = requirement.strip_prefix('v').unwrap_or(&requirement);
    let version = match bare {
        "*" => String::new(),
        _ if bare.starts_with("/v") => bare.into(),
        // Here a bare version is a caret requirement, as in Cargo.toml.
        _ if bare.parse::<plugin_core::Version>().is_ok() => format!("@^{bare}"),
        _ => format!("@{bare}"),
    };
    format!("{index}{name}{version}").parse()
}

impl Document {
    pub(super) fn read(path: &Path, host: &str, limit: u64) -> Result<(Self, Vec<Declaration>)> {
        let read = || {
            let original = Text::open(path, limit)?;
            let text = original.clone().map(|text| text.contents).unwrap_or_else(|| {
                format!("version = {}\nhost = \"{host}\"\n\n[plugins]\n", files::FORMAT)
            });
            let toml: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
                let fault = at_line(&text, error.span(), error.message());
                conflict(&text, "keep the lines that you want, and delete git's marks")
                    .unwrap_or_else(|| invalid(format_args!("{fault}; {FORM}")))
            })?;
            let declarations = check(&toml, host)?;
            Ok::<_, Error>((Self { path: path.into(), toml, original, limit }, declarations))
        };
        read().at(path)
    }

    /// The key under `plugins` that declares `name`.
    fn key_of(&self, name: &str) -> Option<String> {
        let mut entries = self.toml.get("plugins")?.as_table_like()?.iter();
        let found =
            entries.find(|(key, item)| declaration(key, item).is_ok_and(|old| old.name() == name));
        found.map(|(key, _)| key.into())
    }

    pub(super) fn set(&mut self, new: &Declaration) -> Result<()> {
        fn assign(table: &mut dyn TableLike, key: &str, text: String) {
            match table.get_mut(key).and_then(Item::as_value_mut) {
                Some(old) => {
                    *old = Value::from(text)
                        .decorated(decor(old.decor().prefix()), decor(old.decor().suffix()))
                }
                None => drop(table.insert(key, toml_edit::value(text))),
            }
        }

        fn decor(text: Option<&toml_edit::RawString>) -> String {
            text.and_then(toml_edit::RawString::as_str).unwrap_or_default().into()
        }

        let old = self.key_of(new.name());
        let has_no_header = |table: &Table| table.is_implicit() && !table.is_dotted();
        if old.is_none()
            && self.toml.get("plugins").is_none_or(|it| it.as_table().is_some_and(has_no_header))
        {
            // At the very end, it parts no comment from what that is about.
            let text = self.toml.to_string();
            let gap = if text.trim().is_empty() { "" } else { "\n\n" };
            self.toml =
                format!("{}{gap}[plugins]\n", text.trim_end()).parse().map_err(Error::wrap)?;
        }
        let Some(table) = self.toml["plugins"].as_table_like_mut() else { return Ok(()) };
        let key =
            new.0.index.iter().map(|index| format!("{index}/")).collect::<String>() + new.name();
        let is_long =
            old.as_ref().is_some_and(|old| table.get(old).is_some_and(Item::is_table_like));
        // The long form has a field for the index, unless its key has one already.
        let has_field = is_long && old.as_deref() == Some(new.name());
        let key = if has_field { new.name() } else { &key };
        if let Some(old) = old.filter(|old| old != key) {
            rename(table, &old, key);
        }
        match table.get_mut(key).and_then(Item::as_table_like_mut) {
            Some(fields) => {
                assign(fields, "version", new.requirement());
                if let Some(index) = new.0.index.as_ref().filter(|_| has_field) {
                    assign(fields, "index", index.clone());
                }
            }
            None => assign(table, key, new.requirement()),
        }
        Ok(())
    }

    /// Takes out a declaration's own lines. The comments above it may be about more than it, so they stay.
    pub(super) fn remove(&mut self, name: &str) -> Result<()> {
        let Some(key) = self.key_of(name) else { return Ok(()) };
        if let Some(table) = self.toml["plugins"].as_inline_table_mut() {
            table.remove(&key);
            return Ok(());
        }
        let spanned = toml_edit::Document::parse(self.toml.to_string()).map_err(Error::wrap)?;
        let own = spanned["plugins"].as_table().map(|table| spans(table, &key)).unwrap_or_default();
        let mut end = 0;
        let kept = spanned.raw().split_inclusive('\n').filter(|line| {
            let start = end;
            end += line.len();
            own.iter().all(|span| span.end <= start || end <= span.start)
        });
        self.toml = kept.collect::<String>().parse().map_err(Error::wrap)?;
        Ok(())
    }

    /// Writes the edits, with the line endings and the BOM that the file had.
    pub(super) fn save(&self) -> Result<()> {
        let mut text = self.toml.to_string();
        if self.original.as_ref().is_some_and(|original| original.contents.contains("\r\n")) {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if self.original.as_ref().is_some_and(|original| original.has_bom) {
            text.insert(0, '\u{feff}');
        }
        write_beside(&self.path, &text)
    }

    pub(super) fn exists(&self) -> bool {
        self.original.is_some()
    }

    /// Whether the file is still the one that was read.
    pub(super) fn is_current(&self) -> bool {
        Text::open(&self.path, self.limit).is_ok_and(|text| text == self.original)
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

/// Gives an entry another key. It keeps its place and its comments.
fn rename(table: &mut dyn TableLike, old: &str, new: &str) {
    let keys = table.iter().filter_map(|(key, _)| table.get_key_value(key));
    let entries: Vec<_> = keys.map(|(key, item)| (key.clone(), item.clone())).collect();
    table.clear();
    for (mut key, item) in entries {
        if key.get() == old {
            key = toml_edit::Key::new(new).with_leaf_decor(key.leaf_decor().clone());
        }
        table.entry_format(&key).or_insert(item);
    }
}

/// The error for a file that git has left unmerged.
pub(super) fn conflict(text: &str, help: &str) -> Option<Error> {
    let line = text.lines().position(|line| line.starts_with("<<<<<<< "))? + 1;
    Some(invalid(format_args!("line {line}: it has a merge conflict; {help}")))
}

pub(super) fn write_beside(path: &Path, text: &str) -> Result<()> {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    files::replace(&real, text, real.parent().unwrap_or(path))
}

fn check(toml: &DocumentMut, host: &str) -> Result<Vec<Declaration>> {
    if let Some(version) = toml.get("version") {
        files::check_format(
            version.as_integer().and_then(|number| number.try_into().ok()).ok_or_else(|| {
                invalid("`version` is the format's; write `version = 1`, with no quotes")
            })?,
        )?;
    }
    if let Some(other) = toml
        .get("host")
        .map(|item| item.as_str().unwrap_or_default())
        .filter(|other| *other != host)
    {
        return Err(Error::coded(
            crate::code::OTHER_HOST,
            format!("it declares the plugins of `{other}`, not of `{host}`"),
        ));
    }
    if let Some((key, _)) =
        toml.iter().find(|(key, _)| !["version", "host", "plugins"].contains(key))
    {
        return Err(invalid(format_args!("`{key}` means nothing at the top; {FORM}")));
    }
    let table = toml.get("plugins").map(|item| {
        item.as_table_like()
            .ok_or_else(|| invalid(format_args!("`plugins` is not a table; {FORM}")))
    });
    let mut declarations: Vec<Declaration> = Vec::new();
    for (name, item) in table.transpose()?.into_iter().flat_map(TableLike::iter) {
        let new = declaration(name, item).map_err(|error| error.at(format_args!("`{name}`")))?;
        if declarations.iter().any(|old| old.name() == new.name()) {
            return Err(invalid(format_args!("`{}` is declared twice; keep one", new.name())));
        }
        declarations.push(new);
    }
    Ok(declarations)
}
