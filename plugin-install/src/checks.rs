//! What every route to an install checks: no built-in's name, no name that another source owns, and no
//! interface that the host can't load.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use plugin_core::{Error, Kind, Metadata, PluginInfo, Result, Version, code};
use plugin_registry::{Entry, InterfaceSpec};
use plugin_resolve::Key;

use crate::Installer;
use crate::files;
use crate::profile::Profile;
use crate::store::{Locked, Receipt, slot};

/// Whether both would answer to one name. An empty kind is one that is not known yet.
pub(crate) fn is_namesake(ours: &PluginInfo, theirs: &impl Metadata) -> bool {
    ours.name() == theirs.name() && (ours.kind().is_empty() || ours.kind() == theirs.kind())
}

impl Installer {
    fn profile_file(&self) -> PathBuf {
        self.store.path("host.json")
    }

    fn profile(&self) -> &Profile {
        self.profile.get_or_init(|| {
            let registry = self.builder.clone().without_dirs().build();
            let declared = self.settings.interfaces().to_vec();
            let versions = declared.iter().map(|it| (it.kind().into(), it.version().clone()));
            let interfaces = self.interfaces.iter().cloned().chain(versions).collect();
            let mut own = Profile {
                builtins: Vec::new(),
                interfaces,
                declared,
                default_index_keys: self.default_index_keys.clone(),
            };
            for entry in registry.entries().iter().filter(|entry| entry.is_builtin()) {
                own.builtins.push(PluginInfo::new(entry.name(), entry.kind()));
                own.interfaces.extend(
                    entry.spec().interface().map(|version| (entry.kind().into(), version.clone())),
                );
            }
            own.builtins.sort_by(|a, b| a.name().cmp(b.name()));
            own.interfaces.sort();
            own.interfaces.dedup();
            let recorded = || files::read_json(&self.profile_file()).ok()?;
            if own == Profile::default() { recorded().unwrap_or(own) } else { own }
        })
    }

    /// The interfaces that the host has declared. A program that manages another's plugins gets those that the
    /// other had when it last installed something.
    pub fn interfaces(&self) -> &[InterfaceSpec] {
        &self.profile().declared
    }

    pub(crate) fn default_index_keys(&self) -> Vec<crate::PublicKey> {
        self.profile().default_index_keys.clone()
    }

    pub(crate) fn record_profile(&self, locked: &Locked<'_>) -> Result<()> {
        let recorded: Option<Profile> =
            files::read_json(&self.profile_file()).map(Option::unwrap_or_default).ok();
        if recorded.as_ref() == Some(self.profile()) {
            Ok(())
        } else {
            locked.write(&self.profile_file(), self.profile())
        }
    }

    /// For each kind that the host knows, a package must have a major version that the host loads. By force, one
    /// usable kind is enough.
    pub(crate) fn check_interfaces(
        &self,
        name: &str,
        interfaces: &[(String, Version)],
    ) -> Result<()> {
        let ours = |kind: &str| {
            self.profile()
                .interfaces
                .iter()
                .filter(|(own, _)| own == kind)
                .map(|(_, version)| version)
                .collect::<Vec<_>>()
        };
        let fits = |(kind, theirs): &(String, Version)| {
            ours(kind).is_empty() || ours(kind).iter().any(|own| own.major == theirs.major)
        };
        let is_usable = |kind: &str| interfaces.iter().any(|it| it.0 == kind && fits(it));
        let Some((kind, theirs)) = interfaces.iter().find(|(kind, _)| !is_usable(kind)) else {
            return Ok(());
        };
        let way_out = match interfaces.iter().any(fits) {
            true if self.force => return Ok(()),
            true => {
                "ask for another version, upgrade the host, or install it for its other kinds with --force"
            }
            false => "ask for another version, or upgrade the host",
        };
        let message = format!(
            "`{name}` is made for {kind} {theirs}, and this host has {kind} {}; {way_out}",
            ours(kind)[0]
        );
        Err(Error::coded(code::INCOMPATIBLE, message))
    }

