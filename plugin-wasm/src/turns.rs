//! A module has one thread, so its calls take turns.
//!
//! Whoever has the store has the turn, and runs the module on their own thread. Host code that the module calls
//! stays within that turn, and may call the module again. A chore that finds the module busy is left for the
//! thread that has the turn, so that dropping a handle never waits.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use plugin_core_runtime::{Payload, Scope, lock};
use plugin_core_wire::{Failure, Result, code};
use wasmtime::AsContextMut;

use crate::abi;
use crate::engine::{STACK_BYTES, TICK, Ticking};
use crate::state::State;
use crate::step::{Chore, Store};

type OwnedStore = wasmtime::Store<State>;

/// The stack that is left for the host's code when a module has used all of its own. A thread that has less than
/// both together gets a new stack for the turn.
const HOST_STACK_BYTES: usize = 384 << 10;

pub(crate) struct Turns {
    inner: Mutex<Inner>,
    is_free: Condvar,
    /// How long one turn can last, unless it is waiting for the host.
    longest: Duration,
}

#[derive(Default)]
struct Inner {
    /// `None` while a thread has the turn, and once the instance has ended.
    store: Option<OwnedStore>,
    ended: Option<Failure>,
    chores: VecDeque<Chore>,
    waiting: usize,
    taken: u64,
}

/// What a turn leaves for its taker to do, now that the store is free.
#[derive(Default)]
#[must_use]
pub(crate) struct Aftermath {
    pub(crate) chores: Vec<Result<Payload>>,
    pub(crate) has_ended: bool,
}

impl Turns {
    pub(crate) fn new(longest: Duration) -> Self {
        Self { inner: Mutex::default(), is_free: Condvar::new(), longest }
    }

    pub(crate) fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub(crate) fn open(&self, store: OwnedStore) {
        lock(&self.inner).store = Some(store);
    }

    pub(crate) fn has_ended(&self) -> bool {
        lock(&self.inner).ended.is_some()
    }

    /// Runs `work` when it is this thread's turn.
    pub(crate) fn take<T>(&self, work: impl FnOnce(Store<'_>) -> T) -> Result<(T, Aftermath)> {
        match abi::reenter(self.key(), work) {
            Ok(done) => Ok((done, Aftermath::default())),
            Err(work) => Ok(self.run(self.wait()?, work)),
        }
    }

    /// Does the chore now if it can, and else leaves it for the end of the turn.
    pub(crate) fn chore(&self, chore: Chore) -> Aftermath {
        let work = match abi::reenter(self.key(), |store| {
            store.data().ended.is_none().then(|| chore.run(store))
        }) {
            Ok(done) => return Aftermath { chores: Vec::from_iter(done), has_ended: false },
            Err(work) => work,
        };
        let mut inner = lock(&self.inner);
        let Some(store) = inner.store.take() else {
            let is_wanted = inner.ended.is_none();
            inner.chores.extend(is_wanted.then_some(chore));
            return Aftermath::default();
        };
        drop(inner);
        let (done, mut aftermath) = self.run(store, work);
        aftermath.chores.extend(done);
        aftermath
    }

    fn wait(&self) -> Result<OwnedStore> {
        let (mut inner, mut stuck) = (lock(&self.inner), None::<(u64, Instant)>);
        // Those that wait already go first. Otherwise a call that polls without pause would never let them in.
        let mut gives_way = inner.waiting > 0;
        loop {
            if let Some(store) = inner.store.take_if(|_| !gives_way) {
                inner.taken += 1;
                return Ok(store);
            } else if let Some(cause) = &inner.ended {
                let message = format!(
                    "its instance has ended, and its state with it; load the plugin again. Earlier, {cause}"
                );
                return Err(Failure::coded(code::LOST, message));
            } else if Scope::is_cancelled() {
                return Err(Failure::cancelled());
            }
            let (_, since) = *stuck.insert(
                stuck.filter(|it| it.0 == inner.taken).unwrap_or((inner.taken, Instant::now())),
            );
            if since.elapsed() > self.longest {
                let message = "it did not get its turn within the time-out: the module is waiting for the host in another call, \
                               and can be called again only from that call's thread";
                return Err(Failure::coded(code::TIMEOUT, message));
            }
            (inner.waiting, gives_way) = (inner.waiting + 1, false);
            inner =
                self.is_free.wait_timeout(inner, TICK).unwrap_or_else(PoisonError::into_inner).0;
            inner.waiting -= 1;
        }
    }

    fn run<T>(&self, mut store: OwnedStore, work: impl FnOnce(Store<'_>) -> T) -> (T, Aftermath) {
        let (_ticking, mut aftermath) = (Ticking::new(), Aftermath::default());
        let room = STACK_BYTES + HOST_STACK_BYTES;
        stacker::maybe_grow(room, 4 * room, || {
            let done = work(store.as_context_mut());
            let mut inner = lock(&self.inner);
            while let Some(chore) =
                inner.chores.pop_front().filter(|_| store.data().ended.is_none())
            {
                drop(inner);
                aftermath.chores.push(chore.run(store.as_context_mut()));
                inner = lock(&self.inner);
            }
            inner.ended.clone_from(&store.data().ended);
            aftermath.has_ended = inner.ended.is_some();
            // An instance that has trapped is dropped, after the lock.
            let _discarded =
                if aftermath.has_ended { Some(store) } else { inner.store.replace(store) };
            // Skip the notification when no thread waits, since it costs a system call.
            if inner.waiting > 0 {
                self.is_free.notify_one();
            }
            drop(inner);
            (done, aftermath)
        })
    }
}
