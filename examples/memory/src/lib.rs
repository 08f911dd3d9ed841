//! An `ObjectStore` in memory. This crate has no delivery line, so that any final crate can add one.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use object_store::ObjectStore;
use plugin_core::{Configure, Context, Error, Level, Result};

/// The plugin.
#[derive(Debug, plugin_core::Plugin)]
#[plugin(name = "example.io/memory", configure)]
pub struct Memory {
    capacity: usize,
    objects: Mutex<BTreeMap<String, Vec<u8>>>,
}

/// What a host may pass to `load_with`.
#[derive(Debug, serde::Deserialize)]
pub struct Settings {
    /// The most objects that it holds.
    capacity: Option<usize>,
}

impl Configure for Memory {
    type Config = Settings;

    fn configure(settings: Settings, context: &Context) -> Result<Self> {
        if settings.capacity == Some(0) {
            return Err(Error::coded("bad-capacity", "the capacity must be at least 1"));
        }
        context.log(Level::Info, format_args!("ready for {}", context.host_name()));
        Ok(Self { capacity: settings.capacity.unwrap_or(usize::MAX), objects: Mutex::default() })
    }
}

impl Memory {
    fn objects(&self) -> MutexGuard<'_, BTreeMap<String, Vec<u8>>> {
        self.objects.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ObjectStore for Memory {
    fn put(&self, key: &str, body: &[u8]) -> Result<()> {
        let mut objects = self.objects();
        if objects.len() >= self.capacity && !objects.contains_key(key) {
            let cause = Error::coded("full", format!("the capacity is {}", self.capacity));
            return Err(cause.context(format!("can't store {key}")));
        }
        objects.insert(key.into(), body.into());
        Ok(())
    }

    fn get(&self, key: &str) -> Result<Vec<u8>> {
        let body = self.objects().get(key).cloned();
        body.ok_or_else(|| Error::coded("not-found", format!("no object {key}")))
    }

    fn list(&self, prefix: &str) -> Result<Vec<String>> {
        Ok(self.objects().keys().filter(|key| key.starts_with(prefix)).cloned().collect())
    }
}
