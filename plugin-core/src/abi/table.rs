//! The C ABI's types, as `docs/plugin.h` declares them.
//!
//! Each table starts with its own size, and a later release only appends fields. The other side may be
//! older or newer than this one. So a table is never copied whole or compared with today's size: it must
//! be as large as it was in the first release, and each field is read alone.

use std::ffi::c_void;
use std::mem::offset_of;

use crate::{Encoding, Level};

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

/// `plugin_reply`: where a plugin puts its answer. The host copies it, so each side frees its own.
#[repr(C)]
#[derive(Debug)]
pub struct Reply {
    /// The size of this table.
    pub size: usize,
    /// Appends to the result.
    pub write: unsafe extern "C" fn(*mut Reply, Slice),
    /// Fails the call with an error in JSON.
    pub fail: unsafe extern "C" fn(*mut Reply, Slice),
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
}

impl HostTable {
    /// The size of the table in release 0.1, which every host has.
    pub const FIRST_SIZE: usize = offset_of!(Self, log) + size_of::<LogFn>();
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

/// The number of an encoding.
pub fn encoding_number(encoding: Encoding) -> u32 {
    match encoding {
        Encoding::Json => 0,
        Encoding::MessagePack => 1,
    }
}

pub(super) fn encoding(number: u32) -> Option<Encoding> {
    [Encoding::Json, Encoding::MessagePack].into_iter().find(|&e| encoding_number(e) == number)
}

/// The level with this number.
pub fn level(number: u32) -> Level {
    let levels = [Level::Error, Level::Warn, Level::Info];
    levels.into_iter().find(|&level| level as u32 == number).unwrap_or(Level::Debug)
}
