//! Tells the calls that a module has left waiting when they can go on. Any thread may do that.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use plugin_core_runtime::lock;

#[derive(Default)]
pub(crate) struct Signals(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// For each waiting call: whether it has been woken, and whom to tell.
    calls: HashMap<u64, (bool, Option<Waker>)>,
    /// The module's own calls to the host that can go on.
    tickets: BTreeSet<u64>,
}

impl Signals {
    /// Takes note that a call waits. A ticket that became ready while it ran may have been meant for it.
    pub(crate) fn add(&self, call: u64, is_woken: bool) {
        let mut table = lock(&self.0);
        let is_woken = is_woken || !table.tickets.is_empty();
        table.calls.entry(call).or_default().0 |= is_woken;
    }

    pub(crate) fn remove(&self, call: u64) {
        let _waker = lock(&self.0).calls.remove(&call);
    }

    /// Whether the call has been woken since this was last asked. If not, `waker` is told when it is.
    pub(crate) fn take(&self, call: u64, waker: &Waker) -> bool {
        lock(&self.0)
            .calls
            .insert(call, (false, Some(waker.clone())))
            .is_some_and(|(is_woken, _)| is_woken)
    }

    /// A number that is no waiting call's is passed over.
    pub(crate) fn wake(&self, call: u64) {
        let waker = lock(&self.0)
            .calls
            .get_mut(&call)
            .and_then(|entry| std::mem::replace(entry, (true, None)).1);
        waker.into_iter().for_each(Waker::wake);
    }

    pub(crate) fn wake_all(&self) {
        let calls: Vec<_> = lock(&self.0).calls.keys().copied().collect();
        calls.into_iter().for_each(|call| self.wake(call));
    }

    /// A waker that marks a ticket as ready, and wakes the call that is asking for it.
    pub(crate) fn waker(self: &Arc<Self>, ticket: u64, call: u64) -> Waker {
        struct Ready(Arc<Signals>, u64, u64);

        impl Wake for Ready {
            fn wake(self: Arc<Self>) {
                let Self(signals, ticket, call) = &*self;
                lock(&signals.0).tickets.insert(*ticket);
                signals.wake(*call);
            }
        }

        Arc::new(Ready(Arc::clone(self), ticket, call)).into()
    }

    pub(crate) fn next_ready(&self) -> Option<u64> {
        lock(&self.0).tickets.pop_first()
    }

    pub(crate) fn forget_ticket(&self, ticket: u64) {
        lock(&self.0).tickets.remove(&ticket);
    }
}
