//! The system calls for executable plugins that `std` does not have.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

pub(crate) fn set_nonblocking(fd: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: the descriptor is open, and `fcntl` with `F_SETFL` touches no memory.
    match unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Waits until `fd` can be written or read, `alarm` can be read, the time is up or a signal comes.
/// Says whether each of the two is ready.
pub(crate) fn poll(
    fd: BorrowedFd<'_>,
    write: bool,
    alarm: BorrowedFd<'_>,
    timeout: Option<Duration>,
) -> [bool; 2] {
    let entry =
        |fd: BorrowedFd<'_>, events| libc::pollfd { fd: fd.as_raw_fd(), events, revents: 0 };
    let mut entries =
        [entry(fd, if write { libc::POLLOUT } else { libc::POLLIN }), entry(alarm, libc::POLLIN)];
    let millis =
        timeout.map_or(-1, |time| time.as_micros().div_ceil(1000).try_into().unwrap_or(i32::MAX));
    // SAFETY: the pointer is to two entries, as the count says.
    unsafe { libc::poll(entries.as_mut_ptr(), 2, millis) };
    entries.map(|entry| entry.revents != 0)
}

/// What became of a child.
#[derive(Debug, PartialEq)]
pub(crate) enum Change {
    /// It has ended. It is left a zombie, so that its number can't be reused before its group is killed.
    Ended,
    /// It was stopped, because it or another of its group used the terminal from the background.
    WantsTerminal,
    /// Something else in this process has reaped it.
    Reaped,
}

/// Waits for a child to change. Any other stop, such as a debugger's, is waited out. macOS reports a stop even
/// to a caller that asked only for exits, so the kind of change is always read.
pub(crate) fn await_change(pid: u32) -> Change {
    let wait = |options| {
        // SAFETY: zeros are a valid `siginfo_t`, which has room for what `waitid` writes. For a child that has
        // changed, that includes the status.
        unsafe {
            let mut info = std::mem::zeroed::<libc::siginfo_t>();
            match libc::waitid(libc::P_PID, pid as _, &mut info, options) {
                0 => Ok((info.si_code, info.si_status())),
                _ => Err(io::Error::last_os_error()),
            }
        }
    };
    loop {
        match wait(libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT) {
            Ok((libc::CLD_EXITED | libc::CLD_KILLED | libc::CLD_DUMPED, _)) => {
                return Change::Ended;
            }
            Ok((_, signal)) => {
                // This takes the report of the stop, so that it does not come again.
                let _ = wait(libc::WSTOPPED | libc::WNOHANG);
                if matches!(signal, libc::SIGTTIN | libc::SIGTTOU) {
                    return Change::WantsTerminal;
                }
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(_) => return Change::Reaped,
        }
    }
}

/// `pid` must be a child that has not been reaped. If it leads no group, nothing happens.
pub(crate) fn kill_group(pid: u32) {
    // SAFETY: `killpg` touches no memory.
    unsafe { libc::killpg(pid as libc::pid_t, libc::SIGKILL) };
}

/// Has the child killed when the spawning thread ends. It makes `std` fork, which is slower.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub(crate) fn bind_to_host(command: &mut std::process::Command) {
    let host = std::process::id();
    // SAFETY: the closure makes only async-signal-safe calls, and allocates nothing.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, move || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            // The host may have died before the line above.
            if libc::getppid() as u32 != host {
                libc::_exit(1);
            }
            Ok(())
        });
    }
}
