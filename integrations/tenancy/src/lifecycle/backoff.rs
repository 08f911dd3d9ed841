//! Time for the state machine, which is told the time and never reads it.

use std::time::Duration;

use tokio::time::Instant;

use super::Timing;

/// The current time, and the earliest later time that the state machine is waiting for.
pub(super) struct Clock {
    pub(super) now: Instant,
    pub(super) wake: Option<Instant>,
}

impl Clock {
    pub(super) fn has_reached(&mut self, time: Instant) -> bool {
        if time > self.now {
            self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
        }
        time <= self.now
    }
}

/// Something that is tried again, each time after twice the wait. Events don't shorten the wait.
#[derive(Debug, Default)]
pub(super) struct Backoff {
    wait: Duration,
    next: Option<Instant>,
    /// Why the last try failed.
    pub(super) error: Option<String>,
}

impl Backoff {
    pub(super) fn fail(&mut self, error: String, now: Instant, timing: &Timing) {
        self.wait = (self.wait * 2).max(timing.first_retry).min(timing.longest_retry);
        (self.next, self.error) = (Some(now + self.wait), Some(error));
    }

    pub(super) fn is_due(&self, clock: &mut Clock) -> bool {
        self.next.is_none_or(|next| clock.has_reached(next))
    }
}
