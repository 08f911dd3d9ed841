//! Requests, reconciles and watches that keep failing while their controller runs on.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::backoff::Clock;
use super::{Reason, Timing};

/// More than this many different things that fail at once tell nothing new.
const MOST_FAILURES: usize = 256;

/// Who failed, and at what: a controller's name, and words such as `patch nodes`.
pub(crate) type Subject = (String, String);

#[derive(Debug)]
struct Failure {
    reason: Reason,
    /// The first one is kept, so that the condition is not rewritten at each retry.
    message: String,
    since: Instant,
    is_lasting: bool,
    /// When it is forgotten unless it happens again. What is not tried again can't be seen to succeed.
    expires: Instant,
    last: Instant,
}

/// A failure is lasting once it has happened again after [`Timing::until_healthy`], with no success between.
#[derive(Debug)]
pub(crate) struct Failures {
    timing: Timing,
    all: Mutex<BTreeMap<Subject, Failure>>,
    /// Fires when a failure becomes lasting, or a lasting one ends.
    pub(super) changed: Notify,
}

impl Failures {
    pub(crate) fn new(timing: Timing) -> Self {
        Self { timing, all: Mutex::default(), changed: Notify::new() }
    }

    pub(crate) fn failed(&self, subject: Subject, reason: Reason, message: String) {
        let (mut all, now) = (self.all.lock().unwrap(), Instant::now());
        all.retain(|_, failure| failure.expires > now);
        let until_lasting = self.timing.until_healthy();
        if let Some(failure) = all.get_mut(&subject) {
            let was_lasting = failure.is_lasting;
            failure.is_lasting = now - failure.since >= until_lasting;
            // A back-off with jitter may make the next wait four times the last.
            failure.expires = now + ((now - failure.last) * 4).max(until_lasting * 3);
            failure.last = now;
            if failure.is_lasting && !was_lasting {
                self.changed.notify_one();
            }
        } else if all.len() < MOST_FAILURES {
            // Nothing is known yet of how often it is tried.
            let expires = now + (self.timing.longest_retry * 2).max(Duration::from_secs(60));
            let failure =
                Failure { reason, message, since: now, last: now, is_lasting: false, expires };
            all.insert(subject, failure);
        }
    }

    pub(crate) fn succeeded(&self, subject: &Subject) {
        if self.all.lock().unwrap().remove(subject).is_some_and(|failure| failure.is_lasting) {
            self.changed.notify_one();
        }
    }

    /// Forgets the failures of a controller that has stopped.
    pub(crate) fn clear(&self, controller: &str) {
        self.all.lock().unwrap().retain(|(name, _), _| name != controller);
    }

    /// The message of a lasting failure, if there is one.
    pub(crate) fn lasting(&self) -> Option<String> {
        Some(self.state(&mut Clock { now: Instant::now(), wake: None })?.1)
    }

    pub(super) fn state(&self, clock: &mut Clock) -> Option<(Reason, String)> {
        let all = self.all.lock().unwrap();
        let lasting = all.values().filter(|it| it.is_lasting && !clock.has_reached(it.expires));
        // A failed watch or request is often the cause of a failed reconcile, and says more.
        let first = lasting.min_by_key(|it| (it.reason == Reason::ReconcileFailed, it.since))?;
        Some((first.reason, first.message.clone()))
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_failure_lasts_when_it_repeats_and_ends_by_success_or_silence() {
        let (failures, subject) = (Failures::new(Timing::default()), || ("c".into(), "x".into()));
        let fail_after = async |seconds| {
            advance(Duration::from_secs(seconds)).await;
            failures.failed(subject(), Reason::RequestsFailed, format!("after {seconds}"));
            failures.lasting()
        };
        assert_eq!([fail_after(0).await, fail_after(9).await], [None, None]);
        assert_eq!(fail_after(1).await.unwrap(), "after 0");
        failures.succeeded(&subject());
        assert_eq!([failures.lasting(), fail_after(1).await], [None, None]);
        assert_eq!(fail_after(300).await.unwrap(), "after 1");
        advance(Duration::from_secs(1199)).await;
        assert!(failures.lasting().is_some());
        advance(Duration::from_secs(1)).await;
        assert_eq!([failures.lasting(), fail_after(0).await], [None, None]);
    }
}
