//! Gives each lifecycle a task, so that tenants work in parallel and none waits for another.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use plugin_core::Result;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::Instrument;

use super::machine::{Decision, Lifecycle};
use super::{
    Call, Cancel, CancelReason, Claimed, Plan, Release, Report, SnapshotRef, Step, Write, Written,
};

/// Carries out the steps that the state machine asks for. Tests put a model in place of Kubernetes.
pub(crate) trait Effects: Send + Sync + 'static {
    type Object: Send + Sync + 'static;

    fn call(self: Arc<Self>, call: Call<Self::Object>) -> impl Future<Output = Result<()>> + Send;

    fn claim(
        &self,
        tenant: SnapshotRef<Self::Object>,
    ) -> impl Future<Output = Claimed<Self::Object>> + Send;

    /// Gives up the claim on a name, if this manager has it.
    fn release(&self, name: &str, why: Release) -> impl Future<Output = Result<()>> + Send;

    fn write(
        &self,
        write: Write,
        tenant: SnapshotRef<Self::Object>,
    ) -> impl Future<Output = Written> + Send;

    fn announce(
        &self,
        report: Report,
        tenant: SnapshotRef<Self::Object>,
    ) -> impl Future<Output = ()> + Send;

    fn set_ready(&self, name: &str, is_ready: bool);

    /// Drops whatever is kept for a name.
    fn forget(&self, name: &str);
}

/// Turns a panic into an error.
pub(crate) fn caught(work: impl Future<Output = Result<()>>) -> impl Future<Output = Result<()>> {
    let work = AssertUnwindSafe(work).catch_unwind();
    work.map(|result| result.unwrap_or_else(|payload| Err(plugin_core::Error::from_panic(payload))))
}

type Latest<E> = Option<SnapshotRef<<E as Effects>::Object>>;

pub(crate) struct Supervisor<E: Effects> {
    effects: Arc<E>,
    plan: Arc<Plan>,
    /// A lifecycle needs only the last version of its resource, so events never queue up.
    lifecycles: HashMap<String, watch::Sender<Latest<E>>>,
    tasks: JoinSet<String>,
    closing: Cancel,
}

impl<E: Effects> Supervisor<E> {
    pub(crate) fn new(effects: Arc<E>, plan: Arc<Plan>) -> Self {
        let (lifecycles, tasks, closing) = Default::default();
        Self { effects, plan, lifecycles, tasks, closing }
    }

    /// Takes note of the resource that has this name now.
    pub(crate) fn see(&mut self, name: &str, latest: Latest<E>) {
        if let Some(lifecycle) = self.lifecycles.get(name) {
            lifecycle.send_replace(latest);
        } else if latest.as_ref().is_some_and(|latest| !latest.is_elsewhere) {
            self.spawn(name, latest, None);
        }
    }

    /// Cleans up a deleted tenant that an earlier manager left behind. A lifecycle that has the name
    /// already finds that tenant by itself, when it makes its claim.
    pub(crate) fn adopt(&mut self, orphan: SnapshotRef<E::Object>) {
        if !self.lifecycles.contains_key(&orphan.name) {
            self.spawn(&orphan.name.clone(), None, Some(orphan));
        }
    }

    fn spawn(&mut self, name: &str, latest: Latest<E>, orphan: Latest<E>) {
        let (sender, receiver) = watch::channel(latest);
        self.lifecycles.insert(name.into(), sender);
        let driver = Driver {
            effects: Arc::clone(&self.effects),
            name: name.into(),
            lifecycle: Lifecycle::new(Arc::clone(&self.plan), orphan),
            jobs: JoinSet::new(),
            cancel: Cancel::default(),
        };
        let task = driver.run(receiver, self.closing.child());
        self.tasks.spawn(task.instrument(tracing::error_span!("tenant", tenant = name)));
    }

    /// Waits for a lifecycle to finish, and forgets it. It is safe to cancel.
    pub(crate) async fn remove_finished(&mut self) {
        let Some(name) = self.tasks.join_next().await else { return std::future::pending().await };
        let name = name.expect("a lifecycle runs no plugin code, and is never aborted");
        // The name may have been taken again just as its task ended.
        let latest = self.lifecycles.remove(&name).and_then(|lifecycle| lifecycle.borrow().clone());
        if self.closing.reason().is_none() {
            self.see(&name, latest);
        }
    }

