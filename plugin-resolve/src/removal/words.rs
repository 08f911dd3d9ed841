//! Lists of words, and finding one list in another.

use std::ops::Range;

/// A set of positions in a list of words.
pub(super) type Mask = u64;

/// Words past this many are not read, so that a [`Mask`] holds three lists.
pub(super) const MOST: usize = 20;

/// `N` lists of words, end to end in one text.
///
/// A search keeps these for every plugin and artifact. With a `String` for each word, 10,000 of them
/// outgrow the processor's cache.
pub(super) struct Lists<const N: usize> {
    text: Box<str>,
    /// Where each word starts in the text, and where the last one ends.
    cuts: Box<[usize]>,
    /// How many words there are up to the end of each list.
    ends: [u8; N],
}

impl<const N: usize> Lists<N> {
    /// Each list has at most [`MOST`] words.
    pub(super) fn new(lists: [&[impl AsRef<str>]; N]) -> Self {
        let words = || lists.iter().copied().flatten().map(AsRef::as_ref);
        let mut text = String::with_capacity(words().map(str::len).sum());
        let mut cuts = Vec::with_capacity(1 + lists.iter().map(|list| list.len()).sum::<usize>());
        cuts.push(0);
        for word in words() {
            text.push_str(word);
            cuts.push(text.len());
        }
        let mut count = 0;
        let ends = lists.map(|list| {
            count += list.len() as u8;
            count
        });
        Self { text: text.into(), cuts: cuts.into(), ends }
    }

    pub(super) fn list(&self, at: usize) -> Words<'_> {
        self.joined(at..at + 1)
    }

    /// Neighbouring lists as one.
    pub(super) fn joined(&self, lists: Range<usize>) -> Words<'_> {
        let start = lists.start.checked_sub(1).map_or(0, |before| self.ends[before]);
        let cuts = &self.cuts[start.into()..=self.ends[lists.end - 1].into()];
        Words { text: &self.text, cuts }
    }
}

/// A list of words, none of them empty.
#[derive(Clone, Copy)]
pub(super) struct Words<'a> {
    text: &'a str,
    cuts: &'a [usize],
}

impl<'a> Words<'a> {
    pub(super) fn len(self) -> usize {
        self.cuts.len() - 1
    }

    pub(super) fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub(super) fn iter(self) -> impl DoubleEndedIterator<Item = &'a str> {
        self.cuts.windows(2).map(|cut| &self.text[cut[0]..cut[1]])
    }

    /// The positions of the words that pass `test`.
    pub(super) fn mask(self, test: impl Fn(&str) -> bool) -> Mask {
        self.iter().enumerate().fold(0, |mask, (at, word)| mask | Mask::from(test(word)) << at)
    }

    /// The positions of all its words.
    pub(super) fn all(self) -> Mask {
        run(0, self.len())
    }

    fn word(self, at: usize) -> &'a [u8] {
        &self.text.as_bytes()[self.cuts[at]..self.cuts[at + 1]]
    }

    /// How many words, from the one at `start`, make up `word`.
    fn spell(self, start: usize, word: &[u8]) -> Option<usize> {
        let (from, to) = (self.cuts[start], self.cuts[start] + word.len());
        let length = self.cuts[start..].iter().position(|&cut| cut == to)?;
        (self.text.as_bytes()[from..to] == *word).then_some(length)
    }
}

impl PartialEq for Words<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().eq(other.iter())
    }
}

fn run(start: usize, length: usize) -> Mask {
    ((1 << length) - 1) << start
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
pub(super) fn cover(wanted: Words<'_>, words: Words<'_>) -> Cover {
    let mut cover = Cover::default();
    for i in 0..wanted.len() {
        let sought = wanted.word(i);
        // Nearly all differ at once.
        for j in (0..words.len()).filter(|&j| words.word(j)[0] == sought[0]) {
            if let Some(length) = words.spell(j, sought) {
                cover.found |= run(i, 1);
                cover.at |= run(j, length);
            } else if let Some(length) = wanted.spell(i, words.word(j)) {
                cover.found |= run(i, length);
                cover.at |= run(j, 1);
            }
        }
    }
    cover.whole = !wanted.is_empty() && cover.found == wanted.all();
    cover
}
