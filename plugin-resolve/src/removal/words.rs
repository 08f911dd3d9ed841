//! Names as lists of words, and which of those words say nothing.

use std::collections::BTreeSet;

use plugin_core::Metadata;

/// A set of positions in a list of words.
pub(super) type Mask = u64;

/// Words past this many are not read, so that a [`Mask`] holds them all.
pub(super) const MOST: usize = 20;

/// A filler this long, like `plugin`, marks an artifact as a plugin; a shorter one, like `for`, does not.
const MARKER: usize = 5;

/// Lower case and singular. Short words such as `aws` and `ceph-fs` keep their `s`.
fn split(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(|word| {
        let mut word = word.to_lowercase();
        if word.len() > 5 && word.ends_with('s') {
            word.pop();
        }
        word
    })
}

/// A file's name without its folder, or what marks it as a library or a program.
pub(super) fn file_stem(path: &str) -> &str {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    match name.rsplit_once('.') {
        Some((stem, "so" | "dylib")) => stem.strip_prefix("lib").unwrap_or(stem),
        Some((stem, "dll" | "exe")) => stem,
        _ => name,
    }
}

/// A name's domain as labels, without the top level, and the rest of the name.
pub(super) fn domain_and_word(name: &str) -> (Vec<&str>, &str) {
    let Some((domain, word)) = name.split_once('/') else { return (Vec::new(), name) };
    let owner = domain.rsplit_once('.').map_or(domain, |(owner, _)| owner);
    (owner.split('.').collect(), word)
}

/// The words that every plugin of a host may carry.
///
/// They come from the caller and from the plugin list. The artifacts have no say, or else adding an
/// unrelated one could change a match.
pub(super) struct Fillers {
    /// The host's own name, as its built-ins give it.
    host: BTreeSet<String>,
    others: BTreeSet<String>,
}

impl Fillers {
    pub(super) fn new(plugins: &[impl Metadata], given: &[String]) -> Self {
        let mut host = BTreeSet::new();
        let mut others: BTreeSet<_> = given.iter().flat_map(|words| split(words)).collect();
        for plugin in plugins {
            if plugin.is_builtin() {
                host.extend(
                    domain_and_word(plugin.name()).0.last().into_iter().flat_map(|l| split(l)),
                );
                host.extend(
                    plugin.command().into_iter().flat_map(|command| split(file_stem(command))),
                );
            } else if let Some(folder) = plugin.command().and_then(|path| path.strip_prefix('/')) {
                // Commands under `/plugins` make `plugin` a filler. A deeper folder may be one plugin's.
                others.extend(
                    folder.split_once('/').into_iter().flat_map(|(folder, _)| split(folder)),
                );
            }
        }
        others.retain(|word| !host.contains(word));
        Self { host, others }
    }

    pub(super) fn contains(&self, word: &str) -> bool {
        let is_number = word.trim_start_matches('v').bytes().all(|byte| byte.is_ascii_digit());
        is_number || self.host.contains(word) || self.others.contains(word)
    }

    /// Whether the word says "this is a plugin".
    pub(super) fn is_marker(&self, word: &str) -> bool {
        word.len() >= MARKER && self.others.contains(word)
    }

    pub(super) fn is_host(&self, word: &str) -> bool {
        self.host.contains(word)
    }

    /// Whether enough is known of the host to tell its plugins from other artifacts.
    pub(super) fn knows_markers(&self) -> bool {
        !self.host.is_empty() && self.others.iter().any(|word| word.len() >= MARKER)
    }

    /// The words of `text`, with fillers pulled off the end: `awsplugin` is `aws` and `plugin`.
    pub(super) fn words(&self, text: &str) -> Vec<String> {
        let mut words = Vec::new();
        for mut word in split(text).take(MOST) {
            let at = words.len();
            while let Some(filler) = self.glued(&word) {
                word.truncate(word.len() - filler.len());
                words.insert(at, filler.clone());
            }
            words.insert(at, word);
        }
        words.truncate(MOST);
        words
    }

    fn glued(&self, word: &str) -> Option<&String> {
        let mut fillers =
            self.host.iter().chain(&self.others).filter(|filler| filler.len() >= MARKER);
        fillers.find(|filler| word.len() >= filler.len() + 3 && word.ends_with(filler.as_str()))
    }

    /// The words of `text` that are not fillers.
    pub(super) fn telling(&self, text: &str) -> Vec<String> {
        let mut words = self.words(text);
        words.retain(|word| !self.contains(word));
        words
    }
}

/// Which of some wanted words were found, and where.
#[derive(Clone, Copy, Default)]
pub(super) struct Cover {
    pub(super) found: Mask,
    pub(super) at: Mask,
    /// There were words, and each was found.
    pub(super) whole: bool,
}

/// Finds `wanted` among `words`. `alibaba-cloud` and `alibabacloud` are the same words.
pub(super) fn cover(wanted: &[String], words: &[String]) -> Cover {
    let mut cover = Cover::default();
    let run = |start: usize, length: usize| ((1 << length) - 1) << start;
    for i in 0..wanted.len() {
        for j in 0..words.len() {
            if let Some(length) = spells(&words[j..], &wanted[i]) {
                cover.found |= run(i, 1);
                cover.at |= run(j, length);
            } else if let Some(length) = spells(&wanted[i..], &words[j]) {
                cover.found |= run(i, length);
                cover.at |= run(j, 1);
            }
        }
    }
    cover.whole = !wanted.is_empty() && cover.found == run(0, wanted.len());
    cover
}

/// How many leading `parts` make up `word`.
fn spells(parts: &[String], word: &str) -> Option<usize> {
    let mut rest = word;
    for (at, part) in parts.iter().enumerate() {
        // Nearly all differ at once, which needs no call of `memcmp`.
        rest = (rest.bytes().next() == part.bytes().next())
            .then(|| rest.strip_prefix(part.as_str()))??;
        if rest.is_empty() {
            return Some(at + 1);
        }
    }
    None
}
