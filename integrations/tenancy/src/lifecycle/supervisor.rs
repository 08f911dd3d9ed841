//! Gives each seat a task, so that tenants work in parallel and none waits for another.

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

use super::seat::Seat;
use super::{Duty, Plan, Report, Seen, Step, Write, Written};

/// All that the lifecycle does to anything else.
pub(crate) trait World: Send + Sync + 'static {
    type Object: Send + Sync + 'static;

    fn call(
        self: Arc<Self>,
        duty: Duty,
        controller: usize,
        tenant: Seen<Self::Object>,
        cancel: CancellationToken,
    ) -> impl Future<Output = Result<()>> + Send;

    fn write(
        &self,
        write: Write,
        tenant: Seen<Self::Object>,
    ) -> impl Future<Output = Written> + Send;

    fn announce(
        &self,
        report: Report,
        tenant: Seen<Self::Object>,
    ) -> impl Future<Output = ()> + Send;

    fn gauge(&self, name: &str, is_ready: bool);

    /// Drops whatever is kept for a name.
    fn forget(&self, name: &str);
}

/// Turns a panic into an error.
pub(crate) fn caught(work: impl Future<Output = Result<()>>) -> impl Future<Output = Result<()>> {
    let work = AssertUnwindSafe(work).catch_unwind();
    work.map(|result| result.unwrap_or_else(|payload| Err(plugin_core::Error::from_panic(payload))))
}

type Latest<W> = Option<Seen<<W as World>::Object>>;

pub(crate) struct Supervisor<W: World> {
    world: Arc<W>,
    plan: Arc<Plan>,
    /// A seat needs only the last version of its resource, so events never queue up.
    seats: HashMap<String, watch::Sender<Latest<W>>>,
    tasks: JoinSet<String>,
    closing: CancellationToken,
}

impl<W: World> Supervisor<W> {
    pub(crate) fn new(world: Arc<W>, plan: Arc<Plan>) -> Self {
        let (seats, tasks, closing) = Default::default();
        Self { world, plan, seats, tasks, closing }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.seats.keys()
    }

    /// Takes note of the resource that has this name now.
    pub(crate) fn see(&mut self, name: &str, latest: Latest<W>) {
        if let Some(seat) = self.seats.get(name) {
            seat.send_replace(latest);
        } else if latest.is_some() {
            let (sender, receiver) = watch::channel(latest);
            self.seats.insert(name.into(), sender);
            let (world, seat) = (Arc::clone(&self.world), Seat::new(Arc::clone(&self.plan)));
            let task = occupy(world, name.into(), seat, receiver, self.closing.child_token());
            self.tasks.spawn(task.instrument(tracing::error_span!("tenant", tenant = name)));
        }
    }

    /// Forgets the next seat that falls empty. It is safe to cancel.
    pub(crate) async fn sweep(&mut self) {
        let Some(name) = self.tasks.join_next().await else { return std::future::pending().await };
        let name = name.expect("a seat runs no plugin code, and is never aborted");
        // The name may have been taken again just as its task ended.
        let latest = self.seats.remove(&name).and_then(|seat| seat.borrow().clone());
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
                self.sweep().await;
            }
        };
        let _ = timeout(limit, drain).await;
        let mut stuck: Vec<_> = self.seats.into_keys().collect();
        stuck.sort();
        stuck
    }
}

enum Job {
    Returned(usize, Result<()>),
    Wrote(Written),
    Announced,
}

async fn occupy<W: World>(
    world: Arc<W>,
    name: String,
    mut seat: Seat<W::Object>,
    mut latest: watch::Receiver<Latest<W>>,
    closing: CancellationToken,
) -> String {
    let (mut jobs, mut cancel, mut gauge) = (JoinSet::new(), CancellationToken::new(), None);
    loop {
        let is_closing = closing.is_cancelled();
        if is_closing {
            seat.close();
        }
        seat.see(latest.borrow_and_update().clone());
        let turn = seat.advance(Instant::now());
        for step in turn.steps {
            start(&world, step, &mut jobs, &mut cancel);
        }
        if seat.is_over() && (is_closing || jobs.is_empty()) {
            world.forget(&name);
            return name;
        } else if gauge.replace(turn.is_ready) != Some(turn.is_ready) {
            world.gauge(&name, turn.is_ready);
        }
        tokio::select! {
            biased;
            () = closing.cancelled(), if !is_closing => {}
            Some(job) = jobs.join_next() => match job.expect("a job catches its panics") {
                Job::Returned(controller, result) => {
                    let error = result.err().map(|error| format!("{error:#}"));
                    seat.returned(controller, error, Instant::now());
                }
                Job::Wrote(outcome) => seat.wrote(outcome, Instant::now()),
                Job::Announced => {}
            },
            Ok(()) = latest.changed() => {}
            () = sleep_until(turn.wake.unwrap_or_else(Instant::now)), if turn.wake.is_some() => {}
        }
    }
}

fn start<W: World>(
    world: &Arc<W>,
    step: Step<W::Object>,
    jobs: &mut JoinSet<Job>,
    cancel: &mut CancellationToken,
) {
    let world = Arc::clone(world);
    match step {
        Step::Cancel => std::mem::take(cancel).cancel(),
        Step::Call(duty, controller, tenant) => {
            let call = caught(world.call(duty, controller, tenant, cancel.child_token()));
            jobs.spawn(call.map(move |result| Job::Returned(controller, result)).in_current_span());
        }
        Step::Write(write, tenant) => {
            jobs.spawn(
                async move { Job::Wrote(world.write(write, tenant).await) }.in_current_span(),
            );
        }
        Step::Announce(report, tenant) => {
            let announce = async move { world.announce(report, tenant).await };
            jobs.spawn(announce.map(|()| Job::Announced).in_current_span());
        }
    }
}
