//! Objects across a boundary that is crossed by direct calls, as the C ABI's is.
//!
//! A call blocks, and runs on the caller's thread, which the other side may call back on. Both sides use this
//! code: a [`Boundary`] says how to reach the other side, and how this side names its own objects.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use plugin_core_wire::abi::RawRef;
use plugin_core_wire::peer::{Side, no_refs, unknown};
use plugin_core_wire::{Failure, Format, Limits, RefKind, Result, code, too_large};

use crate::object::{Object, OwnedRequest, Payload, Ref, Request, Sink};
use crate::scope::Scope;
use crate::task::{BoxFuture, guard};

/// One side of a boundary.
pub trait Boundary: Sized + Send + Sync + 'static {
    /// Which side it is.
    const SIDE: Side;

    /// Keeps an object for the other side, and returns its id. Call [`Link::returned`] when it comes back.
    fn lend(link: &Arc<Link<Self>>, reference: Ref) -> u64;

    /// The object that was lent under this id.
    fn find(&self, id: u64) -> Option<Ref>;

    /// Calls a method of the other side's object.
    fn call(&self, id: u64, call: &RawCall<'_>, answer: &mut Answer<'_, '_, Self>);

    /// Whether [`start`](Self::start) can make a call with no thread held while it waits.
    fn is_async(&self) -> bool {
        false
    }

    /// Calls a method of the other side's object, if [`is_async`](Self::is_async) is true. The references in the
    /// request have yet to be [exported](Link::export).
    fn start(
        _link: &Arc<Link<Self>>,
        _id: u64,
        _request: OwnedRequest,
    ) -> BoxFuture<Result<Payload>> {
        Box::pin(std::future::ready(Err(Failure::coded(
            code::PROTOCOL,
            "this boundary has no async calls",
        ))))
    }

    /// Gives the other side's object back.
    fn destroy(&self, id: u64, answer: &mut Answer<'_, '_, Self>);

    /// Logs a failure that no caller can be told of.
    fn report(&self, failure: Failure);
}

/// A call as it crosses.
#[derive(Debug)]
#[allow(missing_docs, reason = "the fields are those of `Request` and `Scope`")]
pub struct RawCall<'a> {
    pub format: Format,
    pub method: &'a str,
    pub args: &'a [u8],
    pub refs: &'a [RawRef],
    pub scope: Scope,
}

/// What one instance and its host have of each other.
#[derive(Debug)]
pub struct Link<B> {
    /// This side.
    pub boundary: B,
    /// The host's limits.
    pub limits: Limits,
    format: Format,
    other_takes_refs: bool,
    /// How many handles and how many streams each side holds of the other's.
    lent: [AtomicUsize; 2],
    borrowed: [AtomicUsize; 2],
}

impl<B: Boundary> Link<B> {
    /// One whose calls to the other side are in `format`.
    pub fn new(boundary: B, limits: Limits, format: Format, other_takes_refs: bool) -> Arc<Self> {
        let (lent, borrowed) = Default::default();
        Arc::new(Self { boundary, limits, format, other_takes_refs, lent, borrowed })
    }

    /// The other side's instance of this id. Dropping it destroys that.
    pub fn instance(self: &Arc<Self>, id: u64) -> Arc<dyn Object> {
        Arc::new(Borrowed { link: Arc::clone(self), id, kind: None })
    }

    /// Takes note that the other side has given back an object.
    pub fn returned(&self, kind: RefKind) {
        self.lent[kind as usize].fetch_sub(1, SeqCst);
    }

