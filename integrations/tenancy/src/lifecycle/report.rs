//! What a tenant's condition says.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Running,
    FinalizerFailed,
    ControllerFailed,
    Stopping,
    StopTimedOut,
    CleaningUp,
    CleanupFailed,
    CleanupTimedOut,
    Stopped,
    WaitingForPredecessor,
    WaitingForShard,
    RecordFailed,
    RequestsFailed,
    ReconcileFailed,
    WatchFailed,
}

impl Reason {
    const ALL: [Self; 15] = [
        Self::Running,
        Self::FinalizerFailed,
        Self::ControllerFailed,
        Self::Stopping,
        Self::StopTimedOut,
        Self::CleaningUp,
        Self::CleanupFailed,
        Self::CleanupTimedOut,
        Self::Stopped,
        Self::WaitingForPredecessor,
        Self::WaitingForShard,
        Self::RecordFailed,
        Self::RequestsFailed,
        Self::ReconcileFailed,
        Self::WatchFailed,
    ];

    pub(crate) fn name(self) -> String {
        format!("{self:?}")
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|reason| reason.name() == name)
    }

    pub(crate) fn is_warning(self) -> bool {
        !matches!(
            self,
            Self::Running
                | Self::Stopping
                | Self::CleaningUp
                | Self::Stopped
                | Self::WaitingForShard
        )
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Report {
    pub(crate) reason: Reason,
    pub(crate) message: String,
    /// The revision of the spec that the report is about.
    pub(crate) revision: i64,
}
