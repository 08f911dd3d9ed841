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

/// What only a registry asks of a `Manifest`.
pub trait ManifestDetails: Sized {
    /// Why a manifest can't be read.
    type Error;

    /// Reads the contents of a manifest section, which has at most `nesting` levels.
    fn parse_with_nesting(section: &[u8], nesting: usize) -> Result<Self, Self::Error>;

    /// Reads a manifest that is parsed already, and has at most `nesting` levels.
    fn from_value(document: &serde_json::Value, nesting: usize) -> Result<Self, Self::Error>;

    /// Whether the file was built with `panic = "abort"`.
    fn aborts_on_panic(&self) -> bool;

    /// Whether it says that a plugin is built in, which is never believed.
    fn claims_builtin(&self) -> bool;

    /// Whether the process can tie its own life to the host's.
    fn binds_itself(&self) -> bool;

    /// Whether the process answers one call at a time, if it says.
    fn is_serial(&self) -> Option<bool>;

    /// Whether its `features` list this one, such as `handles`.
    fn has_feature(&self, name: &str) -> bool;
}
