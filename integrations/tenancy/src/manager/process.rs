//! A manager's life: stand by, lead, stop.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use kube::Api;
use kube::api::{DynamicObject, ListParams};
use plugin_core::{Error, Printable, Result};
use tokio::time::{Instant, sleep, timeout};

use super::controllers::Runnable;
use super::election::Candidate;
use super::leader::Leader;
use crate::CancelReason;
use crate::connection::explain;
use crate::gate::Gate;
use crate::lifecycle::Plan;
use crate::replica::Replica;
use crate::settings::Settings;

/// A little over the five minutes after which the API server ends a watch.
const READ_TIMEOUT: Duration = Duration::from_secs(330);

/// A replica, and the controllers that it runs whenever it leads.
pub(super) struct Process {
    pub(super) replica: Arc<Replica>,
    plan: Arc<Plan>,
    /// In the order of the plan.
    controllers: Arc<[Runnable]>,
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

impl Process {
    pub(super) fn new(
        settings: Settings,
        client: kube::Client,
        controllers: Vec<Runnable>,
    ) -> Arc<Self> {
        let (names, timing) =
            (controllers.iter().map(|it| it.name().into()).collect(), settings.timing);
        Arc::new(Self {
            replica: Replica::new(settings, client),
            plan: Arc::new(Plan { controllers: names, timing }),
            controllers: controllers.into(),
        })
    }

    pub(super) async fn run(self: Arc<Self>, stop: impl Future<Output = ()>) -> Result<()> {
        let stop = stop.map(|()| tracing::info!("stopping")).shared();
        if !self.replica.settings.is_elected {
            return self.lead(&Arc::default(), None, stop).await;
        }
        let mut candidate = Candidate::new(
            self.replica.client.clone(),
            &self.replica.settings,
            self.replica.identity.clone(),
        );
        loop {
            tracing::info!(identity = self.replica.identity, "waiting for the Lease");
            let deadline = tokio::select! {
                biased;
                () = stop.clone() => return Ok(()),
                deadline = self.stand_by(&mut candidate) => deadline,
            };
            tracing::info!("leading");
            self.replica.metrics.set_ready(false);
            let gate = Arc::new(Gate::default());
            gate.keep_open_until(deadline);
            let holder = self.replica.settings.shard.as_ref().map(|_| candidate.identity());
            // The lease is renewed while the controllers stop, since they may write until then.
            let (led, ()) = tokio::join!(
                self.lead(&gate, holder, stop.clone()),
                candidate.hold(&gate, deadline)
            );
            led?;
            if stop.peek().is_some() {
                candidate.resign().await;
                return Ok(());
            }
            candidate.end_term();
        }
    }

    /// Waits for the Lease, and returns until when this replica may write. Meanwhile it is ready if it
    /// could take over: it can read the Lease, and list the tenants.
    async fn stand_by(&self, candidate: &mut Candidate) -> Instant {
        loop {
            match candidate.claim().await {
                Ok(Some(deadline)) => return deadline,
                outcome => {
                    self.replica.metrics.set_ready(outcome.is_ok() && self.can_list_tenants().await)
                }
            }
            sleep(candidate.pause()).await;
        }
    }

    async fn can_list_tenants(&self) -> bool {
        let Settings { resource, lease_duration, .. } = &*self.replica.settings;
        let (tenants, one) = (
            Api::<DynamicObject>::all_with(self.replica.client.clone(), resource),
            ListParams::default().limit(1),
        );
        let error = match timeout(*lease_duration / 3, tenants.list_metadata(&one)).await {
            Ok(Ok(_)) => return true,
            Ok(Err(error)) => explain(error),
            Err(_) => Error::new("the API server gave no answer"),
        };
        tracing::warn!("can't list {}: {}", resource.plural, Printable(format!("{error:#}")));
        self.replica.ask_for_crd(&error);
        false
    }

    async fn lead(
        self: &Arc<Self>,
        gate: &Arc<Gate>,
        holder: Option<String>,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let end = async {
            tokio::select! {
                () = stop => CancelReason::Shutdown,
                () = gate.closed() => {
                    tracing::warn!("lost the Lease; stopping the controllers");
                    CancelReason::LostLease
                }
            }
        };
        let stuck = Leader::new(&self.replica, &self.plan, &self.controllers, gate, holder)
            .serve(end)
            .await;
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
                self.replica.settings.timing.stop,
            ))),
        }
    }
}
