//! Objects across a pair of pipes: a [`Peer`], joined to threads, futures and [`Object`]s.
//!
//! A session does no I/O. Its [`Pipe`] writes what is ready, and passes each line that it reads to
//! [`Session::receive`]. That routes the message, in order and under a lock, and runs no user code. It
//! returns the [`Work`] that the reader does afterwards, once it has let go of the pipe.

mod calling;
mod serving;

use std::any::Any;
use std::cell::Cell;
use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::task::Waker;
use std::time::Instant;

use plugin_core_wire::message::Log;
use plugin_core_wire::peer::{Event, Output, Peer, Side, Timeout};
use plugin_core_wire::setup::{Features, Hello};
use plugin_core_wire::{Attachment, Failure, Format, Limits, Result, code};

pub use self::calling::Pending;
use crate::object::{Object, Payload};
use crate::pool::Admitted;
use crate::token::Token;
use crate::wait::lock;

/// What differs between the host's end and the plugin's.
pub trait Pipe: Sized + Send + Sync + 'static {
    /// Which end it is.
    const SIDE: Side;

    /// Writes what [`Session::take_output`] gives. In a host, this must not block.
    fn flush(session: &Arc<Session<Self>>);

    /// Lets a thread that waits for a reply read the pipe itself, which is quicker than being woken by
    /// another. It may return before the reply has come.
    fn read_for(_session: &Arc<Session<Self>>, _is_done: &dyn Fn() -> bool) {}

    /// Says that a reply is awaited by something that will not read the pipe itself.
    fn expect_reply(&self) {}

    /// What an object of the other side's has to hold, so that the other side stays.
    fn keep_alive(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        None
    }

    /// The time-out of a method call.
    fn timeout(&self) -> Option<Timeout> {
        None
    }

    /// Passes on a log message: the plugin's to the host's sink, or in a plugin its own to the host.
    fn log(session: &Arc<Session<Self>>, log: Log);

    /// A plugin's answer to `$hello`. It runs on the thread that reads.
    fn hello(&self, _hello: &Hello) -> &[u8] {
        b"null"
    }

    /// Makes an instance of a plugin, from the parameters of `$create`.
    fn create(_session: &Arc<Session<Self>>, _request: Payload) -> Result<Arc<dyn Object>> {
        Err(Failure::coded(code::UNKNOWN_METHOD, "a host has no plugins to create"))
    }
}

/// One end of a connection.
#[allow(missing_debug_implementations, reason = "it is mostly other code's objects")]
pub struct Session<P> {
    /// Its pipes.
    pub pipe: P,
    limits: OnceLock<Limits>,
    state: Mutex<State>,
    /// How many replies are awaited through a waker.
    awaited: AtomicUsize,
    /// How many jobs are dropping objects.
    dropping: AtomicUsize,
    has_logs: AtomicBool,
    /// Held while logs are passed on, to keep them in order.
    log_turn: Mutex<()>,
}

/// Where a call's result waits for its caller.
#[derive(Default)]
struct Slot {
    result: Option<Result<Payload>>,
    waker: Option<Waker>,
}

struct State {
    peer: Peer<Arc<dyn Object>>,
    /// This side's calls, by id.
    slots: HashMap<u64, Slot>,
    /// The other side's calls, by id.
    tokens: HashMap<String, Token>,
    logs: VecDeque<Log>,
}

/// What has to be done with no lock and no pipe held.
#[derive(Debug, Default)]
#[must_use]
pub struct Work {
    wakers: Vec<Waker>,
    cancelled: Vec<Token>,
    jobs: Vec<Admitted>,
    has_output: bool,
}

impl Work {
    /// Takes out a job for the reading thread to run itself, which saves handing it over.
    pub fn take_job(&mut self) -> Option<Admitted> {
        self.jobs.pop()
    }
}

impl<P: Pipe> Session<P> {
    /// A host gives its `limits`. A plugin gets them from `$hello`.
    pub fn new(pipe: P, limits: Option<Limits>) -> Arc<Self> {
        let mut peer = Peer::new(P::SIDE);
        peer.agree(Features::default(), limits.unwrap_or_default());
        let (slots, tokens, logs) = Default::default();
        let (awaited, dropping, has_logs, log_turn) = Default::default();
        let state = Mutex::new(State { peer, slots, tokens, logs });
        let limits = limits.map(OnceLock::from).unwrap_or_default();
        Arc::new(Self { pipe, limits, state, awaited, dropping, has_logs, log_turn })
    }

    /// The limits that both sides keep to.
    pub fn limits(&self) -> &Limits {
        self.limits.get().unwrap_or(&Limits::DEFAULT)
    }

    /// Takes note of what the other side can do.
    pub fn agree(&self, features: Features) {
        self.state().peer.agree(features, *self.limits());
    }

    /// What the other side can do.
    pub fn features(&self) -> Features {
        self.state().peer.features()
    }

    /// The format that the other side is best called in.
    pub fn format(&self) -> Format {
        if self.features().attachments { Format::JsonWithAttachments } else { Format::Json }
    }

    /// Routes one line, and adds to `work`. If the line announces an attachment, this returns its length. The
    /// reader must then pass that many bytes to [`receive_attachment`](Self::receive_attachment).
    ///
    /// # Errors
    /// If the other side has broken the protocol.
    pub fn receive(self: &Arc<Self>, line: &[u8], work: &mut Work) -> Result<Option<usize>> {
        let mut state = self.state();
        let received = state.peer.receive(line, Instant::now());
        self.route(&mut state, work);
        received.map(|()| state.peer.expected_bytes())
    }

