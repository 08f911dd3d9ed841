//! A model of the API server's rules for finalizers, with controllers that misbehave on request.
//! It checks the lifecycle's promises at every call.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use plugin_core::{Error, Result};
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinHandle;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::lifecycle::*;

pub const CONTROLLERS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    RunFails,
    RunPanics,
    RunReturns,
    WontStop,
    CleanupFails,
    CleanupPanics,
    CleanupHangs,
    WritesFail,
    /// A write is made, and its answer is lost.
    AnswersFail,
}

#[derive(Clone, Debug, Default)]
pub struct Resource {
    pub uid: u64,
    version: u64,
    pub revision: i64,
    pub has_finalizer: bool,
    pub has_others: bool,
    pub is_terminating: bool,
    pub is_elsewhere: bool,
    pub report: Option<Report>,
}

#[derive(Default)]
pub struct State {
    pub resources: BTreeMap<String, Resource>,
    /// Each is one of a tenant's first controller.
    faults: BTreeSet<(String, Fault)>,
    /// The calls under way: name, controller, UID, revision and operation.
    pub live: BTreeSet<(String, usize, String, i64, bool)>,
    /// For each name, the UID that has run and the controllers that have yet to clean up for it.
    pub dirty: BTreeMap<String, (String, BTreeSet<usize>)>,
    pub records: BTreeMap<String, SnapshotRef<()>>,
    pub announced: Option<Reason>,
    pub gauges: BTreeMap<String, bool>,
    pub log: VecDeque<String>,
    pub broken_promises: Vec<String>,
    /// How long a write takes, and then its event.
    pub latency: Duration,
    counter: u64,
}

impl State {
    fn note(&mut self, line: String) {
        if self.log.len() == 100 {
            self.log.pop_front();
        }
        self.log.push_back(line);
    }

    fn promise(&mut self, is_kept: bool, what: &str) {
        if !is_kept {
            self.broken_promises.push(format!("{what}, after {:?}", self.log));
        }
    }
}

type Event = (tokio::time::Instant, String, Option<SnapshotRef<()>>);

pub struct Model {
    state: Mutex<State>,
    events: mpsc::UnboundedSender<Event>,
    faults_changed: Notify,
}

impl Model {
    /// The model, and a manager that runs until the token is cancelled.
    pub fn start() -> (Arc<Self>, CancellationToken, JoinHandle<Vec<String>>) {
        let (events, mut watch) = mpsc::unbounded_channel::<Event>();
        let model =
            Arc::new(Self { state: Mutex::default(), events, faults_changed: Notify::new() });
        let controllers = (0..CONTROLLERS).map(|at| format!("c{at}")).collect();
        let plan = Arc::new(Plan { controllers, timing: Timing::default() });
        let (mut supervisor, stop) =
            (Supervisor::new(Arc::clone(&model), plan), CancellationToken::new());
        let (stopped, records) = (stop.clone(), Arc::clone(&model));
        let manager = tokio::spawn(async move {
            loop {
                tokio::select! {
                    biased;
                    () = stopped.cancelled() => return supervisor.close(CancelReason::Shutdown).await,
                    () = supervisor.remove_finished() => {}
                    Some((due, name, seen)) = watch.recv() => {
                        tokio::time::sleep_until(due).await;
                        let is_gone = seen.is_none();
                        supervisor.see(&name, seen);
                        let orphan = records.state().records.get(&name).cloned();
                        if let Some(orphan) = orphan.filter(|_| is_gone) {
                            supervisor.adopt(orphan);
                        }
                    }
                }
            }
        });
        (model, stop, manager)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn create(&self, name: &str) {
        let uid = self.state().counter + 1;
        self.state()
            .resources
            .entry(name.into())
            .or_insert(Resource { uid, ..Resource::default() });
        self.edit(name, |_| {});
    }

    pub fn edit(&self, name: &str, edit: impl FnOnce(&mut Resource)) {
        let state = &mut *self.state();
        let Some(resource) = state.resources.get_mut(name) else { return };
        edit(resource);
        state.counter += 1;
        resource.version = state.counter;
        let it = resource.clone();
        let is_gone = it.is_terminating && !it.has_finalizer && !it.has_others;
        if is_gone {
            state.resources.remove(name);
        }
        let seen = Snapshot {
            name: name.into(),
            uid: it.uid.to_string(),
            version: it.version.to_string(),
            revision: it.revision,
            has_finalizer: it.has_finalizer,
            is_terminating: it.is_terminating,
            is_elsewhere: it.is_elsewhere,
            report: it.report,
            object: (),
        };
        let due = tokio::time::Instant::now() + state.latency;
        let _ = self.events.send((due, name.into(), (!is_gone).then(|| Arc::new(seen))));
    }

    pub fn delete(&self, name: &str) {
        self.edit(name, |it| it.is_terminating = true);
    }

    pub fn force_delete(&self, name: &str) {
        self.edit(name, |it| {
            (it.is_terminating, it.has_finalizer, it.has_others) = (true, false, false)
        });
    }

    /// Has the manager look for the records of deleted tenants.
    pub fn search_records(&self) {
        let state = self.state();
        for name in state.records.keys().filter(|name| !state.resources.contains_key(*name)) {
            let _ = self.events.send((tokio::time::Instant::now(), name.clone(), None));
        }
    }

    pub fn inject(&self, name: &str, fault: Fault) {
        self.state().faults.insert((name.into(), fault));
        self.faults_changed.notify_waiters();
    }

    pub fn heal(&self) {
        self.state().faults.clear();
        self.faults_changed.notify_waiters();
    }

    fn has(&self, name: &str, fault: Fault) -> bool {
        self.state().faults.contains(&(name.into(), fault))
    }

    async fn misbehave(
        &self,
        operation: Operation,
        at: usize,
        name: &str,
        cancel: CancellationToken,
    ) -> Result<()> {
        let has = |fault| at == 0 && self.has(name, fault);
        let (fails, panics) = match operation {
            Operation::Run => (Fault::RunFails, Fault::RunPanics),
            Operation::Clean => (Fault::CleanupFails, Fault::CleanupPanics),
        };
        loop {
            let is_done = match operation {
                Operation::Run => {
                    has(Fault::RunReturns) || cancel.is_cancelled() && !has(Fault::WontStop)
                }
                Operation::Clean => !has(Fault::CleanupHangs),
            };
            if has(panics) {
                // It unwinds as a panic does, and prints nothing.
                std::panic::resume_unwind(Box::new("boom"));
            } else if has(fails) {
                return Err(Error::new("no luck"));
            } else if is_done {
                let latency = self.state().latency;
                sleep(latency).await;
                return Ok(());
            }
            tokio::select! {
                () = self.faults_changed.notified() => {}
                () = cancel.cancelled(), if !cancel.is_cancelled() => {}
            }
        }
    }
}

impl Effects for Model {
    type Object = ();

