//! The life of a plugin's process: starting it, passing on its stderr, killing and reaping it.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::{Arc, Condvar, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use plugin_core::Printable;
use plugin_core_runtime::lock;

use super::system::{self, Alarm, Flow, Inlet, Outlet};
use crate::settings::{Settings, Stderr};

/// How much of the end of stderr an error shows.
const TAIL: usize = 2048;

/// A line longer than this reaches the host's sink in pieces.
const LINE: usize = 16 << 10;

pub(super) struct Child {
    state: Mutex<State>,
    changed: Condvar,
    has_own_group: bool,
    /// The folder of the private copy that it runs from, if any.
    scratch: Option<PathBuf>,
}

#[derive(Default)]
struct State {
    /// Until it has been reaped.
    process: Option<process::Child>,
    status: Option<String>,
    tail: VecDeque<u8>,
    stderr_ended: bool,
    wanted_terminal: bool,
}

pub(super) fn spawn_thread(name: &str, run: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name(format!("plugin-{name}")).spawn(run).map(drop)
}

impl Child {
    /// Starts the process, and returns its stdin and stdout.
    pub(super) fn start(
        mut command: Command,
        scratch: Option<&Path>,
        name: &str,
        settings: &Settings,
    ) -> io::Result<(Arc<Self>, Inlet, Outlet)> {
        let (has_own_group, scratch) = (!settings.share_terminal, scratch.map(Into::into));
        let (alarm, stdin, stdout, stderr) = system::wire(&mut command, has_own_group)?;
        let child = Arc::new(Self {
            state: Mutex::default(),
            changed: Condvar::new(),
            has_own_group,
            scratch,
        });
        let (started, result) = mpsc::sync_channel(1);
        // Linux kills the process when the thread that started it ends. This one lives as long as the
        // process does, which the caller's may not.
        let owner = Arc::clone(&child);
        spawn_thread("wait", move || owner.run(command, alarm, &started))?;
        result.recv().map_err(io::Error::other)??;

        let (owner, name, sink) = (Arc::clone(&child), name.to_owned(), settings.stderr.clone());
        spawn_thread("stderr", move || owner.pass_on(stderr, &name, sink.as_deref()))
            .inspect_err(|_| child.kill())?;
        Ok((child, stdin, stdout))
    }

    fn run(
        &self,
        mut command: Command,
        mut alarm: Alarm,
        started: &mpsc::SyncSender<io::Result<()>>,
    ) {
        let mut spawned = command.spawn();
        // A file just written is busy until a fork in another thread has dropped its descriptor.
        for wait in [5, 20, 100] {
            if spawned
                .as_ref()
                .is_err_and(|error| error.kind() == io::ErrorKind::ExecutableFileBusy)
            {
                thread::sleep(Duration::from_millis(wait));
                spawned = command.spawn();
            }
        }
        // It holds the child's ends of the pipes.
        drop(command);
        let process = match spawned {
            Ok(process) => process,
            Err(error) => return drop(started.send(Err(error))),
        };
        if self.has_own_group {
            alarm.guard(&process, self.scratch.as_deref());
        }
        let pid = process.id();
        lock(&self.state).process = Some(process);
        let _ = started.send(Ok(()));

        let has_ended =
            || lock(&self.state).process.as_mut().is_none_or(|p| !matches!(p.try_wait(), Ok(None)));
        // In a group of its own, it would stay stopped for ever. In the host's, the user's shell lets both go on.
        let wants_terminal = || {
            if self.has_own_group {
                lock(&self.state).wanted_terminal = true;
                self.kill();
            }
        };
        let is_zombie = system::await_exit(pid, has_ended, wants_terminal);
        let mut state = lock(&self.state);
        let status = state.process.take().filter(|_| is_zombie).and_then(|mut process| {
            system::kill(&mut process);
            process.wait().ok()
        });
        state.status = Some(status.map_or("status unknown".into(), |status| status.to_string()));
        drop((state, alarm));
        self.changed.notify_all();
    }

    fn pass_on(&self, mut stderr: Outlet, name: &str, sink: Option<&Stderr>) {
        let mut line = Vec::new();
        let emit = |line: &mut Vec<u8>| {
            let text = String::from_utf8_lossy(line);
            // If this thread died, the plugin would block on its stderr.
            let _ = catch_unwind(AssertUnwindSafe(|| {
                sink.map(|sink| sink(name, text.trim_end_matches(['\r', '\n'])))
            }));
            line.clear();
        };
        while let Flow::Data(bytes) = stderr.fill(None) {
            let mut state = lock(&self.state);
            state.tail.extend(&bytes[bytes.len().saturating_sub(TAIL)..]);
            let excess = state.tail.len().saturating_sub(TAIL);
            state.tail.drain(..excess);
            drop(state);
            if sink.is_none() {
                let _ = io::stderr().write_all(bytes);
            }
            for piece in bytes.split_inclusive(|&byte| byte == b'\n').filter(|_| sink.is_some()) {
                line.extend_from_slice(piece);
                if line.ends_with(b"\n") || line.len() >= LINE {
                    emit(&mut line);
                }
            }
            let length = bytes.len();
            stderr.consume(length);
        }
        if !line.is_empty() {
            emit(&mut line);
        }
        drop(stderr);
        lock(&self.state).stderr_ended = true;
        self.changed.notify_all();
    }

    pub(super) fn has_exited(&self) -> bool {
        lock(&self.state).status.is_some()
    }

    /// Kills the process and its group.
    pub(super) fn kill(&self) {
        if let Some(process) = &mut lock(&self.state).process {
            system::kill(process);
        }
    }

    /// Waits until the process is reaped and its stderr is read. Says whether it was reaped.
    pub(super) fn wait(&self, most: Duration) -> bool {
        let is_running = |state: &mut State| state.status.is_none() || !state.stderr_ended;
        let waited = self.changed.wait_timeout_while(lock(&self.state), most, is_running);
        waited.unwrap_or_else(PoisonError::into_inner).0.status.is_some()
    }

    /// Whether it was killed for using the terminal.
    pub(super) fn wanted_terminal(&self) -> bool {
        lock(&self.state).wanted_terminal
    }

    pub(super) fn status(&self) -> Option<String> {
        lock(&self.state).status.clone()
    }

    /// The end of its stderr, as the last lines of an error.
    pub(super) fn stderr_tail(&self) -> String {
        let mut state = lock(&self.state);
        let text = String::from_utf8_lossy(state.tail.make_contiguous());
        let lines: Vec<_> =
            text.trim().lines().map(|line| format!("\n  {:#}", Printable(line))).collect();
        if lines.is_empty() {
            String::new()
        } else {
            format!("\nits stderr ended with:{}", lines.concat())
        }
    }
}
