use std::fmt;
use std::sync::Arc;

use kube::ResourceExt;
use plugin_core::Result;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::View;
use super::cache::{Cache, Owner};
use crate::Object;

type Filter<K> = Box<dyn Fn(&K) -> bool + Send + Sync>;

/// Says what a [`View`] holds. It starts with the objects that have the tenant's label, and no call
/// lets another tenant's in.
#[must_use]
pub struct ViewBuilder<K> {
    pub(super) cache: Arc<Cache<K>>,
    pub(super) owners: Vec<Owner>,
    pub(super) filters: Vec<Filter<K>>,
    pub(super) cancel: CancellationToken,
}

impl<K> fmt::Debug for ViewBuilder<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ViewBuilder").field("owners", &self.owners).finish_non_exhaustive()
    }
}

impl<K: Object> ViewBuilder<K> {
    pub(crate) fn new(cache: Arc<Cache<K>>, tenant: &str, cancel: CancellationToken) -> Self {
        Self { cache, owners: vec![Some(tenant.into())], filters: Vec::new(), cancel }
    }

    /// Also holds the objects that have no tenant's label.
    pub fn unlabelled(mut self) -> Self {
        self.owners.truncate(1);
        self.owners.push(None);
        self
    }

    /// Only objects that have this label too.
    pub fn label(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        let (key, value) = (key.into(), value.into());
        self.filter(move |object| object.labels().get(&key) == Some(&value))
    }

    /// Only objects that have `value` at a path such as `spec.nodeName`. Any field will do, and an
    /// object that lacks it is left out.
    pub fn field(self, path: impl Into<String>, value: impl Serialize) -> Self {
        let (path, value) = (path.into(), serde_json::to_value(value).ok());
        self.filter(move |object| {
            let object = serde_json::to_value(object).unwrap_or_default();
            let found = path.split('.').try_fold(&object, |outer, key| outer.get(key));
            found.is_some() && found == value.as_ref()
        })
    }

    /// Only objects that pass. It runs in the view's reader, and is shown no other tenant's object.
    pub fn filter(mut self, passes: impl Fn(&K) -> bool + Send + Sync + 'static) -> Self {
        self.filters.push(Box::new(passes));
        self
    }

    /// Waits until the kind has been listed. If the controller is cancelled first, that is an error.
    ///
    /// # Errors
    /// If the kind can't be listed, as when RBAC forbids it or its CRD is missing.
    pub async fn open(self) -> Result<View<K>> {
        let mut listed = self.cache.listed.subscribe();
        let listed = async { listed.wait_for(Option::is_some).await.ok()?.clone() };
        let cancelled = || plugin_core::Error::coded(crate::code::FENCED, "it was cancelled");
        self.cancel.run_until_cancelled(listed).await.flatten().ok_or_else(cancelled)??;
        Ok(View::new(self))
    }
}
