//! Gives each lifecycle a task, so that tenants work in parallel and none waits for another.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use plugin_core::Result;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::machine::Lifecycle;
use super::{Operation, Plan, Report, SnapshotRef, Step, Write, Written};

/// Carries out the steps that the state machine asks for. Tests put a model in place of Kubernetes.
pub(crate) trait Effects: Send + Sync + 'static {
    type Object: Send + Sync + 'static;

    fn call(
        self: Arc<Self>,
        operation: Operation,
        controller: usize,
        tenant: SnapshotRef<Self::Object>,
        cancel: CancellationToken,
    ) -> impl Future<Output = Result<()>> + Send;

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

type Latest<W> = Option<SnapshotRef<<W as Effects>::Object>>;

pub(crate) struct Supervisor<W: Effects> {
    effects: Arc<W>,
    plan: Arc<Plan>,
    /// A lifecycle needs only the last version of its resource, so events never queue up.
    lifecycles: HashMap<String, watch::Sender<Latest<W>>>,
    tasks: JoinSet<String>,
    closing: CancellationToken,
}

impl<W: Effects> Supervisor<W> {
    pub(crate) fn new(effects: Arc<W>, plan: Arc<Plan>) -> Self {
        let (lifecycles, tasks, closing) = Default::default();
        Self { effects, plan, lifecycles, tasks, closing }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.lifecycles.keys()
    }

    /// Takes note of the resource that has this name now.
    pub(crate) fn see(&mut self, name: &str, latest: Latest<W>) {
        if let Some(lifecycle) = self.lifecycles.get(name) {
            lifecycle.send_replace(latest);
        } else if latest.is_some() {
            let (sender, receiver) = watch::channel(latest);
            self.lifecycles.insert(name.into(), sender);
            let (effects, lifecycle) =
                (Arc::clone(&self.effects), Lifecycle::new(Arc::clone(&self.plan)));
            let task = drive(effects, name.into(), lifecycle, receiver, self.closing.child_token());
            self.tasks.spawn(task.instrument(tracing::error_span!("tenant", tenant = name)));
        }
    }

    /// Waits for a lifecycle to finish, and forgets it. It is safe to cancel.
    pub(crate) async fn remove_finished(&mut self) {
        let Some(name) = self.tasks.join_next().await else { return std::future::pending().await };
        let name = name.expect("a lifecycle runs no plugin code, and is never aborted");
        // The name may have been taken again just as its task ended.
        let latest = self.lifecycles.remove(&name).and_then(|lifecycle| lifecycle.borrow().clone());
        if !self.closing.is_cancelled() {
            self.see(&name, latest);
        }
    }

    /// Cancels every controller, and waits. Returns the tenants that did not stop in time.
    pub(crate) async fn close(mut self) -> Vec<String> {
        self.closing.cancel();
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

enum Job {
    Returned(usize, Result<()>),
    Wrote(Written),
    Announced,
}

async fn drive<W: Effects>(
    effects: Arc<W>,
    name: String,
    mut lifecycle: Lifecycle<W::Object>,
    mut latest: watch::Receiver<Latest<W>>,
    closing: CancellationToken,
) -> String {
    let (mut jobs, mut cancel, mut gauge) = (JoinSet::new(), CancellationToken::new(), None);
    loop {
        let is_closing = closing.is_cancelled();
        if is_closing {
            lifecycle.close();
        }
        lifecycle.see(latest.borrow_and_update().clone());
        let decision = lifecycle.advance(Instant::now());
        for step in decision.steps {
            start(&effects, step, &mut jobs, &mut cancel);
        }
        if lifecycle.is_over() && (is_closing || jobs.is_empty()) {
            effects.forget(&name);
            return name;
        } else if gauge.replace(decision.is_ready) != Some(decision.is_ready) {
            effects.set_ready(&name, decision.is_ready);
        }
        tokio::select! {
            biased;
            () = closing.cancelled(), if !is_closing => {}
            Some(job) = jobs.join_next() => match job.expect("a job catches its panics") {
                Job::Returned(controller, result) => {
                    let error = result.err().map(|error| format!("{error:#}"));
                    lifecycle.returned(controller, error, Instant::now());
                }
                Job::Wrote(outcome) => lifecycle.wrote(outcome, Instant::now()),
                Job::Announced => {}
            },
            Ok(()) = latest.changed() => {}
            () = sleep_until(decision.wake.unwrap_or_else(Instant::now)), if decision.wake.is_some() => {}
        }
    }
}

fn start<W: Effects>(
    effects: &Arc<W>,
    step: Step<W::Object>,
    jobs: &mut JoinSet<Job>,
    cancel: &mut CancellationToken,
) {
    let effects = Arc::clone(effects);
    match step {
        Step::Cancel => std::mem::take(cancel).cancel(),
        Step::Call(operation, controller, tenant) => {
            let call = caught(effects.call(operation, controller, tenant, cancel.child_token()));
            jobs.spawn(call.map(move |result| Job::Returned(controller, result)).in_current_span());
        }
        Step::Write(write, tenant) => {
            jobs.spawn(
                async move { Job::Wrote(effects.write(write, tenant).await) }.in_current_span(),
            );
        }
        Step::Announce(report, tenant) => {
            let announce = async move { effects.announce(report, tenant).await };
            jobs.spawn(announce.map(|()| Job::Announced).in_current_span());
        }
    }
}
