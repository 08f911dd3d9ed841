//! The state machine for one tenant's name.

use std::sync::Arc;

use tokio::time::Instant;

use super::backoff::Clock;
use super::claim::Claim;
use super::controllers::{ControllerSet, Goal};
use super::writer::Writer;
use super::{
    CancelReason, Claimed, Failures, Plan, Reason, Release, Report, Snapshot, SnapshotRef, Step,
    Write, Written,
};

/// Objects are labelled with a tenant's name, so tenants that have the same name one after the other
/// share one lifecycle. It has at most one set of controllers, which stays until its clean-up has
/// succeeded or the tenant has moved to another shard.
#[derive(Debug)]
pub(super) struct Lifecycle<O> {
    plan: Arc<Plan>,
    /// The resource that has the name now.
    latest: Option<SnapshotRef<O>>,
    set: Option<ControllerSet<O>>,
    claim: Claim,
    pub(super) failures: Arc<Failures>,
    /// The UID of the last tenant that was cleaned up.
    cleaned: Option<String>,
    writer: Option<Writer>,
    /// The last reason that was announced for a set whose resource is gone.
    orphan_reason: Option<Reason>,
    closing: Option<CancelReason>,
}

const CLEANED: &str = "the controllers have stopped and cleaned up";

impl<O> Lifecycle<O> {
    /// `orphan` is a deleted tenant that an earlier manager did not clean up.
    pub(super) fn new(plan: Arc<Plan>, orphan: Option<SnapshotRef<O>>) -> Self {
        Self {
            set: orphan.map(|tenant| ControllerSet::new(tenant, &plan)),
            failures: Arc::new(Failures::new(plan.timing)),
            plan,
            latest: None,
            claim: Claim::default(),
            cleaned: None,
            writer: None,
            orphan_reason: None,
            closing: None,
        }
    }

    pub(super) fn see(&mut self, latest: Option<SnapshotRef<O>>) {
        if let Some((set, latest)) = self.set.as_mut().zip(latest.as_ref())
            && set.tenant.uid == latest.uid
        {
            set.tenant = SnapshotRef::clone(latest);
        }
        self.latest = latest;
    }

    /// Stops the controllers for good, and cleans nothing up.
    pub(super) fn close(&mut self, reason: CancelReason) {
        self.closing = Some(reason);
    }

    pub(super) fn returned(&mut self, controller: usize, error: Option<String>, now: Instant) {
        if let Some(set) = &mut self.set {
            set.returned(controller, error, now, &self.plan);
        }
    }

    pub(super) fn claimed(&mut self, answer: Claimed<O>, now: Instant) {
        self.claim.answered(&answer, now, &self.plan.timing);
        // No controller is live, since a claim is made only between calls.
        match answer {
            Claimed::Predecessor(tenant) => self.set = Some(ControllerSet::new(tenant, &self.plan)),
            Claimed::Superseded => self.cleaned = self.set.take().map(|set| set.tenant.uid.clone()),
            _ => {}
        }
    }

    pub(super) fn released(&mut self, error: Option<String>, now: Instant) {
        self.claim.released(error, now, &self.plan.timing);
    }

    pub(super) fn wrote(&mut self, outcome: Written, now: Instant) {
        if let Some(writer) = &mut self.writer {
            writer.wrote(outcome, now, &self.plan.timing);
        }
    }

    /// Whether it has nothing more to do, unless the name is used again.
    pub(super) fn is_over(&self) -> bool {
        match &self.set {
            Some(set) => self.closing.is_some() && !set.is_live(),
            None => self.own_tenant().is_none(),
        }
    }

    /// What to do now, and when to ask again if nothing else happens.
    pub(super) fn advance(&mut self, now: Instant) -> Decision<O> {
        let (mut clock, mut steps) = (Clock { now, wake: None }, Vec::new());
        while self.advance_set(&mut clock, &mut steps) {}
        let mut is_ready = false;
        if let Some(latest) = self.own_tenant().cloned() {
            is_ready = self.advance_writer(latest, &mut clock, &mut steps);
        } else {
            // Another shard may write the condition from now on.
            self.writer.take_if(|writer| !writer.is_busy());
        }
        self.announce_orphan(&mut clock, &mut steps);
        Decision { steps, wake: clock.wake, is_ready }
    }

    /// The resource that has the name, if this manager is to serve it.
    fn own_tenant(&self) -> Option<&SnapshotRef<O>> {
        self.latest.as_ref().filter(|latest| self.closing.is_none() && !latest.is_elsewhere)
    }

