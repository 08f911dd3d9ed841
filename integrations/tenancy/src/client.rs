//! A client that acts for one tenant.

use std::fmt;
use std::sync::Arc;

use http::Request;
use kube::api::{
    DeleteParams, GetParams, ListParams, ObjectList, Patch, PatchParams, PostParams, Preconditions,
};
use kube::core::{ClusterResourceScope, NamespaceResourceScope};
use kube::{Resource, ResourceExt};
use plugin_core::{Error, Result};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::object::{Address, Ownership, is_binding};
use crate::path::is_segment;
use crate::run::Run;
use crate::{Object, code};

/// Reads and writes one tenant's objects, and no other's.
///
/// A write takes the version of the object that the caller holds. The client checks that this version
/// is the tenant's, and sends its `resourceVersion`, so the API server refuses the write if the
/// object was relabelled in between.
///
/// # Errors
/// Each error has one of the [`code`]s.
#[derive(Clone)]
pub struct Client {
    run: Arc<Run>,
    takes_unlabelled: bool,
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("tenant", &self.run.name()).finish_non_exhaustive()
    }
}

pub(crate) type Built = Result<Request<Vec<u8>>, kube::core::request::Error>;

impl Client {
    pub(crate) fn new(run: Arc<Run>) -> Self {
        Self { run, takes_unlabelled: false }
    }

    /// Also reads and changes objects that have no tenant's label, as a supervisor does. It may give
    /// such an object its own tenant's label.
    #[must_use]
    pub fn unlabelled(self) -> Self {
        Self { takes_unlabelled: true, ..self }
    }

    /// Reads a cluster-scoped object from the API server.
    pub async fn get<K>(&self, name: &str) -> Result<K>
    where
        K: Object + Resource<Scope = ClusterResourceScope>,
    {
        self.read(&Address::new(None, name)).await
    }

    /// Reads a namespaced object from the API server.
    pub async fn get_in<K>(&self, namespace: &str, name: &str) -> Result<K>
    where
        K: Object + Resource<Scope = NamespaceResourceScope>,
    {
        self.read(&Address::new(Some(namespace), name)).await
    }

    /// Lists the tenant's objects in all namespaces. The API server goes through every tenant's to
    /// answer, so prefer a [view](crate::Tenant::view).
    pub async fn list<K: Object>(&self) -> Result<Vec<K>> {
        let (name, all) = (self.run.name(), ListParams::default);
        let selections = match self.ownership::<K>() {
            Ownership::Name => vec![all().fields(&format!("metadata.name={name}"))],
            Ownership::Label(label) => {
                let unlabelled = self.takes_unlabelled.then(|| all().labels(&format!("!{label}")));
                [all().labels(&format!("{label}={name}"))].into_iter().chain(unlabelled).collect()
            }
        };
        let mut objects = Vec::new();
        for params in selections {
            let list = self.send::<K, ObjectList<K>>(None, |kind| kind.list(&params)).await;
            let context = || format!("can't list {}", K::plural(&()));
            objects.extend(list.map_err(|error| error.context(context()))?);
        }
        Ok(objects)
    }

    /// Creates an object, with the tenant's label.
    pub async fn create<K: Object>(&self, object: &K) -> Result<K> {
        let create = async {
            if is_binding(&K::group(&()), &K::plural(&())) {
                return Err(self.foreign("it could change another tenant's Pod".into()));
            }
            let mut object = object.clone();
            self.keep_label(&mut object, Some(self.run.name()))?;
            let (body, params) = (encode(&object)?, self.post_params());
            self.send::<K, K>(object.meta().namespace.as_deref(), |kind| kind.create(&params, body))
                .await
        };
        create.await.map_err(during("create", object))
    }

