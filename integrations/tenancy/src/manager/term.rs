//! A term is the time for which a replica leads. It connects the lifecycle to the API server.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use kube::api::{DynamicObject, Patch, PatchParams, PostParams};
use kube::core::Request;
use kube::{Resource, ResourceExt};
use plugin_core::{Error, Result};
use serde::de::IgnoredAny;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::follow::follow;
use super::records::Records;
use super::{EventText, Process, RawJson, Settings, json};
use crate::connection::Connection;
use crate::gate::Gate;
use crate::labels::is_label_value;
use crate::lifecycle::{
    Call, Claimed, Effects, Operation, Release, Report, SnapshotRef, Supervisor, Write, Written,
};
use crate::metrics::{Metrics, count};
use crate::run::Run;
use crate::view::Caches;
use crate::{CancelReason, Tenant, code};

/// The manager's own requests in flight. They are apart from the controllers', which so can't hold
/// up a deletion.
const OWN_REQUESTS: usize = 16;

/// One tenant's requests in flight, so that it can't take every tenant's turn.
const TENANT_REQUESTS: usize = 4;

/// Each term lists everything afresh, so its caches hold all that the last leader wrote.
pub(crate) struct Term {
    pub(crate) settings: Arc<Settings>,
    pub(crate) caches: Caches,
    pub(crate) for_controllers: Connection,
    for_manager: Connection,
    records: Records,
    slots: Mutex<HashMap<String, Arc<Semaphore>>>,
    process: Arc<Process>,
}

impl Term {
    /// `holder` is a shard's name in its Lease during this term.
    pub(crate) fn new(
        process: &Arc<Process>,
        gate: &Arc<Gate>,
        holder: Option<String>,
    ) -> Arc<Self> {
        let Process { client, settings, metrics, .. } = &**process;
        let connect = |slots, by| {
            Connection::new(client.clone(), Arc::clone(gate), slots, Arc::clone(metrics), by)
        };
        let for_manager = connect(OWN_REQUESTS, "manager");
        Arc::new(Self {
            settings: Arc::clone(settings),
            caches: Caches::new(client.clone(), Arc::clone(settings), Arc::clone(metrics)),
            for_controllers: connect(settings.concurrency, "controllers"),
            records: Records::new(Arc::clone(process), for_manager.clone(), holder),
            for_manager,
            slots: Mutex::default(),
            process: Arc::clone(process),
        })
    }

    /// Runs the tenants until `end`, and returns those that then did not stop in time.
    pub(super) async fn serve(
        self: Arc<Self>,
        end: impl Future<Output = CancelReason>,
    ) -> Vec<String> {
        let Process { metrics, plan, .. } = &*self.process;
        let mut supervisor = Supervisor::new(Arc::clone(&self), Arc::clone(plan));
        metrics.leader.set(1);
        let reason = tokio::select! {
            biased;
            reason = end => reason,
            never = follow(&self.process, &self.records, &mut supervisor) => never,
        };
        metrics.set_ready(false);
        let stuck = supervisor.close(reason).await;
        self.caches.stop();
        metrics.failures_of_process.clear("");
        metrics.leader.set(0);
        stuck
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        &self.process.metrics
    }

    pub(crate) fn default_namespace(&self) -> &str {
        self.process.client.default_namespace()
    }

    /// Logs a message, and makes it an Event. An Event that can't be written is not tried again.
    pub(crate) async fn record(
        &self,
        connection: &Connection,
        revoked: &CancellationToken,
        tenant: &SnapshotRef<RawJson>,
        text: EventText<'_>,
    ) {
        let EventText { is_warning, reason, note } = text;
        match is_warning {
            true => tracing::warn!(reason, "{}", json::message(note)),
            false => tracing::info!(reason, "{}", json::message(note)),
        }
        let event = json::event(tenant, text, &self.settings, &self.process.identity);
        // That is where the Events of cluster-scoped objects go.
        let events = Request::new("/apis/events.k8s.io/v1/namespaces/default/events");
        let send = async {
            let request = events.create(&PostParams::default(), event.to_string().into());
            connection.send::<IgnoredAny>(request.map_err(Error::wrap)?, revoked).await
        };
        if let Err(error) = send.await {
            tracing::warn!("can't record an Event: {error:#}");
        }
    }

    pub(crate) fn slots_of(&self, tenant: &str) -> Arc<Semaphore> {
        let mut all = self.slots.lock().unwrap();
        Arc::clone(
            all.entry(tenant.into()).or_insert_with(|| Semaphore::new(TENANT_REQUESTS).into()),
        )
    }
}

impl Effects for Term {
    type Object = RawJson;

    async fn call(self: Arc<Self>, call: Call<RawJson>) -> Result<()> {
        let Process { controllers, metrics, .. } = &*self.process;
        let (controller, operation, cancel) =
            (&controllers[call.controller], call.operation, call.cancel.clone());
        let name = controller.name();
        if !is_label_value(&call.tenant.name) {
            let fault =
                "the tenant's name can't be a label's value; use one of at most 63 characters";
            return if operation == Operation::Run { Err(Error::new(fault)) } else { Ok(()) };
        }
        let work = async {
            let run = Run::new(Arc::clone(&self), name, call)?;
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
        let Settings { resource, name, finalizer, .. } = &*self.settings;
        let kind = Request::new(DynamicObject::url_path(resource, None));
        let params = PatchParams { field_manager: Some(name.clone()), ..PatchParams::default() };
        let patch = match tenant.object.parse() {
            Ok(object) => Patch::Merge(json::patch(&write, &object, &self.settings)),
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
        self.record(&self.for_manager, &CancellationToken::new(), &tenant, text).await;
    }

    fn set_ready(&self, name: &str, is_ready: bool) {
        self.process.metrics.tenants.get_or_create(&[("tenant", name.into())]).set(is_ready.into());
    }

    fn forget(&self, name: &str) {
        self.process.metrics.tenants.remove(&[("tenant", name.into())]);
        self.process.metrics.custom.forget(name, &self.process.plan.controllers);
        self.slots.lock().unwrap().remove(name);
    }
}
