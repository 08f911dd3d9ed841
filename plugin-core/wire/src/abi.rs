//! The C ABI's types, as `docs/plugin.h` declares them.
//!
//! Each table starts with its own size, and a later release only appends fields. The other side may be
//! older or newer than this one. So a table is never copied whole or compared with today's size: it must
//! be as large as it was in the first release, and each field is read alone.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::offset_of;

/// The ABI's version.
pub const ABI: u32 = 1;

/// The symbol that a library exports.
pub const ENTRY: &str = "plugin_entry";

/// `plugin_entry`.
pub type Entry = unsafe extern "C" fn(*const HostTable) -> *const PluginTable;

/// `plugin_table.create`.
pub type CreateFn = unsafe extern "C" fn(Slice, *mut Reply) -> *mut c_void;

/// `plugin_table.call`.
pub type CallFn = unsafe extern "C" fn(*mut c_void, u32, Slice, Slice, *mut Reply);

/// `plugin_table.destroy`.
pub type DestroyFn = unsafe extern "C" fn(*mut c_void, *mut Reply);

/// `plugin_host.log`.
pub type LogFn = unsafe extern "C" fn(u64, u32, Slice);

/// `plugin_bytes`: bytes lent for the length of one call.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    ptr: *const u8,
    len: usize,
}

impl Slice {
    /// Lends `bytes`.
    pub const fn new(bytes: &[u8]) -> Self {
        Self { ptr: bytes.as_ptr(), len: bytes.len() }
    }

    /// The bytes. C may pass a null pointer for none.
    ///
    /// # Safety
    /// They must stay valid and unchanged for `'a`.
    pub unsafe fn get<'a>(self) -> &'a [u8] {
        if self.ptr.is_null() {
            return &[];
        }
        // SAFETY: the pointer is not null, and the caller vouches for the rest.
        unsafe { std::slice::from_raw_parts(self.ptr, self.len) }
    }
}

/// `plugin_ref`: a handle or a stream in a call's arguments or result.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawRef {
    /// The host's number for one of its own objects, or the library's pointer to one of its own.
    pub id: u64,
    /// [`STREAM`](Self::STREAM) and [`OF_LIBRARY`](Self::OF_LIBRARY).
    pub flags: u32,
}

impl RawRef {
    /// It is a stream, and not a handle.
    pub const STREAM: u32 = 1;
    /// The object is the library's, and not the host's.
    pub const OF_LIBRARY: u32 = 2;
}

/// `plugin_reply`: where the side that is called puts its answer. The caller copies it, so each side frees
/// its own memory. The fields after `fail` describe the call.
#[repr(C)]
#[derive(Debug)]
pub struct Reply {
    /// The size of this table.
    pub size: usize,
    /// Appends to the result.
    pub write: unsafe extern "C" fn(*mut Reply, Slice),
    /// Fails the call with an error in JSON.
    pub fail: unsafe extern "C" fn(*mut Reply, Slice),
    /// Appends to the result's references.
    pub attach: Option<unsafe extern "C" fn(*mut Reply, RawRef)>,
    /// Whether the call has been cancelled. It is null for a call that can't be.
    pub cancelled: Option<unsafe extern "C" fn(*const Reply) -> bool>,
    /// The references of the arguments.
    pub refs: *const RawRef,
    /// How many there are.
    pub ref_count: usize,
    /// How many other calls this one is inside.
    pub depth: u32,
}

impl Reply {
    /// The size of a table that has the fields for two-way calls, which release 0.1 lacked.
    pub const TWO_WAY_SIZE: usize = offset_of!(Self, depth) + size_of::<u32>();
}

/// `plugin_host`: what the host offers.
#[repr(C)]
#[derive(Debug)]
pub struct HostTable {
    /// The size of this table, by which a later plugin knows which fields there are.
    pub size: usize,
    /// [`ABI`].
    pub abi: u32,
    /// Logs for an instance.
    pub log: LogFn,
    /// Calls a method of one of the host's objects.
    pub call: unsafe extern "C" fn(*const HostTable, u64, u32, Slice, Slice, *mut Reply),
    /// Releases one of the host's objects.
    pub destroy: unsafe extern "C" fn(*const HostTable, u64, *mut Reply),
    /// Logs a [`Log`](crate::message::Log) in JSON.
    pub event: unsafe extern "C" fn(*const HostTable, Slice),
}

impl HostTable {
    /// The size of the table in release 0.1, which every host has.
    pub const FIRST_SIZE: usize = offset_of!(Self, log) + size_of::<LogFn>();
    /// The size of a table that has the fields for two-way calls.
    pub const TWO_WAY_SIZE: usize = offset_of!(Self, event) + size_of::<usize>();
}

/// `plugin_table`: what the library offers.
#[repr(C)]
#[derive(Debug)]
pub struct PluginTable {
    /// The size of this table, by which a later host knows which fields there are.
    pub size: usize,
    /// [`ABI`].
    pub abi: u32,
    /// The manifest in the file's section.
    pub manifest: Slice,
    /// Makes an instance.
    pub create: Option<CreateFn>,
    /// Calls a method.
    pub call: Option<CallFn>,
    /// Drops an instance.
    pub destroy: Option<DestroyFn>,
}

impl PluginTable {
    /// The size of the table in release 0.1, which every library has.
    pub const FIRST_SIZE: usize = offset_of!(Self, destroy) + size_of::<Option<DestroyFn>>();
}

// Released fields never move. Each takes one word, but for the manifest's pointer and length.
const _: () = {
    let word = size_of::<usize>();
    assert!(offset_of!(Slice, len) == word && size_of::<Slice>() == 2 * word);
    assert!(offset_of!(Reply, write) == word && offset_of!(Reply, fail) == 2 * word);
    assert!(offset_of!(HostTable, abi) == word && HostTable::FIRST_SIZE == 3 * word);
    assert!(offset_of!(PluginTable, abi) == word && offset_of!(PluginTable, manifest) == 2 * word);
    assert!(offset_of!(PluginTable, create) == 4 * word);
    assert!(offset_of!(PluginTable, call) == 5 * word && PluginTable::FIRST_SIZE == 7 * word);
};
