//! The tokio runtime that code expects round it, when it runs on one of our threads.
//!
//! Without the feature `tokio`, and in a WebAssembly module, all of this does nothing.

#[cfg(all(feature = "tokio", not(target_family = "wasm")))]
use std::sync::OnceLock;

use plugin_core_wire::Result;
#[cfg(all(feature = "tokio", not(target_family = "wasm")))]
use tokio::runtime::{Builder, Handle, Runtime};

/// The runtime of an exported plugin.
#[cfg(all(feature = "tokio", not(target_family = "wasm")))]
static OWN: OnceLock<std::io::Result<Runtime>> = OnceLock::new();

/// A tokio runtime, or none.
#[derive(Clone, Debug, Default)]
pub struct Reactor(#[cfg(all(feature = "tokio", not(target_family = "wasm")))] Option<Handle>);

#[cfg(all(feature = "tokio", not(target_family = "wasm")))]
impl Reactor {
    /// The one that this thread is in, or else the exported plugin's own.
    pub fn current() -> Self {
        let own = || Some(OWN.get()?.as_ref().ok()?.handle().clone());
        Self(Handle::try_current().ok().or_else(own))
    }

    /// The exported plugin's own, which starts at the first call of this.
    pub fn own() -> Result<Self> {
        match OWN.get_or_init(|| Builder::new_multi_thread().enable_all().build()) {
            Ok(runtime) => Ok(Self(Some(runtime.handle().clone()))),
            Err(error) => {
                Err(plugin_core_wire::Failure::of(error).at("can't start a tokio runtime"))
            }
        }
    }

    /// This one, or if it is none, the [current](Self::current) one.
    #[must_use]
    pub fn or_current(&self) -> Self {
        if self.0.is_some() { self.clone() } else { Self::current() }
    }

    /// Runs `work` where tokio's timers, sockets and `spawn` can find the runtime.
    #[inline]
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        let _entered = self.0.as_ref().map(Handle::enter);
        work()
    }
}

#[cfg(any(not(feature = "tokio"), target_family = "wasm"))]
#[allow(missing_docs, reason = "they do nothing, and are described above")]
impl Reactor {
    pub fn current() -> Self {
        Self()
    }

    pub fn own() -> Result<Self> {
        Ok(Self())
    }

    #[must_use]
    pub fn or_current(&self) -> Self {
        Self()
    }

    #[inline]
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        work()
    }
}
