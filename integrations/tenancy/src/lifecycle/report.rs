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
}

impl Reason {
    const ALL: [Self; 10] = [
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
    ];

    pub(crate) fn name(self) -> String {
        format!("{self:?}")
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|reason| reason.name() == name)
    }

    pub(crate) fn is_warning(self) -> bool {
        !matches!(self, Self::Running | Self::Stopping | Self::CleaningUp | Self::Stopped)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Report {
    pub(crate) reason: Reason,
    pub(crate) message: String,
    /// The revision of the spec that the report is about.
    pub(crate) revision: i64,
}