    /// Replaces an object with an edited copy of it. Fields that `K` does not know are lost.
    pub async fn replace<K: Object>(&self, object: &K) -> Result<K> {
        let replace = async {
            let (address, owner) = self.check(object).await?;
            let mut object = object.clone();
            self.keep_label(&mut object, owner)?;
            let (body, params) = (encode(&object)?, self.post_params());
            let namespace = address.namespace.as_deref();
            self.send::<K, K>(namespace, |kind| kind.replace(&address.name, &params, body)).await
        };
        replace.await.map_err(during("replace", object))
    }

    /// Changes an object with a JSON merge patch.
    pub async fn patch<K: Object>(&self, object: &K, patch: impl Serialize) -> Result<K> {
        self.merge(object, None, serde_json::to_value(patch)).await.map_err(during("patch", object))
    }

    /// Changes an object's status with a JSON merge patch, as in `{"status": {…}}`.
    pub async fn patch_status<K: Object>(&self, object: &K, patch: impl Serialize) -> Result<K> {
        let patched = self.merge(object, Some("status"), serde_json::to_value(patch)).await;
        patched.map_err(during("patch the status of", object))
    }

    /// Deletes an object.
    pub async fn delete<K: Object>(&self, object: &K) -> Result<()> {
        let delete = async {
            let (address, _) = self.check(object).await?;
            let version = Preconditions { resource_version: object.resource_version(), uid: None };
            let params = DeleteParams::background().preconditions(version);
            let namespace = address.namespace.as_deref();
            self.send::<K, IgnoredAny>(namespace, |kind| kind.delete(&address.name, &params)).await
        };
        delete.await.map(drop).map_err(during("delete", object))
    }

    async fn merge<K: Object>(
        &self,
        object: &K,
        subresource: Option<&str>,
        patch: serde_json::Result<Value>,
    ) -> Result<K> {
        let mut patch = patch.map_err(invalid)?;
        if !keeps_owner(&patch, self.label(), self.run.name()) {
            let why = format!("the patch would change its label `{}`", self.label());
            return Err(self.foreign(why));
        }
        let (Address { namespace, name }, _) = self.check(object).await?;
        patch["metadata"]["resourceVersion"] = object.resource_version().into();
        let params = PatchParams { field_manager: self.field_manager(), ..PatchParams::default() };
        let patch = Patch::Merge(patch);
        self.send::<K, K>(namespace.as_deref(), |kind| match subresource {
            Some(part) => kind.patch_subresource(part, &name, &params, &patch),
            None => kind.patch(&name, &params, &patch),
        })
        .await
    }

    /// Makes sure that this version of the object is the tenant's, and gives its owner. The caller
    /// may have edited its copy, so the label is read from the cache or the API server.
    async fn check<K: Object>(&self, object: &K) -> Result<(Address, Option<&str>)> {
        let (address, version) = (Address::of(object), &object.meta().resource_version);
        if version.as_deref().is_none_or(str::is_empty) {
            return Err(invalid("it has no resourceVersion; pass one from a view or from `get`"));
        }
        let cached = self.run.term.caches.peek::<K>(&address);
        let real = match cached.filter(|cached| cached.meta().resource_version == *version) {
            Some(cached) => cached,
            None => Arc::new(self.fetch::<K>(&address).await?),
        };
        if !self.may_have(&*real) {
            Err(self.foreign(format!("it does not belong to the tenant `{}`", self.run.name())))
        } else if real.meta().resource_version != *version {
            Err(Error::coded(code::CONFLICT, "it has changed since it was read"))
        } else {
            Ok((address, self.ownership::<K>().owner(&*real).map(|_| self.run.name())))
        }
    }

    /// Gives the object the label of `owner`, and refuses one that names another tenant.
    fn keep_label<K: Object>(&self, object: &mut K, owner: Option<&str>) -> Result<()> {
        let ownership = self.ownership::<K>();
        if let Some(other) = ownership.owner(object).filter(|name| *name != self.run.name()) {
            return Err(self.foreign(format!("it would belong to the tenant `{other}`")));
        }
        if let (Ownership::Label(label), Some(owner)) = (ownership, owner) {
            object.labels_mut().insert(label.to_string(), owner.into());
        }
        Ok(())
    }

