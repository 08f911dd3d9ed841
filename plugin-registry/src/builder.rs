use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use plugin_core::{
    CommandStyle, Delivery, Handle, Interface, Kind, Level, Metadata, Name, Problem, Result, Spec,
};
use plugin_registry_engine::Engine;
use plugin_resolve::{Chain, Key};

use crate::command::{self, Invocation};
use crate::delivery::{self, Loader};
use crate::discover::{Place, Scanner};
use crate::entry::Entry;
use crate::home::Home;
use crate::host_settings::HostSettings;
use crate::interface::InterfaceSpec;
use crate::limits::Limits;
use crate::origin::Origin;
use crate::registry::Registry;
use crate::settings::Settings;
use crate::setup::Setup;
use crate::source::{Adapter, Found, Source};

impl Registry {
    /// Starts a registry for the host called `host`, which is also the prefix of its commands.
    pub fn builder(host: impl Into<String>) -> Builder {
        Builder::new(host.into())
    }
}

/// One of the sources that a host has added.
#[derive(Clone)]
enum Input {
    Folders(Place),
    File(PathBuf),
    Custom(Arc<dyn Source>),
}

/// Says what goes into a [`Registry`]. Sources rank in the order in which they are added, after the
/// built-ins.
///
/// It reads no environment until asked to, and no file until [`build`](Self::build).
#[derive(Clone)]
#[must_use]
pub struct Builder {
    settings: Settings,
    adapter: Option<Arc<Adapter>>,
    builtins: bool,
    registered: Vec<(Spec, Arc<dyn Loader>)>,
    inputs: Vec<Input>,
    disabled: Vec<Key>,
    /// The host's own mistakes, such as a malformed name.
    problems: Vec<Problem>,
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("host", &self.settings.host()).finish_non_exhaustive()
    }
}

/// # Sources
impl Builder {
    fn new(host: String) -> Self {
        Self {
            settings: Settings::new(host),
            adapter: None,
            builtins: true,
            registered: Vec::new(),
            inputs: Vec::new(),
            disabled: Vec::new(),
            problems: Vec::new(),
        }
    }

    fn input(mut self, input: Input) -> Self {
        self.inputs.push(input);
        self
    }

    fn place(self, place: Place) -> Self {
        self.input(Input::Folders(place))
    }

    /// Leaves out what [`builtin!`](crate::builtin) linked in.
    pub fn without_builtins(self) -> Self {
        Self { builtins: false, ..self }
    }

    /// Adds a plugin folder: its libraries, executables, sidecars and `HOST-*` commands, but not its
    /// subfolders. A folder that does not exist is empty.
    pub fn dir(self, dir: impl Into<PathBuf>) -> Self {
        self.place(Place::Dir(dir.into()))
    }

    /// Adds one library, executable, script or sidecar.
    pub fn file(self, file: impl Into<PathBuf>) -> Self {
        self.input(Input::File(file.into()))
    }

    /// Adds [`project_plugins`](Self::project_plugins), [`env_dirs`](Self::env_dirs),
    /// [`user_plugins`](Self::user_plugins) and [`path_dirs`](Self::path_dirs).
    pub fn standard_dirs(self) -> Self {
        self.project_plugins().env_dirs().user_plugins().path_dirs()
    }

    /// Adds the plugins that were synced for the project round the current folder.
    pub fn project_plugins(self) -> Self {
        self.place(Place::Project)
    }

    /// Adds the folders in `$HOST_PLUGIN_PATH`, as in `$MYAPP_PLUGIN_PATH`.
    pub fn env_dirs(self) -> Self {
        self.place(Place::Variable)
    }

    /// Adds the plugins in the user's [`Home`].
    pub fn user_plugins(self) -> Self {
        self.place(Place::User)
    }

    /// Adds the `HOST-*` files on `PATH`. Relative entries are passed over.
    pub fn path_dirs(self) -> Self {
        self.place(Place::Path)
    }

    /// Adds a folder that is read like one on `PATH`.
    pub fn bin_dir(self, dir: impl Into<PathBuf>) -> Self {
        self.place(Place::BinDir(dir.into()))
    }

    /// Drops every folder added so far, standard or not, as `--dir` does.
    pub fn without_dirs(mut self) -> Self {
        self.inputs.retain(|input| !matches!(input, Input::Folders(_)));
        self
    }

    /// Adds a source of the host's own.
    pub fn source(self, source: impl Source) -> Self {
        self.input(Input::Custom(Arc::new(source)))
    }

