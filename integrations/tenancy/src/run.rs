//! One call of one controller for one tenant: its tasks, its requests and its failures.

use std::sync::{Arc, Mutex, OnceLock};

use http::{HeaderMap, Request};
use plugin_core::{Error, Result};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::connection::{code_of, explain};
use crate::json::{EventText, RawJson};
use crate::lifecycle::{Call, Cancel, Reason, SnapshotRef, caught};
use crate::metrics::{RunOf, count};
use crate::path::{Query, describe};
use crate::reporter::Reporter;
use crate::term::Term;
use crate::{CancelReason, code};

pub(crate) struct Run {
    pub(crate) term: Arc<Term>,
    pub(crate) tenant: SnapshotRef<RawJson>,
    pub(crate) reporter: Arc<Reporter>,
    /// Fires when the manager cancels the call, and when the call fails.
    pub(crate) cancelled: CancellationToken,
    /// Fires when the call is over. A handle that was leaked to some other task is then useless.
    pub(crate) revoked: CancellationToken,
    from_manager: Cancel,
    identity: HeaderMap,
    /// Shared by all the tenant's controllers.
    slots: Arc<Semaphore>,
    tasks: TaskTracker,
    failure: OnceLock<Error>,
    failed: CancellationToken,
    last_warning: Mutex<String>,
}

impl Run {
    pub(crate) fn new(term: Arc<Term>, controller: &str, call: Call<RawJson>) -> Result<Arc<Self>> {
        let Call { tenant, cancel, failures, .. } = call;
        let identity = term.settings.identity.as_ref().map(|of| of(&tenant.name).headers());
        let revoked = CancellationToken::new();
        Ok(Arc::new(Self {
            identity: identity.transpose()?.unwrap_or_default(),
            slots: term.slots_of(&tenant.name),
            reporter: Arc::new(Reporter::new(controller, failures, revoked.clone())),
            cancelled: cancel.token.child_token(),
            from_manager: cancel,
            term,
            tenant,
            revoked,
            failed: CancellationToken::new(),
            last_warning: Mutex::default(),
            tasks: TaskTracker::new(),
            failure: OnceLock::new(),
        }))
    }

    /// Runs the controller's method, and returns once it and all its tasks have ended.
    pub(crate) async fn complete(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        // Whatever still waits for the cancellation then ends too.
        let _guards = (self.revoked.drop_guard_ref(), self.cancelled.drop_guard_ref());
        let whole = async {
            self.fail(caught(work).await);
            self.tasks.close();
            self.tasks.wait().await;
        };
        // What is left of a failed controller must not keep it from starting again.
        let abandoned = async {
            self.failed.cancelled().await;
            tokio::time::sleep(self.term.settings.timing.stop).await;
        };
        tokio::select! {
            () = whole => {}
            () = abandoned => {}
        }
        self.revoked.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.reporter.failures.clear(&self.reporter.controller);
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub(crate) fn name(&self) -> &str {
        &self.tenant.name
    }

    pub(crate) fn for_metrics(&self) -> RunOf<'_> {
        RunOf { tenant: self.name(), reporter: &self.reporter }
    }

    pub(crate) fn cancel_reason(&self) -> Option<CancelReason> {
        let has_failed = || self.cancelled.is_cancelled().then_some(CancelReason::Failed);
        let has_lost = || (!self.term.for_controllers.is_open()).then_some(CancelReason::LostLease);
        self.from_manager.reason().or_else(has_lost).or_else(has_failed)
    }

    pub(crate) fn spawn(self: &Arc<Self>, task: impl Future<Output = Result<()>> + Send + 'static) {
        let run = Arc::clone(self);
        let watched = async move {
            if let Some(result) = run.revoked.run_until_cancelled(caught(task)).await {
                run.fail(result);
            }
        };
        self.tasks.spawn(watched.in_current_span());
    }

    fn fail(&self, result: Result<()>) {
        if let Err(error) = result {
            self.failure.get_or_init(|| error);
            self.failed.cancel();
            self.cancelled.cancel();
        }
    }

    pub(crate) async fn warn(&self, reason: &str, message: &str) {
        let warning = format!("{reason} {message}");
        if std::mem::replace(&mut *self.last_warning.lock().unwrap(), warning.clone()) != warning {
            let _slot = self.slots.acquire().await;
            let (term, text) = (&self.term, EventText { is_warning: true, reason, note: message });
            Box::pin(term.record(&term.for_controllers, &self.revoked, &self.tenant, text)).await;
        }
    }

    /// Sends a request as the tenant, and reads its answer as a `T`.
    pub(crate) async fn send<T: DeserializeOwned>(&self, request: Request<Vec<u8>>) -> Result<T> {
        let read = |client: kube::Client, request| async move { client.request(request).await };
        self.exchange(request, read).await?.map_err(explain)
    }

    /// Has `read` send a request as the tenant. Every request of a controller goes through here.
    pub(crate) async fn exchange<T, F: Future<Output = kube::Result<T>>>(
        &self,
        mut request: Request<Vec<u8>>,
        read: impl FnOnce(kube::Client, Request<Vec<u8>>) -> F,
    ) -> Result<kube::Result<T>> {
        request.headers_mut().extend(self.identity.clone());
        let what = describe(request.method(), request.uri().path(), &Query::of(request.uri()));
        let _slot = self.slots.acquire().await;
        let reply = self.term.for_controllers.exchange(request, &self.revoked, read).await;
        match &reply {
            Ok(Ok(_)) => self.note_answer(what, None),
            Ok(Err(kube::Error::Api(status))) => {
                self.note_answer(what, Some((code_of(status), &status.message)))
            }
            Ok(Err(other)) => self.note_answer(what, Some((code::UNAVAILABLE, &other.to_string()))),
            Err(error) if error.code() == Some(code::FENCED) => {}
            Err(error) => self.note_answer(what, Some((code::UNAVAILABLE, &error.to_string()))),
        }
        reply
    }

    /// A conflict or a missing object is an ordinary answer, and counts as a success.
    fn note_answer(&self, what: String, error: Option<(&'static str, &str)>) {
        let (metrics, for_all_tenants) = (self.term.metrics(), (String::new(), what.clone()));
        // These verbs name no object that exists, so it is the kind or the namespace that is missing.
        let is_of_kind = ["list ", "watch ", "create "].iter().any(|verb| what.starts_with(verb));
        let is_failure = |(code, _): &(&str, &str)| {
            matches!(*code, code::FORBIDDEN | code::INVALID | code::UNAVAILABLE)
                || *code == code::NOT_FOUND && is_of_kind
        };
        let Some((code, message)) = error.filter(is_failure) else {
            metrics.failures_of_process.succeeded(&for_all_tenants);
            return self.reporter.succeeded(what);
        };
        count(&metrics.request_errors, "code", code);
        let message = format!("can't {what}: {message}");
        if code == code::FORBIDDEN {
            let message = format!("the controllers {message}");
            metrics.failures_of_process.failed(for_all_tenants, Reason::RequestsFailed, message);
        }
        let reason =
            if what.starts_with("watch ") { Reason::WatchFailed } else { Reason::RequestsFailed };
        self.reporter.failed(what, reason, &message);
    }
}
