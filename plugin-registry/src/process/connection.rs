//! Calls from many threads over one process's stdin and stdout.
//!
//! There is no reader thread between the pipe and a caller, which would double a call's latency.
//! Whoever waits for a reply takes the reading end if it is free, and passes on what is for others. A
//! watcher takes it only for output that nobody is waiting for.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use plugin_core::__private::rpc::{self, Log, Message};
use plugin_core::{Context, Error, Printable, Result, code};

use super::child::{Child, spawn_thread};
use super::lines::{Lines, Next};
use super::system::{Flow, Inlet, Watch};
use crate::Limits;
use crate::limits::too_large;
use crate::settings::{Settings, lock};

/// How long the watcher keeps away after callers have been at work.
const WATCHER_PAUSE: Duration = Duration::from_millis(20);

/// How long the system may take to end a process that was killed, or that closed its output.
const DYING: Duration = Duration::from_secs(1);

/// Which limit a request is held to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Patience {
    Start,
    Call,
    /// The grace period, after which the request is given up and the process left alone.
    Farewell,
}

/// A running plugin. Dropping it ends the process.
pub(super) struct Process(Arc<Connection>);

struct Connection {
    child: Arc<Child>,
    limits: Limits,
    /// The log for a message that names no live instance.
    context: Context,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Each end is here unless a thread is using it, or the process is lost.
    stdin: Option<Inlet>,
    stdout: Option<Lines>,
    last_id: u64,
    /// The requests in flight, and their replies once read.
    replies: HashMap<u64, Option<Result<Vec<u8>>>>,
    logs: HashMap<u64, Context>,
    /// Set by the first thread to see a failure, which then fills in `lost`.
    failing: bool,
    lost: Option<Error>,
    sleepers: usize,
}

fn after(duration: Duration) -> Option<Instant> {
    Instant::now().checked_add(duration)
}

