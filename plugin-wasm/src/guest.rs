//! A running module, as one side of a [`Link`]. The link keeps count of handles and streams, as it does for a library.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::task::Poll;
use std::time::Instant;

use plugin_core::Level;
use plugin_core_runtime::link::{Answer, Boundary, Link, RawCall};
use plugin_core_runtime::pool::{Lane, Purpose};
use plugin_core_runtime::{
    BoxFuture, OwnedRequest, Payload, Ref, Scope, Sink, Watch, block_on, cancel_after, guard, lock,
    on_pool, until_cancelled,
};
use plugin_core_wire::abi::RawRef;
use plugin_core_wire::module::write_refs;
use plugin_core_wire::peer::{Side, unknown};
use plugin_core_wire::{Failure, Result, code, too_many};
use plugin_registry_engine::Launch;

use crate::abi;
use crate::signals::Signals;
use crate::state::{Budget, Host, call_timeout, timed_out};
use crate::step::{self, Chore, Input, Store};
use crate::turns::{Aftermath, Turns};

pub(crate) struct Guest {
    pub(crate) turns: Turns,
    pub(crate) signals: Arc<Signals>,
    launch: Arc<Launch>,
    /// The host's objects that it holds.
    lent: Mutex<HashMap<u64, Ref>>,
    /// The last number that was given to a call or an object.
    last_number: AtomicU64,
    async_calls: AtomicUsize,
}

impl Guest {
    pub(crate) fn new(launch: Arc<Launch>) -> Self {
        let (signals, lent, last_number, async_calls) = Default::default();
        let turns =
            Turns::new(call_timeout(&launch).saturating_add(launch.grace.saturating_mul(2)));
        Self { turns, signals, launch, lent, last_number, async_calls }
    }

    fn next_number(&self) -> u64 {
        self.last_number.fetch_add(1, SeqCst) + 1
    }

    /// Takes a turn, and runs one step in it. The error is for a step that never ran.
    pub(crate) fn step(
        &self,
        budget: &mut Budget,
        input: Input,
        enter: impl FnOnce(&mut Store<'_>) -> wasmtime::Result<u32>,
    ) -> Result<Poll<Result<Payload>>> {
        let (stepped, aftermath) =
            self.turns.take(|store| step::step(store, budget, input, enter))?;
        self.clean_up(aftermath);
        Ok(stepped)
    }

    fn clean_up(&self, Aftermath { chores, has_ended }: Aftermath) {
        for failure in chores.into_iter().filter_map(Result::err) {
            self.report(failure.at("dropping an instance, a handle or a stream"));
        }
        if has_ended {
            let _released = std::mem::take(&mut *lock(&self.lent));
            self.signals.wake_all();
        }
    }

    /// Runs a call as far as it goes without waiting.
    fn begin(
        &self,
        object: u64,
        call: &RawCall<'_>,
        link: &Link<Self>,
    ) -> (Budget, Poll<Result<Payload>>) {
        let (mut budget, input) = (
            Budget::new(self.next_number()),
            [call.method.into(), call.args.into(), write_refs(call.refs)],
        );
        let number = budget.call;
        let stepped = self.step(&mut budget, input, |store| {
            step::call(store, number, object, call.format as u32)
        });
        let take_back = |failure| {
            let own = call.refs.iter().filter(|raw| raw.flags & RawRef::OF_LIBRARY == 0);
            own.for_each(|raw| _ = release(link, raw.id));
            Poll::Ready(Err(failure))
        };
        (budget, stepped.unwrap_or_else(take_back))
    }

    /// Polls a call that is waiting whenever the module says that it can go on. It holds no turn in between.
    async fn resume(&self, mut budget: Budget, is_stream: bool) -> Result<Payload> {
        /// Tells the module if the call is given up.
        struct Waiting<'a>(&'a Guest, u64, bool);

        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                let Self(guest, call, is_over) = *self;
                guest.signals.remove(call);
                if !is_over {
                    guest.clean_up(guest.turns.chore(Chore::Cancel(call)));
                }
            }
        }

        // A stream may be quiet for as long as it likes, so only its running time counts.
        let left = budget
            .deadline
            .filter(|_| !is_stream)
            .map(|at| at.saturating_duration_since(Instant::now()));
        let (mut waiting, timer) = (Waiting(self, budget.call, false), left.map(cancel_after));
        let (call, mut watches, mut paused) =
            (budget.call, <[Watch; 2]>::default(), Instant::now());
        poll_fn(|context| {
            loop {
                if watches[0].is_cancelled(Scope::current().token.as_ref(), context.waker()) {
                    return Poll::Ready(Err(Failure::cancelled()));
                } else if watches[1].is_cancelled(timer.as_ref(), context.waker()) {
                    return Poll::Ready(Err(timed_out(&self.launch)));
                } else if !self.signals.take(call, context.waker()) && !self.turns.has_ended() {
                    return Poll::Pending;
                }
                budget.deadline =
                    budget.deadline.map(|at| if is_stream { at + paused.elapsed() } else { at });
                if let Poll::Ready(result) =
                    self.step(&mut budget, Input::default(), |store| step::poll(store, call))?
                {
                    waiting.2 = true;
                    return Poll::Ready(result);
                }
                paused = Instant::now();
                if budget.deadline.is_some_and(|deadline| paused >= deadline) {
                    return Poll::Ready(Err(timed_out(&self.launch)));
                }
            }
        })
        .await
    }
}

