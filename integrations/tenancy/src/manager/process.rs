//! A manager's life: stand by, lead, stop.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use plugin_core::{Error, Result};
use plugin_registry::Entry;
use serde_json::Value;

use super::election::Candidate;
use super::{Settings, Term};
use crate::gate::Gate;
use crate::lifecycle::Plan;
use crate::metrics::Metrics;

/// A little over the five minutes after which the API server ends a watch.
const READ_TIMEOUT: Duration = Duration::from_secs(330);

/// The state that is kept from one term as leader to the next.
pub(super) struct Process {
    pub(super) settings: Arc<Settings>,
    pub(super) client: kube::Client,
    pub(super) plan: Arc<Plan>,
    /// The controllers of the plan, each with its configuration.
    pub(super) plugins: Vec<(Entry, Value)>,
    pub(super) metrics: Arc<Metrics>,
    /// This replica's name, in the Lease and in Events.
    pub(super) identity: String,
}

pub(super) async fn connect(
    config: Option<kube::Config>,
    settings: &Settings,
) -> Result<kube::Client> {
    let unusable = |error: Error| error.context("can't use the kubeconfig; check $KUBECONFIG");
    let mut config = match config {
        Some(config) => config,
        None => {
            let cluster = plugin_kubeconfig::Cluster::choose(None, None).await.map_err(unusable)?;
            cluster.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
            tracing::info!("the cluster is {cluster}");
            cluster.into_config()
        }
    };
    // kube would send the kubeconfig's identity in place of the tenant's.
    if settings.identity.is_some() && config.auth_info.impersonate.is_some() {
        return Err(Error::new(
            "can't impersonate tenants, since the kubeconfig impersonates already; remove its `as`",
        ));
    }
    config.read_timeout.get_or_insert(READ_TIMEOUT);
    plugin_kubeconfig::client(config).map_err(unusable)
}

/// Two processes in one Pod, one after the other, must not pass for each other.
pub(super) fn identity(settings: &Settings) -> String {
    let host = std::env::var("HOSTNAME").ok().filter(|host| (1..=63).contains(&host.len()));
    format!("{}_{:016x}", host.as_ref().unwrap_or(&settings.name), fastrand::u64(..))
}

impl Process {
    pub(super) async fn run(self: Arc<Self>, stop: impl Future<Output = ()>) -> Result<()> {
        let stop = stop.map(|()| tracing::info!("stopping")).shared();
        if !self.settings.is_elected {
            return self.lead(&Arc::default(), stop).await;
        }
        let mut candidate =
            Candidate::new(self.client.clone(), &self.settings, self.identity.clone());
        let set_ready = |is_ready| self.metrics.is_ready.store(is_ready, Ordering::Relaxed);
        loop {
            tracing::info!(identity = self.identity, "waiting for the Lease");
            let deadline = tokio::select! {
                biased;
                () = stop.clone() => return Ok(()),
                deadline = candidate.acquire(set_ready) => deadline,
            };
            tracing::info!("leading");
            set_ready(false);
            let gate = Arc::new(Gate::default());
            gate.keep_open_until(deadline);
            // The lease is renewed while the controllers stop, since they may write until then.
            let (led, ()) =
                tokio::join!(self.lead(&gate, stop.clone()), candidate.hold(&gate, deadline));
            led?;
            if stop.peek().is_some() {
                candidate.resign().await;
                return Ok(());
            }
        }
    }

    async fn lead(
        self: &Arc<Self>,
        gate: &Arc<Gate>,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let end = async {
            tokio::select! {
                () = stop => {}
                () = gate.closed() => tracing::warn!("lost the Lease; stopping the controllers"),
            }
        };
        let stuck = Term::serve(self, gate, end).await;
        gate.close();
        match &stuck[..] {
            [] => Ok(()),
            [first, rest @ ..] => Err(Error::new(format!(
                "a controller of the tenant `{first}`{} did not stop in {:?}; its writes are refused, \
                 and the process should exit",
                if rest.is_empty() {
                    String::new()
                } else {
                    format!(" and of {} more", rest.len())
                },
                self.settings.timing.stop,
            ))),
        }
    }
}