    /// Adds a built-in that a closure makes, under any name. It wins over a linked one of the same name, so it can be
    /// a test double.
    ///
    /// ```
    /// # #[plugin_core::interface(kind = "Clock", version = "1.0.0")]
    /// # pub trait Clock { fn now(&self) -> plugin_core::Result<u64>; }
    /// struct Stopped(u64);
    ///
    /// impl Clock for Stopped {
    ///     fn now(&self) -> plugin_core::Result<u64> {
    ///         Ok(self.0)
    ///     }
    /// }
    ///
    /// # fn main() -> plugin_core::Result<()> {
    /// let registry = plugin_registry::Registry::builder("myapp")
    ///     .register::<dyn Clock>("stopped", |setup| Ok(Box::new(Stopped(setup.config()?))))
    ///     .build();
    /// assert_eq!(registry.load_with::<dyn Clock>("stopped", &7)?.now()?, 7);
    /// # Ok(()) }
    /// ```
    pub fn register<T: Interface + ?Sized>(
        mut self,
        name: &str,
        make: impl Fn(&Setup<'_>) -> Result<Box<T>> + Send + Sync + 'static,
    ) -> Self {
        match self.accept(Name::foreign(name)) {
            Some(name) => self.register_spec(Spec::of::<T>(name), make),
            None => self,
        }
    }

    /// As [`register`](Self::register), with a version, `needs` or whatever else a [`Spec`] holds.
    pub fn register_spec<T: Interface + ?Sized>(
        mut self,
        spec: Spec,
        make: impl Fn(&Setup<'_>) -> Result<Box<T>> + Send + Sync + 'static,
    ) -> Self {
        self.registered.push((spec, delivery::closure(make)));
        self
    }

    /// Takes each `HOST-*` program that has no manifest for a plugin of the interface `T`, not for a
    /// command. `wrap` is given its path, and speaks the protocol that such programs already have.
    pub fn commands_as<T: Interface + ?Sized>(
        mut self,
        wrap: impl Fn(&Path, &Setup<'_>) -> Result<Box<T>> + Send + Sync + 'static,
    ) -> Self {
        let wrap = Arc::new(wrap);
        self.adapter = Some(Arc::new(move |name, path| {
            let (wrap, path) = (Arc::clone(&wrap), path.to_owned());
            (Spec::of::<T>(name), delivery::closure(move |setup| wrap(&path, setup)))
        }));
        self
    }

    /// Adds a built-in that stands for the keys in `members`, as in `"kustomize/v2,base/v4"`. It
    /// expands in place in a chain.
    pub fn bundle(mut self, spec: Spec, members: &str) -> Self {
        if let Some(chain) = self.accept(members.parse::<Chain>()) {
            let keys = chain.links().iter().map(|link| link.key().clone());
            self.registered.push((spec, Arc::new(delivery::Bundle(keys.collect()))));
        }
        self
    }

    /// Leaves out every plugin that `key` fits, built in or not.
    pub fn disable(mut self, key: &str) -> Self {
        let key = self.accept(key.parse());
        self.disabled.extend(key);
        self
    }

    fn accept<T>(&mut self, parsed: Result<T>) -> Option<T> {
        let remedy = "correct it where the host builds its registry";
        parsed.map_err(|error| self.problems.push(Problem::new(error, remedy))).ok()
    }
}

/// # Settings
impl Builder {
    /// Sets the version that plugins see in their `Context`.
    pub fn host_version(mut self, version: impl Into<String>) -> Self {
        self.settings.context = self.settings.context.with_host_version(&version.into());
        self
    }

    /// Declares that the host loads the interface `T`. A plugin that does not fit it is then among the registry's
    /// [`problems`](Registry::problems), and one for another major version is not installed.
    pub fn interface<T: Interface + ?Sized>(self) -> Self {
        self.interface_spec(InterfaceSpec::of::<T>())
    }

    /// As [`interface`](Self::interface), for a tool that does not have the trait.
    pub fn interface_spec(mut self, mut interface: InterfaceSpec) -> Self {
        let is_same = |old: &InterfaceSpec| {
            (old.kind(), old.version()) == (interface.kind(), interface.version())
        };
        if !self.settings.public.interfaces.iter().any(is_same) {
            self.settings.services.iter().for_each(|&service| interface.add_service(service));
            self.settings.public.interfaces.push(interface);
        }
        self
    }

    /// Runs up to this many processes, and at most 256, for a plugin that is `stateless` and answers one call at a
    /// time. Another is started only when all are busy.
    pub fn processes(mut self, most: usize) -> Self {
        self.settings.processes = most.clamp(1, 256);
        self
    }

    /// Provides a service, which each plugin can get with [`Context::host`](plugin_core::Context::host).
    ///
    /// ```
    /// # use std::sync::Arc;
    /// #[plugin_core::interface(kind = "Clock", version = "1.0.0")]
    /// pub trait Clock {
    ///     fn now(&self) -> plugin_core::Result<u64>;
    /// }
    ///
    /// struct Stopped;
    /// # impl Clock for Stopped { fn now(&self) -> plugin_core::Result<u64> { Ok(7) } }
    ///
    /// # fn main() {
    /// let builder = plugin_registry::Registry::builder("myapp").provide::<dyn Clock>(Arc::new(Stopped));
    /// # }
    /// ```
    pub fn provide<T: Interface + ?Sized>(mut self, service: Arc<T>) -> Self {
        self.settings.context = self.settings.context.with_service(Handle::new(service));
        let describe = plugin_core::InterfaceSchema::with_service::<T>;
        self.settings
            .public
            .interfaces
            .iter_mut()
            .for_each(|interface| interface.add_service(describe));
        self.settings.services.push(describe);
        self
    }

    /// Runs WebAssembly modules in `sandbox`, which is a `plugin_wasm::Sandbox`. Without one, modules are listed,
    /// installed and removed, but not loaded. `Engine` is internal, and no other type may implement it.
    pub fn sandbox(mut self, sandbox: impl Engine) -> Self {
        self.settings.public.engine = Some(Arc::new(sandbox));
        self
    }

    /// Refuses every plugin that is neither built in nor a WebAssembly module, commands included.
    pub fn sandboxed_only(mut self) -> Self {
        self.settings.sandboxed_only = true;
        self
    }

    /// Sets the limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.public.limits = limits;
        self
    }

    /// Sets how command plugins are named and called.
    pub fn command_style(mut self, style: CommandStyle) -> Self {
        self.settings.public.style = style;
        self
    }

    /// Loads libraries built with `panic = "abort"`, although a panic in one ends the host.
    pub fn allow_panic_abort(mut self) -> Self {
        self.settings.allow_abort = true;
        self
    }

    /// Refuses plugins that any user can overwrite. Otherwise they only get a warning.
    pub fn refuse_world_writable(mut self) -> Self {
        self.settings.refuse_writable = true;
        self
    }

    /// Keeps executables in the host's process group, so that they can prompt on the terminal. They then
    /// get Ctrl-C too, and their children no longer end with them.
    pub fn share_terminal(mut self) -> Self {
        self.settings.share_terminal = true;
        self
    }

    /// Sends plugins' log messages to `sink`, with the plugin's name. Otherwise warnings and errors go
    /// to stderr.
    pub fn log(mut self, sink: impl Fn(&str, Level, &str) + Send + Sync + 'static) -> Self {
        self.settings.log = Some(Arc::new(sink));
        self
    }

    /// Sends each line of an executable's stderr to `sink`, with the name of the plugin that started
    /// it. Otherwise it passes through to the host's stderr as it comes.
    pub fn stderr(mut self, sink: impl Fn(&str, &str) + Send + Sync + 'static) -> Self {
        self.settings.stderr = Some(Arc::new(sink));
        self
    }

    /// Lets `prepare` set the folder, environment and arguments of each executable and command, given
    /// the plugin's name.
    pub fn prepare_process(
        mut self,
        prepare: impl Fn(&str, &mut Command) + Send + Sync + 'static,
    ) -> Self {
        self.settings.prepare.push(Arc::new(prepare));
        self
    }

    /// Keeps the user's plugins in `home`, in place of the standard one.
    pub fn home(mut self, home: Home) -> Self {
        self.settings.public.home = Some(home);
        self
    }

    /// Sets the name of the file that marks a project, in place of `plugins.toml`.
    pub fn project_file(mut self, name: impl Into<String>) -> Self {
        (self.settings.public.project_file, self.settings.public.project_table) =
            (name.into(), None);
        self
    }

    /// Keeps a project's declarations in one table of the host's own TOML file, which then marks a project. The
    /// rest of the file is left alone. A dot in `table` leads into another table, as in `tool.myapp.plugins`.
    pub fn project_table(self, file: impl Into<String>, table: impl Into<String>) -> Self {
        let mut builder = self.project_file(file);
        builder.settings.public.project_table = Some(table.into());
        builder
    }

    /// Sets the project's folder, in place of walking up from the current one.
    pub fn project_root(mut self, root: impl Into<PathBuf>) -> Self {
        self.settings.public.project_root = Some(root.into());
        self
    }
}

/// # Results
impl Builder {
    /// Reads every source. What goes wrong is kept in [`Registry::problems`].
    #[must_use]
    pub fn build(&self) -> Registry {
        let mut found = self.start(self.settings.clone());
        for (spec, loader) in &self.registered {
            found.add(spec.clone(), Origin::Builtin, loader.clone());
        }
        found.rank += 1;
        if self.builtins {
            found.entries.reserve(plugin_builtin_marker::builtins().count());
            for builtin in plugin_builtin_marker::builtins() {
                found.add(builtin.spec(), Origin::Builtin, Arc::new(builtin));
            }
        }
        for input in &self.inputs {
            found.rank += 1;
            match input {
                Input::File(file) => found.add_file(file, Origin::File),
                Input::Custom(source) => source.discover(&mut found),
                Input::Folders(place) => {
                    for (folder, origin) in place.folders(&self.settings.public) {
                        found.add_folder(&folder, origin);
                        found.rank += 1;
                    }
                }
            }
        }
        if !self.disabled.is_empty() {
            found.entries.retain(|entry| !self.is_disabled(entry));
        }
        Registry::new(found)
    }

    /// The command plugin that `args`, the words after the host's name, would run. It looks up that
    /// name and reads no folder. Ask only for words that are not the host's own commands.
    #[must_use]
    pub fn find_command(&self, args: &[OsString]) -> Option<Invocation> {
        let folders = if self.adapter.is_some() || self.settings.sandboxed_only {
            Vec::new()
        } else {
            self.dirs()
        };
        let is_allowed = |name: &Name| {
            !self.is_disabled(&plugin_core::PluginInfo::new(name.as_str(), Kind::COMMAND.as_str()))
        };
        command::find(&self.settings, &folders, args, is_allowed)
    }

    /// Every folder that would be read, in order.
    #[must_use]
    pub fn dirs(&self) -> Vec<(PathBuf, Origin)> {
        let folders = |input: &Input| match input {
            Input::Folders(place) => place.folders(&self.settings.public),
            _ => Vec::new(),
        };
        self.inputs.iter().flat_map(folders).collect()
    }

    /// The host's name, limits and places.
    #[must_use]
    pub fn host_settings(&self) -> HostSettings {
        self.settings.public.clone()
    }

    /// The plugins in one file, which need not be installed. There are none in a command. It runs nothing.
    ///
    /// # Errors
    /// If the file is absent or damaged, is built for another machine, or is refused by this builder's settings.
    pub fn inspect(&self, file: impl AsRef<Path>) -> Result<Vec<Entry>, Problem> {
        self.inspect_with(file.as_ref(), self.settings.clone())
    }

    /// As [`inspect`](Self::inspect), for a file that may be built for another machine.
    ///
    /// # Errors
    /// If the file is absent or damaged, or is refused by this builder's settings.
    pub fn inspect_foreign(&self, file: impl AsRef<Path>) -> Result<Vec<Entry>, Problem> {
        self.inspect_with(file.as_ref(), Settings { any_platform: true, ..self.settings.clone() })
    }

    fn inspect_with(&self, file: &Path, settings: Settings) -> Result<Vec<Entry>, Problem> {
        let mut found = Found { adapter: None, problems: Vec::new(), ..self.start(settings) };
        found.add_findings(
            found.scanner.any_file(&plugin_registry_input::absolute(file), Origin::File),
            Origin::File,
        );
        found.entries.retain(|entry| entry.delivery() != Delivery::Command);
        found
            .problems
            .into_iter()
            .find(|problem| !problem.is_warning())
            .map_or(Ok(found.entries), Err)
    }

    fn is_disabled(&self, plugin: &impl Metadata) -> bool {
        self.disabled.iter().any(|key| key.fits(plugin))
    }

    fn start(&self, settings: Settings) -> Found {
        let settings = Arc::new(settings);
        Found {
            scanner: Scanner::new(Arc::clone(&settings)),
            settings,
            adapter: self.adapter.clone(),
            entries: Vec::new(),
            problems: self.problems.clone(),
            rank: 0,
        }
    }
}
