//! WebAssembly modules. The host's sandbox runs them; this finds out what each has been granted.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use plugin_core::{Delivery, Encoding, Error, Result, Spec, code};
use plugin_core_runtime::bridge::ManifestDetails;
use plugin_core_runtime::{Object, lock};
use plugin_core_wire::Format;
use plugin_registry_engine::{Compiled, Consent, HasEngine, Launch, Places, cache_in};

use super::loader::{Creation, Loader};
use super::logger::Logger;
use crate::discover::{LibraryFile, Stamp};
use crate::host_settings::HostSettings;

/// A module that has been listed, and is compiled at its first load.
struct Module {
    file: LibraryFile,
    /// Where it was found, which is what a consent belongs to.
    link: PathBuf,
    compiled: Mutex<Option<Arc<dyn Compiled>>>,
}

pub(crate) fn module(file: LibraryFile, link: PathBuf) -> Arc<dyn Loader> {
    Arc::new(Module { file, link, compiled: Mutex::new(None) })
}

impl Module {
    fn compile(&self, settings: &HostSettings) -> Result<Arc<dyn Compiled>> {
        let mut compiled = lock(&self.compiled);
        if let Some(compiled) = &*compiled {
            return Ok(Arc::clone(compiled));
        }
        let engine = settings.engine().ok_or_else(|| {
            let message = format!(
                "it is a WebAssembly module, and {} has no sandbox to run those; use a build of the plugin for this machine, or ask the host's author to call `Builder::sandbox`",
                settings.host()
            );
            Error::coded(code::LOAD, message)
        })?;
        let changed = |cause: &dyn std::fmt::Display| {
            Error::coded(code::CHANGED, format!("{cause}; build the registry again"))
        };
        let (mut file, mut bytes) =
            (File::open(&self.file.path).map_err(|error| changed(&error))?, Vec::new());
        file.read_to_end(&mut bytes).map_err(|error| changed(&error))?;
        if Stamp::of(&file.metadata()?) != self.file.stamp {
            return Err(changed(&"the file was replaced after it was listed"));
        }
        let cache = settings.home().ok().map(|home| cache_in(home.root()));
        Ok(Arc::clone(compiled.insert(engine.compile(&bytes, cache.as_deref())?)))
    }

    fn consent(&self, settings: &HostSettings) -> Option<Consent> {
        Consent::read(settings.home().ok()?.root(), &self.link)
    }

    fn places(&self, settings: &HostSettings) -> Places {
        let (project, home) =
            (settings.project_root(), settings.home().ok().map(|home| home.root().to_owned()));
        let files = [settings.project_file().into(), settings.lock_file(), "plugins.lock".into()];
        Places {
            project_files: project
                .iter()
                .flat_map(|root| files.iter().map(|file| root.join(file)))
                .collect(),
            data: self
                .consent(settings)
                .zip(home.as_ref())
                .map(|(consent, home)| consent.data_folder(home)),
            project,
            home,
        }
    }
}

impl Loader for Module {
    fn delivery(&self) -> Delivery {
        Delivery::Wasm
    }

    fn create(self: Arc<Self>, creation: Creation) -> Result<Arc<dyn Object>> {
        let (settings, manifest) = (Arc::clone(&creation.settings), &self.file.manifest);
        let (limits, takes_handles, name) =
            (settings.limits(), manifest.has_feature("handles"), creation.spec.name().to_string());
        let (logger, calls) = (Logger::new(creation.context.clone()), limits.calls);
        self.compile(&settings.public)?.instantiate(Launch {
            spec: creation.spec.clone(),
            format: if manifest.encoding() == Encoding::Json {
                Format::Json
            } else {
                Format::MessagePack
            },
            takes_handles,
            limits: calls,
            call_timeout: limits.call,
            grace: limits.grace,
            context: creation.context.clone(),
            log: Box::new(move |log| logger.log(log)),
            stderr: settings
                .stderr
                .clone()
                .map(|sink| Box::new(move |line: &str| sink(&name, line)) as _),
            granted: self.granted(&creation.spec, &settings.public),
            places: self.places(&settings.public),
            request: Box::new(move |is_granted| {
                creation.request(1, |service| takes_handles && is_granted(service), Some(calls))
            }),
        })
    }

    fn granted(&self, plugin: &Spec, settings: &HostSettings) -> Vec<String> {
        let mut words = self.consent(settings).map(|consent| consent.words).unwrap_or_default();
        let is_grantable =
            |word: &str| settings.engine().is_none_or(|engine| engine.is_grantable(word));
        words.retain(|word| plugin.wants().any(|wanted| wanted == word) && is_grantable(word));
        words
    }
}
