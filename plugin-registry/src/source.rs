use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use plugin_core::{Context, Interface, Problem, Result, Spec, Transport};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::entry::{Entry, Loader};
use crate::places::{Origin, absolute};
use crate::scan;
use crate::settings::Settings;

/// A place to find plugins that the registry does not know of itself. A closure is one.
///
/// ```
/// use plugin_core::{Delivery, Result, Spec, Transport};
/// use plugin_registry::{Found, Registry};
///
/// struct Canned;
///
/// impl Transport for Canned {
///     fn call(&self, _method: &str, _args: &[u8]) -> Result<Vec<u8>> {
///         Ok(br#""hello""#.to_vec())
///     }
/// }
///
/// let spec = Spec::new("canned".parse()?, "Greeter".parse()?);
/// let registry = Registry::builder("myapp")
///     .source(move |found: &mut Found| found.transport(spec.clone(), "memory:", |_| Ok(Box::new(Canned))))
///     .build();
/// assert_eq!(registry.get("canned").unwrap().delivery(), Delivery::Custom);
/// # Ok::<(), plugin_core::Error>(())
/// ```
pub trait Source: Send + Sync + 'static {
    /// Reports what is there, without running it.
    fn discover(&self, found: &mut Found);
}

impl<F: Fn(&mut Found) + Send + Sync + 'static> Source for F {
    fn discover(&self, found: &mut Found) {
        self(found);
    }
}

/// Collects what a [`Source`] finds. Nothing that it adds is built in.
pub struct Found {
    pub(crate) settings: Arc<Settings>,
    pub(crate) entries: Vec<Entry>,
    pub(crate) problems: Vec<Problem>,
    /// The rank of the source being read.
    pub(crate) rank: usize,
    /// The folders already read, so that one named twice does not shadow itself.
    pub(crate) seen: HashSet<PathBuf>,
}

impl std::fmt::Debug for Found {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Found").field("entries", &self.entries).finish_non_exhaustive()
    }
}

impl Found {
    /// Adds the plugins in a folder, as [`Builder::dir`](crate::Builder::dir) does.
    pub fn dir(&mut self, dir: impl AsRef<Path>) {
        scan::folder(self, &absolute(dir.as_ref()), Origin::Custom);
    }

    /// Adds the plugins in a file, as [`Builder::file`](crate::Builder::file) does.
    pub fn file(&mut self, file: impl AsRef<Path>) {
        scan::named_file(self, &absolute(file.as_ref()), Origin::Custom);
    }

    /// Adds a plugin that `make` implements in this process, such as a wrapper round a program with a
    /// protocol of its own. `command` says where its code is.
    pub fn plugin<T: Interface + ?Sized>(
        &mut self,
        spec: Spec,
        command: impl Into<String>,
        make: impl Fn(&Setup<'_>) -> Result<Box<T>> + Send + Sync + 'static,
    ) {
        self.custom(spec, command.into(), Loader::object(make));
    }

    /// Adds a plugin that is called through bytes. `connect` makes each instance.
    pub fn transport(
        &mut self,
        spec: Spec,
        command: impl Into<String>,
        connect: impl Fn(&Setup<'_>) -> Result<Box<dyn Transport>> + Send + Sync + 'static,
    ) {
        self.custom(spec, command.into(), Loader::Transport(Arc::new(connect)));
    }

    /// Adds a problem.
    pub fn problem(&mut self, problem: Problem) {
        self.problems.push(problem);
    }

    fn custom(&mut self, spec: Spec, command: String, loader: Loader) {
        self.add(spec, Origin::Custom, loader).command = Some(command.into());
    }

    pub(crate) fn add(&mut self, spec: Spec, origin: Origin, loader: Loader) -> &mut Entry {
        let at = self.entries.len();
        self.entries.push(Entry::new(spec, origin, self.rank, loader, Arc::clone(&self.settings)));
        &mut self.entries[at]
    }
}

/// What a registered closure or a [`Source`]'s plugin is given to make an instance.
#[derive(Debug)]
pub struct Setup<'a> {
    pub(crate) config: &'a RawValue,
    pub(crate) context: &'a Context,
}

impl Setup<'_> {
    /// The configuration. A plain `load` passes `null`, which also reads as `{}`.
    ///
    /// # Errors
    /// If it does not have the shape of `C`.
    pub fn config<C: DeserializeOwned>(&self) -> Result<C> {
        plugin_core::__private::read_config(self.config.get())
    }

    /// The host's name, version and log.
    pub fn context(&self) -> &Context {
        self.context
    }
}
