//! What a registry's entries share.

use std::io::Write;
use std::process::Command;
use std::sync::Arc;

use plugin_core::{Context, Delivery, Level, Problem};
use plugin_registry_input::Message;

use crate::host_settings::HostSettings;
use crate::limits::Limits;

pub(crate) type Log = dyn Fn(&str, Level, &str) + Send + Sync;
pub(crate) type Stderr = dyn Fn(&str, &str) + Send + Sync;
pub(crate) type Prepare = dyn Fn(&str, &mut Command) + Send + Sync;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) public: HostSettings,
    /// The host's name, version and services. Each plugin gets a copy with a log of its own.
    pub(crate) context: Context,
    pub(crate) allow_abort: bool,
    /// For reading the manifest of a build that will be loaded on another machine.
    pub(crate) any_platform: bool,
    pub(crate) refuse_writable: bool,
    pub(crate) share_terminal: bool,
    pub(crate) sandboxed_only: bool,
    /// Each adds one of the host's services to a schema.
    pub(crate) services: Vec<fn(plugin_core::InterfaceSchema) -> plugin_core::InterfaceSchema>,
    /// The most processes for a plugin that answers one call at a time.
    pub(crate) processes: usize,
    pub(crate) log: Option<Arc<Log>>,
    pub(crate) stderr: Option<Arc<Stderr>>,
    pub(crate) prepare: Vec<Arc<Prepare>>,
}

impl Settings {
    pub(crate) fn new(host: String) -> Self {
        let (allow_abort, any_platform, refuse_writable, share_terminal, log, stderr, prepare) =
            Default::default();
        let (context, public) = (Context::new(&host), HostSettings::new(host));
        Self {
            public,
            context,
            allow_abort,
            any_platform,
            refuse_writable,
            share_terminal,
            sandboxed_only: false,
            services: Vec::new(),
            processes: 1,
            log,
            stderr,
            prepare,
        }
    }

    pub(crate) fn host(&self) -> &str {
        &self.public.host
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.public.limits
    }

    /// The context of the plugin called `name`.
    pub(crate) fn context(&self, name: &str) -> Context {
        let (name, log) = (name.to_owned(), self.log.clone());
        self.context.clone().with_log(move |level, message| match &log {
            Some(log) => log(&name, level, message),
            // `eprintln!` would panic on a closed stderr.
            None if level <= Level::Warn => {
                let _ = writeln!(std::io::stderr(), "{level}: {name}: {}", Message(message));
            }
            None => {}
        })
    }

    /// Why this host runs no plugin of this delivery, if it does not.
    pub(crate) fn refusal(&self, delivery: Delivery) -> Option<Problem> {
        let cause = || format!("{} runs only built-ins and WebAssembly modules", self.host());
        let is_refused =
            self.sandboxed_only && !matches!(delivery, Delivery::Builtin | Delivery::Wasm);
        is_refused.then(|| Problem::new(cause(), "use a build of the plugin for wasm32-wasip1"))
    }

    pub(crate) fn prepare(&self, name: &str, command: &mut Command) {
        self.prepare.iter().for_each(|prepare| prepare(name, command));
    }
}
