//! The results of `search` and `index`, and of `describe` for what is not installed.

use std::borrow::Cow;

use plugin_install::{Index, PublicKey, Release};
use plugin_registry_input::without_secrets;
use serde::Serialize;

use super::stdout::Report;
use crate::layout::{block, table};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Hit<'a> {
    name: &'a str,
    version: String,
    index: &'a str,
    installed: bool,
    short_description: &'a str,
}

impl<'a> Hit<'a> {
    pub(crate) fn new(release: &'a Release, installed: bool) -> Self {
        let version = format!("v{}", release.version());
        Self {
            name: release.name(),
            version,
            index: release.index(),
            installed,
            short_description: release.summary(),
        }
    }
}

impl Report for Vec<Hit<'_>> {
    fn names(&self) -> Vec<&str> {
        self.iter().map(|hit| hit.name).collect()
    }

    fn lines(&self) -> Vec<String> {
        let rows = self.iter().map(|hit| {
            let installed = if hit.installed { "true" } else { "false" };
            [hit.name, &hit.version, hit.index, installed, hit.short_description]
        });
        table(["NAME", "VERSION", "INDEX", "INSTALLED", "DESCRIPTION"], rows)
    }
}

#[derive(Serialize)]
pub(crate) struct ReleaseDescription<'a> {
    #[serde(flatten)]
    hit: Hit<'a>,
    description: &'a str,
    homepage: &'a str,
    caveats: &'a str,
    plugins: &'a [String],
    platforms: Vec<String>,
    kinds: Vec<&'a str>,
}

impl<'a> ReleaseDescription<'a> {
    pub(crate) fn new(release: &'a Release, installed: bool) -> Self {
        Self {
            hit: Hit::new(release, installed),
            description: release.description(),
            homepage: release.homepage(),
            caveats: release.caveats(),
            plugins: release.plugins(),
            platforms: release.platforms(),
            kinds: release.kinds(),
        }
    }
}

/// It is a list of one, since `describe` prints a list of installed plugins too.
impl Report for [ReleaseDescription<'_>; 1] {
    fn names(&self) -> Vec<&str> {
        vec![self[0].hit.name]
    }

    fn lines(&self) -> Vec<String> {
        let [release @ ReleaseDescription { hit, .. }] = self;
        block([
            ("Name", hit.name),
            ("Kind", &release.kinds.join(", ")),
            ("Version", &hit.version),
            ("Installed", &hit.installed.to_string()),
            ("Index", hit.index),
            ("Plugins", &release.plugins.join("\n")),
            ("Platforms", &release.platforms.join(", ")),
            ("Homepage", release.homepage),
            ("Summary", hit.short_description),
            ("Description", release.description),
            ("Caveats", release.caveats),
        ])
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct IndexRow<'a> {
    name: &'a str,
    source: Cow<'a, str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    keys: &'a [PublicKey],
    /// A plain listing has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    dry_run: Option<bool>,
}

/// What an `index` command did.
#[derive(Clone, Copy)]
pub(crate) enum IndexChange {
    Added,
    Removed,
    Updated,
}

/// The indexes as they now are. After a change, people read about the change instead.
#[derive(Serialize)]
#[serde(transparent)]
pub(crate) struct IndexList<'a> {
    rows: Vec<IndexRow<'a>>,
    #[serde(skip)]
    news: Option<Vec<String>>,
}

impl<'a> IndexList<'a> {
    pub(crate) fn new(indexes: &'a [Index]) -> Self {
        let row = |index: &'a Index| IndexRow {
            name: index.name(),
            source: without_secrets(index.source()),
            keys: index.keys(),
            dry_run: None,
        };
        Self { rows: indexes.iter().map(row).collect(), news: None }
    }

    pub(crate) fn after(mut self, change: IndexChange, names: &[String], dry_run: bool) -> Self {
        let (done, planned) = match change {
            IndexChange::Added => ("added", "would add"),
            IndexChange::Removed => ("removed", "would remove"),
            IndexChange::Updated => ("updated", "would update"),
        };
        self.rows.iter_mut().for_each(|row| row.dry_run = Some(dry_run));
        let verb = if dry_run { planned } else { done };
        Self {
            news: Some(names.iter().map(|name| format!("{verb} the index {name}")).collect()),
            ..self
        }
    }
}

impl Report for IndexList<'_> {
    fn names(&self) -> Vec<&str> {
        self.rows.iter().map(|row| row.name).collect()
    }

    fn lines(&self) -> Vec<String> {
        if self.news.is_none() && self.rows.iter().any(|row| !row.keys.is_empty()) {
            let keys = |row: &IndexRow<'_>| {
                row.keys.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
            };
            return table(
                ["NAME", "SOURCE", "KEYS"],
                self.rows.iter().map(|row| [row.name.into(), row.source.to_string(), keys(row)]),
            );
        }
        let rows = self.rows.iter().map(|row| [row.name, &row.source]);
        self.news.clone().unwrap_or_else(|| table(["NAME", "SOURCE"], rows))
    }
}
