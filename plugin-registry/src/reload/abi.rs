//! Asks Linux whether a file is still being written.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

/// The `libc` crate lacks this one.
const F_SETSIG: libc::c_int = 10;

/// A linker may give a file its full size and its headers first, and fill in the code later. Linux refuses a read
/// lease while any process has the file open for writing. It gives none at all on another user's file, which
/// then counts as finished.
pub(super) fn is_being_written(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    let fd = file.as_raw_fd();
    // SAFETY: the descriptor is open, and these commands touch no memory. A writer that comes while we hold the
    // lease has a signal sent to us. That would be SIGIO, which ends a process, so it is changed to SIGURG, which
    // does nothing.
    unsafe {
        let is_refused = libc::fcntl(fd, F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(fd, libc::F_SETLEASE, libc::F_RDLCK) != 0
            && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock;
        libc::fcntl(fd, libc::F_SETLEASE, libc::F_UNLCK);
        // A network file system gives that answer for other reasons too.
        let mut system = std::mem::zeroed::<libc::statfs>();
        is_refused
            && libc::fstatfs(fd, &mut system) == 0
            && !NETWORK_SYSTEMS.contains(&(system.f_type as u32))
    }
}

/// The magic numbers of NFS, CIFS and SMB 2.
const NETWORK_SYSTEMS: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];
