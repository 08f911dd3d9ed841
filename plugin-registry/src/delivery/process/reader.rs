//! Who reads a plugin's stdout.
//!
//! A thread between the pipe and a blocked caller would double a call's latency. So a caller takes the pipe if it
//! is free, and routes what is for others. The watcher thread reads for those who can't, such as futures, and
//! whenever no caller has read for a while.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use plugin_core_runtime::lock;

use super::lines::Lines;

/// How long the watcher keeps away while callers are reading for themselves.
const PAUSE: Duration = Duration::from_millis(10);

pub(super) struct Reader {
    state: Mutex<State>,
    wanted: Condvar,
}

struct State {
    /// `None` while a thread is reading, and once the output has ended.
    stdout: Option<Lines>,
    /// Whether a caller has taken the pipe since the watcher last looked.
    has_callers: bool,
    is_watcher_paused: bool,
}

impl Reader {
    pub(super) fn new(stdout: Lines) -> Self {
        let state = State { stdout: Some(stdout), has_callers: false, is_watcher_paused: false };
        Self { state: Mutex::new(state), wanted: Condvar::new() }
    }

    pub(super) fn take_as_caller(&self) -> Option<Lines> {
        let mut state = lock(&self.state);
        state.has_callers = true;
        state.stdout.take()
    }

    /// If the pipe is not the watcher's to take, this pauses for a moment.
    pub(super) fn take_as_watcher(&self, is_awaited: impl Fn() -> bool) -> Option<Lines> {
        let mut state = lock(&self.state);
        let has_callers = std::mem::take(&mut state.has_callers);
        if let Some(stdout) = state.stdout.take_if(|_| !has_callers || is_awaited()) {
            return Some(stdout);
        }
        state.is_watcher_paused = true;
        let waited = self.wanted.wait_timeout(state, PAUSE);
        waited.unwrap_or_else(PoisonError::into_inner).0.is_watcher_paused = false;
        None
    }

    pub(super) fn put_back(&self, stdout: Lines, is_awaited: impl Fn() -> bool) {
        let mut state = lock(&self.state);
        state.stdout = Some(stdout);
        if state.is_watcher_paused && is_awaited() {
            self.wanted.notify_one();
        }
    }

    /// Ends the watcher's pause, since a reply is awaited that only it may read.
    pub(super) fn call_watcher(&self) {
        // Skip the notification when no thread waits, since it costs a system call.
        if lock(&self.state).is_watcher_paused {
            self.wanted.notify_one();
        }
    }

    /// Has the watcher pause at its next look.
    pub(super) fn rest_watcher(&self) {
        lock(&self.state).has_callers = true;
    }

    /// Closes the pipe, unless a thread is reading it.
    pub(super) fn close(&self) {
        lock(&self.state).stdout = None;
        self.wanted.notify_one();
    }
}
