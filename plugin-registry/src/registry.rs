use std::collections::hash_map::Entry::Vacant;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, OnceLock};

use plugin_core::{
    Delivery, Error, Instance, Interface, Level, Metadata, PluginInfo, Problem, Result, code,
};
use plugin_resolve::{Candidate, Chain, Key, KeyIndex, Order};
use serde::Serialize;

use crate::entry::Entry;
use crate::interface;
use crate::loaded::{Configurer, Loaded, Step};
use crate::settings::Settings;
use crate::source::Found;

/// A snapshot of a host's plugins. To see changes, build another.
///
/// Clones share the snapshot, and its running processes.
#[derive(Clone)]
pub struct Registry(Arc<Inner>);

struct Inner {
    index: KeyIndex<Entry>,
    settings: Arc<Settings>,
    found_problems: Vec<Problem>,
    /// Those, the duplicates and the plugins that do not fit, which most programs never ask for.
    problems: OnceLock<Vec<Problem>>,
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry")
            .field("entries", &self.entries())
            .field("problems", &self.problems())
            .finish()
    }
}

impl Registry {
    pub(crate) fn new(found: Found) -> Self {
        let Found { settings, entries, problems, .. } = found;
        let index = KeyIndex::new(entries);
        Self(Arc::new(Inner {
            index,
            settings,
            found_problems: problems,
            problems: OnceLock::new(),
        }))
    }

    /// Every plugin, shadowed or not, in the order of their sources.
    pub fn entries(&self) -> &[Entry] {
        self.0.index.plugins()
    }

    /// The list for a server to publish: each kind, name and version once, by kind and then name.
    pub fn infos(&self) -> Vec<PluginInfo> {
        let mut entries: Vec<_> = self.entries().iter().collect();
        entries.sort_by(|a, b| identity(a).cmp(&identity(b)));
        entries.dedup_by(|a, b| identity(a) == identity(b));
        entries.into_iter().map(PluginInfo::of).collect()
    }

    /// What is wrong with the files and folders that were read, and the [`misfits`](Self::misfits) of each plugin.
    pub fn problems(&self) -> &[Problem] {
        self.0.problems.get_or_init(|| {
            let misfits = self.entries().iter().flat_map(|entry| self.misfits(entry));
            self.0
                .found_problems
                .iter()
                .cloned()
                .chain(duplicates(self.entries()))
                .chain(misfits)
                .collect()
        })
    }

    /// The problems with files and folders alone.
    pub(crate) fn file_problems(&self) -> &[Problem] {
        &self.0.found_problems
    }

    /// How `entry`, one of this registry's, fails to fit the [interfaces](crate::Builder::interface) that the
    /// host has declared. It goes by the manifest, and runs nothing.
    pub fn misfits(&self, entry: &Entry) -> Vec<Problem> {
        let interfaces = self.0.settings.public.interfaces();
        if interfaces.is_empty()
            || matches!(entry.delivery(), Delivery::Builtin | Delivery::Command)
        {
            return Vec::new();
        }
        let loads =
            |entry: &Entry| interfaces.iter().any(|interface| interface.loads(entry.spec()));
        // One file may hold the same plugin for several major versions.
        let is_twin = |other: &&Entry| {
            (other.kind(), other.path()) == (entry.kind(), entry.path()) && loads(other)
        };
        if !loads(entry) && self.0.index.fitting(&Key::any(entry.name())).iter().any(is_twin) {
            return Vec::new();
        }
        let locate = |problem| entry.path().into_iter().fold(problem, Problem::with_path);
        interface::check(interfaces, entry.spec()).into_iter().map(locate).collect()
    }

