//! Writes to a plugin's stdin, and never blocks the caller.
//!
//! A message nearly always fits in the pipe, and the caller then writes it. If it does not, a thread takes over
//! until nothing is left.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use plugin_core_runtime::lock;
use plugin_core_runtime::session::{Pipe, Session};
use plugin_core_wire::peer::Output;

use super::child::spawn_thread;
use super::system::Inlet;

type Backlog = Box<dyn FnOnce() + Send>;

pub(super) struct Writer(Arc<Mutex<State>>);

struct State {
    /// `None` while the thread has it, and once it is closed.
    stdin: Option<Inlet>,
    is_closed: bool,
    /// While there is a backlog: when the plugin last took any of it.
    last_progress: Option<Instant>,
    thread: Option<Sender<Backlog>>,
}

impl Writer {
    pub(super) fn new(stdin: Inlet) -> Self {
        Self(Arc::new(Mutex::new(State {
            stdin: Some(stdin),
            is_closed: false,
            last_progress: None,
            thread: None,
        })))
    }

    pub(super) fn flush<P: Pipe>(&self, session: &Arc<Session<P>>) {
        let mut state = lock(&self.0);
        let Some(mut stdin) = state.stdin.take() else { return };
        let mut output = session.take_output();
        while let written @ 1.. = stdin.try_write(output.piece()) {
            output.advance(written);
        }
        if output.is_empty() {
            state.stdin = Some(stdin);
            return session.written(&output.timed);
        }
        state.last_progress = Some(Instant::now());
        let thread = state.thread.get_or_insert_with(|| {
            let (sender, backlogs) = mpsc::channel::<Backlog>();
            // Without the thread, the backlog is dropped with the plugin's input, and the plugin then exits.
            let _ = spawn_thread("write", || backlogs.into_iter().for_each(|backlog| backlog()));
            sender
        });
        let (shared, session) = (Arc::clone(&self.0), Arc::clone(session));
        let _ = thread.send(Box::new(move || drain(&shared, &session, stdin, output)));
    }

    /// When the plugin last took any input, if some is waiting for it. With `reset`, that is now.
    pub(super) fn last_progress(&self, reset: bool) -> Option<Instant> {
        let mut state = lock(&self.0);
        state.last_progress =
            state.last_progress.map(|last| if reset { Instant::now() } else { last });
        state.last_progress
    }

    /// Ends the plugin's input, once any backlog is written.
    pub(super) fn close(&self) {
        let mut state = lock(&self.0);
        (state.is_closed, state.stdin, state.thread) = (true, None, None);
    }
}

fn drain<P: Pipe>(
    shared: &Mutex<State>,
    session: &Session<P>,
    mut stdin: Inlet,
    mut output: Output,
) {
    loop {
        while !output.is_empty() {
            // If the process is gone, the reading side will say so.
            let Some(written) = stdin.write(output.piece()) else { return };
            output.advance(written);
            lock(shared).last_progress = Some(Instant::now());
        }
        session.written(&output.timed);
        let mut state = lock(shared);
        output = session.take_output();
        if output.is_empty() {
            (state.stdin, state.last_progress) = (Some(stdin).filter(|_| !state.is_closed), None);
            return;
        }
    }
}
