//! The interface that `myapp` and its plugins share.

use plugin_core::Result;

/// Keeps bytes under keys.
#[plugin_core::interface(kind = "ObjectStore", version = "1.0.0", schema)]
pub trait ObjectStore {
    /// Stores `body` under `key`, in place of what was there.
    fn put(&self, key: &str, body: &[u8]) -> Result<()>;

    /// The body under `key`. The error for an absent key has the code `not-found`.
    fn get(&self, key: &str) -> Result<Vec<u8>>;

    /// The keys that start with `prefix`, in the order of their UTF-8 bytes.
    fn list(&self, prefix: &str) -> Result<Vec<String>>;
}
