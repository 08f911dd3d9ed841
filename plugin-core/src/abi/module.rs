//! The host's functions, as a module imports them. See `docs/reference/modules.md`.

use plugin_core_wire::Format;
use plugin_core_wire::abi::RawRef;
use plugin_core_wire::module::write_refs;

mod raw {
    #[link(wasm_import_module = "plugin")]
    unsafe extern "C" {
        pub(super) fn input(part: u32, to: *mut u8, capacity: usize) -> usize;
        pub(super) fn output(bytes: *const u8, length: usize);
        pub(super) fn fail(json: *const u8, length: usize);
        pub(super) fn log_event(json: *const u8, length: usize);
        pub(super) fn call(object: u64, encoding: u32, parts: *const [usize; 6]) -> u32;
        pub(super) fn start(object: u64, encoding: u32, parts: *const [usize; 6]) -> u64;
        pub safe fn attach(id: u64, flags: u32);
        pub safe fn finish(ticket: u64) -> u32;
        pub safe fn abandon(ticket: u64);
        pub safe fn ready() -> u64;
        pub safe fn wake(call: u64);
        pub safe fn release(object: u64);
        pub safe fn cancelled(call: u64) -> u32;
    }

    unsafe extern "C" {
        pub(super) fn __wasm_call_ctors();
    }
}

pub(crate) use self::raw::{abandon, attach, cancelled, finish, ready, release, wake};

/// Unless a module calls this itself, the linker has every export do it, which takes far longer than a call.
pub(crate) fn run_constructors() {
    // SAFETY: the linker defines it, and the host calls `_initialize` once, before anything else.
    unsafe { raw::__wasm_call_ctors() }
}

/// One part of what the host has sent. `expected` is the length to try first.
pub(crate) fn input(part: u32, expected: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(expected);
    loop {
        // SAFETY: the host writes no more than the capacity, and only if the whole part fits.
        let length = unsafe { raw::input(part, bytes.as_mut_ptr(), bytes.capacity()) };
        if length <= bytes.capacity() {
            // SAFETY: it has written that many bytes.
            unsafe { bytes.set_len(length) };
            return bytes;
        }
        bytes = Vec::with_capacity(length);
    }
}

pub(crate) fn output(bytes: &[u8]) {
    // SAFETY: the host only reads these bytes.
    unsafe { raw::output(bytes.as_ptr(), bytes.len()) }
}

pub(crate) fn fail(json: &[u8]) {
    // SAFETY: the host only reads these bytes.
    unsafe { raw::fail(json.as_ptr(), json.len()) }
}

pub(crate) fn log_event(json: &[u8]) {
    // SAFETY: the host only reads these bytes.
    unsafe { raw::log_event(json.as_ptr(), json.len()) }
}

/// A call to one of the host's objects.
pub(crate) struct HostCall<'a> {
    pub(crate) object: u64,
    pub(crate) format: Format,
    pub(crate) method: &'a str,
    pub(crate) args: &'a [u8],
    pub(crate) refs: &'a [RawRef],
}

impl HostCall<'_> {
    fn cross<T>(&self, import: impl FnOnce(&[usize; 6]) -> T) -> T {
        let refs = write_refs(self.refs);
        let [method, args, refs] = [self.method.as_bytes(), self.args, &refs]
            .map(|it| (it.as_ptr().expose_provenance(), it.len()));
        import(&[method.0, method.1, args.0, args.1, refs.0, refs.1])
    }

    /// Makes it, and returns its status.
    pub(crate) fn make(&self) -> u32 {
        // SAFETY: the host only reads the three parts, which outlive the call.
        self.cross(|parts| unsafe { raw::call(self.object, self.format as u32, parts) })
    }

    /// Starts it, and returns its ticket.
    pub(crate) fn start(&self) -> u64 {
        // SAFETY: as in `make`.
        self.cross(|parts| unsafe { raw::start(self.object, self.format as u32, parts) })
    }
}
