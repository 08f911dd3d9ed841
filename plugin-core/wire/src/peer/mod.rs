//! One end of the process protocol, as a state machine.
//!
//! The host and the plugin each run a [`Peer`]. Its user feeds it the lines that arrive and the passing of
//! time, writes out what [`Peer::take_output`] gives, and acts on its [`Event`]s. It keeps track of the calls
//! in flight and of who holds which object.
//!
//! An object is an instance, a handle or a stream, and has a number. The host makes up odd numbers, and the
//! plugin even ones. Naming one of your own objects in a message gives it to the other side, which owes a
//! `$destroy` for it. Naming one of the other side's only points at it.
//!
//! A line may announce an attachment. The user then reads [`Peer::expected_bytes`] bytes in place of a line.
//!
//! A `Peer` is used under a lock, and an object's destructor is user code. So it never drops the last clone
//! of an object, and hands it back in an event.

mod calls;
mod event;
mod inbox;
mod objects;
mod output;
mod receive;
mod side;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use self::calls::Calls;
pub use self::calls::Timeout;
pub use self::event::{Event, Request, Ticket};
use self::inbox::Inbox;
use self::objects::Objects;
pub use self::objects::{Ref, no_refs, unknown};
pub use self::output::Output;
pub use self::receive::garbage;
pub use self::side::Side;
use crate::message::{ErrorObject, Log, NumberedRef, Writer};
use crate::setup::Features;
use crate::{Failure, Limits, Result, code, too_large, too_many};

/// A call to make.
#[derive(Debug)]
pub struct Call<'a, O> {
    /// The number of the other side's object. With none, `args` are the request's whole parameters.
    pub target: Option<u64>,
    /// The method's name.
    pub method: &'a str,
    /// The arguments, as JSON.
    pub args: &'a [u8],
    /// The references in the arguments.
    pub refs: &'a [Ref<O>],
    /// Whether the answer may have attachments.
    pub takes_attachments: bool,
    /// How many other calls this one is inside.
    pub depth: u32,
    /// How long it may take, from when it is written.
    pub timeout: Option<Timeout>,
}

impl<'a, O> Call<'a, O> {
    /// One with no references and no time-out, inside no other call.
    pub fn new(target: Option<u64>, method: &'a str, args: &'a [u8]) -> Self {
        Self { target, method, args, refs: &[], takes_attachments: false, depth: 0, timeout: None }
    }
}

/// The answers so far to one JSON-RPC batch, which go out together.
#[derive(Debug, Default)]
struct Batch {
    unanswered: usize,
    lines: Vec<u8>,
}

/// One end of a connection. `O` is how its user holds an object of its own.
#[derive(Debug)]
pub struct Peer<O> {
    side: Side,
    limits: Limits,
    /// What the other side can do.
    features: Features,
    calls: Calls,
    objects: Objects<O>,
    /// The other side's requests that are not answered yet.
    serving: usize,
    batches: HashMap<u64, Batch>,
    last_batch: u64,
    inbox: Inbox,
    output: Output,
    /// The answers in `output`. They pile up if the other side asks and never reads.
    unsent_answers: usize,
    events: VecDeque<Event<O>>,
    closed: Option<Failure>,
}

impl<O: Clone> Peer<O> {
    /// One whose other side is taken to have no features, until [`agree`](Self::agree) says more.
    pub fn new(side: Side) -> Self {
        Self {
            side,
            limits: Limits::DEFAULT,
            features: Features::default(),
            calls: Calls::default(),
            objects: Objects::new(side),
            serving: 0,
            batches: HashMap::new(),
            last_batch: 0,
            inbox: Inbox::default(),
            output: Output::default(),
            unsent_answers: 0,
            events: VecDeque::new(),
            closed: None,
        }
    }

    /// Takes note of the other side's features, and of the limits for both.
    pub fn agree(&mut self, features: Features, limits: Limits) {
        (self.features, self.limits) = (features, limits);
    }

    /// What the other side can do.
    pub fn features(&self) -> Features {
        self.features
    }

