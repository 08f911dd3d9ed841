//! The host's end of a session with one process: its pipes, its time-outs, and how it ends.

use std::any::Any;
use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use plugin_core::Error;
use plugin_core_runtime::session::{Pending, Pipe, Session, Work};
use plugin_core_runtime::{Payload, lock};
use plugin_core_wire::message::Log;
use plugin_core_wire::peer::{Side, Timeout, garbage};
use plugin_core_wire::setup::Hello;
use plugin_core_wire::{Failure, Result, code, too_large};

use super::child::{Child, spawn_thread};
use super::lines::{Lines, Next};
use super::reader::Reader;
use super::system::Watch;
use super::writer::Writer;
use crate::delivery::logger::Logger;
use crate::limits::Limits;
use crate::settings::Settings;

/// How long the system may take to end a process that was killed, or that closed its output.
const DYING: Duration = Duration::from_secs(1);

/// A running plugin. Its instances, handles and streams each hold it, and dropping it ends the process.
pub(super) struct Process {
    pub(super) session: Arc<Session<Connection>>,
    /// Whether it says, in its answer to `$hello`, that it answers one call at a time.
    pub(super) is_serial: OnceLock<bool>,
}

pub(super) struct Connection {
    process: Weak<Process>,
    child: Arc<Child>,
    reader: Reader,
    writer: Writer,
    limits: Limits,
    loggers: Mutex<HashMap<u64, Logger>>,
    /// For a message that names no live instance.
    logger: Logger,
    /// Set when it starts to end, and when its calls have been failed.
    is_ending: AtomicBool,
    is_lost: AtomicBool,
}

impl Process {
    /// Starts the process, and returns it with its answer to `hello`.
    pub(super) fn start(
        command: Command,
        scratch: Option<&Path>,
        name: &str,
        settings: &Settings,
        hello: &Hello,
    ) -> io::Result<(Arc<Self>, Result<Payload>)> {
        let (child, stdin, stdout) = Child::start(command, scratch, name, settings)?;
        let (watch, limits) = (stdout.watch(), *settings.limits());
        let process = Arc::new_cyclic(|process| {
            let connection = Connection {
                process: Weak::clone(process),
                child,
                reader: Reader::new(Lines::new(stdout, limits.calls.message_bytes)),
                writer: Writer::new(stdin),
                limits,
                loggers: Mutex::default(),
                logger: Logger::new(settings.context(name)),
                is_ending: AtomicBool::new(false),
                is_lost: AtomicBool::new(false),
            };
            Self {
                session: Session::new(connection, Some(limits.calls)),
                is_serial: OnceLock::new(),
            }
        });
        // It is sent before anything reads, so that whatever goes wrong at the start is its error.
        let (session, params) = (Arc::clone(&process.session), serde_json::to_vec(hello)?);
        let pending =
            session.send("$hello", (&params, Vec::new()), Some(Timeout::Start(limits.start)));
        spawn_thread("watch", move || watch_over(&session, &watch))?;
        Ok((process, pending.and_then(Pending::wait)))
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.session.pipe.is_ending.load(SeqCst) && !self.session.pipe.child.has_exited()
    }

    pub(super) fn call_timeout(&self) -> Option<Timeout> {
        self.session.pipe.timeout()
    }

    pub(super) fn grace_period(&self) -> Duration {
        self.session.pipe.limits.grace
    }

    pub(super) fn set_logger(&self, instance: u64, logger: Option<Logger>) {
        let mut loggers = lock(&self.session.pipe.loggers);
        let _old = match logger {
            Some(logger) => loggers.insert(instance, logger),
            None => loggers.remove(&instance),
        };
        drop(loggers);
    }

    /// Kills a process that turned out to be of no use.
    pub(super) fn abandon(&self, error: &Error) {
        fail(&self.session, Some(error.clone().into()));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let connection = &self.session.pipe;
        connection.writer.close();
        if !connection.child.wait(connection.limits.grace) {
            connection.child.kill();
            connection.child.wait(DYING);
        }
    }
}

impl Pipe for Connection {
    const SIDE: Side = Side::Host;

    fn flush(session: &Arc<Session<Self>>) {
        session.pipe.writer.flush(session);
    }

    fn read_for(session: &Arc<Session<Self>>, is_done: &dyn Fn() -> bool) {
        loop {
            let until = check_time(session);
            let Some(stdout) = session.pipe.reader.take_as_caller() else { return };
            // Another thread may have read the reply before it gave up the pipe.
            if is_done() {
                return session.pipe.reader.put_back(stdout, || session.is_awaited());
            }
            read(session, stdout, until);
            if is_done() {
                return;
            }
        }
    }

    fn expect_reply(&self) {
        self.reader.call_watcher();
    }

    fn keep_alive(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        Some(self.process.upgrade()?)
    }

    fn timeout(&self) -> Option<Timeout> {
        self.limits.call.map(|call| Timeout::Call(call, self.limits.grace))
    }

