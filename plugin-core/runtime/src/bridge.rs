//! How the crates that deliver plugins get from `plugin-core`'s types to [`Object`]s, and back.
//!
//! The public types implement these traits, so that they need no public methods for it.

use std::sync::Arc;

use plugin_core_wire::Result;
use plugin_core_wire::setup::ServiceId;

use crate::object::{Object, Ref};

/// A typed value that can be called through bytes: a `Handle`, or a boxed `Transport`.
pub trait IntoObject {
    /// The value with its types erased.
    fn into_object(self) -> Arc<dyn Object>;
}

/// A typed front to an object: an `Instance`, or a boxed `Transport`.
pub trait FromObject<Details>: Sized {
    /// Fails if the object can't be called as this type.
    fn from_object(object: Arc<dyn Object>, details: Details) -> Result<Self>;
}

/// A built-in's record.
pub trait Construct<Context> {
    /// Makes an instance. `config` is JSON.
    fn construct(&self, config: &str, context: &Context) -> Result<Arc<dyn Object>>;
}

/// A plugin's `Context`.
pub trait Services {
    /// What the host provides, as a request for an instance has it.
    fn services(&self) -> (Vec<ServiceId>, Vec<Ref>);
}

/// A registry's entry.
pub trait Open {
    /// Makes an instance that can be given handles and streams without their types.
    fn open_object(&self, config: &serde_json::Value) -> Result<Arc<dyn Object>>;
}
