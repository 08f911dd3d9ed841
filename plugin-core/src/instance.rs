use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use plugin_core_runtime::Object;
use plugin_core_runtime::bridge::FromObject;
use plugin_core_wire::{Failure, code};

use crate::interface::Interface;
use crate::metadata::PluginInfo;
use crate::spec::Spec;
use crate::typed;

/// A loaded plugin. It dereferences to the interface, whatever the delivery.
///
/// Clones share one instance, which is dropped with the last of them. It may outlive its registry.
pub struct Instance<T: ?Sized> {
    object: Arc<T>,
    info: Arc<PluginInfo>,
}

impl<T: ?Sized> Instance<T> {
    /// Which plugin this is. Call it as `Instance::info(&store)`: a method would hide the
    /// interface's own.
    pub fn info(this: &Self) -> &PluginInfo {
        &this.info
    }

    /// The plugin, for the `&mut self` methods of a `local` interface; `None` while it has clones.
    pub fn get_mut(this: &mut Self) -> Option<&mut T> {
        Arc::get_mut(&mut this.object)
    }

    pub(crate) fn into_object(this: Self) -> Arc<T> {
        this.object
    }
}

impl<T: Interface + ?Sized> FromObject<(&Spec, PluginInfo)> for Instance<T> {
    fn from_object(
        object: Arc<dyn Object>,
        (spec, info): (&Spec, PluginInfo),
    ) -> Result<Self, Failure> {
        // A built-in needs a proxy only if it was compiled against another version of the interface's crate.
        let object = typed::downcast(&*object)
            .or_else(|| typed::proxy(object, format!("`{}`", spec.name()), spec.methods()));
        let message =
            || format!("the {} interface is `local`, so only a built-in can have it", T::KIND);
        Ok(Self {
            object: object.ok_or_else(|| Failure::coded(code::INCOMPATIBLE, message()))?,
            info: Arc::new(info),
        })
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
