//! What a host without a registry would write to open and call a library.
#![allow(unsafe_code)]

use std::path::Path;

use benches::Record;
use libloading::Library;

pub fn open(path: &Path) -> Library {
    // SAFETY: it is one of the benchmark's own libraries.
    unsafe { Library::new(path) }.unwrap()
}

/// A caller of `examples/by_hand`.
pub fn by_hand(path: &Path) -> impl Fn(Record) -> Record + use<> {
    type Call = unsafe extern "C" fn(*const u8, usize, *mut [usize; 2]) -> *mut u8;
    type Release = unsafe extern "C" fn(*mut u8, usize);

    let library = Box::leak(Box::new(open(path)));
    // SAFETY: the library has these symbols with these types, and is never unloaded.
    let (call, release) = unsafe {
        (*library.get::<Call>("record").unwrap(), *library.get::<Release>("release").unwrap())
    };
    move |record| {
        let (mut request, mut size) = (Vec::with_capacity(256), [0; 2]);
        rmp_serde::encode::write_named(&mut request, &record).unwrap();
        // SAFETY: the request outlives the call, and the reply is read before it is released.
        unsafe {
            let reply = call(request.as_ptr(), request.len(), &raw mut size);
            let record = rmp_serde::from_slice(std::slice::from_raw_parts(reply, size[0])).unwrap();
            release(reply, size[1]);
            record
        }
    }
}
