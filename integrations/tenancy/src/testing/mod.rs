//! Unit tests for controllers, with no API server.
//!
//! A [`Cluster`] keeps objects in memory and answers the Kubernetes API's requests. Views, clients and
//! their rules are the same code as in production. Nothing here does I/O, so tests can pause tokio's clock.
//!
//! ```
//! use plugin_core::Result;
//! use plugin_tenancy::k8s_openapi::api::core::v1::Node;
//! use plugin_tenancy::kube::ResourceExt;
//! use plugin_tenancy::testing::{Cluster, object};
//! use plugin_tenancy::{CancelReason, Change, Controller, ProviderConfig, Tenant};
//! use serde_json::json;
//!
//! struct Greeter;
//!
//! impl Controller for Greeter {
//!     async fn run(&self, tenant: &Tenant) -> Result<()> {
//!         let mut nodes = tenant.view::<Node>().open().await?;
//!         while let Some(change) = nodes.next().await {
//!             if let Change::Added(node) = change {
//!                 tenant.client().patch(&*node, json!({"metadata": {"labels": {"greeted": "yes"}}})).await?;
//!             }
//!         }
//!         Ok(())
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<()> {
//! let cluster = Cluster::new();
//! let blue = cluster.tenant(&ProviderConfig::new("blue", Default::default()));
//! blue.add(&object::<Node>("own"));
//! cluster.add(&object::<Node>("other"));
//!
//! let running = blue.run(Greeter);
//! cluster.until(|| cluster.get::<Node>("own").unwrap().labels().contains_key("greeted")).await;
//! running.cancel(CancelReason::Shutdown).await?;
//! assert_eq!(cluster.take_writes(), ["patch nodes own"]);
//! # Ok(())
//! # }
//! ```
//!
//! # What it does not model
//!
//! - RBAC, admission, validation, defaults, discovery and garbage collection. Every kind and every
//!   namespace exists. Use [`Cluster::fail_next`] for a refusal.
//! - Subresources other than `status`, which every kind has here.
//! - Lists in patches. A strategic patch that has one is refused. Server-side apply replaces a list whole,
//!   and its field managers never conflict.
//! - Delays, pages and watches that expire. A watch gets each change at once.
//! - The manager. The test itself starts, cancels and cleans up a controller.

mod server;
mod store;
mod tenant;

use std::any::TypeId;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use kube::Resource;
use kube::api::ApiResource;
use kube::core::{ClusterResourceScope, NamespaceResourceScope};
use serde_json::{Value, json};

use self::server::{Fault, Server};
use self::store::Key;
pub use self::tenant::{Running, TestTenant};
use crate::Object;
use crate::settings::Settings;

/// An object that has only a name, given as `NAME` or `NAMESPACE/NAME`.
pub fn object<K: Object + Default>(address: &str) -> K {
    let (mut object, Key { namespace, name, .. }) = (K::default(), Key::at::<K>(address));
    (object.meta_mut().namespace, object.meta_mut().name) = (namespace, Some(name));
    object
}

/// An API server in memory. Clones share it. It must be used inside a tokio runtime.
///
/// Its methods act as the cluster's admin. An address is `NAME` or `NAMESPACE/NAME`.
///
/// # Panics
/// As an assertion does, if an object can't be added, changed or read as asked.
#[derive(Clone, Default)]
pub struct Cluster {
    server: Arc<Mutex<Server>>,
    label: Option<Arc<str>>,
    /// What controllers have failed with, to explain a condition that never holds.
    errors: Arc<Mutex<Vec<String>>>,
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").finish_non_exhaustive()
    }
}

impl Cluster {
    /// One with no objects.
    pub fn new() -> Self {
        Self::default()
    }

    /// The label that names an object's tenant, as in [`Manager::label`](crate::Manager::label).
    #[must_use]
    pub fn label(self, key: impl Into<String>) -> Self {
        Self { label: Some(key.into().into()), ..self }
    }

    /// Adds a tenant's resource, or replaces the one of that name. Call it again for a change of the spec.
    #[track_caller]
    pub fn tenant<T: Object + Resource<Scope = ClusterResourceScope>>(
        &self,
        resource: &T,
    ) -> TestTenant {
        let mut settings = Settings::new("test".into(), ApiResource::erase::<T>(&()));
        settings.label = self.label.clone().unwrap_or(settings.label);
        let stored = read(self.put(resource));
        TestTenant::new(self.clone(), settings, stored)
    }

