//! `search.json`: the text that a search looks at, from each manifest that the last search could read.
//!
//! Parsing YAML is nearly all of a search's time. With this file, a search parses only the manifests that match, that
//! have changed, or that are broken. An entry is found by a hash of the manifest's contents, so none is ever out of date.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use plugin_core::Result;
use serde::{Deserialize, Serialize};

use super::index::stem;
use super::{Index, Release};
use crate::files::{self, At, read_text};

/// A larger file is not read. It holds the text of about 400,000 manifests.
const MOST_BYTES: u64 = 128 << 20;

/// What a search looks at in one manifest, in lower case.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Searchable {
    pub(super) name: String,
    pub(super) plugins: Vec<String>,
    pub(super) summary: String,
    pub(super) description: String,
}

impl Searchable {
    pub(super) fn of(release: &Release) -> Self {
        Self {
            name: release.name.to_lowercase(),
            plugins: release.plugins().iter().map(|name| name.to_lowercase()).collect(),
            summary: release.summary.to_lowercase(),
            description: release.description.to_lowercase(),
        }
    }
}

type Entries = HashMap<u64, Searchable>;

pub(super) struct SearchCache {
    file: PathBuf,
    stored: Entries,
    /// The entries of the manifests that this search has seen.
    seen: Mutex<Entries>,
}

impl SearchCache {
    /// A file that is absent or damaged counts as empty.
    pub(super) fn open(file: PathBuf) -> Self {
        let text = read_text(&file, MOST_BYTES).ok().flatten().unwrap_or_default();
        let stored = serde_json::from_str(&text).unwrap_or_default();
        Self { file, stored, seen: Mutex::default() }
    }

    /// Reads a manifest of `index`, unless it is known to be valid and not to be wanted.
    pub(super) fn read(
        &self,
        index: &Index,
        path: &Path,
        folder: &Path,
        is_wanted: impl Fn(&Searchable) -> bool,
    ) -> Result<Option<Release>> {
        let Some(text) = read_text(path, index.limits.document).at(path)? else { return Ok(None) };
        // Whether a manifest is valid also depends on its file's name, on the limits and on this code.
        let (name, limits) = (stem(path), (index.limits.nesting, index.limits.aliases));
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let key = hasher.hash_one((&text, &name, limits, env!("CARGO_PKG_VERSION")));
        let keep =
            |entry| self.seen.lock().unwrap_or_else(PoisonError::into_inner).insert(key, entry);
        if let Some(entry) = self.stored.get(&key).filter(|entry| !is_wanted(entry)) {
            keep(entry.clone());
            return Ok(None);
        }
        let release = Release::parse(&text, &index.name, folder, &index.limits).at(path)?;
        if release.name == name {
            keep(Searchable::of(&release));
        }
        Ok(Some(release))
    }

    /// Writes the file if its entries have changed. A store that can't be written only makes the next search slower.
    pub(super) fn save(self) {
        let seen = self.seen.into_inner().unwrap_or_else(PoisonError::into_inner);
        if seen.len() == self.stored.len() && seen.keys().all(|key| self.stored.contains_key(key)) {
            return;
        }
        if let (Ok(json), Some(folder)) = (serde_json::to_string(&seen), self.file.parent()) {
            let _ = files::replace(&self.file, &json, folder);
        }
    }
}
