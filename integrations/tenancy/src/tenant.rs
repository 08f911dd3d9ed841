//! What a controller is given.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use kube::{Api, Resource};
use plugin_core::{Error, Result};
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use crate::lifecycle::Reason;
use crate::metrics::{Counter, Gauge, Histogram};
use crate::object::Address;
use crate::run::Run;
use crate::{CancelReason, Client, Object, ViewBuilder, scoped};

/// A tenant, as one run of one [`Controller`](crate::Controller) sees it. Clones are cheap.
#[derive(Clone)]
pub struct Tenant(pub(crate) Arc<Run>);

impl fmt::Debug for Tenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tenant").field("name", &self.name()).field("uid", &self.uid()).finish()
    }
}

impl Tenant {
    /// The name of its resource, which is the value of the label on its objects.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// The UID of its resource. A tenant that reuses a name has another.
    pub fn uid(&self) -> &str {
        &self.0.tenant.uid
    }

    /// Its resource as it was when this run began. A change of the spec begins a new run.
    ///
    /// # Errors
    /// If the resource does not have the shape of `T`.
    pub fn config<T: DeserializeOwned>(&self) -> Result<T> {
        self.0.tenant.object.parse().map_err(|error| {
            Error::wrap(error).context(format!("can't read the tenant `{}`", self.name()))
        })
    }

    /// Starts a view of its objects of the kind `K`. For a view of
    /// [`PartialObjectMeta<K>`](kube::core::PartialObjectMeta), the API server sends only metadata.
    pub fn view<K: Object>(&self) -> ViewBuilder<K> {
        let Run { term, cancelled, reporter, .. } = &*self.0;
        let term = Arc::clone(term);
        let source = move |namespace: Option<&str>| term.caches.of::<K>(namespace);
        ViewBuilder::new(source, self.name(), cancelled.clone(), Arc::clone(reporter))
    }

    /// A client for its objects.
    pub fn client(&self) -> Client {
        Client::new(Arc::clone(&self.0))
    }

    /// A kube client that reaches only its objects, for code that is written for kube.
    ///
    /// Lists and watches are narrowed to the tenant, and new objects get its label. Another tenant's
    /// object is a 404 to a read, and a 403 to a write. So is any request that can't be held to a tenant,
    /// such as `exec` or `delete_collection`. Before a write the client reads the object's label, so
    /// RBAC must allow `get` too.
    ///
    /// Each watch is a request of its own. With many tenants, prefer [views](Self::view), which share one.
    pub fn kube_client(&self) -> kube::Client {
        scoped::client(Arc::clone(&self.0))
    }

    /// Its objects of the kind `K` in all namespaces, through a [`kube_client`](Self::kube_client).
    pub fn api<K: Resource<DynamicType = ()>>(&self) -> Api<K> {
        Api::all(self.kube_client())
    }

    /// Ends when the controller is to stop. Its client works until it has.
    pub fn cancelled(&self) -> impl Future<Output = ()> + Send + Sync + 'static + use<> {
        self.0.cancelled.clone().cancelled_owned()
    }

    /// Whether the controller is to stop. It checks the Lease by the clock, so ask just before work that no
    /// [`Client`] guards.
    pub fn is_cancelled(&self) -> bool {
        self.cancel_reason().is_some()
    }

    /// Why the controller is to stop, or nothing while it is to run on.
    pub fn cancel_reason(&self) -> Option<CancelReason> {
        self.0.cancel_reason()
    }

    /// Starts a task that is part of the controller: it has not stopped until the task has ended, and
    /// it fails if the task does. After a failure, what has not stopped in time is dropped.
    pub fn spawn(&self, task: impl Future<Output = Result<()>> + Send + 'static) {
        self.0.spawn(task);
    }

    /// Logs a warning, and records it as an Event of the tenant's resource. `reason` is one word in
    /// upper camel case. A repeat of the last warning is dropped.
    pub async fn warn(&self, reason: &str, message: &str) {
        self.0.warn(reason, message).await;
    }

    /// Runs one reconcile of the thing called `name`, and counts and times it for `/metrics`. If the
    /// reconciles of one name keep failing, the tenant's condition says so.
    ///
    /// # Errors
    /// That of `reconcile`.
    pub async fn observe<T, E: fmt::Display>(
        &self,
        name: &str,
        reconcile: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let (started, reporter) = (Instant::now(), &self.0.reporter);
        let result = reconcile.await;
        self.0.term.metrics().count_reconcile(
            &reporter.controller,
            started.elapsed(),
            result.is_ok(),
        );
        let what = format!("reconcile {name}");
        match &result {
            Ok(_) => reporter.succeeded(what),
            Err(error) => {
                reporter.failed(
                    what,
                    Reason::ReconcileFailed,
                    &format!("can't reconcile {name}: {error:#}"),
                );
            }
        }
        result
    }

    /// Wraps the reconcile function of a kube controller, so that each call is [observed](Self::observe).
    pub fn observed<K, C, F, T, E, R>(
        &self,
        mut reconcile: R,
    ) -> impl FnMut(Arc<K>, C) -> BoxFuture<'static, Result<T, E>> + use<K, C, F, T, E, R>
    where
        K: Resource,
        R: FnMut(Arc<K>, C) -> F,
        F: Future<Output = Result<T, E>> + Send + 'static,
        E: fmt::Display,
    {
        let tenant = self.clone();
        move |object, context| {
            let (tenant, name) = (tenant.clone(), format!("`{}`", Address::of(&*object)));
            let work = reconcile(object, context);
            Box::pin(async move { tenant.observe(&name, work).await })
        }
    }

    /// A counter of the controller's own, which `/metrics` shows as `NAME_total` with the labels `tenant`
    /// and `controller`. It keeps its value from run to run, and goes when the tenant does.
    ///
    /// # Errors
    /// If Prometheus would not take the name, or a metric of another type has it.
    pub fn counter(&self, name: &str, help: &str) -> Result<Counter> {
        self.0.term.metrics().custom.counter(self.0.for_metrics(), name, help)
    }

    /// A gauge of the controller's own.
    ///
    /// # Errors
    /// As for a [counter](Self::counter).
    pub fn gauge(&self, name: &str, help: &str) -> Result<Gauge> {
        self.0.term.metrics().custom.gauge(self.0.for_metrics(), name, help)
    }

    /// A histogram of the controller's own. `buckets` are upper bounds, in rising order.
    ///
    /// # Errors
    /// As for a [counter](Self::counter), or if the bounds don't rise.
    pub fn histogram(&self, name: &str, help: &str, buckets: &[f64]) -> Result<Histogram> {
        self.0.term.metrics().custom.histogram(self.0.for_metrics(), name, help, buckets)
    }
}
