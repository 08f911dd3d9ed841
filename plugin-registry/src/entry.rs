use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{env, fmt};

use plugin_core::{
    Delivery, Error, Instance, Interface, Level, Metadata, PluginInfo, Result, Spec, Transport,
    Version, code,
};
use plugin_core_runtime::Object;
use plugin_core_runtime::bridge::FromObject;
use plugin_resolve::{Candidate, Key};
use serde::Serialize;
use serde_json::value::to_raw_value;

use crate::delivery::{Creation, Loader};
use crate::interface::early_version;
use crate::origin::Origin;
use crate::settings::Settings;

/// One plugin in a [`Registry`](crate::Registry). Its name, kind and command come from [`Metadata`].
#[derive(Clone)]
pub struct Entry {
    spec: Spec,
    origin: Origin,
    rank: usize,
    loader: Arc<dyn Loader>,
    settings: Arc<Settings>,
    pub(crate) command: Option<Arc<str>>,
    pub(crate) files: Vec<PathBuf>,
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Entry").field(&PluginInfo::of(self)).finish()
    }
}

impl Entry {
    pub(crate) fn new(
        spec: Spec,
        origin: Origin,
        rank: usize,
        loader: Arc<dyn Loader>,
        settings: Arc<Settings>,
    ) -> Self {
        Self { spec, origin, rank, loader, settings, command: None, files: Vec::new() }
    }

    /// What the plugin declares.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Which source it came from.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// How it reaches the host.
    pub fn delivery(&self) -> Delivery {
        if self.is_builtin() { Delivery::Builtin } else { self.loader.delivery() }
    }

    /// The file that it was listed from, if any. For a script that is the sidecar.
    pub fn path(&self) -> Option<&Path> {
        self.files.first().map(AsRef::as_ref)
    }

    /// Every file of its own in that folder: [`path`](Self::path), and a sidecar's script.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Which of a module's [wants](Spec::wants) the user has granted to this installation of it. Each call reads that
    /// from a file.
    pub fn granted(&self) -> Vec<String> {
        self.loader.granted(&self.spec, &self.settings.public)
    }

    /// Whether it has the kind and the major version of the interface `T`.
    pub fn implements<T: Interface + ?Sized>(&self) -> bool {
        let major = || Version::parse(T::VERSION).ok().map(|version| version.major);
        self.kind() == T::KIND
            && self.spec.interface().is_none_or(|theirs| Some(theirs.major) == major())
    }

    /// Makes an instance of this very plugin, even a shadowed one.
    ///
    /// # Errors
    /// As [`Registry::load`](crate::Registry::load).
    pub fn load<T: Interface + ?Sized>(&self) -> Result<Instance<T>> {
        self.load_with(&())
    }

    /// As [`load`](Self::load), with a configuration.
    ///
    /// # Errors
    /// As [`Registry::load`](crate::Registry::load).
    pub fn load_with<T: Interface + ?Sized>(
        &self,
        config: &(impl Serialize + ?Sized),
    ) -> Result<Instance<T>> {
        self.warn_if_deprecated();
        self.instantiate(config)
    }

    /// Makes an instance that is called with JSON, for a caller that does not have the trait.
    ///
    /// # Errors
    /// As [`Registry::load`](crate::Registry::load).
    pub fn connect(&self, config: &(impl Serialize + ?Sized)) -> Result<Box<dyn Transport>> {
        self.warn_if_deprecated();
        Ok(FromObject::from_object(self.open(config)?, ())?)
    }

