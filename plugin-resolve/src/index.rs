use std::cmp::{Ordering, Reverse};
use std::sync::OnceLock;

use plugin_core::{Error, Metadata, Name, Result, Spec, Version, code};

use crate::key::{Fit, short_forms};
use crate::table::Table;
use crate::{Key, suggest};

/// A plugin that a [`KeyIndex`] can choose.
pub trait Candidate: Metadata {
    /// What it declares: its version, and its place in a chain.
    fn spec(&self) -> &Spec;

    /// The rank of the source that it came from. The lowest wins.
    fn rank(&self) -> usize {
        0
    }

    /// The plugins that it stands for, if it is a bundle.
    fn members(&self) -> Option<&[Key]> {
        None
    }
}

/// Plugins by name: built once, then asked which one a [`Key`] picks.
///
/// A key that fits a built-in is decided among built-ins. Otherwise an exact name beats a short one,
/// then the first source with a fitting version wins, and there the newest, stable first.
#[derive(Clone, Debug)]
pub struct KeyIndex<T> {
    plugins: Vec<T>,
    exact: Table,
    /// Built at the first lookup that needs it.
    short: OnceLock<Table>,
}

/// Lower is better; versions decide among equals.
type Rank = (bool, Fit, usize);

fn rank(plugin: &impl Candidate, fit: Fit) -> Rank {
    (!plugin.is_builtin(), fit, plugin.rank())
}

fn freshness(plugin: &impl Candidate) -> Reverse<Option<(bool, &Version)>> {
    Reverse(plugin.spec().version().map(|version| (version.pre.is_empty(), version)))
}

/// A plugin as users know it: `example.io/memory 1.0.0`.
pub(crate) fn label(plugin: &impl Metadata) -> String {
    let version = plugin.version().map(|version| format!(" {version}"));
    format!("`{}`{}", plugin.name(), version.unwrap_or_default())
}

enum Miss {
    None,
    Tie(Rank),
}

impl<T: Candidate> KeyIndex<T> {
    /// Indexes `plugins`. Among equals the earlier one wins.
    pub fn new(plugins: Vec<T>) -> Self {
        let mut exact = Table::with_capacity(plugins.len());
        plugins.iter().enumerate().for_each(|(at, plugin)| exact.insert(plugin.name(), at));
        if !plugins.iter().all(T::is_builtin) {
            let builtins = plugins.iter().filter(|plugin| plugin.is_builtin());
            builtins
                .flat_map(|plugin| short_forms(plugin.name()))
                .for_each(|form| exact.contest(form));
        }
        Self { plugins, exact, short: OnceLock::new() }
    }

    /// Every plugin, in the order given.
    pub fn plugins(&self) -> &[T] {
        &self.plugins
    }

