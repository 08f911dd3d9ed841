//! What a replica does while it leads. It connects the lifecycle to the API server.

use std::sync::Arc;

use kube::api::{DynamicObject, Patch, PatchParams};
use kube::core::Request;
use kube::{Resource, ResourceExt};
use plugin_core::{Error, Result};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::controllers::Runnable;
use super::follow::follow;
use super::records::Records;
use crate::connection::Connection;
use crate::gate::Gate;
use crate::json::{self, EventText, RawJson};
use crate::labels::is_label_value;
use crate::lifecycle::{
    Call, Claimed, Effects, Operation, Plan, Release, Report, SnapshotRef, Supervisor, Write,
    Written,
};
use crate::metrics::count;
use crate::replica::Replica;
use crate::run::Run;
use crate::settings::Settings;
use crate::term::Term;
use crate::{CancelReason, Tenant, code};

/// The manager's own requests in flight. They are apart from the controllers', which so can't hold
/// up a deletion.
const OWN_REQUESTS: usize = 16;

pub(super) struct Leader {
    replica: Arc<Replica>,
    plan: Arc<Plan>,
    controllers: Arc<[Runnable]>,
    term: Arc<Term>,
    for_manager: Connection,
    records: Records,
}

impl Leader {
    /// `holder` is a shard's name in its Lease during this term.
    pub(super) fn new(
        replica: &Arc<Replica>,
        plan: &Arc<Plan>,
        controllers: &Arc<[Runnable]>,
        gate: &Arc<Gate>,
        holder: Option<String>,
    ) -> Arc<Self> {
        let (client, metrics) = (replica.client.clone(), Arc::clone(&replica.metrics));
        let for_manager =
            Connection::new(client, Arc::clone(gate), OWN_REQUESTS, metrics, "manager");
        Arc::new(Self {
            replica: Arc::clone(replica),
            plan: Arc::clone(plan),
            controllers: Arc::clone(controllers),
            term: Term::new(replica, gate),
            records: Records::new(Arc::clone(replica), for_manager.clone(), holder),
            for_manager,
        })
    }

    /// Runs the tenants until `end`, and returns those that then did not stop in time.
    pub(super) async fn serve(
        self: Arc<Self>,
        end: impl Future<Output = CancelReason>,
    ) -> Vec<String> {
        let (metrics, plan) = (&self.replica.metrics, &self.plan);
        let mut supervisor = Supervisor::new(Arc::clone(&self), Arc::clone(plan));
        metrics.leader.set(1);
        let reason = tokio::select! {
            biased;
            reason = end => reason,
            never = follow(&self.replica, &self.records, &mut supervisor) => never,
        };
        metrics.set_ready(false);
        let stuck = supervisor.close(reason).await;
        self.term.caches.stop();
        metrics.failures_of_process.clear("");
        metrics.leader.set(0);
        stuck
    }
}

impl Effects for Leader {
    type Object = RawJson;

    async fn call(self: Arc<Self>, call: Call<RawJson>) -> Result<()> {
        let (controllers, metrics) = (&self.controllers, &self.replica.metrics);
        let (controller, operation, cancel) =
            (&controllers[call.controller], call.operation, call.cancel.clone());
        let name = controller.name();
        if !is_label_value(&call.tenant.name) {
            let fault =
                "the tenant's name can't be a label's value; use one of at most 63 characters";
            return if operation == Operation::Run { Err(Error::new(fault)) } else { Ok(()) };
        }
        let work = async {
            let run = Run::new(Arc::clone(&self.term), name, call)?;
            if operation == Operation::Run {
                tracing::info!("starting");
                count(&metrics.starts, "controller", name);
            } else {
                tracing::info!("cleaning up");
            }
            run.complete(controller.call(operation, Tenant(Arc::clone(&run)))).await
        };
        let logged = async {
            let result = work.await;
            match &result {
                Err(error) if cancel.reason().is_none() || error.code() != Some(code::FENCED) => {
                    count(&metrics.failures, "controller", name);
                    tracing::warn!("failed: {}", json::message(&format!("{error:#}")));
                }
                _ if operation == Operation::Run => tracing::info!("stopped"),
                _ => {}
            }
            result
        };
        logged.instrument(tracing::error_span!("controller", controller = name)).await
    }

    async fn claim(&self, tenant: SnapshotRef<RawJson>) -> Claimed<RawJson> {
        self.records.claim(&tenant).await
    }

    async fn release(&self, name: &str, why: Release) -> Result<()> {
        self.records.release(name, why).await
    }

    async fn write(&self, write: Write, tenant: SnapshotRef<RawJson>) -> Written {
        let Settings { resource, name, finalizer, .. } = &*self.replica.settings;
        let kind = Request::new(DynamicObject::url_path(resource, None));
        let params = PatchParams { field_manager: Some(name.clone()), ..PatchParams::default() };
        let patch = match tenant.object.parse() {
            Ok(object) => Patch::Merge(json::patch(&write, &object, &self.replica.settings)),
            Err(error) => return Written::Failed(error.to_string()),
        };
        let request = match write {
            Write::Status(_) => kind.patch_subresource("status", &tenant.name, &params, &patch),
            _ => kind.patch(&tenant.name, &params, &patch),
        };
        let send = async {
            let (request, never) = (request.map_err(Error::wrap)?, CancellationToken::new());
            self.for_manager.send::<DynamicObject>(request, &never).await
        };
        let error = match send.await {
            // No event follows a status that was there already.
            Ok(same)
                if matches!(write, Write::Status(_))
                    && same.resource_version().as_ref() == Some(&tenant.version) =>
            {
                return Written::Needless;
            }
            Ok(_) => return Written::Done,
            Err(error) => error,
        };
        match (error.code(), write) {
            // A kind with no status subresource has its Events alone.
            (Some(code::NOT_FOUND), Write::Status(_)) => Written::Needless,
            (Some(code::CONFLICT | code::NOT_FOUND), _) => Written::Stale,
            (_, Write::Status(_)) => {
                tracing::warn!("can't write the status: {error:#}");
                Written::Failed(error.to_string())
            }
            (_, write) => {
                let verb = if write == Write::AddFinalizer { "add" } else { "remove" };
                Written::Failed(format!("can't {verb} the finalizer `{finalizer}`: {error:#}"))
            }
        }
    }

    async fn announce(&self, report: Report, tenant: SnapshotRef<RawJson>) {
        let Report { reason, message, .. } = report;
        let text =
            EventText { is_warning: reason.is_warning(), reason: &reason.name(), note: &message };
        self.term.record(&self.for_manager, &CancellationToken::new(), &tenant, text).await;
    }

    fn set_ready(&self, name: &str, is_ready: bool) {
        self.replica.metrics.tenants.get_or_create(&[("tenant", name.into())]).set(is_ready.into());
    }

    fn forget(&self, name: &str) {
        self.replica.metrics.tenants.remove(&[("tenant", name.into())]);
        self.replica.metrics.custom.forget(name, &self.plan.controllers);
        self.term.forget(name);
    }
}
