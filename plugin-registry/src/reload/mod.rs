//! A plugin that follows its file.
//!
//! A thread looks at the plugin's files and folders ten times a second. Once a change has settled, it builds the
//! registry again, loads what the key now picks from a private copy, and swaps that in. Callers only ever read
//! the current instance, so they never wait for a load.

#[cfg(target_os = "linux")]
mod abi;
mod snapshot;
mod tracker;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};
use std::time::Duration;
use std::{fmt, thread};

use plugin_core::{Error, Instance, Interface, Result, code};
use plugin_core_runtime::{Reactor, guard, lock};
use serde::Serialize;
use serde_json::value::to_raw_value;

use self::tracker::Tracker;
use crate::builder::Builder;

/// The time between two looks at the files. A change counts as settled when a second look finds it the same.
const INTERVAL: Duration = Duration::from_millis(100);

/// A plugin that is loaded again when its library or executable is rebuilt, upgraded or rolled back.
///
/// Clones share one instance. The files are watched until the last clone is dropped.
///
/// ```no_run
/// # #[plugin_core::interface(kind = "Greeter", version = "1.0.0")]
/// # pub trait Greeter { fn greet(&self) -> plugin_core::Result<String>; }
/// # fn main() -> plugin_core::Result<()> {
/// let builder = plugin_registry::Registry::builder("myapp").dir("plugins");
/// let greeter = builder.reloading::<dyn Greeter>("english")?;
/// loop {
///     println!("{}", greeter.current().greet()?);
/// #   std::thread::sleep(std::time::Duration::from_secs(1));
/// }
/// # }
/// ```
pub struct Reloading<T: ?Sized>(Arc<Shared<T>>);

struct Shared<T: ?Sized> {
    current: RwLock<Instance<T>>,
    reloads: AtomicU64,
    tracker: Mutex<Tracker>,
    /// Dropping it ends the thread.
    _running: Sender<()>,
}

/// # Reloading
impl Builder {
    /// Loads the plugin that `key` picks, and keeps it up to date. A file that is half written or broken is
    /// logged, and the old code goes on.
    ///
    /// A library is never unloaded, so each reload of one costs memory for good.
    ///
    /// # Errors
    /// As [`Registry::load`](crate::Registry::load).
    pub fn reloading<T: Interface + ?Sized>(&self, key: &str) -> Result<Reloading<T>> {
        self.reloading_with(key, &())
    }

    /// As [`reloading`](Self::reloading), with a configuration for each new instance.
    ///
    /// # Errors
    /// As [`Registry::load`](crate::Registry::load).
    pub fn reloading_with<T: Interface + ?Sized>(
        &self,
        key: &str,
        config: &(impl Serialize + ?Sized),
    ) -> Result<Reloading<T>> {
        let config = to_raw_value(config).map_err(|error| Error::coded(code::CONFIG, error))?;
        let ((tracker, first), (running, stopped)) =
            (Tracker::start(self.clone(), key, config)?, mpsc::channel());
        let shared = Arc::new(Shared {
            current: RwLock::new(first),
            reloads: AtomicU64::new(0),
            tracker: Mutex::new(tracker),
            _running: running,
        });
        // New instances are made inside the async runtime that the first was made in.
        let (watched, reactor) = (Arc::downgrade(&shared), Reactor::current());
        thread::Builder::new()
            .name("plugin-reload".into())
            .spawn(move || reactor.enter(|| watch(&watched, &stopped)))?;
        Ok(Reloading(shared))
    }
}

fn watch<T: Interface + ?Sized>(shared: &Weak<Shared<T>>, stopped: &Receiver<()>) {
    while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout)
        && let Some(shared) = shared.upgrade()
    {
        // The host's own sources and log run here, and a panic in one must not end the watching.
        let _ = guard("the host", || {
            let is_due = lock(&shared.tracker).has_settled_change();
            if is_due && let Err(error) = shared.refresh() {
                lock(&shared.tracker).report(&error);
            }
            Ok(())
        });
    }
}

impl<T: Interface + ?Sized> Shared<T> {
    fn refresh(&self) -> Result<bool> {
        let mut tracker = lock(&self.tracker);
        let Some(new) = tracker.reload()? else { return Ok(false) };
        let old = std::mem::replace(
            &mut *self.current.write().unwrap_or_else(PoisonError::into_inner),
            new,
        );
        self.reloads.fetch_add(1, Ordering::SeqCst);
        drop(tracker);
        // The old process may take its whole grace period to end, and the next reload must not wait for that.
        let _ = thread::Builder::new().name("plugin-retire".into()).spawn(move || drop(old));
        Ok(true)
    }
}

impl<T: Interface + ?Sized> Reloading<T> {
    /// The instance from the newest file that loads. It keeps running that code for as long as it is held, so ask
    /// again for each piece of work.
    #[inline]
    pub fn current(&self) -> Instance<T> {
        self.0.current.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// How many times the instance has been replaced.
    pub fn reloads(&self) -> u64 {
        self.0.reloads.load(Ordering::SeqCst)
    }

    /// Looks at the files now, for a host that knows when they have changed. Returns whether it reloaded.
    ///
    /// # Errors
    /// If the new file can't be loaded. The old code then goes on.
    pub fn refresh(&self) -> Result<bool> {
        self.0.refresh()
    }
}

impl<T: ?Sized> Clone for Reloading<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: Interface + ?Sized> fmt::Debug for Reloading<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reloading").field(&self.current()).finish()
    }
}