impl Boundary for Guest {
    const SIDE: Side = Side::Host;

    fn lend(link: &Arc<Link<Self>>, reference: Ref) -> u64 {
        let number = link.boundary.next_number();
        lock(&link.boundary.lent).insert(number, reference);
        number
    }

    fn find(&self, id: u64) -> Option<Ref> {
        lock(&self.lent).get(&id).cloned()
    }

    fn call(&self, object: u64, call: &RawCall<'_>, answer: &mut Answer<'_, '_, Self>) {
        answer.put(match self.begin(object, call, answer.link()) {
            (_, Poll::Ready(result)) => result,
            (budget, Poll::Pending) => block_on(self.resume(budget, call.method == "$next")),
        });
    }

    fn is_async(&self) -> bool {
        true
    }

    fn start(
        link: &Arc<Link<Self>>,
        object: u64,
        request: OwnedRequest,
    ) -> BoxFuture<Result<Payload>> {
        struct Counted(Arc<Link<Guest>>);

        impl Drop for Counted {
            fn drop(&mut self) {
                self.0.boundary.async_calls.fetch_sub(1, SeqCst);
            }
        }

        let (earlier, counted) =
            (link.boundary.async_calls.fetch_add(1, SeqCst), Counted(Arc::clone(link)));
        if earlier >= link.limits.calls {
            return Box::pin(std::future::ready(Err(too_many(
                "calls in flight",
                link.limits.calls,
            ))));
        }
        let future = Box::pin(async move {
            let (counted, OwnedRequest { format, method, mut args, .. }) = (counted, request);
            let link = &counted.0;
            let refs = if args.refs.is_empty() { Vec::new() } else { link.export(&mut args.refs)? };
            let call = RawCall {
                format,
                method: &method,
                args: &args.bytes,
                refs: &refs,
                scope: Scope::default(),
            };
            match link.boundary.begin(object, &call, link) {
                (_, Poll::Ready(result)) => result,
                (budget, Poll::Pending) => link.boundary.resume(budget, method == "$next").await,
            }
        });
        // A call from a callback has to stay on the thread that has the turn. A second thread in the lane notices
        // when the first is stuck.
        let key = link.boundary.turns.key();
        if abi::is_paused(key) {
            future
        } else {
            on_pool(
                Lane { owner: key, purpose: Purpose::Poll(Scope::current().depth), width: 2 },
                future,
            )
        }
    }

    fn destroy(&self, id: u64, _: &mut Answer<'_, '_, Self>) {
        self.clean_up(self.turns.chore(Chore::Destroy(id)));
    }

    fn report(&self, failure: Failure) {
        self.launch.context.log(Level::Error, format_args!("{failure:#}"));
    }
}

fn release(link: &Link<Guest>, object: u64) -> Result<()> {
    let reference = lock(&link.boundary.lent).remove(&object).ok_or_else(|| unknown(object))?;
    link.returned(reference.kind);
    guard(Side::Host.name(), || {
        drop(reference);
        Ok(())
    })
}

/// The link, as the module's imports reach it. A strong reference would keep the instance alive for ever.
pub(crate) struct WeakLink(pub(crate) Weak<Link<Guest>>);

impl WeakLink {
    fn link(&self) -> Result<Arc<Link<Guest>>> {
        self.0.upgrade().ok_or_else(|| Failure::coded(code::LOST, "its instance is being dropped"))
    }
}

impl Host for WeakLink {
    fn import(&self, raw: RawRef) -> Result<Ref> {
        self.link()?.import(raw)
    }

    fn export(&self, refs: &mut Vec<Ref>) -> Result<Vec<RawRef>> {
        self.link()?.export(refs)
    }

    fn call(&self, object: u64, call: RawCall<'_>) -> Result<Payload> {
        let (link, mut bytes) = (self.link()?, Vec::new());
        let refs = link.call_in(call, |request| {
            link.boundary
                .find(object)
                .ok_or_else(|| unknown(object))?
                .object
                .call(request, &mut Sink::Buffer(&mut bytes))
        })?;
        Ok(Payload { bytes, refs })
    }

    fn start(&self, object: u64, call: RawCall<'_>) -> Result<BoxFuture<Result<Payload>>> {
        let link = self.link()?;
        link.call_in(call, |request| {
            let Ref { object, .. } = link.boundary.find(object).ok_or_else(|| unknown(object))?;
            // It may outlive the call that starts it, so only abandoning its ticket cancels it.
            let scope = Scope { token: None, ..Scope::current() };
            let future = scope.enter(|| plugin_core_runtime::start(object, request.into_owned()));
            Ok(Box::pin(until_cancelled(Side::Host.name(), scope, future)) as _)
        })
    }

    fn release(&self, object: u64) -> Result<()> {
        release(&*self.link()?, object)
    }
}
