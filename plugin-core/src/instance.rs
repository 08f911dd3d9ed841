use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::PluginInfo;

/// A loaded plugin. It dereferences to the interface, whatever the delivery.
///
/// Clones share one instance, which is dropped with the last of them. It may outlive its registry.
pub struct Instance<T: ?Sized> {
    object: Arc<T>,
    info: Arc<PluginInfo>,
}

impl<T: ?Sized> Instance<T> {
    // Not public API.
    #[doc(hidden)]
    pub fn __new(object: Arc<T>, info: PluginInfo) -> Self {
        Self { object, info: Arc::new(info) }
    }

    /// Which plugin this is. Call it as `Instance::info(&store)`: a method would hide the
    /// interface's own.
    pub fn info(this: &Self) -> &PluginInfo {
        &this.info
    }

    /// The plugin, for the `&mut self` methods of a `local` interface; `None` while it has clones.
    pub fn get_mut(this: &mut Self) -> Option<&mut T> {
        Arc::get_mut(&mut this.object)
    }
}

impl<T: ?Sized> Deref for Instance<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

impl<T: ?Sized> Clone for Instance<T> {
    fn clone(&self) -> Self {
        Self { object: Arc::clone(&self.object), info: Arc::clone(&self.info) }
    }
}

impl<T: ?Sized> fmt::Debug for Instance<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Instance").field(&self.info).finish()
    }
}
