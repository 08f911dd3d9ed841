use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::lifecycle::{Failures, Reason, Subject};

/// Tells a tenant's lifecycle what fails and succeeds in one run of a controller.
#[derive(Debug)]
pub(crate) struct Reporter {
    pub(crate) controller: String,
    pub(crate) failures: Arc<Failures>,
    pub(crate) revoked: CancellationToken,
}

impl Reporter {
    pub(crate) fn new(
        controller: &str,
        failures: Arc<Failures>,
        revoked: CancellationToken,
    ) -> Self {
        Self { controller: controller.into(), failures, revoked }
    }

    pub(crate) fn failed(&self, what: String, reason: Reason, message: &str) {
        if let Some(subject) = self.subject(what) {
            self.failures.failed(subject, reason, format!("`{}` {message}", self.controller));
        }
    }

    pub(crate) fn succeeded(&self, what: String) {
        if let Some(subject) = self.subject(what) {
            self.failures.succeeded(&subject);
        }
    }

    fn subject(&self, what: String) -> Option<Subject> {
        (!self.revoked.is_cancelled()).then(|| (self.controller.clone(), what))
    }
}
