//! The state machine for one tenant's name.

use std::sync::Arc;

use tokio::time::Instant;

use super::backoff::Clock;
use super::controllers::{ControllerSet, Goal};
use super::writer::Writer;
use super::{Plan, Reason, Report, Snapshot, SnapshotRef, Step, Write, Written};

/// Objects are labelled with a tenant's name, so tenants that have the same name one after the other
/// share one lifecycle. It has at most one set of controllers, which stays until its clean-up has succeeded.
#[derive(Debug)]
pub(super) struct Lifecycle<O> {
    plan: Arc<Plan>,
    /// The resource that has the name now.
    latest: Option<SnapshotRef<O>>,
    set: Option<ControllerSet<O>>,
    /// The UID of the last tenant that was cleaned up.
    cleaned: Option<String>,
    writer: Option<Writer>,
    /// What was last said of a set whose resource is gone.
    orphan: Option<Reason>,
    is_closing: bool,
}

const CLEANED: &str = "the controllers have stopped and cleaned up";

impl<O> Lifecycle<O> {
    pub(super) fn new(plan: Arc<Plan>) -> Self {
        Self {
            plan,
            latest: None,
            set: None,
            cleaned: None,
            writer: None,
            orphan: None,
            is_closing: false,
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
    pub(super) fn close(&mut self) {
        self.is_closing = true;
    }

    pub(super) fn returned(&mut self, controller: usize, error: Option<String>, now: Instant) {
        if let Some(set) = &mut self.set {
            set.returned(controller, error, now, &self.plan);
        }
    }

    pub(super) fn wrote(&mut self, outcome: Written, now: Instant) {
        if let Some(writer) = &mut self.writer {
            writer.wrote(outcome, now, &self.plan.timing);
        }
    }

    /// Whether it has nothing more to do, unless the name is used again.
    pub(super) fn is_over(&self) -> bool {
        match &self.set {
            Some(set) => self.is_closing && !set.is_live(),
            None => self.is_closing || self.latest.is_none(),
        }
    }

    /// What to do now, and when to ask again if nothing else happens.
    pub(super) fn advance(&mut self, now: Instant) -> Decision<O> {
        let (mut clock, mut steps) = (Clock { now, wake: None }, Vec::new());
        self.advance_set(&mut clock, &mut steps);
        let mut is_ready = false;
        if let Some(latest) = self.latest.clone().filter(|_| !self.is_closing) {
            is_ready = self.advance_writer(latest, &mut clock, &mut steps);
        }
        Decision { steps, wake: clock.wake, is_ready }
    }

    fn advance_set(&mut self, clock: &mut Clock, steps: &mut Vec<Step<O>>) {
        if !self.is_closing
            && let Some(set) = self.set.take_if(|set| set.is_clean())
        {
            self.cleaned = Some(set.tenant.uid.clone());
            // A resource that is still there gets the same report from the writer.
            if self.latest.as_ref().is_none_or(|latest| latest.uid != set.tenant.uid) {
                let report = report(&set.tenant, (Reason::Stopped, CLEANED.into()));
                steps.push(Step::Announce(report, set.tenant));
            }
        }
        if self.set.is_none() {
            let needs_controllers =
                |tenant: &SnapshotRef<O>| tenant.has_finalizer && !self.is_cleaned(tenant);
            self.set = self
                .latest
                .clone()
                .filter(needs_controllers)
                .map(|seen| ControllerSet::new(seen, &self.plan));
        }
        let Some(set) = &mut self.set else { return };
        let goal = match &self.latest {
            _ if self.is_closing => Goal::Pause,
            Some(latest) if latest.uid == set.tenant.uid && !latest.is_terminating => Goal::Run,
            _ => Goal::End,
        };
        set.advance(goal, clock, steps);
        let is_orphan = self.latest.is_none() && !self.is_closing;
        let state = is_orphan.then(|| set.state(clock, &self.plan)).flatten();
        let last = std::mem::replace(&mut self.orphan, state.as_ref().map(|(reason, _)| *reason));
        if let Some(state) = state.filter(|_| last != self.orphan) {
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
        let writer = match &mut self.writer {
            Some(writer) if writer.uid == latest.uid => writer,
            Some(predecessors) if predecessors.is_busy() => return false,
            writer => writer.insert(Writer::new(&latest)),
        };
        let finalizer = match (latest.has_finalizer, latest.is_terminating) {
            (false, false) => Some(Write::AddFinalizer),
            (true, true) if is_cleaned => Some(Write::RemoveFinalizer),
            _ => None,
        };
        let state = match (&self.set, finalizer.as_ref().and(writer.finalizer_error())) {
            (_, Some(error)) => Some((Reason::FinalizerFailed, error.into())),
            (Some(set), _) if set.tenant.uid == latest.uid => set.state(clock, &self.plan),
            (Some(set), _) => set.state(clock, &self.plan).map(|(_, state)| {
                let message = format!("the deleted tenant of this name is not done: {state}");
                (Reason::WaitingForPredecessor, message)
            }),
            (None, _) => is_cleaned.then(|| (Reason::Stopped, CLEANED.into())),
        };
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