    /// The one plugin that `key` picks among all kinds. A name, full or short, allocates nothing.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&T> {
        match self.exact.slot(key).and_then(|slot| slot.only()) {
            Some(at) => self.plugins.get(at),
            None => self.decide(key),
        }
    }

    /// As [`get`](Self::get), for a key that is parsed already. It allocates nothing.
    pub fn get_key(&self, key: &Key) -> Option<&T> {
        self.choose(key.name(), |plugin| allows(key, plugin)).ok().map(|at| &self.plugins[at])
    }

    fn decide(&self, key: &str) -> Option<&T> {
        match self.choose(key, |_| true) {
            Err(Miss::None) => self.get_key(&self.parse_key(key, Name::MAX_LEN).ok()?),
            choice => choice.ok().map(|at| &self.plugins[at]),
        }
    }

    /// Reads `text` as a key of at most `max_len` bytes, unless it is a listed name.
    ///
    /// # Errors
    /// If it is malformed or too long.
    pub fn parse_key(&self, text: &str, max_len: usize) -> Result<Key> {
        if self.exact.slot(text).is_some() { Ok(Key::any(text)) } else { Key::parse(text, max_len) }
    }

    /// The plugin that `key` picks among those that `accept` lets in.
    ///
    /// # Errors
    /// [`code::NOT_FOUND`] with what is close, or [`code::AMBIGUOUS`] with the choices.
    pub fn find(&self, key: &Key, accept: impl Fn(&T) -> bool) -> Result<&T> {
        self.position(key, &accept).map(|at| &self.plugins[at])
    }

    pub(crate) fn position(&self, key: &Key, accept: &impl Fn(&T) -> bool) -> Result<usize> {
        let fits = |plugin: &T| accept(plugin) && allows(key, plugin);
        self.choose(key.name(), fits).map_err(|miss| match miss {
            Miss::None => self.not_found(key, accept),
            Miss::Tie(best) => {
                let mut tied: Vec<_> = self
                    .named(key.name())
                    .map(|(at, fit)| (&self.plugins[at], fit))
                    .filter(|(plugin, fit)| fits(plugin) && rank(*plugin, *fit) == best)
                    .map(|(plugin, _)| format!("`{}` ({})", plugin.name(), plugin.kind()))
                    .collect();
                tied.sort();
                tied.dedup();
                let tied = tied.join(", ");
                let message =
                    format!("`{key}` fits several plugins: {tied}; give the full name and kind");
                Error::coded(code::AMBIGUOUS, message)
            }
        })
    }

    /// Every plugin that `key` fits, winners or not, in the order given.
    pub fn fitting(&self, key: &Key) -> Vec<&T> {
        let mut found: Vec<_> = self.named(key.name()).map(|(at, _)| at).collect();
        found.sort_unstable();
        found
            .into_iter()
            .map(|at| &self.plugins[at])
            .filter(|plugin| allows(key, *plugin))
            .collect()
    }

    /// The plugin that wins when `plugin`, one of this index's, is asked for by its kind and full name.
    /// `None` when it wins itself. Plugins made for another interface major don't compete.
    pub fn shadowed_by(&self, plugin: &T) -> Option<&T> {
        let major = |plugin: &T| plugin.spec().interface().map(|version| version.major);
        let competes = |other: &T| {
            other.kind() == plugin.kind()
                && major(other).zip(major(plugin)).is_none_or(|(a, b)| a == b)
        };
        let winner = &self.plugins[self.choose(plugin.name(), competes).ok()?];
        (!std::ptr::eq(winner, plugin)).then_some(winner)
    }

    pub(crate) fn named(&self, name: &str) -> impl Iterator<Item = (usize, Fit)> + use<'_, T> {
        let short = self.short.get_or_init(|| {
            let mut table = Table::with_capacity(self.plugins.len());
            for (at, plugin) in self.plugins.iter().enumerate() {
                short_forms(plugin.name()).for_each(|form| table.insert(form, at));
            }
            table
        });
        let exact = self.exact.numbers(name).map(|at| (at, Fit::Exact));
        exact.chain(short.numbers(name).map(|at| (at, Fit::Short)))
    }

    fn choose(&self, name: &str, fits: impl Fn(&T) -> bool) -> Result<usize, Miss> {
        if let Some(at) = self.exact.slot(name).and_then(|slot| slot.only())
            && fits(&self.plugins[at])
        {
            return Ok(at);
        }
        let (mut best, mut tied) = (None::<(Rank, usize)>, false);
        for (at, fit) in self.named(name).filter(|&(at, _)| fits(&self.plugins[at])) {
            let (plugin, ranked) = (&self.plugins[at], rank(&self.plugins[at], fit));
            match best.map(|(best, so_far)| (ranked.cmp(&best), so_far)) {
                None | Some((Ordering::Less, _)) => (best, tied) = (Some((ranked, at)), false),
                Some((Ordering::Greater, _)) => {}
                Some((Ordering::Equal, so_far)) => {
                    let other = &self.plugins[so_far];
                    tied |= plugin.name() != other.name() || plugin.kind() != other.kind();
                    if (freshness(plugin), at) < (freshness(other), so_far) {
                        best = Some((ranked, at));
                    }
                }
            }
        }
        match best {
            None => Err(Miss::None),
            Some((ranked, _)) if tied => Err(Miss::Tie(ranked)),
            Some((_, at)) => Ok(at),
        }
    }

    fn not_found(&self, key: &Key, accept: impl Fn(&T) -> bool) -> Error {
        let others = self.fitting(&Key::any(key.name()));
        let others: Vec<_> = others.into_iter().filter(|other| accept(other)).map(label).collect();
        let mut names: Vec<_> = self.plugins.iter().filter(|p| accept(p)).map(T::name).collect();
        names.sort_unstable();
        names.dedup();
        // `go/v4.0` is a slip in the version, not in the name.
        let before_version = key.name().rsplit_once('/').filter(|(_, last)| {
            last.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
        });
        let close =
            suggest(before_version.map_or(key.name(), |(name, _)| name), names.iter().copied());
        let help = if !others.is_empty() {
            format!("there is {}", others.join(", "))
        } else if !close.is_empty() {
            format!("did you mean `{}`?", close.join("` or `"))
        } else if names.is_empty() {
            "there are none to choose from".into()
        } else {
            let more = if names.len() > 10 { ", …" } else { "" };
            format!("there is `{}`{more}", names[..names.len().min(10)].join("`, `"))
        };
        Error::coded(code::NOT_FOUND, format!("no plugin fits `{key}`; {help}"))
    }
}

pub(crate) fn allows(key: &Key, plugin: &impl Candidate) -> bool {
    !key.has_version() || plugin.spec().version().is_some_and(|version| key.allows(version))
}
