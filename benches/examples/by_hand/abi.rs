//! The peer of a library plugin: one C function, with rmp-serde and field names, and no error handling.
#![allow(unsafe_code)]

use benches::{Echo, Mirror};

/// Echoes a record, and returns bytes for [`release`].
///
/// # Safety
/// `request` must have `length` bytes, and `reply_length` must be writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn record(
    request: *const u8,
    length: usize,
    reply_length: *mut [usize; 2],
) -> *mut u8 {
    // SAFETY: the caller vouches for the bytes.
    let record =
        rmp_serde::from_slice(unsafe { std::slice::from_raw_parts(request, length) }).unwrap();
    let mut reply = std::mem::ManuallyDrop::new(Vec::with_capacity(256));
    rmp_serde::encode::write_named(&mut *reply, &Mirror.record(record).unwrap()).unwrap();
    // SAFETY: the caller vouches for the place.
    unsafe { reply_length.write([reply.len(), reply.capacity()]) };
    reply.as_mut_ptr()
}

/// Frees a reply.
///
/// # Safety
/// The arguments must be from one call of [`record`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn release(reply: *mut u8, capacity: usize) {
    // SAFETY: these are the parts of a `Vec` that this library made.
    drop(unsafe { Vec::from_raw_parts(reply, 0, capacity) });
}
