//! Kills a program together with the helpers that it has started.
//!
//! A process group would be simpler, but a program in a group of its own can't ask for a password on the
//! terminal, and does not get the user's Ctrl-C.

use std::io;
use std::process::Child;

/// Kills `child` and all its descendants, and waits for it.
pub(crate) fn kill(child: &mut Child) -> io::Result<()> {
    kill_tree(child);
    child.kill()?;
    child.wait().map(drop)
}

#[cfg(unix)]
fn kill_tree(child: &Child) {
    use rustix::process::{Pid, Signal, kill_process};

    // Each generation is stopped before its children are listed, so that none is born or orphaned unseen.
    let (mut all, mut generation) = (Vec::new(), vec![Pid::from_child(child)]);
    while !generation.is_empty() {
        generation.iter().for_each(|&pid| _ = kill_process(pid, Signal::STOP));
        let is_child =
            |&(_, parent): &(i32, i32)| generation.iter().any(|pid| pid.as_raw_pid() == parent);
        let next = processes()
            .into_iter()
            .filter(is_child)
            .filter_map(|(pid, _)| Pid::from_raw(pid))
            .collect();
        all.append(&mut generation);
        generation = next;
    }
    all.into_iter().for_each(|pid| _ = kill_process(pid, Signal::KILL));
}

/// Each process's number, with its parent's.
#[cfg(target_os = "linux")]
fn processes() -> Vec<(i32, i32)> {
    let read = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        // The name in brackets may hold anything. The state and the parent follow it.
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        Some((pid, fields.split_whitespace().nth(1)?.parse().ok()?))
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect()
}

#[cfg(all(unix, not(target_os = "linux")))]
fn processes() -> Vec<(i32, i32)> {
    let listed =
        std::process::Command::new("ps").args(["-A", "-o", "pid=", "-o", "ppid="]).output();
    let text =
        listed.ok().and_then(|listed| String::from_utf8(listed.stdout).ok()).unwrap_or_default();
    let numbers: Vec<i32> = text.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    numbers.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect()
}

#[cfg(not(unix))]
fn kill_tree(child: &Child) {
    let pid = child.id().to_string();
    let _ = std::process::Command::new("taskkill").args(["/T", "/F", "/PID", &pid]).output();
}
