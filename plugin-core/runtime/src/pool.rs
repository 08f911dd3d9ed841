//! The threads that run calls. They start when they are needed, and end when they have been idle for a while.
//!
//! Jobs are in [`Lane`]s, each of which runs only so many at once and queues the rest. Each level of nested
//! calls has lanes of its own. A job waits only for deeper ones, so a full lane can't cause a deadlock.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::wait::lock;

const IDLE: Duration = Duration::from_secs(2);

/// The stack of a main thread, which is what a built-in would most likely run on.
const STACK: usize = 8 << 20;

/// What the jobs of a lane do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// They run blocking methods at this depth.
    Call(u32),
    /// They poll async methods at this depth.
    Poll(u32),
    /// They run destructors.
    Drop,
    /// They are bounded by something else, as a stream's are by the limit on streams.
    Unlimited,
}

/// A share of the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lane {
    /// Tells one connection's lanes from another's.
    pub owner: usize,
    /// What its jobs do.
    pub purpose: Purpose,
    /// How many of them run at once.
    pub width: usize,
}

impl Lane {
    /// The lane that queues nothing.
    pub const UNLIMITED: Self = Self { owner: 0, purpose: Purpose::Unlimited, width: usize::MAX };
}

/// It is told whether it had to wait in its lane's queue.
type Job = Box<dyn FnOnce(bool) + Send>;

#[derive(Default)]
struct Load {
    running: usize,
    queue: VecDeque<Job>,
}

struct Pool {
    lanes: BTreeMap<Lane, Load>,
    ready: VecDeque<Admitted>,
    threads: usize,
    idle: usize,
}

static POOL: Mutex<Pool> =
    Mutex::new(Pool { lanes: BTreeMap::new(), ready: VecDeque::new(), threads: 0, idle: 0 });
static READY: Condvar = Condvar::new();

/// A job that has a place in its lane, and must now be run or spawned.
#[must_use]
pub struct Admitted {
    lane: Lane,
    job: Job,
}

impl fmt::Debug for Admitted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Admitted").field(&self.lane).finish()
    }
}

/// Gives `job` a place in its lane. If the lane is full, it is queued and this returns `None`.
pub fn admit(lane: Lane, job: impl FnOnce(bool) + Send + 'static) -> Option<Admitted> {
    let job = Box::new(job);
    if lane.purpose != Purpose::Unlimited {
        let mut pool = lock(&POOL);
        let load = pool.lanes.entry(lane).or_default();
        if load.running >= lane.width.max(1) {
            load.queue.push_back(job);
            return None;
        }
        load.running += 1;
    }
    Some(Admitted { lane, job })
}

/// Runs `job` on another thread, once its lane has room.
pub fn spawn(lane: Lane, job: impl FnOnce() + Send + 'static) {
    admit(lane, |_| job()).into_iter().for_each(Admitted::spawn);
}

/// How many jobs a lane runs and queues.
pub fn load(lane: Lane) -> usize {
    lock(&POOL).lanes.get(&lane).map_or(0, |load| load.running + load.queue.len())
}

impl Admitted {
    /// Runs it on this thread, and then whatever its lane has queued.
    pub fn run(self) {
        let (mut next, mut was_queued) = (Some(self.job), false);
        while let Some(job) = next.take() {
            // Each job reports its own panics. This only keeps the thread and the lane's count.
            let _ = catch_unwind(AssertUnwindSafe(|| job(was_queued)));
            if self.lane.purpose == Purpose::Unlimited {
                return;
            }
            let mut pool = lock(&POOL);
            let load = pool.lanes.entry(self.lane).or_default();
            (next, was_queued) = (load.queue.pop_front(), true);
            load.running -= usize::from(next.is_none());
            if load.running == 0 {
                pool.lanes.remove(&self.lane);
            }
        }
    }

    /// Runs it on another thread.
    pub fn spawn(self) {
        let mut pool = lock(&POOL);
        pool.ready.push_back(self);
        if pool.ready.len() <= pool.idle {
            drop(pool);
            return READY.notify_one();
        }
        pool.threads += 1;
        drop(pool);
        if cfg!(target_family = "wasm")
            || std::thread::Builder::new()
                .name("plugin-call".into())
                .stack_size(STACK)
                .spawn(work)
                .is_err()
        {
            // The job waits for a thread that there is. With none at all, it has to run here.
            let mut pool = lock(&POOL);
            pool.threads -= 1;
            let orphan = (pool.threads == 0).then(|| pool.ready.pop_front()).flatten();
            drop(pool);
            orphan.into_iter().for_each(Self::run);
        }
    }
}

fn work() {
    let mut pool = lock(&POOL);
    loop {
        pool.idle += 1;
        let waited = READY.wait_timeout_while(pool, IDLE, |pool| pool.ready.is_empty());
        pool = waited.unwrap_or_else(PoisonError::into_inner).0;
        pool.idle -= 1;
        let Some(job) = pool.ready.pop_front() else { break };
        drop(pool);
        job.run();
        pool = lock(&POOL);
    }
    pool.threads -= 1;
}
