//! Pipes that never block past a deadline, or past the end of their process.
//!
//! End of file is not enough to go by: a plugin's own child may hold a pipe open for ever.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Instant;

use super::abi::{self, Change};

/// More than a pipe can hold, so all that a process wrote before it ended is within this.
const LEFTOVER: usize = 2 << 20;

pub(super) enum Flow<T> {
    Data(T),
    Late,
    End,
}

/// Dropped when the process has ended, which wakes everything that waits on its pipes.
pub(super) struct Alarm {
    /// Closing it is the signal.
    _writer: PipeWriter,
    reader: Arc<PipeReader>,
    guard: Option<Child>,
}

/// What the guard runs. Its input ends when the alarm is dropped, or when the host dies.
const GUARD: &str = r#"trap '' HUP INT QUIT TERM TSTP TTIN TTOU; read -r _; [ -z "$1" ] || command -p rm -rf -- "$1"; kill -s KILL 0"#;

impl Alarm {
    /// Has the group of `process` killed, and the folder `scratch` deleted, if the host dies first.
    ///
    /// A signal handler could not do that after SIGKILL or `exit`, and would get in the way of the host's own.
    /// So a shell joins the group, and waits. On a system with no `/bin/sh`, nothing does.
    pub(super) fn guard(&mut self, process: &Child, scratch: Option<&Path>) {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", GUARD, "plugin-guard"]).args(scratch).env_clear().current_dir("/");
        shell.stdout(Stdio::null()).stderr(Stdio::null()).process_group(process.id() as i32);
        self.guard = self.reader.try_clone().and_then(|input| shell.stdin(input).spawn()).ok();
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        if let Some(guard) = &mut self.guard {
            let _ = guard.kill().and_then(|()| guard.wait());
        }
    }
}

/// Gives `command` its three pipes.
pub(super) fn wire(
    command: &mut Command,
    own_group: bool,
) -> io::Result<(Alarm, Inlet, Outlet, Outlet)> {
    let (ended, alarm) = io::pipe()?;
    let ended = Arc::new(ended);
    let outlet = || -> io::Result<_> {
        let (ours, theirs) = io::pipe()?;
        abi::set_nonblocking(ours.as_fd())?;
        let (pipe, ended, buffer) = (Arc::new(ours), Arc::clone(&ended), vec![0; 64 << 10]);
        Ok((Outlet { pipe, ended, buffer, unread: 0..0, leftover: LEFTOVER }, theirs))
    };
    let ((stdout, their_stdout), (stderr, their_stderr)) = (outlet()?, outlet()?);
    let (their_stdin, pipe) = io::pipe()?;
    abi::set_nonblocking(pipe.as_fd())?;
    let stdin = Inlet { pipe, _reader: their_stdin.try_clone()?, ended: Arc::clone(&ended) };
    command.stdin(their_stdin).stdout(their_stdout).stderr(their_stderr);
    if own_group {
        command.process_group(0);
    }
    Ok((Alarm { _writer: alarm, reader: ended, guard: None }, stdin, stdout, stderr))
}

/// Waits for the process to end. True if it is still there to be reaped.
pub(super) fn await_exit(
    pid: u32,
    _has_ended: impl Fn() -> bool,
    wants_terminal: impl Fn(),
) -> bool {
    loop {
        match abi::await_change(pid) {
            Change::WantsTerminal => wants_terminal(),
            change => return change == Change::Ended,
        }
    }
}

pub(super) fn kill(process: &mut Child) {
    abi::kill_group(process.id());
    // It may have left its group.
    let _ = process.kill();
}

fn remaining(deadline: Option<Instant>) -> Option<std::time::Duration> {
    deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
}

/// The plugin's stdin.
pub(super) struct Inlet {
    pipe: PipeWriter,
    /// While a reader exists, a write can't raise SIGPIPE, which many CLIs let end the process.
    _reader: PipeReader,
    ended: Arc<PipeReader>,
}

impl Inlet {
    /// Writes as much as fits at once, and returns how much that is.
    pub(super) fn try_write(&mut self, bytes: &[u8]) -> usize {
        if bytes.is_empty() { 0 } else { self.pipe.write(bytes).unwrap_or(0) }
    }

    /// Waits until it has written something, or gives `None` if the process has ended.
    pub(super) fn write(&mut self, bytes: &[u8]) -> Option<usize> {
        loop {
            match self.pipe.write(bytes) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                written => return written.ok(),
            }
            let [_, has_ended] = abi::poll(self.pipe.as_fd(), true, self.ended.as_fd(), None);
            if has_ended {
                return None;
            }
        }
    }
}

/// The plugin's stdout or stderr.
pub(super) struct Outlet {
    pipe: Arc<PipeReader>,
    ended: Arc<PipeReader>,
    buffer: Vec<u8>,
    unread: std::ops::Range<usize>,
    /// How much more is read once the process has ended.
    leftover: usize,
}

impl Outlet {
    pub(super) fn fill(&mut self, deadline: Option<Instant>) -> Flow<&[u8]> {
        while self.unread.is_empty() {
            let time = remaining(deadline);
            let [_, ended] = abi::poll(self.pipe.as_fd(), false, self.ended.as_fd(), time);
            match (&*self.pipe).read(&mut self.buffer) {
                Ok(read @ 1..) if self.leftover > 0 => {
                    self.unread = 0..read;
                    self.leftover = self.leftover.saturating_sub(if ended { read } else { 0 });
                }
                Err(error)
                    if !ended
                        && matches!(
                            error.kind(),
                            ErrorKind::WouldBlock | ErrorKind::Interrupted
                        ) =>
                {
                    if time.is_some_and(|time| time.is_zero()) {
                        return Flow::Late;
                    }
                }
                _ => return Flow::End,
            }
        }
        Flow::Data(&self.buffer[self.unread.clone()])
    }

    pub(super) fn consume(&mut self, bytes: usize) {
        self.unread.start += bytes;
    }

    pub(super) fn has_buffered(&self) -> bool {
        !self.unread.is_empty()
    }

    pub(super) fn watch(&self) -> Watch {
        Watch { pipe: Arc::clone(&self.pipe), ended: Arc::clone(&self.ended) }
    }
}

/// Waits on an [`Outlet`] without taking it.
pub(super) struct Watch {
    pipe: Arc<PipeReader>,
    ended: Arc<PipeReader>,
}

impl Watch {
    pub(super) fn wait(&self, until: Instant) {
        abi::poll(self.pipe.as_fd(), false, self.ended.as_fd(), remaining(Some(until)));
    }
}
