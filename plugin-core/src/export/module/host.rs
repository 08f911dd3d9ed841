//! The host, as a module sees it.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use plugin_core_runtime::link::{Answer, Boundary, Link, RawCall};
use plugin_core_runtime::{BoxFuture, Object, OwnedRequest, Payload, Ref, is_blocking, lock};
use plugin_core_wire::abi::RawRef;
use plugin_core_wire::message::Log;
use plugin_core_wire::module::{BYTES, DONE, PENDING, REFS, read_refs};
use plugin_core_wire::peer::Side;
use plugin_core_wire::{Failure, RefKind, Result};

use crate::abi::module::{self as abi, HostCall};

/// The wakers of the async calls to the host, by their tickets.
static TICKETS: Mutex<BTreeMap<u64, Waker>> = Mutex::new(BTreeMap::new());

/// An object that the host holds. An instance has no kind.
type Lent = (Arc<dyn Object>, Option<RefKind>);

#[derive(Default)]
pub(super) struct Host {
    /// The last id that was given out, and the objects by their ids.
    lent: Mutex<(u64, BTreeMap<u64, Lent>)>,
}

impl Host {
    pub(super) fn keep(&self, object: Arc<dyn Object>, kind: Option<RefKind>) -> u64 {
        let (last, lent) = &mut *lock(&self.lent);
        *last += 1;
        lent.insert(*last, (object, kind));
        *last
    }

    pub(super) fn object(&self, id: u64) -> Option<Arc<dyn Object>> {
        Some(Arc::clone(&lock(&self.lent).1.get(&id)?.0))
    }

    pub(super) fn take_back(link: &Link<Self>, id: u64) {
        let lent = lock(&link.boundary.lent).1.remove(&id);
        lent.iter().filter_map(|(_, kind)| *kind).for_each(|kind| link.returned(kind));
    }
}

impl Boundary for Host {
    const SIDE: Side = Side::Plugin;

    fn lend(link: &Arc<Link<Self>>, Ref { kind, object }: Ref) -> u64 {
        link.boundary.keep(object, Some(kind))
    }

    fn find(&self, id: u64) -> Option<Ref> {
        let (object, kind) = lock(&self.lent).1.get(&id)?.clone();
        Some(Ref { kind: kind?, object })
    }

    fn call(&self, object: u64, call: &RawCall<'_>, answer: &mut Answer<'_, '_, Self>) {
        let RawCall { format, method, args, refs, .. } = *call;
        match (HostCall { object, format, method, args, refs }).make() {
            DONE => {
                let (bytes, refs) = (abi::input(BYTES, 256), input_refs());
                answer.put(Ok(Payload { bytes, refs: Vec::new() }));
                refs.into_iter().for_each(|raw| answer.attach(raw));
            }
            _ => answer.fail_with_json(&abi::input(BYTES, 256)),
        }
    }

    /// Under `block_on` the module keeps its turn anyway. A blocking call then lets the host's code call it again.
    fn is_async(&self) -> bool {
        !is_blocking()
    }

    fn start(
        link: &Arc<Link<Self>>,
        object: u64,
        request: OwnedRequest,
    ) -> BoxFuture<Result<Payload>> {
        let (link, OwnedRequest { format, method, mut args, .. }) = (Arc::clone(link), request);
        let start = |refs: Vec<RawRef>| {
            Ticket(
                HostCall { object, format, method: &method, args: &args.bytes, refs: &refs }
                    .start(),
            )
        };
        let ticket = link.export(&mut args.refs).map(start);
        Box::pin(poll_fn(move |context| {
            let ticket = ticket.as_ref().map_err(Failure::clone)?.0;
            lock(&TICKETS).insert(ticket, context.waker().clone());
            match abi::finish(ticket) {
                PENDING => Poll::Pending,
                DONE => Poll::Ready(Ok(Payload {
                    bytes: abi::input(BYTES, 256),
                    refs: link.import_all(&input_refs())?,
                })),
                _ => Poll::Ready(Err(Failure::from_json(&abi::input(BYTES, 256)))),
            }
        }))
    }

    fn destroy(&self, id: u64, _: &mut Answer<'_, '_, Self>) {
        abi::release(id);
    }

    fn report(&self, failure: Failure) {
        log(&Log { level: "error".into(), message: format!("{failure:#}"), ..Log::default() });
    }
}

/// An async call to the host. Dropping it cancels the call.
struct Ticket(u64);

impl Drop for Ticket {
    fn drop(&mut self) {
        let _waker = lock(&TICKETS).remove(&self.0);
        abi::abandon(self.0);
    }
}

/// Wakes whatever waits for a call to the host that can now go on.
pub(super) fn wake_ready() {
    while let ticket @ 1.. = abi::ready() {
        let waker = lock(&TICKETS).remove(&ticket);
        waker.into_iter().for_each(Waker::wake);
    }
}

pub(super) fn input_refs() -> Vec<RawRef> {
    read_refs(&abi::input(REFS, 0))
}

pub(super) fn log(log: &Log) {
    abi::log_event(&serde_json::to_vec(log).unwrap_or_default());
}