    /// The checks that depend on the host alone.
    pub(crate) fn check_host(&self, receipt: &Receipt) -> Result<()> {
        // A short form would be decided among the built-ins too.
        let is_builtin = |plugin: &&PluginInfo| {
            let is_rival = |own: &&PluginInfo| {
                plugin.kind() != Kind::COMMAND.as_str() && own.kind() == plugin.kind()
            };
            let builtins = &self.profile().builtins;
            builtins.iter().any(|own| own.name() == plugin.name())
                || builtins.iter().filter(is_rival).any(|own| Key::any(plugin.name()).fits(own))
        };
        let mut taken: Vec<_> = receipt
            .plugins
            .iter()
            .filter(is_builtin)
            .map(|plugin| plugin.name().to_owned())
            .collect();
        let as_seen = match self.store.versioned {
            // There the host knows a package by its folders alone.
            Some(_) => &vec![
                PluginInfo::new(&receipt.name, "").with_version(slot(receipt.version.as_ref())),
            ],
            None => &receipt.plugins,
        };
        for clashes in &self.clashes {
            if taken.is_empty() && !as_seen.iter().all(|plugin| self.is_free(plugin)) {
                taken = clashes(as_seen)?;
            }
        }
        if let Some(name) = taken.first() {
            let message = format!(
                "`{name}` is built in to {}, so a plugin of that name would never be used",
                self.settings.host()
            );
            return Err(Error::coded(code::BUILTIN, message));
        }
        self.check_interfaces(&receipt.name, &receipt.interfaces)
    }

    /// Asks the host about many plugins at once, since each question may start a program.
    pub(crate) fn ask_host_about<'a>(&self, receipts: impl Iterator<Item = &'a Receipt>) {
        let plugins: Vec<_> = receipts
            .flat_map(|receipt| &receipt.plugins)
            .filter(|plugin| !self.is_free(plugin))
            .cloned()
            .collect();
        if self.store.versioned.is_none()
            && !plugins.is_empty()
            && self
                .clashes
                .iter()
                .all(|clashes| clashes(&plugins).is_ok_and(|taken| taken.is_empty()))
        {
            self.work()
                .free
                .extend(plugins.iter().map(|plugin| (plugin.kind().into(), plugin.name().into())));
        }
    }

    fn is_free(&self, plugin: &PluginInfo) -> bool {
        self.work().free.contains(&(plugin.kind().into(), plugin.name().into()))
    }

    /// A file that is no link of the store's is never replaced.
    pub(crate) fn check_path(&self, path: &Path) -> Result<()> {
        if path.symlink_metadata().is_ok() && self.store.link(path).is_none() {
            return Err(Error::new(format!(
                "{} is in the way, and something else put it there; remove it first",
                path.display()
            )));
        }
        Ok(())
    }

    /// What the registry finds that was not installed here, by name.
    pub(crate) fn other_sources(&self) -> HashMap<String, Vec<Entry>> {
        let (registry, mut others) = (self.builder.build(), HashMap::<_, Vec<_>>::new());
        let is_foreign = |entry: &&Entry| {
            !entry.is_builtin() && entry.path().is_none_or(|path| self.store.link(path).is_none())
        };
        registry
            .entries()
            .iter()
            .filter(is_foreign)
            .for_each(|entry| others.entry(entry.name().into()).or_default().push(entry.clone()));
        others
    }

    /// Checks a package against the [other sources](Self::other_sources).
    pub(crate) fn check_other_sources(
        receipt: &Receipt,
        others: &HashMap<String, Vec<Entry>>,
    ) -> Result<()> {
        // The file that is being added may itself be in a plugin folder.
        let is_itself = |command: &str| {
            dunce::canonicalize(command).is_ok_and(|file| file == Path::new(&receipt.uri))
        };
        let mut others = receipt
            .plugins
            .iter()
            .filter_map(|ours| others.get(ours.name()))
            .flatten()
            .filter(|entry| !entry.command().is_some_and(is_itself));
        match others.find(|theirs| receipt.plugins.iter().any(|ours| is_namesake(ours, theirs))) {
            None => Ok(()),
            Some(other) => Err(Error::new(format!(
                "`{}` already comes from {} ({}), and one would shadow the other; remove that first, or go on with --force",
                other.name(),
                other.origin(),
                other.command().unwrap_or_default(),
            ))),
        }
    }
}