    /// Keeps an attachment for the next message.
    ///
    /// # Errors
    /// If its length is not the one that was announced.
    pub fn receive_attachment(&self, bytes: Attachment) -> Result<()> {
        self.state().peer.receive_attachment(bytes)
    }

    /// Acts on the time-outs that have passed, and returns when the next one will.
    ///
    /// # Errors
    /// If the plugin has to be killed.
    pub fn tick(self: &Arc<Self>, work: &mut Work) -> Result<Option<Instant>> {
        let mut state = self.state();
        let ticked = state.peer.tick(Instant::now());
        self.route(&mut state, work);
        ticked.map(|()| state.peer.next_deadline())
    }

    /// Does `work`. The caller must not hold the pipe.
    pub fn perform(self: &Arc<Self>, work: Work) {
        // A log message comes before the result of the call that wrote it.
        self.deliver_logs();
        work.wakers.into_iter().for_each(Waker::wake);
        work.cancelled.iter().for_each(Token::cancel);
        work.jobs.into_iter().for_each(Admitted::spawn);
        if work.has_output {
            P::flush(self);
        }
    }

    /// Takes the lines that are ready to write.
    pub fn take_output(&self) -> Output {
        self.state().peer.take_output()
    }

    /// Starts the time-outs of calls that are now written.
    pub fn written(&self, timed: &[u64]) {
        if !timed.is_empty() {
            self.state().peer.written(timed, Instant::now());
        }
    }

    /// Sends a message to the host's log.
    pub fn send_log(self: &Arc<Self>, log: &Log) {
        self.state().peer.log(log);
        P::flush(self);
    }

    /// Fails this side's calls with `cause`, and later ones with `later`, and drops what the other side held.
    pub fn close(self: &Arc<Self>, cause: &Failure, later: Failure) {
        let (mut state, mut work) = (self.state(), Work::default());
        state.peer.close(cause, later);
        self.route(&mut state, &mut work);
        drop(state);
        self.perform(work);
    }

    /// Cancels every call that is being served.
    pub fn cancel_served(&self) {
        let tokens: Vec<_> = self.state().tokens.values().cloned().collect();
        tokens.iter().for_each(Token::cancel);
    }

    /// Whether a call is being served, or an object is being dropped.
    pub fn is_busy(&self) -> bool {
        self.state().peer.serving() > 0 || self.dropping.load(SeqCst) > 0
    }

    /// How many calls are not answered yet: this side's, and the other side's.
    pub fn unanswered(&self) -> (usize, usize) {
        let peer = &self.state().peer;
        (peer.calling(), peer.serving())
    }

    /// Whether a reply is awaited by something that will not read the pipe itself.
    pub fn is_awaited(&self) -> bool {
        self.awaited.load(SeqCst) > 0
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Turns the peer's events into work. Nothing may be dropped here that could run a destructor.
    fn route(self: &Arc<Self>, state: &mut State, work: &mut Work) {
        let mut discarded = Vec::new();
        while let Some(event) = state.peer.next_event() {
            match event {
                Event::Request(request) => self.accept(state, request, work),
                Event::Release(ticket, object) => {
                    work.jobs.extend(self.drop_later(vec![object], Some(ticket)))
                }
                Event::Cancel(id) => work.cancelled.extend(state.tokens.get(&id).cloned()),
                Event::Reply(id, result) => {
                    let result =
                        result.map(|(bytes, refs)| Payload { bytes, refs: self.import(refs) });
                    // A call that is given up loses its slot, and the peer then reports no reply.
                    let slot = state.slots.entry(id).or_default();
                    slot.result = Some(result);
                    self.awaited.fetch_sub(slot.waker.is_some().into(), SeqCst);
                    work.wakers.extend(slot.waker.take());
                }
                Event::ReleaseFailed(failure) => self.queue_log(state, dropping_failed(&failure)),
                Event::Discard(object) => discarded.push(object),
                Event::Log(log) => self.queue_log(state, log),
            }
        }
        if !discarded.is_empty() {
            work.jobs.extend(self.drop_later(discarded, None));
        }
        work.has_output |= state.peer.has_output();
    }

    fn queue_log(&self, state: &mut State, log: Log) {
        state.logs.push_back(log);
        self.has_logs.store(true, SeqCst);
    }

    /// Returns once every log message so far has been passed on, by this thread or another.
    fn deliver_logs(self: &Arc<Self>) {
        thread_local! {
            /// A sink that calls a plugin gets here again, and would wait for itself.
            static IS_IN_SINK: Cell<bool> = const { Cell::new(false) };
        }

        if !self.has_logs.load(SeqCst) || IS_IN_SINK.replace(true) {
            return;
        }
        let _turn = lock(&self.log_turn);
        loop {
            let mut state = self.state();
            let Some(log) = state.logs.pop_front() else {
                break self.has_logs.store(false, SeqCst);
            };
            drop(state);
            let _ = catch_unwind(AssertUnwindSafe(|| P::log(self, log)));
        }
        IS_IN_SINK.set(false);
    }
}

fn dropping_failed(failure: &Failure) -> Log {
    Log {
        level: "error".into(),
        message: format!("dropping a handle or a stream: {failure:#}"),
        ..Log::default()
    }
}