    async fn claim(&self, tenant: SnapshotRef<()>) -> Claimed<()> {
        let (name, latency) = (tenant.name.clone(), self.state().latency);
        sleep(latency).await;
        let recorded = self.state().records.get(&name).cloned();
        if let Some(predecessor) = recorded.filter(|it| it.uid != tenant.uid) {
            return Claimed::Predecessor(predecessor);
        }
        self.state().records.insert(name.clone(), tenant);
        match self.has(&name, Fault::AnswersFail) {
            true => Claimed::Failed("timed out".into()),
            false => Claimed::Granted,
        }
    }

    async fn release(&self, name: &str, why: Release) -> Result<()> {
        let latency = self.state().latency;
        sleep(latency).await;
        let mut state = self.state();
        let is_still = state.live.iter().all(|it| it.0 != name);
        state.promise(is_still, "a claim is released after the last call");
        if why == Release::Cleaned {
            let is_clean = !state.dirty.contains_key(name);
            state.promise(is_clean, "the record goes after the clean-up");
            state.records.remove(name);
        }
        drop(state);
        if self.has(name, Fault::AnswersFail) { Err(Error::new("timed out")) } else { Ok(()) }
    }

    async fn call(self: Arc<Self>, call: Call<()>) -> Result<()> {
        let Call {
            operation,
            controller: at,
            tenant: seen,
            cancel: Cancel { token: cancel, .. },
            ..
        } = call;
        let (name, is_run) = (&seen.name, operation == Operation::Run);
        let call = (name.clone(), at, seen.uid.clone(), seen.revision, is_run);
        {
            let mut state = self.state();
            state.note(format!("{operation:?} {name} c{at}"));
            let is_sibling = |it: &(_, _, _, _, _)| {
                is_run && it.1 != at && (&it.2, it.3, it.4) == (&call.2, call.3, true)
            };
            let is_alone = state.live.iter().filter(|it| it.0 == *name).all(is_sibling);
            let is_recorded = state.records.get(name).is_some_and(|it| it.uid == seen.uid);
            state.promise(is_recorded, "the record comes before any call");
            state.promise(is_alone, "one live set for a name");
            let is_clear = state.dirty.get(name).is_none_or(|(uid, _)| *uid == seen.uid);
            state.promise(is_clear, "a name is reused only after the clean-up");
            state.promise(
                !is_run || seen.has_finalizer && !seen.is_terminating,
                "the finalizer comes first",
            );
            if is_run {
                state.dirty.insert(name.clone(), (seen.uid.clone(), (0..CONTROLLERS).collect()));
            }
            state.live.insert(call.clone());
        }
        struct Leave<'a, F: FnMut()>(&'a mut F);
        impl<F: FnMut()> Drop for Leave<'_, F> {
            fn drop(&mut self) {
                self.0();
            }
        }
        let mut leave = || _ = self.state().live.remove(&call);
        let _leave = Leave(&mut leave);
        self.misbehave(operation, at, name, cancel).await?;
        self.state().dirty.retain(|dirty, (_, left)| {
            is_run || dirty != name || (left.remove(&at), !left.is_empty()).1
        });
        Ok(())
    }

    async fn write(&self, write: Write, seen: SnapshotRef<()>) -> Written {
        let (name, latency) = (&seen.name, self.state().latency);
        if !matches!(write, Write::Status(_)) {
            self.state().note(format!("{write:?} {name}"));
        }
        sleep(latency).await;
        if self.has(name, Fault::WritesFail) && !matches!(write, Write::Status(_)) {
            return Written::Failed("denied".into());
        } else if self
            .state()
            .resources
            .get(name)
            .is_none_or(|it| it.version.to_string() != seen.version)
        {
            return Written::Stale;
        } else if write == Write::RemoveFinalizer {
            let mut state = self.state();
            let is_still =
                state.live.iter().all(|it| it.0 != *name) && !state.dirty.contains_key(name);
            state.promise(is_still, "the finalizer goes last");
        }
        self.edit(name, |it| match write {
            Write::Status(report) => it.report = Some(report),
            write => it.has_finalizer = write == Write::AddFinalizer,
        });
        if self.has(name, Fault::AnswersFail) {
            Written::Failed("timed out".into())
        } else {
            Written::Done
        }
    }

    async fn announce(&self, report: Report, _: SnapshotRef<()>) {
        self.state().announced = Some(report.reason);
    }

    fn set_ready(&self, name: &str, is_ready: bool) {
        self.state().gauges.insert(name.into(), is_ready);
    }

    fn forget(&self, name: &str) {
        self.state().gauges.remove(name);
    }
}