fn is_past(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

impl Process {
    pub(super) fn start(command: Command, name: &str, settings: &Settings) -> io::Result<Self> {
        let (child, stdin, stdout) = Child::start(command, name, settings)?;
        let watch = stdout.watch();
        let stdout = Some(Lines::new(stdout, settings.limits.message));
        let process = Self(Arc::new(Connection {
            child,
            limits: settings.limits,
            context: settings.context(name),
            state: Mutex::new(State { stdin: Some(stdin), stdout, ..State::default() }),
            changed: Condvar::new(),
        }));
        let connection = Arc::clone(&process.0);
        spawn_thread("watch", move || connection.watch(&watch))?;
        Ok(process)
    }

    pub(super) fn is_alive(&self) -> bool {
        !lock(&self.0.state).failing && !self.0.child.has_exited()
    }

    pub(super) fn set_log(&self, instance: u64, context: Option<Context>) {
        let logs = &mut lock(&self.0.state).logs;
        match context {
            Some(context) => logs.insert(instance, context),
            None => logs.remove(&instance),
        };
    }

    /// Kills a process that turned out to be of no use.
    pub(super) fn abandon(&self, error: &Error) {
        self.0.fail(Some(error.clone()));
    }

    pub(super) fn call(
        &self,
        method: &str,
        params: &[&[u8]],
        patience: Patience,
    ) -> Result<Vec<u8>> {
        let connection = &*self.0;
        let limits = &connection.limits;
        let time = match patience {
            Patience::Start => Some(limits.start),
            Patience::Call => limits.call,
            Patience::Farewell => Some(limits.grace),
        };
        if params.iter().map(|piece| piece.len()).sum::<usize>() > limits.message {
            return Err(too_large("the request", limits.message as u64));
        }
        let deadline = time.and_then(after);
        let mut state = lock(&connection.state);
        if let Some(cause) = state.lost.as_ref().filter(|_| patience != Patience::Start) {
            let message = format!(
                "its process is gone, and its state with it; load the plugin again. Earlier, {cause}"
            );
            return Err(Error::coded(code::LOST, message));
        }
        state.last_id += 1;
        let id = state.last_id;
        state.replies.insert(id, None);
        drop(state);

        let late = |what: &str| {
            let limit = if patience == Patience::Start { "start time-out" } else { "time-out" };
            Error::coded(
                code::TIMEOUT,
                format!("it {what} within the {limit} of {:?}", time.unwrap_or_default()),
            )
        };
        let result = if !connection.send(&rpc::request(id, method, params), deadline) {
            Err(connection.fail(Some(late("did not read its input").__at("it was killed"))))
        } else {
            connection.receive(id, deadline).unwrap_or_else(|| match patience {
                Patience::Farewell => Err(late("did not answer")),
                _ => Err(connection.fail(Some(late("did not answer").__at("it was killed")))),
            })
        };
        lock(&connection.state).replies.remove(&id);
        result
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let connection = &*self.0;
        let mut state = lock(&connection.state);
        state.failing = true;
        let stdin = state.stdin.take();
        drop((state, stdin));
        if !connection.child.wait(connection.limits.grace) {
            connection.child.kill();
            connection.child.wait(DYING);
        }
    }
}

impl Connection {
    fn sleep<'a>(
        &self,
        mut state: MutexGuard<'a, State>,
        deadline: Option<Instant>,
    ) -> MutexGuard<'a, State> {
        state.sleepers += 1;
        state = match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
            Some(time) => {
                self.changed.wait_timeout(state, time).unwrap_or_else(PoisonError::into_inner).0
            }
            None => self.changed.wait(state).unwrap_or_else(PoisonError::into_inner),
        };
        state.sleepers -= 1;
        state
    }

    /// Waking nobody is a system call too.
    fn wake(&self, state: &State) {
        if state.sleepers > 0 {
            self.changed.notify_all();
        }
    }

    /// False if the time ran out. If the process is gone, the reading side will say so.
    fn send(&self, line: &[u8], deadline: Option<Instant>) -> bool {
        let mut state = lock(&self.state);
        let mut stdin = loop {
            match state.stdin.take() {
                Some(stdin) => break stdin,
                None if state.failing => return true,
                None if is_past(deadline) => return false,
                None => state = self.sleep(state, deadline),
            }
        };
        drop(state);
        if matches!(stdin.write_all(line, deadline), Flow::Late) {
            return false;
        }
        let mut state = lock(&self.state);
        state.stdin = Some(stdin).filter(|_| !state.failing);
        self.wake(&state);
        true
    }

    /// `None` if the time ran out.
    fn receive(&self, id: u64, deadline: Option<Instant>) -> Option<Result<Vec<u8>>> {
        let mut state = lock(&self.state);
        loop {
            if let Some(reply) = state.replies.get_mut(&id).and_then(Option::take) {
                return Some(reply);
            } else if let Some(error) = &state.lost {
                // Another caller's time-out is not this one's.
                let is_timeout = error.code() == Some(code::TIMEOUT);
                return Some(Err(if is_timeout {
                    error.clone().with_code(code::LOST)
                } else {
                    error.clone()
                }));
            } else if is_past(deadline) {
                return None;
            }
            state = match state.stdout.take() {
                Some(stdout) => {
                    drop(state);
                    self.read(stdout, deadline)
                }
                None => self.sleep(state, deadline),
            };
        }
    }

    /// Reads at least one line, and any others that came with it, then puts the reading end back.
    fn read(&self, mut stdout: Lines, deadline: Option<Instant>) -> MutexGuard<'_, State> {
        let mut refusals = Vec::new();
        let mut next = stdout.next(deadline);
        let failure = loop {
            let line = match next {
                Next::Line(line) => line,
                Next::Late => break None,
                Next::End => break Some(None),
                Next::TooLong => {
                    break Some(Some(too_large("its reply", self.limits.message as u64)));
                }
                Next::Garbage(start) => {
                    break Some(Some(garbage(&start, "expected a JSON object")));
                }
            };
            match self.handle(&line) {
                Ok(refusal) => refusals.extend(refusal),
                Err(error) => break Some(Some(error)),
            }
            if !stdout.has_buffered() {
                break None;
            }
            next = stdout.next(Some(Instant::now()));
        };
        if let Some(cause) = failure {
            self.fail(cause);
            return lock(&self.state);
        }
        let mut state = lock(&self.state);
        state.stdout = Some(stdout).filter(|_| state.lost.is_none());
        self.wake(&state);
        if refusals.is_empty() {
            return state;
        }
        drop(state);
        if !self.send(
            &refusals.concat(),
            deadline.filter(|_| !is_past(deadline)).or(after(self.limits.start)),
        ) {
            self.fail(Some(Error::coded(
                code::PROTOCOL,
                "it sends requests and does not read the answers",
            )));
        }
        lock(&self.state)
    }

    /// Acts on one line. A request from the plugin gets the refusal that is returned.
    fn handle(&self, line: &[u8]) -> Result<Option<Vec<u8>>> {
        let Some(message) = Message::parse(line).map_err(|error| garbage(line, error))? else {
            return Ok(None);
        };
        if let Some(method) = &message.method {
            if let ("$log", Ok(log)) = (&**method, message.params::<Log<'_>>()) {
                let context =
                    lock(&self.state).logs.get(&log.instance).unwrap_or(&self.context).clone();
                // A panic here would strand the callers that wait for the reading end.
                let _ = catch_unwind(AssertUnwindSafe(|| context.log(log.level, log.message)));
            }
            let unknown =
                || Error::coded(code::UNKNOWN_METHOD, format!("the host has no method `{method}`"));
            return Ok(message.id.map(|id| rpc::response(Some(id), Err(&unknown()))));
        }
        let reply = match (message.error, message.result) {
            (Some(failure), _) => Err(failure.into()),
            (None, Some(result)) => Ok(result.get().as_bytes().to_vec()),
            (None, None) => return Err(garbage(line, "it has no `method`, `result` or `error`")),
        };
        let mut state = lock(&self.state);
        let id = message
            .id
            .and_then(|id| id.get().parse().ok())
            .filter(|id| (1..=state.last_id).contains(id));
        let id = id.ok_or_else(|| garbage(line, "its `id` is that of no request"))?;
        // A request that was given up has no slot.
        if let Some(slot) = state.replies.get_mut(&id) {
            *slot = Some(reply);
        }
        Ok(None)
    }

    /// Ends the process and fails every call in flight. `None` means that its output ended.
    fn fail(&self, cause: Option<Error>) -> Error {
        let mut state = lock(&self.state);
        let is_first = !std::mem::replace(&mut state.failing, true);
        drop(state);
        let had_exited =
            cause.is_none() && self.child.wait(if is_first { DYING } else { self.limits.grace });
        self.child.kill();
        self.child.wait(DYING);
        let cause = cause.unwrap_or_else(|| match self.child.status().filter(|_| had_exited) {
            Some(status) => Error::coded(code::LOST, format!("its process ended ({status})")),
            None => Error::coded(code::LOST, "it closed its output, so it was killed"),
        });
        let message = format!("{cause}{}", self.child.last_words());
        let error = Error::coded(cause.code().unwrap_or(code::LOST), message);
        state = lock(&self.state);
        if is_first {
            (state.lost, state.stdin, state.stdout) = (Some(error.clone()), None, None);
            self.wake(&state);
        }
        error
    }

    /// Reads what the plugin writes between calls, so that its log arrives and its pipe never fills.
    fn watch(&self, watch: &Watch) {
        let mut seen = 0;
        loop {
            watch.wait();
            let mut state = lock(&self.state);
            if state.lost.is_some() || state.failing && self.child.has_exited() {
                return;
            }
            let was_busy = std::mem::replace(&mut seen, state.last_id) != state.last_id;
            match state.stdout.take_if(|_| !was_busy) {
                Some(stdout) => {
                    drop(state);
                    drop(self.read(stdout, Some(Instant::now())));
                }
                None => {
                    drop(state);
                    thread::sleep(WATCHER_PAUSE);
                }
            }
        }
    }
}

fn garbage(line: &[u8], cause: impl std::fmt::Display) -> Error {
    let start = String::from_utf8_lossy(&line[..line.len().min(200)]);
    let message = format!(
        "it wrote `{}` to stdout, which is no message of the protocol ({cause}); a plugin prints to stderr",
        Printable(start.trim_end()),
    );
    Error::coded(code::PROTOCOL, message)
}
