//! The writes to one tenant's resource.

use std::time::Duration;

use tokio::time::Instant;

use super::backoff::{Backoff, Clock};
use super::{Reason, Report, Snapshot, Timing, Write, Written};

/// How long to wait for the watch event that follows a write. No event comes if a webhook undid the write.
const EVENT_TIMEOUT: Duration = Duration::from_secs(30);

/// Makes one write at a time, and one for each version of the resource. It never assumes that a write
/// took effect: the finalizer counts only once a later snapshot has it.
#[derive(Debug)]
pub(super) struct Writer {
    pub(super) uid: String,
    in_flight: Option<(Write, String)>,
    /// The version that the last write was made against, and when to stop waiting for the next.
    last_written: Option<(String, Instant)>,
    finalizer: Backoff,
    status: Backoff,
    /// What was last written. Comparing with the resource instead would let two managers that share
    /// a condition overwrite each other without end.
    reported: Option<Report>,
    announced: Option<Report>,
}

impl Writer {
    pub(super) fn new<O>(tenant: &Snapshot<O>) -> Self {
        Self {
            uid: tenant.uid.clone(),
            in_flight: None,
            last_written: None,
            finalizer: Backoff::default(),
            status: Backoff::default(),
            reported: tenant.report.clone(),
            announced: tenant.report.clone(),
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        self.in_flight.is_some()
    }

    pub(super) fn finalizer_error(&self) -> Option<&str> {
        self.finalizer.error.as_deref()
    }

    /// Whether the report differs from the last one passed here.
    pub(super) fn is_new(&mut self, report: &Report) -> bool {
        self.announced.replace(report.clone()).as_ref() != Some(report)
    }

    /// Takes note of a condition that another shard wrote while it was waiting for this tenant.
    pub(super) fn see(&mut self, report: Option<&Report>) {
        let is_from_a_claim =
            |it: &&Report| matches!(it.reason, Reason::WaitingForShard | Reason::RecordFailed);
        if let Some(report) = report.filter(is_from_a_claim)
            && self.reported.as_ref().is_some_and(|ours| !is_from_a_claim(&ours))
        {
            self.reported = Some(report.clone());
        }
    }

    /// The write to make now, out of those that are wanted.
    pub(super) fn next(
        &mut self,
        version: &str,
        finalizer: Option<Write>,
        report: Option<Report>,
        clock: &mut Clock,
    ) -> Option<Write> {
        if finalizer.is_none() {
            self.finalizer = Backoff::default();
        }
        let mut is_awaited = |(last_written, until): &(String, Instant)| {
            last_written == version && !clock.has_reached(*until)
        };
        if self.is_busy() || self.last_written.as_ref().is_some_and(&mut is_awaited) {
            return None;
        }
        let write = finalizer.filter(|_| self.finalizer.is_due(clock)).or_else(|| {
            let report = report.filter(|report| self.reported.as_ref() != Some(report))?;
            self.status.is_due(clock).then_some(Write::Status(report))
        })?;
        self.in_flight = Some((write.clone(), version.into()));
        Some(write)
    }

    pub(super) fn wrote(&mut self, outcome: Written, now: Instant, timing: &Timing) {
        let Some((write, version)) = self.in_flight.take() else { return };
        let is_status = matches!(write, Write::Status(_));
        let backoff = if is_status { &mut self.status } else { &mut self.finalizer };
        let awaits_event = !matches!(outcome, Written::Needless);
        match outcome {
            Written::Failed(error) => {
                // It may have been made all the same.
                self.reported.take_if(|_| is_status);
                return backoff.fail(error, now, timing);
            }
            Written::Stale => {}
            Written::Done | Written::Needless => {
                *backoff = Backoff::default();
                if let Write::Status(report) = write {
                    self.reported = Some(report);
                }
            }
        }
        self.last_written = awaits_event.then(|| (version, now + EVENT_TIMEOUT));
    }
}
