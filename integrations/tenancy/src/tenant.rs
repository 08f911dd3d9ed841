//! What a controller is given.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use http::{HeaderMap, Request};
use plugin_core::{Error, Result};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::lifecycle::{SnapshotRef, caught};
use crate::manager::{EventText, RawJson, Term};
use crate::{Client, Object, ViewBuilder};

/// One call of one controller for one tenant.
pub(crate) struct Run {
    pub(crate) term: Arc<Term>,
    pub(crate) cancel: CancellationToken,
    seen: SnapshotRef<RawJson>,
    identity: HeaderMap,
    /// Shared by all the tenant's controllers.
    slots: Arc<Semaphore>,
    tasks: TaskTracker,
    failure: OnceLock<Error>,
    failed: CancellationToken,
    last_warning: Mutex<String>,
    /// Fires when the call is over. A handle that was leaked to some other task is then useless.
    revoked: CancellationToken,
}

impl Run {
    pub(crate) fn name(&self) -> &str {
        &self.seen.name
    }

    pub(crate) async fn send<T: DeserializeOwned>(
        &self,
        mut request: Request<Vec<u8>>,
    ) -> Result<T> {
        request.headers_mut().extend(self.identity.clone());
        let _slot = self.slots.acquire().await;
        self.term.for_controllers.send(request, &self.revoked).await
    }

    fn fail(&self, result: Result<()>) {
        if let Err(error) = result {
            self.failure.get_or_init(|| error);
            self.failed.cancel();
            self.cancel.cancel();
        }
    }
}

/// A tenant, as one run of one [`Controller`](crate::Controller) sees it. Clones are cheap.
#[derive(Clone)]
pub struct Tenant(Arc<Run>);

impl fmt::Debug for Tenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tenant").field("name", &self.name()).field("uid", &self.uid()).finish()
    }
}

impl Tenant {
    /// Calls `work` with a new handle, and returns once it and all its tasks have ended.
    pub(crate) async fn call_with<F: Future<Output = Result<()>>>(
        term: Arc<Term>,
        seen: SnapshotRef<RawJson>,
        cancel: CancellationToken,
        work: impl FnOnce(Self) -> F,
    ) -> Result<()> {
        let identity = term.settings.identity.as_ref().map(|of| of(&seen.name).headers());
        let run = Arc::new(Run {
            identity: identity.transpose()?.unwrap_or_default(),
            slots: term.slots_of(&seen.name),
            term,
            cancel,
            seen,
            failed: CancellationToken::new(),
            last_warning: Mutex::default(),
            tasks: TaskTracker::new(),
            failure: OnceLock::new(),
            revoked: CancellationToken::new(),
        });
        // Whatever still waits for the cancellation then ends too.
        let _guards = (run.revoked.drop_guard_ref(), run.cancel.drop_guard_ref());
        let whole = async {
            run.fail(caught(work(Self(Arc::clone(&run)))).await);
            run.tasks.close();
            run.tasks.wait().await;
        };
        // What is left of a failed controller must not keep it from starting again.
        let abandoned = async {
            run.failed.cancelled().await;
            tokio::time::sleep(run.term.settings.timing.stop).await;
        };
        tokio::select! {
            () = whole => {}
            () = abandoned => {}
        }
        run.revoked.cancel();
        run.tasks.close();
        run.tasks.wait().await;
        run.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// The name of its resource, which is the value of the label on its objects.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// The UID of its resource. A tenant that reuses a name has another.
    pub fn uid(&self) -> &str {
        &self.0.seen.uid
    }

    /// Its resource as it was when this run began. A change of the spec begins a new run.
    ///
    /// # Errors
    /// If the resource does not have the shape of `T`.
    pub fn config<T: DeserializeOwned>(&self) -> Result<T> {
        self.0.seen.object.parse().map_err(|error| {
            Error::wrap(error).context(format!("can't read the tenant `{}`", self.name()))
        })
    }

    /// Starts a view of its objects of the kind `K`.
    pub fn view<K: Object>(&self) -> ViewBuilder<K> {
        let term = &self.0.term;
        ViewBuilder::new(term.caches.of::<K>(), self.name(), self.0.cancel.clone())
    }

    /// A client for its objects.
    pub fn client(&self) -> Client {
        Client::new(Arc::clone(&self.0))
    }

    /// Ends when the controller is to stop. Its client works until it has.
    pub fn cancelled(&self) -> impl Future<Output = ()> + Send + Sync + 'static + use<> {
        self.0.cancel.clone().cancelled_owned()
    }

    /// Whether the controller is to stop. It checks the Lease by the clock, so ask just before work that no
    /// [`Client`] guards.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancel.is_cancelled() || !self.0.term.for_controllers.is_open()
    }

    /// Starts a task that is part of the controller: it has not stopped until the task has ended, and
    /// it fails if the task does. After a failure, what has not stopped in time is dropped.
    pub fn spawn(&self, task: impl Future<Output = Result<()>> + Send + 'static) {
        let run = Arc::clone(&self.0);
        let watched = async move {
            if let Some(result) = run.revoked.run_until_cancelled(caught(task)).await {
                run.fail(result);
            }
        };
        self.0.tasks.spawn(watched.in_current_span());
    }

    /// Logs a warning, and records it as an Event of the tenant's resource. `reason` is one word in
    /// upper camel case. A repeat of the last warning is dropped.
    pub async fn warn(&self, reason: &str, message: &str) {
        let (run, warning) = (&self.0, format!("{reason} {message}"));
        if std::mem::replace(&mut *run.last_warning.lock().unwrap(), warning.clone()) != warning {
            let _slot = run.slots.acquire().await;
            let (term, text) = (&run.term, EventText { is_warning: true, reason, note: message });
            Box::pin(term.record(&term.for_controllers, &run.revoked, &run.seen, text)).await;
        }
    }
}
