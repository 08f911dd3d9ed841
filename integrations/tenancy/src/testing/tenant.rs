//! Running a controller for one tenant of a [`Cluster`].

use std::fmt;
use std::sync::Arc;

use kube::ResourceExt;
use kube::api::DynamicObject;
use plugin_core::Result;
use tokio_util::task::AbortOnDropHandle;

use super::Cluster;
use crate::gate::Gate;
use crate::json::{RawJson, snapshot};
use crate::lifecycle::{Call, Cancel, Failures, Operation, SnapshotRef};
use crate::replica::Replica;
use crate::run::Run;
use crate::settings::Settings;
use crate::term::Term;
use crate::{CancelReason, Controller, Object, Tenant};

/// A tenant of a [`Cluster`].
pub struct TestTenant {
    cluster: Cluster,
    replica: Arc<Replica>,
    resource: SnapshotRef<RawJson>,
}

impl fmt::Debug for TestTenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TestTenant").field(&self.resource.name).finish()
    }
}

impl TestTenant {
    pub(super) fn new(cluster: Cluster, settings: Settings, resource: DynamicObject) -> Self {
        let resource = Arc::new(snapshot(resource, &settings));
        Self { replica: Replica::new(settings, cluster.client()), cluster, resource }
    }

    /// Adds an object with this tenant's label, as [`Cluster::add`] does.
    #[track_caller]
    pub fn add<K: Object>(&self, object: &K) -> K {
        let mut object = object.clone();
        object
            .labels_mut()
            .insert(self.replica.settings.label.to_string(), self.resource.name.clone());
        self.cluster.add(&object)
    }

    /// A handle that is never cancelled, for calling a reconcile function or a client directly.
    pub fn handle(&self) -> Tenant {
        self.prepare(Operation::Run).0
    }

    /// Starts a controller's `run` in a task.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn run(&self, controller: impl Controller + 'static) -> Running {
        self.run_function(|tenant| async move { controller.run(&tenant).await })
    }

    /// Starts a controller that is written for [`Manager::function`](crate::Manager::function).
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn run_function<F>(&self, run: impl FnOnce(Tenant) -> F) -> Running
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (tenant, cancel, gate) = self.prepare(Operation::Run);
        let work = run(tenant.clone());
        let errors = Arc::clone(&self.cluster.errors);
        let note = move |error: &_| errors.lock().unwrap().push(format!("{error:#}"));
        let task = tokio::spawn(async { complete(tenant, work).await.inspect_err(note) });
        Running { task: AbortOnDropHandle::new(task), cancel, gate }
    }

    /// Calls a controller's `cleanup` once, and waits for it and its tasks.
    ///
    /// # Errors
    /// The controller's error or panic.
    pub async fn cleanup(&self, controller: impl Controller) -> Result<()> {
        let (tenant, ..) = self.prepare(Operation::Clean);
        complete(tenant.clone(), async { controller.cleanup(&tenant).await }).await
    }

    /// What the manager's `/metrics` would show.
    pub fn metrics(&self) -> String {
        self.replica.metrics.encode()
    }

    fn prepare(&self, operation: Operation) -> (Tenant, Cancel, Arc<Gate>) {
        let (cancel, gate, tenant) =
            (Cancel::default(), Arc::default(), Arc::clone(&self.resource));
        let failures = Arc::new(Failures::new(self.replica.settings.timing));
        let call = Call { operation, controller: 0, tenant, cancel: cancel.clone(), failures };
        let run = Run::new(Term::new(&self.replica, &gate), "test", call)
            .expect("it impersonates nobody");
        (Tenant(run), cancel, gate)
    }
}

async fn complete(Tenant(run): Tenant, work: impl Future<Output = Result<()>>) -> Result<()> {
    let result = run.complete(work).await;
    run.term.caches.stop();
    result
}

/// A controller that is running. Dropping this drops the controller.
#[derive(Debug)]
#[must_use]
pub struct Running {
    task: AbortOnDropHandle<Result<()>>,
    cancel: Cancel,
    gate: Arc<Gate>,
}

impl Running {
    /// Cancels it, and waits for it and its tasks. After [`CancelReason::LostLease`] its requests are refused.
    ///
    /// # Errors
    /// The controller's error or panic.
    ///
    /// # Panics
    /// If it has not stopped within a minute on tokio's clock.
    pub async fn cancel(self, reason: CancelReason) -> Result<()> {
        if reason == CancelReason::LostLease {
            self.gate.close();
        }
        self.cancel.cancel(reason);
        self.finished().await
    }

    /// Waits for it to end by itself, as it does when it fails.
    ///
    /// # Errors
    /// The controller's error or panic.
    ///
    /// # Panics
    /// If it has not ended within a minute on tokio's clock.
    pub async fn finished(self) -> Result<()> {
        let ended = tokio::time::timeout(std::time::Duration::from_secs(60), self.task).await;
        ended.expect("the controller did not end in a minute").expect("a run catches its panics")
    }
}
