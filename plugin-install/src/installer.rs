use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use plugin_core::{Interface, PluginInfo, Result, Version};
use plugin_registry::{Builder, Home, HostSettings};

use crate::oci::Repository;
use crate::profile::Profile;
use crate::store::{Stage, Store};
use crate::{Limits, Observer, Package, Platform, PublicKey, files};

pub(crate) type Clashes = dyn Fn(&[PluginInfo]) -> Result<Vec<String>> + Send + Sync;

/// Installs plugins where a registry from the same [`Builder`] finds them.
#[derive(Clone)]
pub struct Installer {
    pub(crate) builder: Builder,
    pub(crate) settings: HostSettings,
    pub(crate) store: Store,
    /// The store that keeps the indexes: always the user's.
    pub(crate) user_store: Store,
    pub(crate) platform: Platform,
    pub(crate) limits: Limits,
    pub(crate) observer: Arc<dyn Observer>,
    pub(crate) default_index: Option<String>,
    pub(crate) default_index_keys: Vec<PublicKey>,
    pub(crate) key: Option<PublicKey>,
    pub(crate) interfaces: Vec<(String, Version)>,
    pub(crate) clashes: Vec<Arc<Clashes>>,
    pub(crate) allowed: Vec<String>,
    pub(crate) offline: bool,
    pub(crate) dry_run: bool,
    pub(crate) force: bool,
    pub(crate) profile: OnceLock<Profile>,
    pub(crate) mirror: Option<String>,
    work: Arc<Mutex<Work>>,
}

/// What one piece of work has found out, so that it does not look twice.
#[derive(Default)]
pub(crate) struct Work {
    /// The indexes that have been fetched.
    refreshed: HashSet<String>,
    /// For an index's folder, the packages that hold each plugin.
    pub(crate) holders: HashMap<PathBuf, HashMap<String, Vec<String>>>,
    /// Whole clones, by their index's name.
    pub(crate) histories: HashMap<String, Arc<Stage>>,
    /// The plugins that the host has nothing against, each as a kind and a name.
    pub(crate) free: HashSet<(String, String)>,
    /// The folders of the packages whose files are as they were installed.
    pub(crate) intact: HashSet<PathBuf>,
    /// The clients of registries, by `oci://HOST/REPO`.
    pub(crate) repositories: HashMap<String, Arc<Repository>>,
    /// The repositories that the user has agreed to fetch from.
    pub(crate) agreed: HashSet<String>,
}

impl fmt::Debug for Installer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Installer").field("home", &self.store.home).finish_non_exhaustive()
    }
}

/// # Settings
impl Installer {
    /// An installer for the host of `builder`, in that host's [`Home`].
    ///
    /// # Errors
    /// If the user has no home folder.
    pub fn new(builder: &Builder) -> Result<Self> {
        let settings = builder.host_settings();
        let store =
            Store { observer: Arc::new(()), home: settings.home()?, flat: None, versioned: None };
        Ok(Self {
            builder: builder.clone(),
            user_store: store.clone(),
            store,
            settings,
            platform: Platform::current(),
            limits: Limits::default(),
            observer: Arc::new(()),
            default_index: None,
            default_index_keys: Vec::new(),
            key: None,
            interfaces: Vec::new(),
            clashes: Vec::new(),
            allowed: Vec::new(),
            offline: false,
            dry_run: false,
            force: false,
            profile: OnceLock::new(),
            mirror: None,
            work: Arc::default(),
        })
    }

    /// Says that the host loads the interface `T`, so that no plugin for another major is installed. The
    /// interfaces of its built-ins are known already, and so are those given to `Builder::interface`.
    #[must_use]
    pub fn with_interface<T: Interface + ?Sized>(mut self) -> Self {
        self.interfaces.extend(T::VERSION.parse().ok().map(|version| (T::KIND.into(), version)));
        Self { profile: OnceLock::new(), ..self }
    }

    /// Sets the index called `default`, which users have without adding it: a git URL or a folder.
    #[must_use]
    pub fn with_default_index(self, source: impl Into<String>) -> Self {
        Self { default_index: Some(source.into()), ..self }
    }