    /// The one plugin that `key` picks among all kinds, if there is one.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.0.index.get(key)
    }

    /// As [`get`](Self::get), for a key that is parsed already.
    #[inline]
    pub fn get_key(&self, key: &Key) -> Option<&Entry> {
        self.0.index.get_key(key)
    }

    /// The plugin that [`load`](Self::load) would open.
    ///
    /// # Errors
    /// If none fits, or several do.
    pub fn find<T: Interface + ?Sized>(&self, key: &str) -> Result<&Entry> {
        let key = self.key(key)?;
        self.0
            .index
            .find(&key, Entry::implements::<T>)
            .map_err(|error| self.explain::<T>(&key, error))
    }

    /// The plugin that `key` picks among those that `accept` lets in, such as those of one kind.
    ///
    /// # Errors
    /// If none fits, or several do.
    pub fn find_where(&self, key: &str, accept: impl Fn(&Entry) -> bool) -> Result<&Entry> {
        self.0.index.find(&self.key(key)?, accept).map_err(|error| self.mention_problems(error))
    }

    /// The plugin that wins when `entry`, one of this registry's, is asked for by its kind and name.
    pub fn shadowed_by(&self, entry: &Entry) -> Option<&Entry> {
        self.0.index.shadowed_by(entry)
    }

    /// Makes an instance of the plugin that `key` picks. Its library or process is opened at the first
    /// load, and shared by later ones.
    ///
    /// # Errors
    /// If no plugin or several fit, if it can't be opened, or if its constructor fails.
    pub fn load<T: Interface + ?Sized>(&self, key: &str) -> Result<Instance<T>> {
        self.find::<T>(key)?.load()
    }

    /// As [`load`](Self::load), with a configuration. It goes through serde for built-ins too.
    ///
    /// # Errors
    /// As [`load`](Self::load).
    pub fn load_with<T: Interface + ?Sized>(
        &self,
        key: &str,
        config: &(impl Serialize + ?Sized),
    ) -> Result<Instance<T>> {
        self.find::<T>(key)?.load_with(config)
    }

    /// Loads every plugin of the interface, beside those that failed. `needs`, `before` and `after` set
    /// the order, and ties go by name.
    pub fn load_all<T: Interface + ?Sized>(&self) -> Loaded<T> {
        self.load_all_with(|_| ())
    }

    /// As [`load_all`](Self::load_all), with the configuration that `config` gives each plugin. It is asked once for
    /// each. `None` stands for no configuration.
    ///
    /// ```
    /// # #[plugin_core::interface(kind = "Rule", version = "1.0.0")]
    /// # pub trait Rule {}
    /// # fn main() {
    /// # let registry = plugin_registry::Registry::builder("myapp").build();
    /// use plugin_registry::Metadata;
    ///
    /// let settings = serde_json::json!({"example.io/long-lines": {"max": 80}});
    /// let rules = registry.load_all_with::<dyn Rule>(|entry| settings.get(entry.name()));
    /// # }
    /// ```
    pub fn load_all_with<T: Interface + ?Sized>(&self, mut config: impl Configurer) -> Loaded<T> {
        let index = &self.0.index;
        let misfits = self.entries().iter().filter(|entry| {
            let fitting = || index.find(&Key::any(entry.name()), Entry::implements::<T>);
            entry.kind() == T::KIND && !entry.implements::<T>() && fitting().is_err()
        });
        let mut failed: Vec<_> = misfits.map(|entry| (entry, entry.mismatch::<T>())).collect();
        let mut instances = HashMap::<*const Entry, Instance<T>>::new();
        let has_needs = self.entries().iter().any(|entry| entry.spec().needs().next().is_some());
        // A failure may take away what a later plugin needs, so the order is then made again.
        let order = loop {
            let (known, broken): (_, HashSet<_>) =
                (failed.len(), failed.iter().map(|(entry, _)| entry.name()).collect());
            let order =
                index.all(|entry| entry.implements::<T>() && !broken.contains(entry.name()));
            for entry in order.steps().iter().map(|step| step.plugin()) {
                if let Vacant(place) = instances.entry(entry) {
                    match entry.instantiate(&config(entry)) {
                        Ok(instance) => _ = place.insert(instance),
                        Err(error) => failed.push((entry, error)),
                    }
                }
                if has_needs && failed.len() > known {
                    break;
                }
            }
            if failed.len() == known {
                break order;
            }
        };
        self.warn(&order);
        failed.extend(order.failed().iter().cloned());
        Loaded {
            instances: order
                .steps()
                .iter()
                .filter_map(|step| instances.remove(&std::ptr::from_ref(step.plugin())))
                .collect(),
            failed: failed
                .into_iter()
                .map(|(entry, error)| (PluginInfo::of(entry), error))
                .collect(),
        }
    }

    /// Loads a chain such as `go/v4,multicluster-runtime/v1-alpha`, in order. Warnings go to the log.
    ///
    /// # Errors
    /// If a link is missing, repeated, misplaced or cyclic, before any plugin runs; or as
    /// [`load`](Self::load).
    pub fn chain<T: Interface + ?Sized>(&self, keys: &str) -> Result<Vec<Instance<T>>> {
        self.chain_with(&keys.parse()?)
    }

    /// As [`chain`](Self::chain), for links that have a configuration or an ordering, or are optional.
    ///
    /// # Errors
    /// As [`chain`](Self::chain).
    pub fn chain_with<T: Interface + ?Sized>(&self, chain: &Chain) -> Result<Vec<Instance<T>>> {
        self.steps(chain)?.iter().map(Step::load).collect()
    }

    /// Orders a chain and loads nothing, for a host that skips some links or stops at the first answer.
    ///
    /// # Errors
    /// If a link is missing, repeated, misplaced or cyclic.
    pub fn steps<'a, T: Interface + ?Sized>(
        &'a self,
        chain: &'a Chain,
    ) -> Result<Vec<Step<'a, T>>> {
        let order = self.0.index.chain(chain, Entry::implements::<T>).map_err(|error| {
            let is_missing = |key: &&Key| self.0.index.find(key, Entry::implements::<T>).is_err();
            match chain.links().iter().map(|link| link.key()).find(is_missing) {
                Some(key) => self.explain::<T>(key, error),
                None => error,
            }
        })?;
        self.warn(&order);
        Ok(order
            .steps()
            .iter()
            .filter_map(|step| Some(Step::new(step.plugin(), step.link()?)))
            .collect())
    }

    fn warn(&self, order: &Order<'_, Entry>) {
        let context = self.0.settings.context(self.0.settings.host());
        order.warnings().iter().for_each(|warning| context.log(Level::Warn, warning));
    }

    fn key(&self, text: &str) -> Result<Key> {
        self.0.index.parse_key(text, self.0.settings.limits().key)
    }

    /// Says why a plugin that the user can see was not found.
    fn explain<T: Interface + ?Sized>(&self, key: &Key, error: Error) -> Error {
        let fitting = self.0.index.fitting(key);
        match fitting.iter().min_by_key(|entry| entry.kind() != T::KIND) {
            Some(entry) if error.code() == Some(code::NOT_FOUND) && !entry.implements::<T>() => {
                entry.mismatch::<T>()
            }
            _ => self.mention_problems(error),
        }
    }

    fn mention_problems(&self, error: Error) -> Error {
        let broken = self.0.found_problems.iter().filter(|problem| !problem.is_warning());
        let broken: Vec<_> = broken.take(3).map(|problem| format!("\n  {problem:#}")).collect();
        if broken.is_empty() || error.code() != Some(code::NOT_FOUND) {
            return error;
        }
        Error::coded(
            code::NOT_FOUND,
            format!("{error}\nit may be in what could not be read:{}", broken.concat()),
        )
    }
}