    /// Returns whether the set has ended, so that the next tenant of this name may begin.
    fn advance_set(&mut self, clock: &mut Clock, steps: &mut Vec<Step<O>>) -> bool {
        if self.set.is_none() {
            let tenant = self.own_tenant().filter(|it| it.has_finalizer && !self.is_cleaned(it));
            self.set = tenant.map(|it| ControllerSet::new(SnapshotRef::clone(it), &self.plan));
        }
        let Some(set) = &mut self.set else { return false };
        let latest = self.latest.as_ref().filter(|latest| latest.uid == set.tenant.uid);
        let goal = match (self.closing, latest) {
            (Some(reason), _) => Goal::Pause(reason),
            (_, Some(latest)) if latest.is_elsewhere => Goal::Pause(CancelReason::Moved),
            (_, Some(latest)) if !latest.is_terminating => Goal::Run,
            _ => Goal::End,
        };
        let is_claimed = match goal {
            Goal::Run => self.claim.covers(&set.tenant),
            _ => self.claim.covers_uid(&set.tenant.uid),
        };
        set.advance(goal, is_claimed, clock, steps);
        let release = match goal {
            Goal::Pause(CancelReason::Moved) if !set.is_live() => Release::Moved,
            Goal::Pause(_) => return false,
            _ if set.is_clean() => Release::Cleaned,
            _ => {
                if !is_claimed && !set.is_live() {
                    self.claim.acquire(&set.tenant, clock, steps);
                }
                return false;
            }
        };
        if !self.claim.release(release, clock, steps) {
            return false;
        }
        if release == Release::Cleaned {
            self.cleaned = Some(set.tenant.uid.clone());
            // A resource that is still there gets the same report from the writer.
            if latest.is_none() {
                let report = report(&set.tenant, (Reason::Stopped, CLEANED.into()));
                steps.push(Step::Announce(report, SnapshotRef::clone(&set.tenant)));
            }
        }
        self.set = None;
        true
    }

    /// The state of the set, or nothing while that is too new to tell.
    fn state(&self, clock: &mut Clock) -> Option<(Reason, String)> {
        let set = self.set.as_ref()?;
        let state = self.claim.state(clock).or_else(|| set.state(clock, &self.plan))?;
        (state.0 == Reason::Running).then(|| self.failures.state(clock)).flatten().or(Some(state))
    }

    /// A tenant whose resource is gone has no condition, so only Events tell how its clean-up goes.
    fn announce_orphan(&mut self, clock: &mut Clock, steps: &mut Vec<Step<O>>) {
        let is_orphan = self.latest.is_none() && self.closing.is_none();
        let state = is_orphan.then(|| self.state(clock)).flatten();
        let last =
            std::mem::replace(&mut self.orphan_reason, state.as_ref().map(|(reason, _)| *reason));
        if let Some((set, state)) =
            self.set.as_ref().zip(state.filter(|_| last != self.orphan_reason))
        {
            steps.push(Step::Announce(report(&set.tenant, state), SnapshotRef::clone(&set.tenant)));
        }
    }

    /// Returns whether the tenant is running.
    fn advance_writer(
        &mut self,
        latest: SnapshotRef<O>,
        clock: &mut Clock,
        steps: &mut Vec<Step<O>>,
    ) -> bool {
        let is_cleaned = self.is_cleaned(&latest);
        let state = match &self.set {
            Some(set) if set.tenant.uid == latest.uid => self.state(clock),
            Some(_) => self.state(clock).map(|(_, state)| {
                let message = format!("the deleted tenant of this name is not done: {state}");
                (Reason::WaitingForPredecessor, message)
            }),
            None => is_cleaned.then(|| (Reason::Stopped, CLEANED.into())),
        };
        let writer = match &mut self.writer {
            Some(writer) if writer.uid == latest.uid => writer,
            Some(of_predecessor) if of_predecessor.is_busy() => return false,
            writer => writer.insert(Writer::new(&latest)),
        };
        writer.see(latest.report.as_ref());
        let finalizer = match (latest.has_finalizer, latest.is_terminating) {
            (false, false) => Some(Write::AddFinalizer),
            (true, true) if is_cleaned => Some(Write::RemoveFinalizer),
            _ => None,
        };
        let failure = finalizer.as_ref().and(writer.finalizer_error());
        let state = failure.map(|error| (Reason::FinalizerFailed, error.into())).or(state);
        let report = state.map(|state| report(&latest, state));
        let is_ready = report.as_ref().is_some_and(|report| report.reason == Reason::Running);
        if let Some(report) = report.as_ref().filter(|report| writer.is_new(report)) {
            steps.push(Step::Announce(report.clone(), SnapshotRef::clone(&latest)));
        }
        if let Some(write) = writer.next(&latest.version, finalizer, report, clock) {
            steps.push(Step::Write(write, latest));
        }
        is_ready
    }

    fn is_cleaned(&self, tenant: &Snapshot<O>) -> bool {
        self.cleaned.as_ref() == Some(&tenant.uid)
    }
}

pub(super) struct Decision<O> {
    pub(super) steps: Vec<Step<O>>,
    pub(super) wake: Option<Instant>,
    pub(super) is_ready: bool,
}

fn report<O>(tenant: &Snapshot<O>, (reason, message): (Reason, String)) -> Report {
    Report { reason, message, revision: tenant.revision }
}
