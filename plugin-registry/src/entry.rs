use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{env, fmt};

use plugin_core::__private::{Export, Object, Remote, Served};
use plugin_core::{
    Delivery, Encoding, Error, Instance, Interface, Level, Metadata, PluginInfo, Result, Spec,
    Transport, Version, code,
};
use plugin_resolve::{Candidate, Key};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::abi::library::LibraryFile;
use crate::process::Executable;
use crate::settings::Settings;
use crate::{Origin, Setup};

type Make<T> = dyn Fn(&Setup<'_>) -> Result<Box<T>> + Send + Sync;

/// How an entry becomes an instance.
#[derive(Clone)]
pub(crate) enum Loader {
    Linked(&'static Export),
    Object(Arc<Make<dyn Object>>),
    Transport(Arc<Make<dyn Transport>>),
    Library(Arc<LibraryFile>),
    Executable(Arc<Executable>),
    Command,
    Bundle(Arc<[Key]>),
}

impl Loader {
    pub(crate) fn object<T: Interface + ?Sized>(
        make: impl Fn(&Setup<'_>) -> Result<Box<T>> + Send + Sync + 'static,
    ) -> Self {
        Self::Object(Arc::new(move |setup| Ok(Box::new(Arc::<T>::from(make(setup)?)))))
    }
}

enum Opened {
    Here(Box<dyn Object>),
    Remote(Box<dyn Transport>),
}

/// One plugin in a [`Registry`](crate::Registry). Its name, kind and command come from [`Metadata`].
#[derive(Clone)]
pub struct Entry {
    spec: Spec,
    origin: Origin,
    rank: usize,
    loader: Loader,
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
        loader: Loader,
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
        match self.loader {
            _ if self.is_builtin() => Delivery::Builtin,
            Loader::Library(_) => Delivery::Library,
            Loader::Executable(_) => Delivery::Executable,
            Loader::Command => Delivery::Command,
            _ => Delivery::Custom,
        }
    }

    /// The file that it was listed from, if any. For a script that is the sidecar.
    pub fn path(&self) -> Option<&Path> {
        self.files.first().map(AsRef::as_ref)
    }

    /// Every file of its own in that folder: [`path`](Self::path), and a sidecar's script.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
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
        match self.open(config, Some(Encoding::Json)).map_err(|error| self.locate(error))? {
            Opened::Here(object) => Ok(Box::new(Served(object))),
            Opened::Remote(transport) => Ok(transport),
        }
    }

    pub(crate) fn instantiate<T: Interface + ?Sized>(
        &self,
        config: &(impl Serialize + ?Sized),
    ) -> Result<Instance<T>> {
        let is_here =
            matches!(self.loader, Loader::Linked(_) | Loader::Object(_) | Loader::Bundle(_));
        let local = || {
            let message =
                format!("the {} interface is `local`, so only a built-in can have it", T::KIND);
            self.locate(Error::coded(code::INCOMPATIBLE, message))
        };
        if !self.implements::<T>() {
            return Err(self.mismatch::<T>());
        } else if T::LOCAL && !is_here {
            return Err(local());
        }
        let transport: Box<dyn Transport> =
            match self.open(config, None).map_err(|e| self.locate(e))? {
                Opened::Here(object) => match object.as_any().downcast_ref::<Arc<T>>() {
                    Some(object) => {
                        return Ok(Instance::__new(Arc::clone(object), PluginInfo::of(self)));
                    }
                    // It was compiled against another minor version of the interface's crate.
                    None => Box::new(Served(object)),
                },
                Opened::Remote(transport) => transport,
            };
        let proxy = T::__proxy(Remote::new::<T>(transport, &self.spec)).ok_or_else(local)?;
        Ok(Instance::__new(proxy, PluginInfo::of(self)))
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

    fn open(
        &self,
        config: &(impl Serialize + ?Sized),
        encoding: Option<Encoding>,
    ) -> Result<Opened> {
        let config: Box<RawValue> =
            to_raw_value(config).map_err(|error| Error::coded(code::CONFIG, error))?;
        let context = self.settings.context(self.name());
        let setup = Setup { config: &config, context: &context };
        let refuse = |message| Err(Error::coded(code::INCOMPATIBLE, message));
        Ok(match &self.loader {
            Loader::Linked(export) => Opened::Here(export.create(config.get(), &context)?),
            Loader::Object(make) => Opened::Here(make(&setup)?),
            Loader::Transport(connect) => Opened::Remote(connect(&setup)?),
            Loader::Library(file) => {
                Opened::Remote(file.create(&self.spec, &setup, &self.settings, encoding)?)
            }
            Loader::Executable(file) => {
                Opened::Remote(file.create(&self.spec, &setup, &self.settings)?)
            }
            Loader::Command => return refuse("it is a command, which is run and has no methods"),
            Loader::Bundle(_) => return refuse("it is a bundle, which only a chain can load"),
        })
    }

    /// Names the plugin in a failed delivery. The plugin's own error stays as the plugin made it.
    fn locate(&self, error: Error) -> Error {
        match self.command.as_deref() {
            _ if !error.is_delivery() => error,
            Some(command) => {
                error.__at(format_args!("can't load `{}` from {command}", self.name()))
            }
            None => error.__at(format_args!("can't load `{}`", self.name())),
        }
    }

    fn warn_if_deprecated(&self) {
        if let Some(reason) = self.spec.deprecated() {
            self.settings
                .context(self.name())
                .log(Level::Warn, format_args!("it is deprecated: {reason}"));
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
        self.spec.__version_text()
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
        match &self.loader {
            Loader::Bundle(members) => Some(members),
            _ => None,
        }
    }
}
