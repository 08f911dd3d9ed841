//! Leader election on a Lease, by client-go's rules.
//!
//! A candidate times a lease from when it saw it change, so the replicas' clocks need not agree. The
//! leader times it from before it sent its write, and gives up a third early.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::PostParams;
use plugin_core::{Error, Printable, Result};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::code;
use crate::connection::explain;
use crate::gate::Gate;
use crate::settings::Settings;

pub(super) struct Candidate {
    api: Api<Lease>,
    name: String,
    replica: String,
    /// Counts the terms that this replica has led.
    term: u64,
    duration: Duration,
    other_holder: Expiry,
}

/// Times a Lease that somebody else holds.
#[derive(Debug, Default)]
pub(super) struct Expiry {
    /// The last version that was seen, and when it runs out.
    seen: Option<(Option<String>, Instant)>,
}

impl Expiry {
    /// Whether the Lease, as just read, has stayed unchanged for its whole duration. Deleting a Lease
    /// does not tell its holder, so a missing one is timed too.
    pub(super) fn has_passed(&mut self, lease: Option<&Lease>, default: Duration) -> bool {
        let version = lease.and_then(|lease| lease.metadata.resource_version.clone());
        let seconds =
            lease.and_then(|lease| lease.spec.as_ref()?.lease_duration_seconds?.try_into().ok());
        let (now, duration) = (Instant::now(), seconds.map_or(default, Duration::from_secs));
        let unchanged = self.seen.take().filter(|(seen, _)| *seen == version);
        now >= self.seen.insert(unchanged.unwrap_or((version, now + duration))).1
    }
}

pub(super) fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

impl Candidate {
    pub(super) fn new(client: kube::Client, settings: &Settings, replica: String) -> Self {
        let api = Api::namespaced(client.clone(), settings.namespace(&client));
        let (name, duration) = (settings.lease_name(), settings.lease_duration);
        Self { api, name, replica, term: 0, duration, other_holder: Expiry::default() }
    }

    /// Its name in the Lease. Each term has another, so that other shards see that the last term's claims are void.
    pub(super) fn identity(&self) -> String {
        format!("{}_{}", self.replica, self.term)
    }

    pub(super) fn end_term(&mut self) {
        self.term += 1;
    }

    /// Renews the lease until it is lost, and then closes the gate.
    pub(super) async fn hold(&mut self, gate: &Gate, mut deadline: Instant) {
        loop {
            let renewal = async {
                sleep(self.pause()).await;
                self.claim().await
            };
            let renewal = tokio::select! {
                biased;
                () = gate.closed() => return,
                renewal = timeout_at(deadline, renewal) => renewal,
            };
            match renewal {
                Ok(Ok(Some(later))) => deadline = later,
                Ok(Err(_)) => {}
                Ok(Ok(None)) | Err(_) => return gate.close(),
            }
            gate.keep_open_until(deadline);
        }
    }

    /// Lets the next replica take over at once. If this fails, the lease runs out.
    pub(super) async fn resign(&self) {
        let resign = async {
            let mut lease = self.api.get(&self.name).await?;
            let spec = lease.spec.get_or_insert_default();
            if spec.holder_identity.take() == Some(self.identity()) {
                self.api.replace(&self.name, &PostParams::default(), &lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        if !matches!(timeout(self.duration / 3, resign).await, Ok(Ok(()))) {
            tracing::warn!("can't give up the Lease `{}`; it will run out", self.name);
        }
    }

    /// The time between two tries.
    pub(super) fn pause(&self) -> Duration {
        self.duration / 8
    }

    /// Takes or renews the Lease, and returns until when this replica may write. Nothing if another holds it.
    pub(super) async fn claim(&mut self) -> Result<Option<Instant>> {
        let silent = || Error::coded(code::UNAVAILABLE, "the API server gave no answer");
        let outcome = timeout(self.duration / 3, self.try_claim()).await;
        match outcome.map_err(|_| silent()).and_then(|outcome| outcome.map_err(explain)) {
            Err(error) if error.code() == Some(code::ALREADY_EXISTS) => Ok(None),
            Err(error) => {
                let why = Printable(format!("{error:#}"));
                tracing::warn!("can't take or renew the Lease `{}`: {why}", self.name);
                Err(error)
            }
            outcome => outcome,
        }
    }

    async fn try_claim(&mut self) -> kube::Result<Option<Instant>> {
        let found = self.api.get_opt(&self.name).await?;
        if self.is_held_by_another(found.as_ref()) {
            return Ok(None);
        }
        let (exists, mut lease) = (found.is_some(), found.unwrap_or_default());
        lease.metadata.name = Some(self.name.clone());
        self.fill_in(lease.spec.get_or_insert_default());
        let (sent, params) = (Instant::now(), PostParams::default());
        match exists {
            true => self.api.replace(&self.name, &params, &lease).await?,
            false => self.api.create(&params, &lease).await?,
        };
        self.other_holder = Expiry::default();
        Ok(Some(sent + self.duration * 2 / 3))
    }

    fn is_held_by_another(&mut self, lease: Option<&Lease>) -> bool {
        let is_taken = match lease {
            Some(lease) => holder(lease).is_some_and(|holder| !holder.starts_with(&self.replica)),
            None => self.other_holder.seen.is_some(),
        };
        is_taken && !self.other_holder.has_passed(lease, self.duration)
    }

    fn fill_in(&self, spec: &mut LeaseSpec) {
        let now = Some(MicroTime(Timestamp::now()));
        if spec.holder_identity != Some(self.identity()) {
            spec.holder_identity = Some(self.identity());
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = self.duration.as_secs().try_into().ok();
    }
}
