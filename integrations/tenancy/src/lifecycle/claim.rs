//! Claiming a tenant before its controllers are called, and releasing it afterwards.
//!
//! A claim is stored outside the process. It tells the next manager that a clean-up is owed, and it
//! keeps other shards from starting the tenant.

use std::time::Duration;

use tokio::time::Instant;

use super::backoff::{Backoff, Clock};
use super::controllers::SHORTEST_STATE;
use super::{Reason, Snapshot, SnapshotRef, Step, Timing};

/// The shortest and the longest wait before asking again whether another shard has let go.
const POLL: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(2));

/// The answer to a claim.
#[derive(Debug)]
pub(crate) enum Claimed<O> {
    Granted,
    /// The manager with this Lease still has the tenant.
    HeldBy(String),
    /// A deleted tenant of the same name has to be cleaned up first.
    Predecessor(SnapshotRef<O>),
    /// The tenant is deleted and cleaned up, and a newer one has its name.
    Superseded,
    Failed(String),
}

/// Why a claim is given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Release {
    /// The clean-up has succeeded, so nothing is owed.
    Cleaned,
    /// Another shard may take over, and then owes the clean-up.
    Moved,
}

#[derive(Debug, Default)]
pub(super) struct Claim {
    /// The UID and the revision that are being claimed, or have been.
    asked_for: Option<(String, i64)>,
    is_granted: bool,
    is_in_flight: bool,
    backoff: Backoff,
    waiting: Option<Waiting>,
}

#[derive(Debug)]
struct Waiting {
    lease: String,
    since: Instant,
    next_try: Instant,
}

impl Claim {
    pub(super) fn covers<O>(&self, tenant: &Snapshot<O>) -> bool {
        let is_same =
            |(uid, revision): &(String, i64)| *uid == tenant.uid && *revision == tenant.revision;
        self.is_granted && self.asked_for.as_ref().is_some_and(is_same)
    }

    /// Covers any revision, which is enough for a clean-up.
    pub(super) fn covers_uid(&self, uid: &str) -> bool {
        self.is_granted && self.asked_for.as_ref().is_some_and(|(claimed, _)| claimed == uid)
    }

    pub(super) fn acquire<O>(
        &mut self,
        tenant: &SnapshotRef<O>,
        clock: &mut Clock,
        steps: &mut Vec<Step<O>>,
    ) {
        let is_due = self.waiting.as_ref().is_none_or(|it| clock.has_reached(it.next_try));
        if !self.is_in_flight && is_due && self.backoff.is_due(clock) {
            self.asked_for = Some((tenant.uid.clone(), tenant.revision));
            (self.is_granted, self.is_in_flight) = (false, true);
            steps.push(Step::Claim(SnapshotRef::clone(tenant)));
        }
    }

    /// Returns whether the claim is gone. One that seemed to fail is released too, since it may have
    /// been written all the same.
    pub(super) fn release<O>(
        &mut self,
        why: Release,
        clock: &mut Clock,
        steps: &mut Vec<Step<O>>,
    ) -> bool {
        if self.asked_for.is_some() && !self.is_in_flight && self.backoff.is_due(clock) {
            (self.is_granted, self.is_in_flight, self.waiting) = (false, true, None);
            steps.push(Step::Release(why));
        }
        self.asked_for.is_none()
    }

    pub(super) fn answered<O>(&mut self, answer: &Claimed<O>, now: Instant, timing: &Timing) {
        self.is_in_flight = false;
        let since = self.waiting.take().map_or(now, |waiting| waiting.since);
        match answer {
            Claimed::Failed(error) => return self.backoff.fail(error.clone(), now, timing),
            Claimed::Granted => self.is_granted = true,
            Claimed::HeldBy(lease) => {
                let next_try = now + (now - since).clamp(POLL.0, POLL.1);
                self.waiting = Some(Waiting { lease: lease.clone(), since, next_try });
            }
            Claimed::Predecessor(_) | Claimed::Superseded => self.asked_for = None,
        }
        self.backoff = Backoff::default();
    }

    pub(super) fn released(&mut self, error: Option<String>, now: Instant, timing: &Timing) {
        self.is_in_flight = false;
        match error {
            Some(error) => self.backoff.fail(error, now, timing),
            None => *self = Self::default(),
        }
    }

    /// What holds the tenant up, if the claim does.
    pub(super) fn state(&self, clock: &mut Clock) -> Option<(Reason, String)> {
        if let Some(error) = &self.backoff.error {
            return Some((Reason::RecordFailed, error.clone()));
        }
        let Waiting { lease, since, .. } = self.waiting.as_ref()?;
        clock.has_reached(*since + SHORTEST_STATE).then(|| {
            (
                Reason::WaitingForShard,
                format!("the manager with the Lease `{lease}` has not stopped it yet"),
            )
        })
    }
}
