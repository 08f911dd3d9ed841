//! Splitting names into words, and telling fillers such as `plugin` from significant words.

use std::borrow::Cow;
use std::collections::BTreeSet;

use plugin_core::Metadata;

use super::words::MOST;

/// A filler this long, like `plugin`, marks an artifact as a plugin; a shorter one, like `for`, does not.
const MARKER_LENGTH: usize = 5;

/// A part of a name, copied only if it had capitals.
pub(super) type Word<'a> = Cow<'a, str>;

/// Lower case and singular. Short words such as `aws` and `ceph-fs` keep their `s`.
fn split(text: &str) -> impl Iterator<Item = Word<'_>> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(|word| {
        let is_lower = word.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
        let mut word = if is_lower { word.into() } else { Word::from(word.to_lowercase()) };
        if word.len() > 5 && word.ends_with('s') {
            shorten(&mut word, 1);
        }
        word
    })
}

fn shorten(word: &mut Word<'_>, by: usize) {
    let length = word.len() - by;
    match word {
        Cow::Borrowed(word) => *word = &word[..length],
        Cow::Owned(word) => word.truncate(length),
    }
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

/// A name's domain without the top level, and the rest of the name.
pub(super) fn domain_and_word(name: &str) -> (&str, &str) {
    let Some((domain, word)) = name.split_once('/') else { return ("", name) };
    (domain.rsplit_once('.').map_or(domain, |(owner, _)| owner), word)
}

/// The words that every plugin of a host may carry.
///
/// They come from the caller and from the plugin list. The artifacts have no say, or else adding an
/// unrelated one could change a match.
pub(super) struct Fillers<'a> {
    /// The host's own name, as its built-ins give it.
    host: BTreeSet<Word<'a>>,
    others: BTreeSet<Word<'a>>,
    /// Those of either that are long enough to be found at the end of another word.
    long: Vec<Word<'a>>,
}

impl<'a> Fillers<'a> {
    pub(super) fn new(plugins: &'a [impl Metadata], given: &'a [String]) -> Self {
        let mut host = BTreeSet::new();
        let mut others: BTreeSet<_> = given.iter().flat_map(|words| split(words)).collect();
        for plugin in plugins {
            if plugin.is_builtin() {
                let label = domain_and_word(plugin.name()).0.rsplit('.').next();
                host.extend(
                    label.into_iter().chain(plugin.command().map(file_stem)).flat_map(split),
                );
            } else if let Some(folder) = plugin.command().and_then(|path| path.strip_prefix('/')) {
                // Commands under `/plugins` make `plugin` a filler. A deeper folder may be one plugin's.
                others.extend(
                    folder.split_once('/').into_iter().flat_map(|(folder, _)| split(folder)),
                );
            }
        }
        others.retain(|word| !host.contains(word));
        let long = host
            .iter()
            .chain(&others)
            .filter(|word| word.len() >= MARKER_LENGTH)
            .cloned()
            .collect();
        Self { host, others, long }
    }

    pub(super) fn contains(&self, word: &str) -> bool {
        let is_number = word.trim_start_matches('v').bytes().all(|byte| byte.is_ascii_digit());
        is_number || self.host.contains(word) || self.others.contains(word)
    }

    /// Whether the word says "this is a plugin".
    pub(super) fn is_marker(&self, word: &str) -> bool {
        word.len() >= MARKER_LENGTH && self.others.contains(word)
    }

    pub(super) fn is_host(&self, word: &str) -> bool {
        self.host.contains(word)
    }

    /// Whether enough is known of the host to tell its plugins from other artifacts.
    pub(super) fn knows_markers(&self) -> bool {
        !self.host.is_empty() && self.others.iter().any(|word| word.len() >= MARKER_LENGTH)
    }

    /// The words of `text`, with fillers pulled off the end: `awsplugin` is `aws` and `plugin`.
    pub(super) fn words<'t>(&'t self, text: &'t str) -> Vec<Word<'t>> {
        let mut words = Vec::new();
        for mut word in split(text).take(MOST) {
            let at = words.len();
            while let Some(filler) = self.filler_at_end(&word) {
                shorten(&mut word, filler.len());
                words.push(filler.into());
            }
            words.push(word);
            words[at..].reverse();
        }
        words.truncate(MOST);
        words
    }

    fn filler_at_end(&self, word: &str) -> Option<&str> {
        let mut fillers = self.long.iter().map(AsRef::<str>::as_ref);
        fillers.find(|filler| word.len() >= filler.len() + 3 && word.ends_with(filler))
    }

    /// Those of `words` that are not fillers.
    pub(super) fn significant<'t>(&self, mut words: Vec<Word<'t>>) -> Vec<Word<'t>> {
        words.retain(|word| !self.contains(word));
        words
    }
}