    async fn read<K: Object>(&self, address: &Address) -> Result<K> {
        let what = || format!("{} `{address}`", K::kind(&()));
        match self.fetch::<K>(address).await {
            Ok(object) if self.may_have(&object) => Ok(object),
            Err(error) if error.code() != Some(code::NOT_FOUND) => {
                Err(error.context(format!("can't get {}", what())))
            }
            _ => {
                let message = format!("the tenant `{}` has no {}", self.run.name(), what());
                Err(Error::coded(code::NOT_FOUND, message))
            }
        }
    }

    async fn fetch<K: Object>(&self, address: &Address) -> Result<K> {
        segment(&address.name)?;
        let namespace = address.namespace.as_deref();
        self.send::<K, K>(namespace, |kind| kind.get(&address.name, &GetParams::default())).await
    }

    async fn send<K: Object, T: DeserializeOwned>(
        &self,
        namespace: Option<&str>,
        build: impl FnOnce(kube::core::Request) -> Built,
    ) -> Result<T> {
        namespace.map(segment).transpose()?;
        let kind = kube::core::Request::new(K::url_path(&(), namespace));
        self.run.send(build(kind).map_err(invalid)?).await
    }

    fn ownership<K: Object>(&self) -> Ownership {
        self.run.term.settings.ownership::<K>()
    }

    fn may_have<K: Object>(&self, object: &K) -> bool {
        self.ownership::<K>()
            .owner(object)
            .map_or(self.takes_unlabelled, |name| name == self.run.name())
    }

    fn foreign(&self, why: String) -> Error {
        self.run.term.for_controllers.refuse(code::FOREIGN, why)
    }

    fn label(&self) -> &str {
        &self.run.term.settings.label
    }

    fn field_manager(&self) -> Option<String> {
        Some(self.run.term.settings.name.clone())
    }

    fn post_params(&self) -> PostParams {
        PostParams { field_manager: self.field_manager(), ..PostParams::default() }
    }
}

/// Whether a merge patch leaves the label alone, or sets it to `tenant`. Anything but an object on
/// the way to it would replace all that is below.
pub(crate) fn keeps_owner(patch: &Value, label: &str, tenant: &str) -> bool {
    let mut value = patch;
    for key in ["metadata", "labels", label] {
        match value.as_object().map(|fields| fields.get(key)) {
            Some(Some(inner)) => value = inner,
            Some(None) => return true,
            None => return false,
        }
    }
    value == tenant
}

fn segment(name: &str) -> Result<()> {
    if !is_segment(name) {
        return Err(invalid(format!("{name:?} is not a name")));
    }
    Ok(())
}

fn encode(object: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(object).map_err(invalid)
}

fn invalid(why: impl fmt::Display) -> Error {
    Error::coded(code::INVALID, why)
}

fn during<'a, K: Object>(verb: &'a str, object: &'a K) -> impl FnOnce(Error) -> Error + 'a {
    move |error| error.context(format!("can't {verb} {} `{}`", K::kind(&()), Address::of(object)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_patch_changes_the_owner() {
        let labels = |labels| json!({"metadata": {"labels": labels}});
        for (patch, is_kept) in [
            (json!({"spec": {"x": null}}), true),
            (labels(json!({"other": null})), true),
            (labels(json!({"t": "a"})), true),
            (labels(json!({"t": "b"})), false),
            (labels(json!({"t": null})), false),
            (labels(json!(null)), false),
            (labels(json!([])), false),
            (json!({"metadata": null}), false),
            (json!([{"op": "remove", "path": "/metadata/labels"}]), false),
            (json!(null), false),
        ] {
            assert_eq!(keeps_owner(&patch, "t", "a"), is_kept, "{patch}");
        }
    }

    #[test]
    fn a_name_is_one_segment() {
        assert!(segment("system:node.a-1").is_ok());
        for name in ["", ".", "..", "a/status", "a?watch=1", "a%2Fb", "a#"] {
            assert!(segment(name).is_err(), "{name}");
        }
    }
}
