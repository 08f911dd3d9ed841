//! Moves the protocol off the standard streams, out of reach of the plugin's own code.

use std::fs::File;
use std::io;

/// Returns private copies of stdin and stdout. Afterwards stdin is empty and stdout is stderr, for
/// C code and child processes too.
#[cfg(unix)]
pub(crate) fn take() -> io::Result<(File, File)> {
    use std::os::fd::{AsFd, AsRawFd};

    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    let nothing = File::open("/dev/null")?;
    for (from, to) in [(nothing.as_raw_fd(), 0), (2, 1)] {
        // SAFETY: `dup2` touches no memory, and the standard streams stay open.
        if unsafe { libc::dup2(from, to) } < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok((input.into(), output.into()))
}

#[cfg(windows)]
pub(crate) fn take() -> io::Result<(File, File)> {
    use std::os::windows::io::AsHandle;

    let input = io::stdin().as_handle().try_clone_to_owned()?;
    let output = io::stdout().as_handle().try_clone_to_owned()?;
    // SAFETY: the name ends in NUL, and `dup2` touches no memory. In a console program the C runtime
    // also sets the process's standard handles, which are what Rust's streams use.
    let failed = unsafe {
        libc::dup2(libc::open(c"NUL".as_ptr(), libc::O_RDONLY), 0) < 0 || libc::dup2(2, 1) < 0
    };
    if failed { Err(io::Error::last_os_error()) } else { Ok((input.into(), output.into())) }
}

#[cfg(not(any(unix, windows)))]
pub(crate) fn take() -> io::Result<(File, File)> {
    Err(io::ErrorKind::Unsupported.into())
}
