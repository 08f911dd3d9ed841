//! `system_unix.rs` for systems with no `poll`: a thread does each pipe's blocking.

use std::io::{self, Read, Write};
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

/// How often a wait looks whether the process has ended.
const TICK: Duration = Duration::from_millis(20);

pub(super) enum Flow<T> {
    Data(T),
    Late,
    End,
}

/// Dropped when the process has ended.
pub(super) struct Alarm(Arc<AtomicBool>);

impl Alarm {
    /// There are no process groups here.
    pub(super) fn guard(&mut self, _process: &Child, _scratch: Option<&std::path::Path>) {}
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

pub(super) fn wire(
    command: &mut Command,
    _own_group: bool,
) -> io::Result<(Alarm, Inlet, Outlet, Outlet)> {
    let ended = Arc::new(AtomicBool::new(false));
    let outlet = || -> io::Result<_> {
        let ((mut ours, theirs), (sender, chunks)) = (io::pipe()?, mpsc::sync_channel(1));
        thread::Builder::new().name("plugin-read".into()).spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(read @ 1..) = ours.read(&mut buffer)
                && sender.send(buffer[..read].to_vec()).is_ok()
            {}
        })?;
        Ok((Outlet { chunks, ended: Arc::clone(&ended), chunk: Vec::new(), start: 0 }, theirs))
    };
    let ((stdout, their_stdout), (stderr, their_stderr)) = (outlet()?, outlet()?);
    let (their_stdin, ours) = io::pipe()?;
    command.stdin(their_stdin).stdout(their_stdout).stderr(their_stderr);
    Ok((Alarm(Arc::clone(&ended)), Inlet(ours), stdout, stderr))
}

pub(super) fn await_exit(
    _pid: u32,
    has_ended: impl Fn() -> bool,
    _wants_terminal: impl Fn(),
) -> bool {
    while !has_ended() {
        thread::sleep(TICK);
    }
    true
}

pub(super) fn kill(process: &mut Child) {
    let _ = process.kill();
}

fn receive<T>(from: &Receiver<T>, ended: &AtomicBool, deadline: Option<Instant>) -> Flow<T> {
    loop {
        let time =
            deadline.map_or(TICK, |at| at.saturating_duration_since(Instant::now()).min(TICK));
        let had_ended = ended.load(Ordering::SeqCst);
        match from.recv_timeout(if had_ended { TICK } else { time }) {
            Ok(item) => return Flow::Data(item),
            Err(RecvTimeoutError::Timeout) if !had_ended && time.is_zero() => return Flow::Late,
            Err(RecvTimeoutError::Timeout) if !had_ended => {}
            Err(_) => return Flow::End,
        }
    }
}

pub(super) struct Inlet(io::PipeWriter);

impl Inlet {
    /// Any write may block here, so all of them are left to the writer's thread.
    pub(super) fn try_write(&mut self, _bytes: &[u8]) -> usize {
        0
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> Option<usize> {
        self.0.write(&bytes[..bytes.len().min(64 << 10)]).ok()
    }
}

pub(super) struct Outlet {
    chunks: Receiver<Vec<u8>>,
    ended: Arc<AtomicBool>,
    chunk: Vec<u8>,
    start: usize,
}

impl Outlet {
    pub(super) fn fill(&mut self, deadline: Option<Instant>) -> Flow<&[u8]> {
        if !self.has_buffered() {
            match receive(&self.chunks, &self.ended, deadline) {
                Flow::Data(chunk) => (self.chunk, self.start) = (chunk, 0),
                Flow::Late => return Flow::Late,
                Flow::End => return Flow::End,
            }
        }
        Flow::Data(&self.chunk[self.start..])
    }

    pub(super) fn consume(&mut self, bytes: usize) {
        self.start += bytes;
    }

    pub(super) fn has_buffered(&self) -> bool {
        self.start < self.chunk.len()
    }

    pub(super) fn watch(&self) -> Watch {
        Watch
    }
}

pub(super) struct Watch;

impl Watch {
    /// There is no way to wait without reading, so the watcher looks, and pauses if nothing has come.
    pub(super) fn wait(&self, _until: Instant) {}
}
