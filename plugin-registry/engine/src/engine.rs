//! What the registry asks of whatever runs modules.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use plugin_core::{Context, Result, Spec};
use plugin_core_runtime::{Object, Payload};
use plugin_core_wire::message::Log;
use plugin_core_wire::setup::ServiceId;
use plugin_core_wire::{Format, Limits};

/// The largest module.
pub const MODULE_BYTES: u64 = 256 << 20;

/// Where a home keeps compiled code.
pub fn cache_in(home: &Path) -> PathBuf {
    home.join("cache")
}

/// Runs modules. `plugin_wasm::Sandbox` is the one implementor.
pub trait Engine: std::fmt::Debug + Send + Sync + 'static {
    /// Compiles a module, or takes it from `cache`.
    fn compile(self: Arc<Self>, module: &[u8], cache: Option<&Path>) -> Result<Arc<dyn Compiled>>;

    /// Whether the host lets its users grant this word.
    fn is_grantable(&self, word: &str) -> bool;

    /// What the host itself grants to the plugin with this full name, in words for its users.
    fn host_grants(&self, plugin: &str) -> Vec<String>;
}

/// A host's settings.
pub trait HasEngine {
    /// What runs its modules, if anything does.
    fn engine(&self) -> Option<Arc<dyn Engine>>;
}

/// A module that is ready to run.
pub trait Compiled: Send + Sync {
    /// Makes an instance, with memory of its own.
    fn instantiate(self: Arc<Self>, launch: Launch) -> Result<Arc<dyn Object>>;
}

type MakeRequest = dyn Fn(&dyn Fn(&ServiceId) -> bool) -> Payload + Send + Sync;

/// All that it takes to make one instance.
#[allow(missing_debug_implementations, reason = "it is mostly closures")]
pub struct Launch {
    /// The plugin.
    pub spec: Spec,
    /// What its methods are called in.
    pub format: Format,
    /// Whether it takes handles and streams.
    pub takes_handles: bool,
    /// Makes the request for the instance, with the services that the closure lets through.
    pub request: Box<MakeRequest>,
    /// The host's limits.
    pub limits: Limits,
    /// How long a call may take, if the host has said.
    pub call_timeout: Option<Duration>,
    /// How long a module has to act on a cancellation.
    pub grace: Duration,
    /// Where the host's own messages about it go.
    pub context: Context,
    /// Where its messages go.
    pub log: Box<dyn Fn(&Log) + Send + Sync>,
    /// Takes each line that it prints, if the host has a sink for those.
    #[allow(clippy::type_complexity, reason = "it is a plain closure")]
    pub stderr: Option<Box<dyn Fn(&str) + Send + Sync>>,
    /// What it wants, and the user has granted.
    pub granted: Vec<String>,
    /// What those words refer to.
    pub places: Places,
}

/// The folders that a grant may open, and those that none does.
#[derive(Clone, Debug, Default)]
pub struct Places {
    /// The project round the current folder.
    pub project: Option<PathBuf>,
    /// The project's declarations and its lock.
    pub project_files: Vec<PathBuf>,
    /// The host's home.
    pub home: Option<PathBuf>,
    /// The module's own folder, within the home.
    pub data: Option<PathBuf>,
}
