//! The file with a project's declarations: `plugins.toml`, or one table of the host's own file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use plugin_core::{Error, Result};
use plugin_registry::HostSettings;
use plugin_registry_input::{Text, at_line, check_toml_size};
use toml_edit::{Item, Table, TableLike};

use super::Declaration;
use super::toml_text::TomlText;
use crate::Platform;
use crate::files::{self, At, invalid};
use crate::oci::{Reference, is_registry};
use crate::source::Wanted;

/// The format version of a file that has `platforms`. Release 0.1 refuses that key, so the file need not say so.
const WITH_PLATFORMS: u64 = 2;

/// The file, kept as it was written.
#[derive(Clone, Debug)]
pub(super) struct Document {
    path: PathBuf,
    text: TomlText,
    /// The keys that lead to the declarations, with dots between them.
    table: String,
    /// The text that was read, if there was a file.
    original: Option<Text>,
    exists: bool,
    limit: u64,
}

/// How a declaration is written, for errors.
fn form(table: &str) -> String {
    format!(
        r#"write `name = "^1.2"` under `[{table}]`, with a name that has a `/` or a dot in quotes"#
    )
}

fn declaration(name: &str, item: &Item, form: &str) -> Result<Declaration> {
    let text = |item: &Item, what: &str| {
        item.as_str()
            .map(|text| text.trim().to_owned())
            .ok_or_else(|| invalid(format_args!("its {what} is not a string; {form}")))
    };
    if is_registry(name) || item.as_str().is_some_and(is_registry) {
        return Err(invalid(
            r#"for a registry, write `name = { version = "^1.2", index = "oci://HOST/REPO" }`"#,
        ));
    }
    let (requirement, index) = match item.as_table_like() {
        None => (text(item, "version")?, None),
        Some(table) => {
            if let Some((key, _)) =
                table.iter().find(|(key, _)| !["version", "index", "platforms"].contains(key))
            {
                return Err(invalid(format_args!(
                    "`{key}` means nothing here, where there is `version`, `index` and `platforms`; {form}"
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
    let registry = index
        .as_deref()
        .filter(|index| is_registry(index))
        .map(Reference::parse_place)
        .transpose()?;
    let index = index.filter(|_| registry.is_none()).map(|index| index + "/").unwrap_or_default();
    let bare = requirement.strip_prefix('v').unwrap_or(&requirement);
    let version = match bare {
        "*" => String::new(),
        _ if bare.starts_with("/v") => bare.into(),
        // Here a bare version is a caret requirement, as in Cargo.toml.
        _ if bare.parse::<plugin_core::Version>().is_ok() => format!("@^{bare}"),
        _ => format!("@{bare}"),
    };
    let platforms = item.get("platforms").map(platforms).transpose()?.unwrap_or_default();
    let wanted = Wanted::parse(&format!("{index}{name}{version}"))?;
    Ok(Declaration(Wanted { index: registry.or(wanted.index), ..wanted }, platforms))
}

/// Each of a declaration's platforms, in Go's names.
fn platforms(item: &Item) -> Result<Vec<String>> {
    const SYSTEMS: &str =
        "aix android darwin dragonfly freebsd illumos linux netbsd openbsd solaris windows";

    let read = |text: &str| {
        let platform: Platform =
            if text.contains('/') { text.parse() } else { format!("{text}/amd64").parse() }.ok()?;
        SYSTEMS.split(' ').find(|it| *it == platform.os)?;
        Some(if text.contains('/') { platform.to_string() } else { platform.os })
    };
    let all = item
        .as_array()
        .filter(|list| !list.is_empty())
        .and_then(|list| list.iter().map(|it| read(it.as_str()?)).collect());
    all.ok_or_else(|| invalid(r#"`platforms` is a list of systems, each with or without an architecture, as in ["linux", "darwin/arm64"]"#))
}

/// The `host` of the `plugins.toml` in `dir` or above it.
pub(super) fn host_around(dir: &Path) -> Option<String> {
    let file = dir.ancestors().map(|dir| dir.join("plugins.toml")).find(|file| file.exists())?;
    let limit = crate::Limits::default().document;
    let text = files::read_text(&file, limit).ok()??;
    let toml =
        toml_edit::Document::parse(check_toml_size(&text, limit).ok().map(|()| text)?).ok()?;
    Some(toml.get("host")?.as_str()?.into())
}

impl Document {
    pub(super) fn read(
        path: &Path,
        settings: &HostSettings,
        limit: u64,
    ) -> Result<(Self, Vec<Declaration>)> {
        let (host, is_hosts) = (settings.host(), settings.project_table().is_some());
        let table = settings.project_table().unwrap_or("plugins");
        let read = || {
            let (original, form) = (Text::open(path, limit)?, form(table));
            let text = match &original {
                Some(original) => original.contents.clone(),
                None if is_hosts => String::new(),
                None => format!("version = {}\nhost = \"{host}\"\n\n[plugins]\n", files::FORMAT),
            };
            check_toml_size(&text, limit)?;
            let toml = toml_edit::Document::parse(&*text).map_err(|error| {
                let fault = at_line(&text, error.span(), error.message());
                let way_out = if is_hosts { "correct that line" } else { &form };
                conflict(&text, "keep the lines that you want, and delete git's marks")
                    .unwrap_or_else(|| invalid(format_args!("{fault}; {way_out}")))
            })?;
            if !is_hosts {
                check_top(&toml, host, &form)?;
            }
            let entries = find_table(&toml, table)?;
            let (declarations, exists) = (
                declarations(entries, &form)?,
                original.is_some() && (entries.is_some() || !is_hosts),
            );
            let (path, text, table) = (path.into(), TomlText(text), table.into());
            Ok::<_, Error>((Self { path, text, table, original, exists, limit }, declarations))
        };
        read().at(path)
    }

    /// The key that declares `name`, and whether its value is a table.
    fn key_of(&self, name: &str) -> Result<Option<(String, bool)>> {
        let toml = self.text.parse()?;
        let mut entries = find_table(&toml, &self.table)?.into_iter().flat_map(TableLike::iter);
        let found = entries
            .find(|(key, item)| declaration(key, item, "").is_ok_and(|old| old.name() == name));
        Ok(found.map(|(key, item)| (key.into(), item.is_table_like())))
    }

    pub(super) fn set(&mut self, new: &Declaration) -> Result<()> {
        let (old, is_long) =
            self.key_of(new.name())?.map_or((None, false), |(key, is_long)| (Some(key), is_long));
        let with_index =
            new.0.index.iter().map(|index| format!("{index}/")).collect::<String>() + new.name();
        // The long form has a field for the index, unless its key has one already.
        let has_field = is_long && old.as_deref() == Some(new.name()) || new.0.registry().is_some();
        let key = if has_field { new.name() } else { &with_index };
        let Self { text, table, .. } = self;
        if let Some(old) = old.filter(|old| old != key) {
            text.rename(&path(table, &[&old]), key)?;
        }
        if let Some(place) = new.0.registry().filter(|_| !is_long) {
            let fields = [("version", new.requirement()), ("index", place.into())];
            return text.set(&path(table, &[key]), toml_edit::InlineTable::from_iter(fields));
        }
        let version = if is_long { path(table, &[key, "version"]) } else { path(table, &[key]) };
        text.set(&version, new.requirement())?;
        if let Some(index) = new.0.index.as_ref().filter(|_| has_field) {
            text.set(&path(table, &[key, "index"]), index)?;
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, name: &str) -> Result<()> {
        self.key_of(name)?.map_or(Ok(()), |(key, _)| self.text.remove(&path(&self.table, &[&key])))
    }

    /// Writes the edits, with the BOM that the file had.
    pub(super) fn save(&self) -> Result<()> {
        self.text
            .parse()
            .map_err(|error| {
                error.context("it is laid out in a way that can't be edited; edit it by hand")
            })
            .at(&self.path)?;
        let bom = if self.original.as_ref().is_some_and(|original| original.has_bom) {
            "\u{feff}"
        } else {
            ""
        };
        write_beside(&self.path, &format!("{bom}{}", self.text.0))
    }

    /// Whether there is a file, and in a host's own file a table of declarations.
    pub(super) fn exists(&self) -> bool {
        self.exists
    }

    /// Whether the file is still the one that was read.
    pub(super) fn is_current(&self) -> bool {
        Text::open(&self.path, self.limit).is_ok_and(|text| text == self.original)
    }
}

fn path<'a>(table: &'a str, keys: &[&'a str]) -> Vec<&'a str> {
    table.split('.').chain(keys.iter().copied()).collect()
}

fn find_table<'a>(top: &'a Table, table: &str) -> Result<Option<&'a dyn TableLike>> {
    table.split('.').try_fold(Some(top as &dyn TableLike), |outer, key| {
        let as_table = |item: &'a Item| {
            item.as_table_like()
                .ok_or_else(|| invalid(format_args!("`{key}` is not a table; {}", form(table))))
        };
        outer.and_then(|outer| outer.get(key)).map(as_table).transpose()
    })
}

/// The error for a file that git has left unmerged.
pub(super) fn conflict(text: &str, help: &str) -> Option<Error> {
    let line = text.lines().position(|line| line.starts_with("<<<<<<< "))? + 1;
    Some(invalid(format_args!("line {line}: it has a merge conflict; {help}")))
}

pub(super) fn write_beside(path: &Path, text: &str) -> Result<()> {
    let real = dunce::canonicalize(path).unwrap_or_else(|_| path.into());
    files::replace(&real, text, real.parent().unwrap_or(path))
}

/// Checks the keys at the top of a `plugins.toml`.
fn check_top(toml: &Table, host: &str, form: &str) -> Result<()> {
    if let Some(version) = toml.get("version") {
        files::check_format(
            version.as_integer().and_then(|number| number.try_into().ok()).ok_or_else(|| {
                invalid("`version` is the format's; write `version = 1`, with no quotes")
            })?,
            WITH_PLATFORMS,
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
        return Err(invalid(format_args!("`{key}` means nothing at the top; {form}")));
    }
    Ok(())
}

fn declarations(table: Option<&dyn TableLike>, form: &str) -> Result<Vec<Declaration>> {
    let (mut declarations, mut names) = (Vec::new(), HashSet::new());
    for (name, item) in table.into_iter().flat_map(TableLike::iter) {
        let new =
            declaration(name, item, form).map_err(|error| error.at(format_args!("`{name}`")))?;
        if !names.insert(new.name().to_owned()) {
            return Err(invalid(format_args!("`{}` is declared twice; keep one", new.name())));
        }
        declarations.push(new);
    }
    Ok(declarations)
}
