use std::fmt;
use std::sync::Arc;

use kube::core::NamespaceResourceScope;
use kube::{Resource, ResourceExt};
use plugin_core::{Error, Result};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::View;
use super::cache::Owner;
use super::feed::Watched;
use crate::labels::is_dns_label;
use crate::reporter::Reporter;
use crate::{Object, code};

type Filter<K> = Box<dyn Fn(&K) -> bool + Send + Sync>;

/// Gives the cache of a namespace, or of all.
type Source<K> = Box<dyn Fn(Option<&str>) -> Arc<Watched<K>> + Send + Sync>;

/// Says what a [`View`] holds. It starts with the objects that have the tenant's label, and no call
/// lets another tenant's in.
#[must_use]
pub struct ViewBuilder<K> {
    source: Source<K>,
    namespace: Option<String>,
    pub(super) reporter: Arc<Reporter>,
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
    pub(crate) fn new(
        source: impl Fn(Option<&str>) -> Arc<Watched<K>> + Send + Sync + 'static,
        tenant: &str,
        cancel: CancellationToken,
        reporter: Arc<Reporter>,
    ) -> Self {
        let (source, owners) = (Box::new(source), vec![Some(tenant.into())]);
        Self { source, namespace: None, reporter, owners, filters: Vec::new(), cancel }
    }

    /// Only objects in this namespace. The API server sends no others, so RBAC for that namespace is enough.
    /// The views of one kind and namespace share a watch, which ends with the last of them.
    pub fn namespace(self, namespace: impl Into<String>) -> Self
    where
        K: Resource<Scope = NamespaceResourceScope>,
    {
        Self { namespace: Some(namespace.into()), ..self }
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
        if let Some(namespace) = self.namespace.as_ref().filter(|it| !is_dns_label(it)) {
            return Err(Error::coded(
                code::INVALID,
                format!("{namespace:?} is not the name of a namespace"),
            ));
        }
        let watched = (self.source)(self.namespace.as_deref());
        let mut listed = watched.cache.listed.subscribe();
        let listed = async { listed.wait_for(Option::is_some).await.ok()?.clone() };
        let cancelled = || Error::coded(code::FENCED, "it was cancelled");
        self.cancel.run_until_cancelled(listed).await.flatten().ok_or_else(cancelled)??;
        Ok(View::new(self, watched))
    }
}
