//! Dying with the host.

/// On Linux, has this process killed when the thread that started it ends.
///
/// The host could do this between `fork` and `exec`, but a `fork` takes time in proportion to the
/// host's memory. If the host has died already, the input has ended.
pub(crate) fn bind() {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    // SAFETY: this option of `prctl` touches no memory.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
    }
}