    /// Adds an object as it is, status included, or replaces the one of that name. Returns what was stored.
    #[track_caller]
    pub fn add<K: Object>(&self, object: &K) -> K {
        read(self.put(object))
    }

    /// Changes an object, its status included.
    #[track_caller]
    pub fn edit<K: Object>(&self, address: &str, edit: impl FnOnce(&mut K)) -> K {
        let Some(mut object) = self.get::<K>(address) else {
            panic!("there is no {} `{address}`", K::kind(&()))
        };
        edit(&mut object);
        self.add(&object)
    }

    /// Deletes an object. One that has finalizers stays until they are gone.
    #[track_caller]
    pub fn delete<K: Object>(&self, address: &str) {
        let deleted = self.server().store.delete(&Key::at::<K>(address));
        assert!(deleted.is_some(), "there is no {} `{address}`", K::kind(&()));
    }

    /// Reads an object.
    #[track_caller]
    pub fn get<K: Object>(&self, address: &str) -> Option<K> {
        let found = self.server().store.get(&Key::at::<K>(address)).cloned();
        found.map(read)
    }

    /// Every object of a kind, by namespace and then name. [`Tenant::warn`](crate::Tenant::warn) writes
    /// an `events::v1::Event`.
    #[track_caller]
    pub fn list<K: Object>(&self) -> Vec<K> {
        let kind = Key::at::<K>("").kind;
        let all: Vec<_> =
            self.server().store.of_kind(&kind).map(|(_, object)| object.clone()).collect();
        all.into_iter().map(read).collect()
    }

    /// Takes the writes that clients have sent since the last call, failed ones too, as in
    /// `patch nodes/status n1` and `create secrets default/token`.
    pub fn take_writes(&self) -> Vec<String> {
        std::mem::take(&mut self.server().writes)
    }

    /// Answers the next request of this verb for this kind with an HTTP status, such as 403 or 500. The verbs
    /// are RBAC's: `get`, `list`, `watch`, `create`, `update`, `patch` and `delete`. Each call fails one request.
    #[track_caller]
    pub fn fail_next<K: Object>(&self, verb: &str, status: u16) {
        let verbs = ["get", "list", "watch", "create", "update", "patch", "delete"];
        assert!(verbs.contains(&verb), "{verb:?} is none of {verbs:?}");
        assert!((400..600).contains(&status), "{status} is not the status of a failure");
        self.server().faults.push(Fault { verb: verb.into(), kind: Key::at::<K>("").kind, status });
    }

    /// Lets controllers work until a condition holds.
    ///
    /// To check that nothing happens, pause tokio's clock and sleep instead: the clock then moves only
    /// when every task is waiting.
    ///
    /// # Panics
    /// If it does not hold within a minute on tokio's clock.
    pub async fn until(&self, mut condition: impl FnMut() -> bool) {
        let started = tokio::time::Instant::now();
        while !condition() {
            let waited = started.elapsed();
            assert!(
                waited.as_secs() < 60,
                "it did not happen in a minute; the controllers failed with {:?}, and the writes were {:?}",
                self.errors.lock().unwrap(),
                self.take_writes()
            );
            tokio::time::sleep((waited / 8).max(Duration::from_millis(1))).await;
        }
    }

    /// A kube client that is held to no tenant.
    pub fn client(&self) -> kube::Client {
        server::client(Arc::clone(&self.server))
    }

    #[track_caller]
    fn put<K: Object>(&self, object: &K) -> Value {
        let Some(name) = object.meta().name.clone() else {
            panic!("the {} has no name", K::kind(&()))
        };
        let key = Key { namespace: object.meta().namespace.clone(), ..Key::at::<K>(&name) };
        let is_namespaced = TypeId::of::<K::Scope>() == TypeId::of::<NamespaceResourceScope>();
        let needs = if is_namespaced { "needs a" } else { "can't have a" };
        assert!(
            is_namespaced == key.namespace.is_some(),
            "the {} `{name}` {needs} namespace",
            K::kind(&())
        );
        self.server().store.put(&key, json!(object))
    }

    fn server(&self) -> MutexGuard<'_, Server> {
        self.server.lock().unwrap()
    }
}

fn read<T: serde::de::DeserializeOwned>(object: Value) -> T {
    serde_json::from_value(object).expect("the object does not fit its Rust type")
}
