//! One tenant's controllers, from their first start to the end of their clean-up.

use std::time::Duration;

use tokio::time::Instant;

use super::backoff::{Backoff, Clock};
use super::{CancelReason, Operation, Plan, Reason, SnapshotRef, Step};

/// A state that passes sooner than this is not worth a write.
pub(super) const SHORTEST_STATE: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
struct Slot {
    live_since: Option<Instant>,
    backoff: Backoff,
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    Running {
        revision: i64,
    },
    Stopping {
        since: Instant,
    },
    /// In reverse order, one at a time. `left` controllers have yet to succeed.
    Cleaning {
        since: Instant,
        left: usize,
    },
}

/// What is asked of a set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Goal {
    Run,
    /// The tenant is deleted.
    End,
    /// Another manager will carry on, for this reason.
    Pause(CancelReason),
}

#[derive(Debug)]
pub(super) struct ControllerSet<O> {
    /// The last version that was seen.
    pub(super) tenant: SnapshotRef<O>,
    phase: Phase,
    slots: Vec<Slot>,
}

impl<O> ControllerSet<O> {
    pub(super) fn new(tenant: SnapshotRef<O>, plan: &Plan) -> Self {
        let slots = plan.controllers.iter().map(|_| Slot::default()).collect();
        Self { phase: Phase::Running { revision: tenant.revision }, tenant, slots }
    }

    pub(super) fn is_live(&self) -> bool {
        self.slots.iter().any(|slot| slot.live_since.is_some())
    }

    pub(super) fn is_clean(&self) -> bool {
        matches!(self.phase, Phase::Cleaning { left: 0, .. })
    }

    /// No controller is called unless the tenant `is_claimed`.
    pub(super) fn advance(
        &mut self,
        goal: Goal,
        is_claimed: bool,
        clock: &mut Clock,
        steps: &mut Vec<Step<O>>,
    ) {
        let (now, revision) = (clock.now, self.tenant.revision);
        let must_stop = match self.phase {
            Phase::Running { revision: started } => goal != Goal::Run || started != revision,
            Phase::Cleaning { .. } => matches!(goal, Goal::Pause(_)),
            Phase::Stopping { .. } => false,
        };
        if must_stop {
            self.phase = Phase::Stopping { since: now };
            steps.push(Step::Cancel(match goal {
                Goal::Run => CancelReason::SpecChanged,
                Goal::End => CancelReason::Deleted,
                Goal::Pause(reason) => reason,
            }));
        }
        if matches!(self.phase, Phase::Stopping { .. }) && !self.is_live() {
            self.slots.fill_with(Slot::default);
            self.phase = match goal {
                Goal::Run => Phase::Running { revision },
                Goal::End => Phase::Cleaning { since: now, left: self.slots.len() },
                Goal::Pause(_) => return,
            };
        }
        let (operation, wanted) = match self.phase {
            _ if !is_claimed => return,
            Phase::Running { .. } if self.tenant.has_finalizer => {
                (Operation::Run, 0..self.slots.len())
            }
            Phase::Cleaning { left: left @ 1.., .. } => (Operation::Clean, left - 1..left),
            _ => return,
        };
        for at in wanted {
            let slot = &mut self.slots[at];
            if slot.live_since.is_none() && slot.backoff.is_due(clock) {
                slot.live_since = Some(now);
                steps.push(Step::Call(operation, at, SnapshotRef::clone(&self.tenant)));
            }
        }
    }

    pub(super) fn returned(&mut self, at: usize, error: Option<String>, now: Instant, plan: &Plan) {
        let slot = &mut self.slots[at];
        let lasted = slot.live_since.take().map(|since| now - since);
        match (&mut self.phase, error) {
            (Phase::Running { .. }, error) => {
                if lasted >= Some(plan.timing.longest_retry) {
                    slot.backoff = Backoff::default();
                }
                let error = error.unwrap_or_else(|| "it returned before it was cancelled".into());
                slot.backoff.fail(error, now, &plan.timing);
            }
            (Phase::Cleaning { .. }, Some(error)) => slot.backoff.fail(error, now, &plan.timing),
            (Phase::Cleaning { left, .. }, None) => *left -= 1,
            (Phase::Stopping { .. }, _) => {}
        }
    }

    /// Its state, or nothing while that is too new to tell.
    pub(super) fn state(&self, clock: &mut Clock, plan: &Plan) -> Option<(Reason, String)> {
        let named = || plan.controllers.iter().zip(&self.slots);
        let live = || {
            let live = named().filter(|(_, slot)| slot.live_since.is_some());
            live.map(|(name, _)| format!("`{name}`")).collect::<Vec<_>>().join(", ")
        };
        let limit = plan.timing.stop;
        match self.phase {
            Phase::Running { .. } => {
                let until_healthy = plan.timing.until_healthy();
                let failures = named().filter_map(|(name, slot)| {
                    let error = slot.backoff.error.as_ref()?;
                    let is_healthy =
                        slot.live_since.is_some_and(|at| clock.has_reached(at + until_healthy));
                    (!is_healthy).then(|| format!("`{name}` failed: {error}"))
                });
                let failures: Vec<_> = failures.collect();
                if !failures.is_empty() {
                    return Some((Reason::ControllerFailed, failures.join("; ")));
                }
                let is_up = |slot: &Slot| {
                    slot.live_since.is_some_and(|since| clock.has_reached(since + SHORTEST_STATE))
                };
                self.slots
                    .iter()
                    .all(is_up)
                    .then(|| (Reason::Running, format!("running {}", live())))
            }
            Phase::Stopping { since } if clock.has_reached(since + limit) => {
                Some((Reason::StopTimedOut, format!("{} did not stop in {limit:?}", live())))
            }
            Phase::Stopping { since } => clock
                .has_reached(since + SHORTEST_STATE)
                .then(|| (Reason::Stopping, format!("waiting for {} to stop", live()))),
            Phase::Cleaning { since, left } => {
                let (name, slot) = named().nth(left.checked_sub(1)?)?;
                if slot.live_since.is_some_and(|since| clock.has_reached(since + limit)) {
                    let message = format!("`{name}` did not clean up in {limit:?}");
                    Some((Reason::CleanupTimedOut, message))
                } else if let Some(error) = &slot.backoff.error {
                    Some((Reason::CleanupFailed, format!("`{name}` can't clean up: {error}")))
                } else {
                    let is_slow = clock.has_reached(since + SHORTEST_STATE);
                    is_slow.then(|| (Reason::CleaningUp, format!("`{name}` is cleaning up")))
                }
            }
        }
    }
}