    /// Cancels every controller, and waits. Returns the tenants that did not stop in time.
    pub(crate) async fn close(mut self, reason: CancelReason) -> Vec<String> {
        self.closing.cancel(reason);
        let limit = self.plan.timing.stop;
        let drain = async {
            while !self.tasks.is_empty() {
                self.remove_finished().await;
            }
        };
        let _ = timeout(limit, drain).await;
        let mut stuck: Vec<_> = self.lifecycles.into_keys().collect();
        stuck.sort();
        stuck
    }
}

/// A step that has been carried out.
enum Finished<O> {
    Call(usize, Result<()>),
    Claim(Claimed<O>),
    Release(Result<()>),
    Write(Written),
    Announce,
}

/// The task of one lifecycle. It starts the steps, and reports their outcomes.
struct Driver<E: Effects> {
    effects: Arc<E>,
    name: String,
    lifecycle: Lifecycle<E::Object>,
    jobs: JoinSet<Finished<E::Object>>,
    /// Cancels the calls that are under way.
    cancel: Cancel,
}

impl<E: Effects> Driver<E> {
    async fn run(mut self, mut latest: watch::Receiver<Latest<E>>, closing: Cancel) -> String {
        let (failures, mut was_ready) = (Arc::clone(&self.lifecycle.failures), None);
        loop {
            let is_closing = closing.reason().map(|reason| self.lifecycle.close(reason)).is_some();
            self.lifecycle.see(latest.borrow_and_update().clone());
            let Decision { steps, wake, is_ready } = self.lifecycle.advance(Instant::now());
            steps.into_iter().for_each(|step| self.start(step));
            if self.lifecycle.is_over() && (is_closing || self.jobs.is_empty()) {
                self.effects.forget(&self.name);
                return self.name;
            } else if was_ready.replace(is_ready) != Some(is_ready) {
                self.effects.set_ready(&self.name, is_ready);
            }
            tokio::select! {
                biased;
                () = closing.token.cancelled(), if !is_closing => {}
                Some(job) = self.jobs.join_next() => self.report(job.expect("a job catches its panics")),
                Ok(()) = latest.changed() => {}
                () = failures.changed.notified() => {}
                () = sleep_until(wake.unwrap_or_else(Instant::now)), if wake.is_some() => {}
            }
        }
    }

    fn start(&mut self, step: Step<E::Object>) {
        let effects = Arc::clone(&self.effects);
        match step {
            Step::Cancel(reason) => std::mem::take(&mut self.cancel).cancel(reason),
            Step::Call(operation, controller, tenant) => {
                let (cancel, failures) =
                    (self.cancel.child(), Arc::clone(&self.lifecycle.failures));
                let call = effects.call(Call { operation, controller, tenant, cancel, failures });
                self.spawn(caught(call).map(move |result| Finished::Call(controller, result)));
            }
            Step::Claim(tenant) => {
                self.spawn(async move { Finished::Claim(effects.claim(tenant).await) })
            }
            Step::Release(why) => {
                let name = self.name.clone();
                self.spawn(async move { Finished::Release(effects.release(&name, why).await) });
            }
            Step::Write(write, tenant) => {
                self.spawn(async move { Finished::Write(effects.write(write, tenant).await) });
            }
            Step::Announce(report, tenant) => {
                let announce = async move { effects.announce(report, tenant).await };
                self.spawn(announce.map(|()| Finished::Announce));
            }
        }
    }

    fn spawn(&mut self, job: impl Future<Output = Finished<E::Object>> + Send + 'static) {
        self.jobs.spawn(job.in_current_span());
    }

    fn report(&mut self, finished: Finished<E::Object>) {
        let (lifecycle, now) = (&mut self.lifecycle, Instant::now());
        let message = |result: Result<()>| result.err().map(|error| format!("{error:#}"));
        match finished {
            Finished::Call(controller, result) => {
                lifecycle.returned(controller, message(result), now)
            }
            Finished::Claim(answer) => lifecycle.claimed(answer, now),
            Finished::Release(result) => lifecycle.released(message(result), now),
            Finished::Write(outcome) => lifecycle.wrote(outcome, now),
            Finished::Announce => {}
        }
    }
}
