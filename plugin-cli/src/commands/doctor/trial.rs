//! Loads plugins to see whether they load, each with a deadline.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use plugin_core::{Cancel, Delivery, Metadata, Problem, code};
use plugin_registry::{Entry, Limits};

/// Plugins are tried one at a time, to use few file descriptors. The next starts early only beside slow ones.
const SLOW: Duration = Duration::from_secs(1);
const MOST_SLOW: usize = 4;

pub(super) fn problem(entry: &Entry, cause: impl Display) -> Problem {
    // A module that is whole fails the same way after every installation.
    let remedy = match entry.delivery() {
        Delivery::Wasm => "install a build that loads, or remove the plugin",
        _ => "reinstall the plugin, or remove it",
    };
    entry.path().into_iter().fold(Problem::new(cause, remedy), Problem::with_path)
}

pub(super) fn hang(entry: &Entry, limits: Limits) -> Problem {
    problem(
        entry,
        format_args!(
            "`{}` hangs: it did not load within the time-out of {:?}",
            entry.name(),
            limits.start_timeout()
        ),
    )
}

/// Why the plugin does not load, if it does not. One that only wants a configuration is sound.
pub(super) fn try_one(entry: &Entry) -> Option<plugin_core::Error> {
    let error = entry.connect(&()).err()?;
    (error.is_delivery() && !matches!(error.code(), Some(code::CONFIG | code::REFUSED)))
        .then_some(error)
}

/// One plugin that is being loaded, on a thread of its own.
struct Trial {
    outcome: Receiver<Option<Problem>>,
    /// When it is given up, and the problem then.
    deadline: Instant,
    hang: Problem,
}

impl Trial {
    fn start(entry: Entry, limits: Limits) -> Self {
        let ((sender, outcome), hang) = (mpsc::channel(), hang(&entry, limits));
        let late = hang.clone();
        thread::spawn(move || {
            let found =
                Cancel::after(limits.start_timeout()).scope(|| try_one(&entry)).map(|error| {
                    match error.code() {
                        Some(code::CANCELLED) => late,
                        _ => problem(&entry, format_args!("{error:#}")),
                    }
                });
            drop(entry);
            let _ = sender.send(found);
        });
        // After the load, its instance and its process each have the grace period to end.
        let time = limits
            .start_timeout()
            .saturating_add(limits.grace_period().saturating_mul(2))
            .min(Duration::from_secs(86_400));
        Self { outcome, deadline: Instant::now() + time + SLOW, hang }
    }

    fn finish(self) -> Option<Problem> {
        self.outcome
            .recv_timeout(self.deadline.saturating_duration_since(Instant::now()))
            .unwrap_or(Some(self.hang))
    }
}

pub(super) fn try_each(entries: Vec<Entry>, limits: Limits) -> Vec<Problem> {
    let (mut problems, mut slow) = (Vec::new(), VecDeque::new());
    for entry in entries {
        if slow.len() == MOST_SLOW {
            problems.extend(slow.pop_front().and_then(Trial::finish));
        }
        let trial = Trial::start(entry, limits);
        match trial.outcome.recv_timeout(SLOW) {
            Ok(problem) => problems.extend(problem),
            Err(_) => slow.push_back(trial),
        }
    }
    problems.extend(slow.into_iter().filter_map(Trial::finish));
    problems
}
