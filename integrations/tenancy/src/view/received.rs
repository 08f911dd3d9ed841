//! An object as a watch receives it, which may not fit its Rust type.

use std::borrow::Cow;

use kube::Resource;
use kube::core::{DeserializeGuard, DynamicResourceScope, ObjectMeta};
use plugin_core::Printable;
use serde::Deserialize;

use crate::Object;
use crate::object::Address;

/// kube's `DeserializeGuard` with two additions. It asks for metadata alone if `K` does, and it can be
/// watched in one namespace by code that does not know the scope of `K`.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent, bound = "K: Object")]
pub(super) struct Received<K>(pub(super) DeserializeGuard<K>);

impl<K: Object> Received<K> {
    /// One tenant's malformed object must not fail the list for all, so it is logged and left out.
    pub(super) fn readable(self) -> Option<K> {
        let (address, kind) = (Address::of(&self), K::kind(&()));
        let warn =
            |error: &_| tracing::warn!("no view has {kind} `{address}`: {}", Printable(error));
        self.0.0.inspect_err(warn).ok()
    }
}

impl<K: Object> Resource for Received<K> {
    type DynamicType = ();
    type Scope = DynamicResourceScope;

    fn metadata_api() -> bool {
        K::metadata_api()
    }

    fn kind(of: &()) -> Cow<'_, str> {
        K::kind(of)
    }

    fn group(of: &()) -> Cow<'_, str> {
        K::group(of)
    }

    fn version(of: &()) -> Cow<'_, str> {
        K::version(of)
    }

    fn plural(of: &()) -> Cow<'_, str> {
        K::plural(of)
    }

    fn meta(&self) -> &ObjectMeta {
        self.0.meta()
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        self.0.meta_mut()
    }
}
