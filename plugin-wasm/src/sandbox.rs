use std::path::{Path, PathBuf};
use std::sync::Arc;

use plugin_core::{Error, Level, Result, code};
use plugin_core_runtime::Object;
use plugin_registry_engine::{Compiled, Engine, Launch, Want};
use wasmtime::InstancePre;

use crate::grants::Grants;
use crate::instance::Recipe;
use crate::state::State;
use crate::{cache, imports};

/// Runs a registry's WebAssembly modules. Give it to `Builder::sandbox`.
///
/// A module gets what the host grants it here, and what the user agreed to when they installed it. The registry's
/// `Limits` hold for modules too.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sandbox {
    /// Grants by a plugin's full name, or for all.
    grants: Vec<(Option<String>, Grants)>,
    grantable: Option<Vec<String>>,
    memory_bytes: usize,
    output_bytes: usize,
    cache_dir: Option<PathBuf>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            grants: Vec::new(),
            grantable: None,
            memory_bytes: 256 << 20,
            output_bytes: 4 << 20,
            cache_dir: None,
        }
    }
}

impl Sandbox {
    /// One that grants nothing itself.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds to the grants of the plugin with this full name. Any module can claim a name, so grant by name only
    /// where you know what is installed.
    pub fn grant(mut self, plugin: impl Into<String>, grants: Grants) -> Self {
        self.grants.push((Some(plugin.into()), grants));
        self
    }

    /// Adds to the grants of every module.
    pub fn grant_all(mut self, grants: Grants) -> Self {
        self.grants.push((None, grants));
        self
    }

    /// Lets users grant only these words, such as `read:project`. `env:*` stands for every variable, and no other
    /// word includes another. By default they may grant any. A second call replaces the first one's words.
    pub fn users_may_grant(self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { grantable: Some(words.into_iter().map(Into::into).collect()), ..self }
    }

    /// Sets the most memory of each instance; 256 MiB by default.
    pub fn memory_bytes(self, memory_bytes: usize) -> Self {
        Self { memory_bytes, ..self }
    }

    /// Sets how much one call may print and log; 4 MiB by default.
    pub fn output_bytes(self, output_bytes: usize) -> Self {
        Self { output_bytes, ..self }
    }

    /// Keeps compiled code in this folder, in place of `cache` in the host's home.
    pub fn cache_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { cache_dir: Some(plugin_registry_input::absolute(&dir.into())), ..self }
    }

    /// What the host grants to the plugin with this full name.
    fn own_grants(&self, plugin: &str) -> Grants {
        let own =
            self.grants.iter().filter(|(name, _)| name.as_ref().is_none_or(|it| it == plugin));
        own.fold(Grants::new(), |all, (_, more)| all.and(more))
    }

    /// All that the host and the user have granted to one instance.
    fn grants_of(&self, launch: &Launch) -> Grants {
        let Launch { spec, granted, places, context, .. } = launch;
        let name = spec.name().as_str();
        let (grants, short) = (self.own_grants(name), name.rsplit_once('/').map(|it| it.1));
        if short.is_some() && self.grants.iter().any(|(name, _)| name.as_deref() == short) {
            let message = format!(
                "the host's grant to its short name does not count; `Sandbox::grant` needs `{name}`"
            );
            context.log(Level::Warn, message);
        }
        let lacking: Vec<_> = spec
            .wants()
            .filter(|word| granted.iter().all(|it| it != word) && self.is_grantable(word))
            .collect();
        // A host that makes grants itself may have met those wants.
        if grants == Grants::new() && !lacking.is_empty() {
            context.log(
                Level::Warn,
                format_args!(
                    "it wants {}, and runs without; `add` grants that",
                    lacking.join(", ")
                ),
            );
        }
        granted.iter().filter_map(|word| Want::parse(word)).fold(grants, |grants, want| {
            match (want, &places.project) {
                (Want::ReadProject, Some(project)) => grants.read(project),
                (Want::WriteProject, Some(project)) => grants.write(project),
                (Want::Variable(name), _) => grants.env(name),
                _ => grants,
            }
        })
    }
}

impl Engine for Sandbox {
    fn compile(self: Arc<Self>, module: &[u8], cache: Option<&Path>) -> Result<Arc<dyn Compiled>> {
        let module = cache::compile(module, self.cache_dir.as_deref().or(cache))?;
        let linked = imports::linker()?.instantiate_pre(&module).map_err(|error| {
            let hint = match module.imports().any(|import| import.name().contains("thread")) {
                true => "; a module has one thread, so build it without the code that starts more",
                false => "",
            };
            Error::coded(
                code::LOAD,
                format!("it needs what the sandbox does not offer: {error:#}{hint}"),
            )
        })?;
        Ok(Arc::new(Module { sandbox: self, linked }))
    }

    fn is_grantable(&self, word: &str) -> bool {
        let covers =
            |allowed: &String| allowed == word || allowed == "env:*" && word.starts_with("env:");
        self.grantable.as_ref().is_none_or(|words| words.iter().any(covers))
    }

    fn host_grants(&self, plugin: &str) -> Vec<String> {
        self.own_grants(plugin).words()
    }
}

struct Module {
    sandbox: Arc<Sandbox>,
    linked: InstancePre<State>,
}

impl Compiled for Module {
    fn instantiate(self: Arc<Self>, mut launch: Launch) -> Result<Arc<dyn Object>> {
        let Sandbox { memory_bytes, output_bytes, .. } = *self.sandbox;
        launch
            .places
            .data
            .take_if(|_| launch.granted.iter().all(|word| Want::parse(word) != Some(Want::Data)));
        let (grants, cache_dir) = (self.sandbox.grants_of(&launch), self.sandbox.cache_dir.clone());
        let launch = Arc::new(launch);
        Ok(Recipe {
            linked: self.linked.clone(),
            launch,
            grants,
            cache_dir,
            memory_bytes,
            output_bytes,
        }
        .instance()?)
    }
}
