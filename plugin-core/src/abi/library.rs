//! The library's side of the C ABI.

use std::ffi::c_void;
use std::sync::OnceLock;

use super::table::{self, ABI, CreateFn, HostTable, LogFn, PluginTable, Reply, Slice};
use crate::export::{self, Export, Object, guard};
use crate::wire::Create;
use crate::wire::call::Call;
use crate::wire::output::Output;
use crate::{Error, Result, code};

/// The one static of `export_library!`.
#[derive(Debug)]
pub struct Library {
    table: PluginTable,
    exports: &'static [Export],
    log: OnceLock<LogFn>,
}

// SAFETY: the only raw pointer is to the manifest, which is static and never written.
unsafe impl Sync for Library {}

impl Library {
    /// `create` must forward to [`Library::create`].
    pub const fn new(
        exports: &'static [Export],
        manifest: &'static [u8],
        create: CreateFn,
    ) -> Self {
        let table = PluginTable {
            size: size_of::<PluginTable>(),
            abi: ABI,
            manifest: Slice::new(manifest),
            create: Some(create),
            call: Some(call),
            destroy: Some(destroy),
        };
        Self { table, exports, log: OnceLock::new() }
    }

    /// Swaps tables with the host.
    ///
    /// # Safety
    /// `host` must be null, or point to a table of at least the size that it starts with.
    pub unsafe fn enter(&'static self, host: *const HostTable) -> *const PluginTable {
        // SAFETY: every version of the table starts with its size, and `log` is read only from a
        // table that has it.
        unsafe {
            if !host.is_null() && (*host).size >= HostTable::FIRST_SIZE && (*host).abi == ABI {
                self.log.get_or_init(|| (*host).log);
            }
        }
        &self.table
    }

    /// Makes an instance.
    ///
    /// # Safety
    /// `request` and `reply` must be valid until this returns.
    pub unsafe fn create(&'static self, request: Slice, reply: *mut Reply) -> *mut c_void {
        let create = || {
            // SAFETY: the caller vouches for `request`.
            let request = serde_json::from_slice(unsafe { request.get() });
            let request: Create<'_> =
                request.map_err(|error| Error::coded(code::PROTOCOL, error))?;
            let instance = request.instance;
            let object = export::create(self.exports, &request, move |level, text| {
                if let Some(log) = self.log.get() {
                    // SAFETY: the host's `log` may be called at any time, from any thread.
                    unsafe { log(instance, level as u32, Slice::new(text.as_bytes())) };
                }
            })?;
            Ok(Box::into_raw(Box::new(object)).cast())
        };
        // SAFETY: the caller vouches for `reply`.
        unsafe { report(reply, create) }.unwrap_or(std::ptr::null_mut())
    }
}

unsafe extern "C" fn call(
    instance: *mut c_void,
    encoding: u32,
    method: Slice,
    args: Slice,
    reply: *mut Reply,
) {
    let call = || {
        // SAFETY: the host passes a live instance from `create`, and bytes that outlive the call.
        let (object, method, args) =
            unsafe { (&*instance.cast::<Box<dyn Object>>(), method.get(), args.get()) };
        let method = match method.is_ascii() {
            // SAFETY: ASCII is UTF-8, and quicker to check.
            true => Ok(unsafe { std::str::from_utf8_unchecked(method) }),
            false => std::str::from_utf8(method),
        };
        let (Some(encoding), Ok(method)) = (table::encoding(encoding), method) else {
            return Err(Error::coded(code::PROTOCOL, "unknown encoding, or a method not in UTF-8"));
        };
        // SAFETY: `reply` is valid during the call, and the host copies the bytes.
        let mut write = |bytes: &[u8]| unsafe { ((*reply).write)(reply, Slice::new(bytes)) };
        Output::with(&mut write, |to| object.dispatch(Call::new(encoding, method, args, to)))
    };
    // SAFETY: `reply` is valid during the call.
    unsafe { report(reply, call) };
}

unsafe extern "C" fn destroy(instance: *mut c_void, reply: *mut Reply) {
    let destroy = || {
        // SAFETY: the host passes an instance from `create`, once, with no call in flight.
        drop(unsafe { Box::from_raw(instance.cast::<Box<dyn Object>>()) });
        Ok(())
    };
    // SAFETY: `reply` is valid during the call.
    unsafe { report(reply, destroy) };
}

/// Runs plugin code, and hands its error or panic to the host.
///
/// # Safety
/// `reply` must be valid.
unsafe fn report<T>(reply: *mut Reply, run: impl FnOnce() -> Result<T>) -> Option<T> {
    let fail = |error: &Error| {
        let json = serde_json::to_vec(error).unwrap_or_default();
        // SAFETY: the caller vouches for `reply`, and the host copies the bytes.
        unsafe { ((*reply).fail)(reply, Slice::new(&json)) };
    };
    guard(run).inspect_err(fail).ok()
}