    pub(crate) fn instantiate<T: Interface + ?Sized>(
        &self,
        config: &(impl Serialize + ?Sized),
    ) -> Result<Instance<T>> {
        if !self.implements::<T>() {
            return Err(self.mismatch::<T>());
        } else if T::LOCAL && !self.loader.is_in_host() {
            let message =
                format!("the {} interface is `local`, so only a built-in can have it", T::KIND);
            return Err(self.locate(Error::coded(code::INCOMPATIBLE, message)));
        }
        let versions =
            self.spec.interface().filter(|it| it.major == 0).zip(Version::parse(T::VERSION).ok());
        if let Some(doubt) =
            versions.and_then(|(theirs, ours)| early_version(T::KIND, theirs, &ours))
        {
            self.log(Level::Warn, format_args!("it {doubt}"));
        }
        let instance =
            Instance::from_object(self.open(config)?, (&self.spec, PluginInfo::of(self)));
        instance.map_err(|failure| self.locate(failure.into()))
    }

    pub(crate) fn mismatch<T: Interface + ?Sized>(&self) -> Error {
        let (kind, ours) = (T::KIND, T::VERSION);
        let message = match self.spec.interface().filter(|_| self.kind() == kind) {
            Some(theirs) => format!(
                "it is made for {kind} {theirs}, and this host has {kind} {ours}; \
                 use a build of the plugin with the same major version"
            ),
            None => format!("its kind is {}, not {kind}", self.kind()),
        };
        self.locate(Error::coded(code::INCOMPATIBLE, message))
    }

    fn open(&self, config: &(impl Serialize + ?Sized)) -> Result<Arc<dyn Object>> {
        if let Some(refusal) = self.settings.refusal(self.delivery()) {
            return Err(self.locate(Error::coded(code::REFUSED, format_args!("{refusal:#}"))));
        }
        let made = to_raw_value(config)
            .map_err(|error| Error::coded(code::CONFIG, error))
            .and_then(|config| {
                let (spec, settings) = (self.spec.clone(), Arc::clone(&self.settings));
                let context = settings.context(self.name());
                Arc::clone(&self.loader).create(Creation { spec, config, context, settings })
            });
        made.map_err(|error| self.locate(error))
    }

    /// Names the plugin in a failed delivery. The plugin's own error stays as the plugin made it.
    fn locate(&self, error: Error) -> Error {
        match self.command.as_deref() {
            _ if !error.is_delivery() => error,
            Some(command) => error.at(format_args!("can't load `{}` from {command}", self.name())),
            None => error.at(format_args!("can't load `{}`", self.name())),
        }
    }

    /// The same plugin, opened from a copy of its file. The file itself may then be written to.
    pub(crate) fn with_private_copy(&self) -> Result<Self> {
        let copy = self.loader.private_copy().map_err(|error| self.locate(error))?;
        Ok(Self { loader: copy.unwrap_or_else(|| Arc::clone(&self.loader)), ..self.clone() })
    }

    pub(crate) fn log(&self, level: Level, message: impl fmt::Display) {
        self.settings.context(self.name()).log(level, message);
    }

    fn warn_if_deprecated(&self) {
        if let Some(reason) = self.spec.deprecated() {
            self.log(Level::Warn, format_args!("it is deprecated: {reason}"));
        }
    }
}

impl Metadata for Entry {
    #[inline]
    fn name(&self) -> &str {
        self.spec.name().as_str()
    }

    fn kind(&self) -> &str {
        self.spec.kind().as_str()
    }

    fn command(&self) -> Option<&str> {
        static HOST: OnceLock<Option<String>> = OnceLock::new();
        if !self.is_builtin() {
            return self.command.as_deref().filter(|command| !command.is_empty());
        }
        HOST.get_or_init(|| Some(env::current_exe().ok()?.to_string_lossy().into())).as_deref()
    }

    fn is_builtin(&self) -> bool {
        self.origin == Origin::Builtin
    }

    fn version(&self) -> Option<&str> {
        self.spec.version_text()
    }
}

impl Candidate for Entry {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn rank(&self) -> usize {
        self.rank
    }

    fn members(&self) -> Option<&[Key]> {
        self.loader.members()
    }
}

impl plugin_core_runtime::bridge::Open for Entry {
    fn open_object(&self, config: &serde_json::Value) -> plugin_core_wire::Result<Arc<dyn Object>> {
        Ok(self.open(config)?)
    }
}
