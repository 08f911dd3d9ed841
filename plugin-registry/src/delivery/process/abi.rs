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

/// Waits for a child to end and leaves it a zombie, so that its number can't be reused before its
/// group is killed. False if something else in this process has reaped it.
pub(crate) fn await_exit(pid: u32) -> bool {
    loop {
        let mut info = std::mem::MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: `info` has room for what `waitid` writes.
        match unsafe {
            libc::waitid(libc::P_PID, pid as _, info.as_mut_ptr(), libc::WEXITED | libc::WNOWAIT)
        } {
            0 => return true,
            _ if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
            _ => return false,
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