    /// Makes any call to the other side. `cross` crosses the boundary, and the result goes to `sink`.
    #[inline]
    pub fn call_out(
        self: &Arc<Self>,
        request: Request<'_>,
        sink: &mut Sink<'_>,
        cross: impl FnOnce(&RawCall<'_>, &mut Answer<'_, '_, B>),
    ) -> Result<Vec<Ref>> {
        let (Request { format, method, args, mut refs, .. }, scope) = (request, Scope::current());
        self.check_request(args, &scope)?;
        let exported;
        let raw = if refs.is_empty() {
            &[]
        } else {
            exported = self.export(&mut refs)?;
            &exported[..]
        };
        let mut answer = Answer::new(self, sink);
        cross(&RawCall { format, method, args, refs: raw, scope }, &mut answer);
        if answer.room == self.limits.message_bytes {
            answer.sink.write(null(format));
        }
        answer.result
    }

    #[inline]
    fn check_request(&self, args: &[u8], scope: &Scope) -> Result<()> {
        if args.len() > self.limits.message_bytes {
            return Err(too_large("the request", self.limits.message_bytes as u64));
        }
        self.limits.check_depth(scope.depth)
    }

    /// Serves any call from the other side. `run` makes the result, whose references the caller then
    /// [exports](Self::export).
    pub fn call_in<T>(
        self: &Arc<Self>,
        call: RawCall<'_>,
        run: impl FnOnce(Request<'_>) -> Result<T>,
    ) -> Result<T> {
        guard(B::SIDE.name(), || {
            let RawCall { format, method, args, refs, mut scope } = call;
            let request = Request {
                format,
                method,
                args,
                refs: self.import_all(refs)?,
                limits: &self.limits,
            };
            if B::SIDE == Side::Host {
                // A callback on the caller's thread is under the caller's token, whatever the plugin says.
                let outer = Scope::current();
                scope.depth = scope.depth.max(outer.depth + 1);
                scope = outer.token.iter().fold(scope, Scope::under);
            }
            self.limits.check_depth(scope.depth)?;
            scope.depth = scope.depth.saturating_add(1);
            scope.enter(|| run(request))
        })
    }

    /// Names all the references for the other side, or none of them. Those that are the other side's own stay
    /// in `refs`, and must live until it has seen them.
    #[inline(never)]
    pub fn export(self: &Arc<Self>, refs: &mut Vec<Ref>) -> Result<Vec<RawRef>> {
        if !self.other_takes_refs {
            return Err(no_refs(B::SIDE.other()));
        }
        let theirs = |reference: &Ref| {
            let borrowed = reference.object.as_any().downcast_ref::<Borrowed<B>>();
            borrowed.filter(|it| Arc::ptr_eq(&it.link, self) && it.kind.is_some()).map(|it| it.id)
        };
        let mut counts = self.lent.each_ref().map(|count| count.load(SeqCst));
        refs.iter().filter(|it| theirs(it).is_none()).for_each(|it| counts[it.kind as usize] += 1);
        self.limits.check_refs(counts)?;
        let all = std::mem::take(refs);
        let name = |reference: Ref| {
            let stream = if reference.kind == RefKind::Stream { RawRef::STREAM } else { 0 };
            let (id, owner) = match theirs(&reference) {
                Some(id) => {
                    refs.push(reference);
                    (id, B::SIDE.other())
                }
                None => {
                    self.lent[reference.kind as usize].fetch_add(1, SeqCst);
                    (B::lend(self, reference), B::SIDE)
                }
            };
            RawRef {
                id,
                flags: stream | if owner == Side::Plugin { RawRef::OF_LIBRARY } else { 0 },
            }
        };
        Ok(all.into_iter().map(name).collect())
    }

    /// Each reference is taken even after one has failed, so that it is given back.
    pub fn import_all(self: &Arc<Self>, refs: &[RawRef]) -> Result<Vec<Ref>> {
        refs.iter().map(|&raw| self.import(raw)).collect::<Vec<_>>().into_iter().collect()
    }

    /// The object that the other side has named.
    pub fn import(self: &Arc<Self>, RawRef { id, flags }: RawRef) -> Result<Ref> {
        let kind = if flags & RawRef::STREAM == 0 { RefKind::Handle } else { RefKind::Stream };
        if (flags & RawRef::OF_LIBRARY != 0) == (B::SIDE == Side::Plugin) {
            return self
                .boundary
                .find(id)
                .filter(|own| own.kind == kind)
                .ok_or_else(|| unknown(id));
        }
        self.borrowed[kind as usize].fetch_add(1, SeqCst);
        let object = Arc::new(Borrowed { link: Arc::clone(self), id, kind: Some(kind) });
        self.limits.check_refs(self.borrowed.each_ref().map(|count| count.load(SeqCst)))?;
        Ok(Ref { kind, object })
    }
}

/// The result of a call that wrote none.
fn null(format: Format) -> &'static [u8] {
    if format.is_json() { b"null" } else { b"\xc0" }
}

/// Collects what the other side answers to one call.
#[allow(missing_debug_implementations, reason = "a sink has nothing to show")]
pub struct Answer<'a, 's, B> {
    link: &'a Arc<Link<B>>,
    sink: &'a mut Sink<'s>,
    /// How many more bytes the result may have.
    room: usize,
    result: Result<Vec<Ref>>,
}

impl<'a, 's, B: Boundary> Answer<'a, 's, B> {
    #[inline]
    fn new(link: &'a Arc<Link<B>>, sink: &'a mut Sink<'s>) -> Self {
        Self { link, sink, room: link.limits.message_bytes, result: Ok(Vec::new()) }
    }

