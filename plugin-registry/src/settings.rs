//! What a registry's entries share.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use plugin_core::{Context, Level, Name, Printable, Spec};

use crate::entry::Loader;
use crate::{CommandStyle, Limits};

pub(crate) type Log = dyn Fn(&str, Level, &str) + Send + Sync;
pub(crate) type Stderr = dyn Fn(&str, &str) + Send + Sync;
pub(crate) type Prepare = dyn Fn(&str, &mut Command) + Send + Sync;
pub(crate) type Adapter = dyn Fn(Name, &Path) -> (Spec, Loader) + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) host: String,
    pub(crate) version: Option<String>,
    pub(crate) limits: Limits,
    pub(crate) style: CommandStyle,
    pub(crate) allow_abort: bool,
    /// For reading the manifest of a build that will be loaded on another machine.
    pub(crate) any_platform: bool,
    pub(crate) refuse_writable: bool,
    pub(crate) share_terminal: bool,
    pub(crate) adapter: Option<Arc<Adapter>>,
    pub(crate) log: Option<Arc<Log>>,
    pub(crate) stderr: Option<Arc<Stderr>>,
    pub(crate) prepare: Vec<Arc<Prepare>>,
}

impl Settings {
    /// The context of the plugin called `name`.
    pub(crate) fn context(&self, name: &str) -> Context {
        let (name, log) = (name.to_owned(), self.log.clone());
        let context = Context::new(&self.host).with_log(move |level, message| match &log {
            Some(log) => log(&name, level, message),
            // `eprintln!` would panic on a closed stderr.
            None if level <= Level::Warn => {
                let _ = writeln!(std::io::stderr(), "{level}: {name}: {:#}", Printable(message));
            }
            None => {}
        });
        match &self.version {
            Some(version) => context.with_host_version(version),
            None => context,
        }
    }

    pub(crate) fn prepare(&self, name: &str, command: &mut Command) {
        self.prepare.iter().for_each(|prepare| prepare(name, command));
    }
}

/// A number that no other instance in this process has had.
pub(crate) fn next_instance() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Every lock here guards plain data that a panic can't leave half changed.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