    fn log(session: &Arc<Session<Self>>, log: Log) {
        let logger = lock(&session.pipe.loggers).get(&log.instance).cloned();
        logger.as_ref().unwrap_or(&session.pipe.logger).log(&log);
    }
}

/// The watcher thread. It reads whatever no caller does, so that futures get their replies, the log arrives, and
/// the pipe never fills.
fn watch_over(session: &Arc<Session<Connection>>, watch: &Watch) {
    let reader = &session.pipe.reader;
    while !session.pipe.is_lost.load(SeqCst) {
        let mut until = check_time(session);
        // With nothing awaited, it leaves the pipe free for the next caller while it waits.
        if !session.is_awaited() {
            watch.wait(until);
            until = Instant::now();
        }
        if let Some(stdout) = reader.take_as_watcher(|| session.is_awaited())
            && !read(session, stdout, until)
        {
            reader.rest_watcher();
        }
    }
}

/// Acts on the time-outs that have passed, and returns how long a reader may sleep.
fn check_time(session: &Arc<Session<Connection>>) -> Instant {
    let (Connection { limits, writer, .. }, mut work) = (&session.pipe, Work::default());
    let ticked = session.tick(&mut work);
    session.perform(work);
    let mut next = ticked.map_err(|cause| fail(session, Some(cause))).ok().flatten();
    let now = Instant::now();
    // While a call's own clock runs, the plugin may well be busy with that.
    if let Some((timeout, last)) =
        limits.call.and_then(|it| Some((it, writer.last_progress(next.is_some())?)))
    {
        if now.saturating_duration_since(last) >= timeout && next.is_none() {
            let message = format!(
                "it was killed: it did not read its input within the time-out of {timeout:?}"
            );
            fail(session, Some(Failure::coded(code::TIMEOUT, message)));
        }
        next = next.or(last.checked_add(timeout));
    }
    // Nothing wakes a reader for a new deadline, so it never sleeps for longer than the shortest one can be.
    let shortest = limits.call.into_iter().fold(limits.grace.min(limits.start), Duration::min);
    let latest = now + shortest.clamp(Duration::from_millis(10), Duration::from_secs(60));
    next.map_or(latest, |next| next.min(latest))
}

/// Routes one line and any others that came with it, puts the pipe back, and only then does what they ask for.
/// Returns whether anything came in time.
fn read(session: &Arc<Session<Connection>>, mut stdout: Lines, until: Instant) -> bool {
    let before = stdout.unfinished();
    let (mut work, mut next) = (Work::default(), stdout.next(Some(until)));
    let has_read = !matches!(next, Next::Late) || stdout.unfinished() > before;
    // The error is `None` if the output has ended.
    let outcome = loop {
        let received = match next {
            Next::Line(line) => {
                session.receive(&line, &mut work).map(|length| stdout.expect_attachment(length))
            }
            Next::Attachment(bytes) => session.receive_attachment(bytes),
            Next::Late => break Ok(()),
            Next::End => break Err(None),
            Next::TooLong => Err(too_large("its reply", session.limits().message_bytes as u64)),
            Next::Garbage(start) => Err(garbage(&start, "expected a JSON object")),
        };
        if received.is_err() || !stdout.has_buffered() {
            break received.map_err(Some);
        }
        next = stdout.next(Some(Instant::now()));
    };
    if outcome.is_ok() {
        session.pipe.reader.put_back(stdout, || session.is_awaited());
    }
    session.perform(work);
    outcome.unwrap_or_else(|cause| fail(session, cause));
    has_read
}

/// Ends the process, and fails every call in flight. `None` means that its output has ended.
fn fail(session: &Arc<Session<Connection>>, cause: Option<Failure>) {
    let Connection { child, reader, writer, is_ending, is_lost, limits, process, .. } =
        &session.pipe;
    if is_ending.swap(true, SeqCst) {
        return;
    }
    // One that is being dropped has its grace period.
    let time = if process.strong_count() == 0 { limits.grace } else { DYING };
    let had_exited = cause.is_none() && child.wait(time);
    child.kill();
    child.wait(DYING);
    let cause = cause.unwrap_or_else(|| match child.status().filter(|_| had_exited) {
        _ if child.wanted_terminal() => Failure::coded(
            code::LOST,
            "it was killed: it tried to use the terminal, which the host does not share; \
             give it what it asks for in its configuration, or have the host call `share_terminal`",
        ),
        Some(status) => Failure::coded(code::LOST, format_args!("its process ended ({status})")),
        None => Failure::coded(code::LOST, "it closed its output, so it was killed"),
    });
    let cause = Failure::coded(
        cause.code().unwrap_or(code::LOST),
        format_args!("{cause}{}", child.stderr_tail()),
    );
    let later = format!(
        "its process is gone, and its state with it; load the plugin again. Earlier, {cause}"
    );
    is_lost.store(true, SeqCst);
    writer.close();
    reader.close();
    session.close(&cause, Failure::coded(code::LOST, later));
    session.cancel_served();
}
