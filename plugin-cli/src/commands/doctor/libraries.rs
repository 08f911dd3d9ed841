//! Loads libraries in another process, since one that crashes or hangs takes its whole process along.
//!
//! The program runs its own command line again, with a variable that says which library to start at. That child
//! prints a line for each library. If it dies or falls silent, the next library is at fault, and another child
//! goes on after it.

use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::{env, thread};

use plugin_core::{Metadata, Problem};
use plugin_registry::{Entry, Limits};

use super::trial;
use crate::failure::Outcome;
use crate::output;

const VARIABLE: &str = "PLUGCTL_DOCTOR_FROM";

/// What starts the child's own lines, since a library may print too. JSON follows: the fault, or `null`.
const MARK: &str = "plugin-doctor: ";

/// How many libraries one child opens. None can be closed, and a process has room for only so many.
const BATCH: usize = 200;

/// In the child, the number of the library to start at.
pub(super) fn assignment() -> Option<usize> {
    env::var(VARIABLE).ok()?.parse().ok()
}

/// The child's side. Its first line says that it has started.
pub(super) fn try_for_parent(libraries: Vec<Entry>, first: usize) -> Outcome {
    let faults = libraries
        .iter()
        .skip(first)
        .take(BATCH)
        .map(|entry| trial::try_one(entry).map(|error| format!("{error:#}")));
    [None].into_iter().chain(faults).try_for_each(|fault| {
        output::raw(format!("\n{MARK}{}\n", serde_json::json!(fault)).as_bytes())
    })
}

pub(super) fn try_each(libraries: Vec<Entry>, limits: Limits) -> Vec<Problem> {
    // A host may have passed words of its own to `Plugins::main`, and its command line then does something else.
    let is_own_line =
        ["doctor", "--load"].iter().all(|word| env::args_os().any(|arg| arg == *word));
    let (mut problems, mut next) = (Vec::new(), 0);
    while next < libraries.len() {
        match is_own_line.then(|| in_child(&libraries, next, limits, &mut problems)) {
            Some(Ok(tried @ 1..)) => next += tried,
            _ => {
                return problems
                    .into_iter()
                    .chain(trial::try_each(libraries[next..].into(), limits))
                    .collect();
            }
        }
    }
    problems
}

/// Returns how many libraries the child got to. That is none if the program can't be run again.
fn in_child(
    libraries: &[Entry],
    first: usize,
    limits: Limits,
    problems: &mut Vec<Problem>,
) -> io::Result<usize> {
    let mut command = Command::new(env::current_exe()?);
    command.args(env::args_os().skip(1)).env(VARIABLE, first.to_string());
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let ((sender, faults), stdout) = (mpsc::channel::<Option<String>>(), child.stdout.take());
    thread::spawn(move || {
        let lines = stdout
            .into_iter()
            .flat_map(|stdout| BufReader::new(stdout).split(b'\n').map_while(Result::ok));
        lines
            .filter_map(|line| serde_json::from_slice(line.strip_prefix(MARK.as_bytes())?).ok())
            .try_for_each(|fault| sender.send(fault))
    });
    let has_started = faults.recv_timeout(limits.start_timeout()).is_ok();
    let mut tried = 0;
    for entry in libraries.iter().skip(first).take(if has_started { BATCH } else { 0 }) {
        tried += 1;
        let silence = match faults.recv_timeout(limits.start_timeout()) {
            Ok(fault) => {
                problems.extend(fault.map(|fault| trial::problem(entry, fault)));
                continue;
            }
            Err(silence) => silence,
        };
        child.kill()?;
        problems.push(match silence {
            RecvTimeoutError::Timeout => trial::hang(entry, limits),
            RecvTimeoutError::Disconnected => trial::problem(
                entry,
                format_args!("loading `{}` ends the host ({})", entry.name(), child.wait()?),
            ),
        });
        break;
    }
    child.kill().and_then(|()| child.wait()).map(|_| tried)
}