    /// Appends to the result.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) {
        match self.room.checked_sub(bytes.len()) {
            _ if self.result.is_err() => {}
            Some(room) => {
                self.room = room;
                self.sink.write(bytes);
            }
            None => self.fail(self.too_large()),
        }
    }

    /// The link that the call crosses.
    pub fn link(&self) -> &'a Link<B> {
        self.link
    }

    /// Takes a whole result, whose references have been imported.
    pub fn put(&mut self, result: Result<Payload>) {
        let room = &mut self.room;
        self.result = result.map(|payload| {
            *room = room.saturating_sub(payload.bytes.len());
            self.sink.put(payload)
        });
    }

    /// Appends to the result's references.
    pub fn attach(&mut self, raw: RawRef) {
        match (self.link.import(raw), &mut self.result) {
            (Ok(reference), Ok(refs)) => refs.push(reference),
            (Err(failure), Ok(_)) => self.fail(failure),
            (_, Err(_)) => {}
        }
    }

    /// Fails the call with an error in JSON.
    pub fn fail_with_json(&mut self, json: &[u8]) {
        let fits = json.len() <= self.link.limits.message_bytes;
        self.fail(if fits { Failure::from_json(json) } else { self.too_large() });
    }

    /// Fails the call.
    #[cold]
    pub fn fail(&mut self, failure: Failure) {
        self.result = Err(failure);
    }

    fn too_large(&self) -> Failure {
        too_large("the reply", self.link.limits.message_bytes as u64)
    }
}

/// An object of the other side's.
struct Borrowed<B: Boundary> {
    link: Arc<Link<B>>,
    id: u64,
    /// An instance has none.
    kind: Option<RefKind>,
}

impl<B: Boundary> Object for Borrowed<B> {
    fn call(&self, request: Request<'_>, sink: &mut Sink<'_>) -> Result<Vec<Ref>> {
        self.link
            .call_out(request, sink, |call, answer| self.link.boundary.call(self.id, call, answer))
    }

    fn is_async(&self, _method: &str) -> bool {
        self.link.boundary.is_async()
    }

    fn start(self: Arc<Self>, request: OwnedRequest) -> BoxFuture<Result<Payload>> {
        let (checked, format) =
            (self.link.check_request(&request.args.bytes, &Scope::current()), request.format);
        let started = checked.map(|()| B::start(&self.link, self.id, request));
        Box::pin(async move {
            let (_held, mut payload) = (self, started?.await?);
            if payload.bytes.is_empty() {
                payload.bytes = null(format).into();
            }
            Ok(payload)
        })
    }

    fn format(&self) -> Format {
        self.link.format
    }

    fn limits(&self) -> &Limits {
        &self.link.limits
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

impl<B: Boundary> Drop for Borrowed<B> {
    fn drop(&mut self) {
        let (link, mut ignore) = (&self.link, |_: &[u8]| {});
        let mut sink = Sink::Callback(&mut ignore);
        let mut answer = Answer::new(link, &mut sink);
        link.boundary.destroy(self.id, &mut answer);
        self.kind
            .into_iter()
            .for_each(|kind| _ = link.borrowed[kind as usize].fetch_sub(1, SeqCst));
        if let Err(failure) = answer.result {
            let what = self.kind.map_or("an instance", RefKind::with_article);
            link.boundary.report(failure.at(format_args!("dropping {what}")));
        }
    }
}
