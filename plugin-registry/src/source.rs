use std::path::Path;
use std::sync::Arc;

use plugin_core::{Interface, Kind, Name, Problem, Result, Spec, Transport};
use plugin_registry_input::absolute;

use crate::delivery::{self, Loader};
use crate::discover::{Findings, Form, PluginFile, Scanner};
use crate::entry::Entry;
use crate::origin::Origin;
use crate::settings::Settings;
use crate::setup::Setup;

/// Makes a plugin of a program that has no manifest, for [`Builder::commands_as`](crate::Builder::commands_as).
pub(crate) type Adapter = dyn Fn(Name, &Path) -> (Spec, Arc<dyn Loader>) + Send + Sync;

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
    pub(crate) scanner: Scanner,
    pub(crate) adapter: Option<Arc<Adapter>>,
}

impl std::fmt::Debug for Found {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Found").field("entries", &self.entries).finish_non_exhaustive()
    }
}

impl Found {
    /// Adds the plugins in a folder, as [`Builder::dir`](crate::Builder::dir) does.
    pub fn dir(&mut self, dir: impl AsRef<Path>) {
        self.add_folder(&absolute(dir.as_ref()), Origin::Custom);
    }

    /// Adds the plugins in a file, as [`Builder::file`](crate::Builder::file) does.
    pub fn file(&mut self, file: impl AsRef<Path>) {
        self.add_file(file.as_ref(), Origin::Custom);
    }

    /// Adds a plugin that `make` implements in this process, such as a wrapper round a program with a
    /// protocol of its own. `command` says where its code is.
    pub fn plugin<T: Interface + ?Sized>(
        &mut self,
        spec: Spec,
        command: impl Into<String>,
        make: impl Fn(&Setup<'_>) -> Result<Box<T>> + Send + Sync + 'static,
    ) {
        self.custom(spec, command.into(), delivery::closure(make));
    }

    /// Adds a plugin that is called through bytes. `connect` makes each instance.
    pub fn transport(
        &mut self,
        spec: Spec,
        command: impl Into<String>,
        connect: impl Fn(&Setup<'_>) -> Result<Box<dyn Transport>> + Send + Sync + 'static,
    ) {
        self.custom(spec, command.into(), delivery::transport(connect));
    }

    /// Adds a problem.
    pub fn problem(&mut self, problem: Problem) {
        self.problems.push(problem);
    }

    fn custom(&mut self, spec: Spec, command: String, loader: Arc<dyn Loader>) {
        self.add(spec, Origin::Custom, loader).command = Some(command.into());
    }

    pub(crate) fn add_folder(&mut self, dir: &Path, origin: Origin) {
        let findings = self.scanner.folder(dir, origin);
        self.add_findings(findings, origin);
    }

    pub(crate) fn add_file(&mut self, file: &Path, origin: Origin) {
        self.add_findings(self.scanner.named_file(&absolute(file), origin), origin);
    }

    /// Gives each file that was found the delivery that will open it.
    pub(crate) fn add_findings(&mut self, Findings { files, problems }: Findings, origin: Origin) {
        self.problems.extend(problems);
        for PluginFile { form, command, files } in files {
            let (specs, loader): (_, Arc<dyn Loader>) = match (form, &self.adapter) {
                (Form::Library(file), _) => {
                    (file.manifest.plugins().to_vec(), delivery::library(file))
                }
                (Form::Module(file), _) => {
                    (file.manifest.plugins().to_vec(), delivery::module(file, files[0].clone()))
                }
                (Form::Executable(file), _) => (
                    file.manifest.plugins().to_vec(),
                    delivery::process(file, self.settings.processes),
                ),
                (Form::Command(name), None) => {
                    (vec![Spec::new(name, Kind::COMMAND)], Arc::new(delivery::Command))
                }
                (Form::Command(name), Some(adapt)) => {
                    let (spec, loader) = adapt(name, &command);
                    (vec![spec], loader)
                }
            };
            let refusal = self.settings.refusal(loader.delivery());
            self.problems.extend(refusal.map(|refusal| refusal.with_path(&files[0])));
            let command: Arc<str> = command.to_string_lossy().into();
            for spec in specs {
                let entry = self.add(spec, origin, Arc::clone(&loader));
                (entry.command, entry.files) = (Some(Arc::clone(&command)), files.clone());
            }
        }
    }

    pub(crate) fn add(
        &mut self,
        spec: Spec,
        origin: Origin,
        loader: Arc<dyn Loader>,
    ) -> &mut Entry {
        let at = self.entries.len();
        self.entries.push(Entry::new(spec, origin, self.rank, loader, Arc::clone(&self.settings)));
        &mut self.entries[at]
    }
}