    /// Sends a request, and returns the id that its [`Event::Reply`] will have.
    pub fn call(&mut self, call: Call<'_, O>) -> Result<u64> {
        if let Some(cause) = &self.closed {
            return Err(cause.clone());
        } else if self.calls.len() >= self.limits.calls {
            return Err(too_many("calls in flight", self.limits.calls));
        }
        self.check_size("the request", call.args, call.refs)?;
        self.limits.check_depth(call.depth)?;
        let refs = self.export(call.refs)?;
        let id = self.calls.add(call.depth, call.timeout);
        self.output.timed.extend(call.timeout.map(|_| id));
        let writer =
            Writer::new(&mut self.output.lines).value("id", &id).value("method", call.method);
        let writer = match call.target {
            Some(number) => {
                let head = format!(r#"{{"instance":{number},"args":"#);
                writer.raw("params", &[head.as_bytes(), call.args, b"}"])
            }
            None => writer.raw("params", &[call.args]),
        };
        writer
            .optional("refs", refs)
            .optional("depth", Some(call.depth).filter(|&depth| depth > 0))
            .optional("attachments", call.takes_attachments.then_some(true))
            .finish();
        Ok(id)
    }

    /// Gives a call up. No [`Event::Reply`] follows, and whatever its answer holds is released.
    pub fn cancel(&mut self, id: u64) {
        if self.calls.abandon(id) {
            self.send_cancel(id);
        }
    }

    /// Gives back one of the other side's objects. A failure comes as an [`Event::ReleaseFailed`].
    pub fn release(&mut self, number: u64) {
        self.objects.forget_import(number);
        if self.closed.is_none() {
            let (id, params) = (self.calls.add_release(), format!(r#"{{"instance":{number}}}"#));
            let writer =
                Writer::new(&mut self.output.lines).value("id", &id).value("method", "$destroy");
            writer.raw("params", &[params.as_bytes()]).finish();
        }
    }

    /// Keeps an instance under the number that the host chose, or none. Returns what had that number.
    pub fn set_instance(&mut self, number: u64, object: Option<O>) -> Option<O> {
        self.objects.set_instance(number, object)
    }

    /// The object that has this number on this side.
    pub fn object(&self, number: u64) -> Option<&O> {
        self.objects.get(number)
    }

    /// Answers a [`Request`] with JSON and the references in it, or with a failure.
    pub fn answer(&mut self, ticket: Ticket, result: Result<(&[u8], &[Ref<O>])>) {
        self.serving -= 1;
        let Some(id) = &ticket.id else { return self.count_answer(ticket.batch) };
        let exported = result.and_then(|(json, refs)| {
            self.check_size("the reply", json, refs)?;
            Ok((json, self.export(refs)?))
        });
        match exported {
            Ok((json, refs)) => {
                self.begin_answer(id, ticket.batch)
                    .raw("result", &[json])
                    .optional("refs", refs)
                    .finish();
            }
            Err(failure) => {
                self.begin_answer(id, ticket.batch)
                    .value("error", &ErrorObject::from(&failure))
                    .finish();
            }
        }
        self.count_answer(ticket.batch);
    }

    /// Tells the other side that a request waits for a thread here, or that it has got one. The wait then
    /// does not count towards the caller's time-out.
    pub fn report_queued(&mut self, id: Option<&str>, is_queued: bool) {
        if let Some(id) = id.filter(|_| self.features.cancel && self.side == Side::Plugin) {
            self.notify(if is_queued { "$queued" } else { "$started" }, id);
        }
    }

    /// Sends a message to the host's log.
    pub fn log(&mut self, log: &Log) {
        Writer::new(&mut self.output.lines).value("method", "$log").value("params", log).finish();
    }

    /// Whether there are lines to write.
    pub fn has_output(&self) -> bool {
        !self.output.is_empty()
    }

    /// Takes the lines that are ready to write.
    pub fn take_output(&mut self) -> Output {
        self.unsent_answers = 0;
        std::mem::take(&mut self.output)
    }

    /// Starts the time-outs of calls that are now written. Until then they waited in our own queue.
    pub fn written(&mut self, timed: &[u64], now: Instant) {
        timed.iter().for_each(|&id| self.calls.start_clock(id, now));
    }

    /// When [`tick`](Self::tick) next has something to do.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.calls.next_deadline()
    }

    /// Acts on the time-outs that have passed.
    ///
    /// # Errors
    /// If the other side has to be killed. It is the error of the call that [`close`](Self::close) will then
    /// fail as late.
    pub fn tick(&mut self, now: Instant) -> Result<()> {
        while let Some((id, expiry)) = self.calls.next_expired(now, self.features.cancel) {
            match expiry {
                calls::Expiry::Cancel => self.send_cancel(id),
                calls::Expiry::GiveUp(failure) => {
                    self.events.push_back(Event::Reply(id, Err(failure)))
                }
                calls::Expiry::Kill(failure) => return Err(failure),
            }
        }
        Ok(())
    }

    /// Fails every call with `cause`, and lets go of every object. Later calls fail with `later`. Requests
    /// that are being served may still be answered.
    pub fn close(&mut self, cause: &Failure, later: Failure) {
        if self.closed.is_some() {
            return;
        }
        self.closed = Some(later);
        let replies = self.calls.drain(cause).map(|(id, failure)| Event::Reply(id, Err(failure)));
        self.events.extend(replies);
        self.events.extend(self.objects.drain().map(Event::Discard));
    }

    /// The next thing for the user to do.
    pub fn next_event(&mut self) -> Option<Event<O>> {
        self.events.pop_front()
    }

    /// How many of the other side's requests are not answered yet.
    pub fn serving(&self) -> usize {
        self.serving
    }

    /// How many of this side's calls are not answered yet, those that were given up included.
    pub fn calling(&self) -> usize {
        self.calls.len()
    }

    /// Whether no call, handle or stream is live in either direction.
    pub fn is_idle(&self) -> bool {
        self.calls.is_empty()
            && self.serving == 0
            && self.batches.is_empty()
            && self.objects.is_empty()
    }

    fn check_size(&self, what: &str, json: &[u8], refs: &[Ref<O>]) -> Result<()> {
        let attached: usize = refs.iter().filter_map(Ref::attachment).map(|it| it.len()).sum();
        match json.len() + attached > self.limits.message_bytes {
            true => Err(too_large(what, self.limits.message_bytes as u64)),
            false => Ok(()),
        }
    }

    /// The `refs` of the message that is written next, if it has any. Its attachments go out first.
    fn export(&mut self, refs: &[Ref<O>]) -> Result<Option<Vec<NumberedRef>>> {
        if refs.is_empty() {
            return Ok(None);
        } else if let Some(cause) = &self.closed {
            return Err(cause.clone());
        }
        let attachments = || refs.iter().filter_map(Ref::attachment);
        if !self.features.handles && attachments().count() < refs.len() {
            return Err(no_refs(self.side.other()));
        } else if !self.features.attachments && attachments().next().is_some() {
            let message =
                "its program was replaced by one that takes no attachments; load it again";
            return Err(Failure::coded(code::CHANGED, message));
        }
        let numbered = self.objects.export(refs, &self.limits)?;
        attachments().for_each(|bytes| self.output.attach(bytes));
        Ok(Some(numbered))
    }

    fn send_cancel(&mut self, id: u64) {
        if self.features.cancel {
            self.notify("$cancel", &id.to_string());
        }
    }

    /// Sends a notification about the request `id`, which is JSON.
    fn notify(&mut self, method: &str, id: &str) {
        let writer = Writer::new(&mut self.output.lines).value("method", method);
        writer.raw("params", &[br#"{"id":"#, id.as_bytes(), b"}"]).finish();
    }

    fn begin_answer(&mut self, id: &str, batch: Option<u64>) -> Writer<'_> {
        self.unsent_answers += 1;
        let to = match batch.and_then(|batch| self.batches.get_mut(&batch)) {
            Some(batch) => &mut batch.lines,
            None => &mut self.output.lines,
        };
        Writer::new(to).raw("id", &[id.as_bytes()])
    }

    /// Sends a batch's answers as one array, once this was the last of them.
    fn count_answer(&mut self, batch: Option<u64>) {
        let Some((number, batch)) = batch.and_then(|it| Some((it, self.batches.get_mut(&it)?)))
        else {
            return;
        };
        batch.unanswered -= 1;
        if batch.unanswered > 0 {
            return;
        }
        if let Some(lines) = batch.lines.strip_suffix(b"\n") {
            let items = lines.iter().map(|&byte| if byte == b'\n' { b',' } else { byte });
            self.output.lines.extend([b'['].into_iter().chain(items).chain(*b"]\n"));
        }
        self.batches.remove(&number);
    }
}
