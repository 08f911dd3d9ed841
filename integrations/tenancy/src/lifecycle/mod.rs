//! When each tenant's controllers start, stop and clean up. Nothing here knows Kubernetes.
//!
//! A [`Lifecycle`](machine::Lifecycle) decides for one name, with no I/O and no clock. The [`Supervisor`] gives
//! each lifecycle a task, and has a [`Effects`] carry out its steps.

mod backoff;
mod cancel;
mod claim;
mod controllers;
mod failures;
mod machine;
mod report;
mod supervisor;
#[cfg(test)]
mod tests;
mod writer;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::cancel::Cancel;
pub use self::cancel::CancelReason;
pub(crate) use self::claim::{Claimed, Release};
pub(crate) use self::failures::{Failures, Subject};
pub(crate) use self::report::{Reason, Report};
pub(crate) use self::supervisor::{Effects, Supervisor, caught};
#[cfg(test)]
pub(crate) use self::tests::seeded;

/// One version of a tenant's resource.
#[derive(Debug)]
pub(crate) struct Snapshot<O> {
    pub(crate) name: String,
    pub(crate) uid: String,
    /// Changes with every write.
    pub(crate) version: String,
    /// Changes with the spec.
    pub(crate) revision: i64,
    pub(crate) has_finalizer: bool,
    pub(crate) is_terminating: bool,
    /// Whether its labels leave it to another shard.
    pub(crate) is_elsewhere: bool,
    /// What its status says.
    pub(crate) report: Option<Report>,
    pub(crate) object: O,
}

pub(crate) type SnapshotRef<O> = Arc<Snapshot<O>>;

/// What is the same for all tenants.
#[derive(Debug)]
pub(crate) struct Plan {
    /// In the order in which they start.
    pub(crate) controllers: Vec<String>,
    pub(crate) timing: Timing,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    pub(crate) first_retry: Duration,
    pub(crate) longest_retry: Duration,
    /// How long a stop or a clean-up may take before the condition says so.
    pub(crate) stop: Duration,
}

impl Timing {
    /// How long a controller must run after a failure to count as healthy, and how long something
    /// must keep failing to count as lasting.
    pub(crate) fn until_healthy(&self) -> Duration {
        self.first_retry * 10
    }
}

impl Default for Timing {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self { first_retry: seconds(1), longest_retry: seconds(300), stop: seconds(20) }
    }
}

/// Which method of a controller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Run,
    Clean,
}

/// One call of one controller.
pub(crate) struct Call<O> {
    pub(crate) operation: Operation,
    /// Its place in the [`Plan`].
    pub(crate) controller: usize,
    pub(crate) tenant: SnapshotRef<O>,
    pub(crate) cancel: Cancel,
    /// Shared by all the tenant's controllers.
    pub(crate) failures: Arc<Failures>,
}

/// A change to a tenant's resource. It must fail if the resource is no longer at the version given.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Write {
    AddFinalizer,
    RemoveFinalizer,
    Status(Report),
}

#[derive(Debug)]
pub(crate) enum Written {
    Done,
    /// It changed nothing, and there is no need to try again.
    Needless,
    /// The resource has moved on, or is gone.
    Stale,
    Failed(String),
}

#[derive(Debug)]
enum Step<O> {
    Call(Operation, usize, SnapshotRef<O>),
    /// Cancels every call that is under way.
    Cancel(CancelReason),
    Claim(SnapshotRef<O>),
    Release(Release),
    Write(Write, SnapshotRef<O>),
    Announce(Report, SnapshotRef<O>),
}
