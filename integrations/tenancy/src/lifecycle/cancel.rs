//! Telling a controller to stop, and why.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

/// Why a controller is to stop. See [`Tenant::cancel_reason`](crate::Tenant::cancel_reason).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CancelReason {
    /// The tenant's spec has changed. The controller will be started again with the new one.
    SpecChanged,
    /// The tenant is deleted. Its clean-up follows.
    Deleted,
    /// The tenant's labels now select another shard, which will carry on.
    Moved,
    /// The manager is stopping. Another will carry on.
    Shutdown,
    /// This replica has lost its Lease. Its requests are refused, and another may already be running.
    LostLease,
    /// The controller, or one of its tasks, has failed. It will be started again.
    Failed,
}

/// A cancellation token that keeps the first reason for which it was cancelled.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cancel {
    pub(crate) token: CancellationToken,
    reason: Arc<OnceLock<CancelReason>>,
}

impl Cancel {
    pub(crate) fn cancel(&self, reason: CancelReason) {
        self.reason.get_or_init(|| reason);
        self.token.cancel();
    }

    pub(crate) fn reason(&self) -> Option<CancelReason> {
        self.reason.get().copied()
    }

    /// It has the same reason. Many tasks that wait on children do not compete for one lock.
    pub(crate) fn child(&self) -> Self {
        Self { token: self.token.child_token(), reason: Arc::clone(&self.reason) }
    }
}