fn identity(entry: &Entry) -> (&str, &str, Option<&plugin_core::Version>) {
    (entry.kind(), entry.name(), entry.spec().version())
}

/// Between sources, one plugin shadows another by design. Within one, the winner is an accident.
fn duplicates(entries: &[Entry]) -> Vec<Problem> {
    let mut first = HashMap::new();
    let mut problems = Vec::new();
    for entry in entries {
        let major = entry.spec().interface().map(|version| version.major);
        let winner = *first.entry((entry.rank(), identity(entry), major)).or_insert(entry);
        let target = |entry: &Entry| entry.path()?.canonicalize().ok();
        let is_link = || {
            winner.path() != entry.path()
                && target(winner).is_some()
                && target(winner) == target(entry)
        };
        if std::ptr::eq(winner, entry) || is_link() {
            continue;
        }
        let (name, kind) = (entry.name(), entry.kind());
        let version = entry.version().map(|version| format!(" {version}")).unwrap_or_default();
        let place = winner.command().unwrap_or("the host");
        let cause =
            format!("`{name}`{version} ({kind}) is a duplicate, shadowed by the one in {place}");
        let problem = Problem::new(cause, "remove one, or give it another name or version");
        problems.push(match entry.path() {
            Some(path) => problem.with_path(path),
            None => problem,
        });
    }
    problems
}
