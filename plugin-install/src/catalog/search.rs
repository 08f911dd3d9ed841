use std::cmp::Reverse;

use plugin_core::{Error, Result};

use super::search_cache::{SearchCache, Searchable};
use super::{Indexes, Release};

/// What a search found, beside the manifests that could not be read.
#[derive(Clone, Debug)]
pub struct Hits {
    releases: Vec<Release>,
    errors: Vec<Error>,
}

impl Hits {
    /// The newest version of each package that fits, best first.
    pub fn releases(&self) -> &[Release] {
        &self.releases
    }

    /// One error for each manifest or index that could not be read.
    pub fn errors(&self) -> &[Error] {
        &self.errors
    }
}

impl Indexes<'_> {
    /// The packages that have every word, give or take a typing slip. A name counts for more than a
    /// description. With no words, every package by name.
    ///
    /// # Errors
    /// If the list of indexes can't be read.
    pub fn search(&self, words: &str) -> Result<Hits> {
        self.0.begin();
        let words = words.to_lowercase();
        let total = |entry: &Searchable| {
            words.split_whitespace().map(|word| score(entry, word)).sum::<Option<u32>>()
        };
        let cache = SearchCache::open(self.0.user_store.path("search.json"));
        let (mut scored, mut errors) = (Vec::new(), Vec::new());
        for index in self.refresh(|index| index.folder.is_none())? {
            let (releases, faults) = index.newest_with(|path, folder| {
                cache.read(&index, path, folder, |entry| total(entry).is_some())
            });
            errors.extend(faults);
            for release in releases {
                let score = total(&Searchable::of(&release));
                scored.extend(score.map(|score| (Reverse(score), release)));
            }
        }
        if !self.0.dry_run {
            cache.save();
        }
        scored.sort_by(|(a, one), (b, other)| {
            (a, &one.name, &one.index).cmp(&(b, &other.name, &other.index))
        });
        Ok(Hits { releases: scored.into_iter().map(|(_, release)| release).collect(), errors })
    }
}

fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|token| !token.is_empty())
}

fn score(entry: &Searchable, word: &str) -> Option<u32> {
    let Searchable { name, plugins, summary, description } = entry;
    let slips = match word.chars().count() {
        ..3 => 0,
        3..8 => 1,
        _ => 2,
    };
    let distance = |text: &str| {
        (text.len().abs_diff(word.len()) <= slips)
            .then(|| strsim::osa_distance(text, word))
            .filter(|&d| d <= slips)
    };
    // One slip turns a word of three letters into many others, so there only a swap counts.
    let is_close = |text: &str| {
        distance(text).is_some()
            && (word.len() > 3 || text.len() == 3 && word.chars().all(|c| text.contains(c)))
    };
    let by_name = |name: &str| match () {
        () if name == word => Some(1000),
        () if tokens(name).any(|token| token == word) => Some(500),
        () if name.starts_with(word) => Some(400),
        () if name.contains(word) => Some(300),
        () if is_close(name) => Some(250 - distance(name)? as u32),
        () if tokens(name).any(is_close) => Some(80),
        () => None,
    };
    let best_name = [name].into_iter().chain(plugins).filter_map(|name| by_name(name)).max();
    best_name.filter(|&score| score > 100).or_else(|| match () {
        () if tokens(summary).any(|token| token == word) => Some(120),
        () if word.len() > 2 && summary.contains(word) => Some(100),
        () if by_name(name).is_some() => Some(80),
        () if tokens(description).any(|token| token.starts_with(word)) => Some(40),
        () if word.len() > 4 && tokens(summary).any(is_close) => Some(20),
        () => None,
    })
}
