//! A term is the time for which a replica leads. This is what its controllers share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use kube::api::PostParams;
use kube::core::Request;
use plugin_core::Error;
use serde::de::IgnoredAny;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::connection::Connection;
use crate::gate::Gate;
use crate::json::{self, EventText, RawJson};
use crate::lifecycle::SnapshotRef;
use crate::metrics::Metrics;
use crate::replica::Replica;
use crate::settings::Settings;
use crate::view::Caches;

/// One tenant's requests in flight, so that it can't take every tenant's turn.
const TENANT_REQUESTS: usize = 4;

/// Each term lists everything afresh, so its caches hold all that the last leader wrote.
pub(crate) struct Term {
    pub(crate) settings: Arc<Settings>,
    pub(crate) caches: Caches,
    pub(crate) for_controllers: Connection,
    slots: Mutex<HashMap<String, Arc<Semaphore>>>,
    replica: Arc<Replica>,
}

impl Term {
    pub(crate) fn new(replica: &Arc<Replica>, gate: &Arc<Gate>) -> Arc<Self> {
        let Replica { client, settings, metrics, .. } = &**replica;
        Arc::new(Self {
            settings: Arc::clone(settings),
            caches: Caches::new(client.clone(), Arc::clone(settings), Arc::clone(metrics)),
            for_controllers: Connection::new(
                client.clone(),
                Arc::clone(gate),
                settings.concurrency,
                Arc::clone(metrics),
                "controllers",
            ),
            slots: Mutex::default(),
            replica: Arc::clone(replica),
        })
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        &self.replica.metrics
    }

    pub(crate) fn default_namespace(&self) -> &str {
        self.replica.client.default_namespace()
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
        let event = json::event(tenant, text, &self.settings, &self.replica.identity);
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

    pub(crate) fn forget(&self, tenant: &str) {
        self.slots.lock().unwrap().remove(tenant);
    }
}
