//! The numbers of the module ABI, as `docs/reference/modules.md` defines them.

use crate::abi::RawRef;

/// The module ABI's version.
pub const MODULE_ABI: u32 = 1;

/// The name that a module imports the host's functions from.
pub const IMPORTS: &str = "plugin";

/// The call is over.
pub const DONE: u32 = 0;
/// The host's call has failed, and the bytes of the input are its error.
pub const FAILED: u32 = 1;
/// The call goes on, and will be polled again.
pub const PENDING: u32 = 2;

/// The part of the input that is a method's name.
pub const METHOD: u32 = 0;
/// The part that is the arguments, the result or the error.
pub const BYTES: u32 = 1;
/// The part that is the references.
pub const REFS: u32 = 2;

/// The size of a reference in a module's memory: its id, its flags, and four bytes of padding.
const REF_SIZE: usize = 16;

/// References as a module's memory holds them.
pub fn write_refs(refs: &[RawRef]) -> Vec<u8> {
    refs.iter()
        .flat_map(|it| (u128::from(it.id) | u128::from(it.flags) << 64).to_le_bytes())
        .collect()
}

/// The reverse of [`write_refs`]. Bytes that make no whole reference are passed over.
pub fn read_refs(bytes: &[u8]) -> Vec<RawRef> {
    let words =
        bytes.chunks_exact(REF_SIZE).filter_map(|it| it.try_into().ok()).map(u128::from_le_bytes);
    words.map(|word| RawRef { id: word as u64, flags: (word >> 64) as u32 }).collect()
}
