//! Takes turns at a plugin that answers one call at a time.
//!
//! Such a plugin has one or more places for a process. A call waits here, in order, until a place is free, and only
//! then is it sent. So its time-out does not run while it waits, and a short call is never stuck behind a long one
//! while another process is idle.
//!
//! A call that is made from a callback can't wait for the call round it. It goes straight to a process that is
//! waiting for the host. The host may also make such a call from another thread, where it looks like any other.
//! So the first waiting call goes to such a process too, if it finds one twice in a row.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;

use plugin_core_runtime::{Scope, Token, Watch, cancel_after, lock};
use plugin_core_wire::{Failure, Result, too_many};

/// How often a waiting call looks for a process that is waiting for the host.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

/// What the process in one place is doing. A free place is preferred in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Activity {
    Idle,
    /// There is no process yet, or no longer.
    Absent,
    /// Each of its calls is waiting for a callback.
    WaitingForHost,
    /// In a free place, it is working on a call that was given up.
    Working,
}

pub(super) struct Queue(Mutex<State>);

struct State {
    /// How many turns each place has given out.
    turns: Box<[usize]>,
    /// The calls that wait, by their order of arrival. Those from callbacks come first.
    waiting: BTreeMap<Ticket, Option<Waker>>,
    arrivals: u64,
}

type Ticket = (std::cmp::Reverse<bool>, u64);

/// The right to send a call to the process in one place.
pub(super) struct Turn {
    queue: Arc<Queue>,
    pub(super) place: usize,
}

/// A call's place in the queue.
struct Waiting<'a>(&'a Queue, Ticket);

impl Queue {
    pub(super) fn new(places: usize) -> Self {
        Self(Mutex::new(State {
            turns: vec![0; places].into(),
            waiting: BTreeMap::new(),
            arrivals: 0,
        }))
    }

    /// Waits for a turn at one of the first `width` places. At most `limit` calls wait.
    pub(super) async fn turn(
        self: &Arc<Self>,
        width: usize,
        limit: usize,
        activity: impl Fn(usize) -> Activity,
    ) -> Result<Turn> {
        let is_nested = Scope::current().depth > 0;
        let waiting = self.join(is_nested, limit)?;
        let (mut cancellation, mut timer, mut is_stuck) =
            (Watch::default(), None::<(Token, Watch)>, false);
        poll_fn(|context| {
            if cancellation.is_cancelled(Scope::current().token.as_ref(), context.waker()) {
                return Poll::Ready(Err(Failure::cancelled()));
            }
            let mut state = lock(&self.0);
            state.waiting.insert(waiting.1, Some(context.waker().clone()));
            if state.waiting.keys().next() != Some(&waiting.1) {
                return Poll::Pending;
            }
            let free = (0..width)
                .filter(|&place| state.turns[place] == 0)
                .min_by_key(|&place| activity(place));
            let paused = || (0..width).find(|&place| activity(place) == Activity::WaitingForHost);
            let place = match free {
                None if is_nested => paused(),
                None if timer.take_if(|(token, _)| token.is_cancelled()).is_some() => {
                    let paused = paused();
                    let was_stuck = std::mem::replace(&mut is_stuck, paused.is_some());
                    paused.filter(|_| was_stuck)
                }
                free => free,
            };
            if let Some(place) = place {
                state.turns[place] += 1;
                return Poll::Ready(Ok(Turn { queue: Arc::clone(self), place }));
            }
            drop(state);
            let (token, watch) =
                timer.get_or_insert_with(|| (cancel_after(LOOK_INTERVAL), Watch::default()));
            if watch.is_cancelled(Some(token), context.waker()) {
                timer = timer.take().filter(|_| !is_nested);
                context.waker().wake_by_ref();
            }
            Poll::Pending
        })
        .await
    }

    fn join(&self, is_nested: bool, limit: usize) -> Result<Waiting<'_>> {
        let mut state = lock(&self.0);
        if state.waiting.len() >= limit {
            return Err(too_many("calls in flight", limit));
        }
        state.arrivals += 1;
        let ticket = (std::cmp::Reverse(is_nested), state.arrivals);
        state.waiting.insert(ticket, None);
        Ok(Waiting(self, ticket))
    }

    /// Makes a change, and has the first waiting call look again.
    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.0);
        change(&mut state);
        let first = state.waiting.values_mut().next().and_then(Option::take);
        drop(state);
        first.into_iter().for_each(Waker::wake);
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.change(|state| drop(state.waiting.remove(&self.1)));
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.queue.change(|state| state.turns[self.place] -= 1);
    }
}