    /// Requires that each build from the index called `default` is signed by one of the keys given here. Keys that
    /// the user gives to that index take their place.
    #[must_use]
    pub fn with_default_index_key(mut self, key: PublicKey) -> Self {
        self.default_index_keys.push(key);
        Self { profile: OnceLock::new(), ..self }
    }

    /// Requires this signer of the packages that are asked for, as `--key` does. It takes the place of the signer
    /// that they had, and their later versions must have it too.
    #[must_use]
    pub fn with_key(self, key: PublicKey) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Adds built-ins that the registry does not know of, such as the host's subcommands. `clashes` is given
    /// the plugins about to be installed, and returns the names that are taken.
    #[must_use]
    pub fn with_builtin_clashes(
        mut self,
        clashes: impl Fn(&[PluginInfo]) -> Result<Vec<String>> + Send + Sync + 'static,
    ) -> Self {
        self.clashes.push(Arc::new(clashes));
        self
    }

    /// Installs into a plugin folder in place of the user's own, as `--dir` does. The packages are kept
    /// inside it, in `.store`.
    #[must_use]
    pub fn with_dir(self, dir: impl AsRef<Path>) -> Self {
        let dir = files::absolute(dir.as_ref());
        let store = Store {
            home: Home::at(dir.join(".store")),
            flat: Some(dir),
            versioned: None,
            ..self.store
        };
        Self { store, profile: OnceLock::new(), ..self }
    }

    /// Links each package at `NAME/VERSION/NAME` under `root`, where a version is written as in a key:
    /// `v1` or `v1-alpha`. Several versions of a name stay side by side.
    ///
    /// Projects share that folder, so a [`sync`](Self::sync) removes nothing from it, and replaces another
    /// build only by [force](Self::with_force) or in an upgrade.
    #[must_use]
    pub fn with_versioned_dir(self, root: impl AsRef<Path>) -> Self {
        let versioned = Some(files::absolute(root.as_ref()));
        let store = Store { versioned, ..self.user_store.clone() };
        Self { store, profile: OnceLock::new(), ..self }
    }

    /// Sets who is told of progress, and asked.
    #[must_use]
    pub fn with_observer(mut self, observer: impl Observer) -> Self {
        self.observer = Arc::new(observer);
        (self.store.observer, self.user_store.observer) =
            (Arc::clone(&self.observer), Arc::clone(&self.observer));
        self
    }

    /// Sets the limits.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Picks builds for another platform. Their embedded manifests are then not checked.
    #[must_use]
    pub fn with_platform(self, platform: Platform) -> Self {
        Self { platform, ..self }
    }

    /// Sets whether to do without the network, using the store and the indexes as they are.
    #[must_use]
    pub fn with_offline(self, offline: bool) -> Self {
        Self { offline, ..self }
    }

    /// Sets whether to only say what would change. No package is then downloaded.
    #[must_use]
    pub fn with_dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Sets whether to install a name that `PATH` or another of the registry's sources has too, and to
    /// settle a version clash in a versioned folder.
    #[must_use]
    pub fn with_force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Grants these words, such as `read:project`, to each module that is installed and wants them. The word
    /// `native` lets native code replace a module. For anything else the [`Observer`] is asked.
    #[must_use]
    pub fn with_allowed(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.allowed.extend(words.into_iter().map(Into::into));
        self
    }

    /// Installs what a project has locked from a folder that [`vendor`](Self::vendor) has filled, or from its URL.
    /// No index is then read for those plugins.
    #[must_use]
    pub fn with_mirror(self, mirror: impl Into<String>) -> Self {
        Self { mirror: Some(mirror.into()), ..self }
    }

    /// The package that a link of the user's or of a project's leads to.
    pub fn package_at(&self, link: &Path) -> Option<Package> {
        self.store.linked(&self.store.link(link)?).ok()?
    }
}

impl Installer {
    /// Starts a piece of work that may fetch indexes. A host may keep its installer for days.
    pub(crate) fn begin(&self) {
        *self.work() = Work::default();
    }

    pub(crate) fn work(&self) -> MutexGuard<'_, Work> {
        self.work.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether this is the first time that the index is due a fetch. One piece of work fetches each once.
    pub(crate) fn first_refresh(&self, index: &str) -> bool {
        self.work().refreshed.insert(index.into())
    }
}
