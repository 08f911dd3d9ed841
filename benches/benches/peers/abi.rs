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

/// Extism's own build of its runtime, through its C API.
pub struct Extism(libloading::Library);

/// One of its plugins.
pub struct ExtismPlugin<'a> {
    plugin: *mut u8,
    call: libloading::Symbol<
        'a,
        unsafe extern "C" fn(*mut u8, *const std::ffi::c_char, *const u8, u64) -> i32,
    >,
    output_data: libloading::Symbol<'a, unsafe extern "C" fn(*mut u8) -> *const u8>,
    output_length: libloading::Symbol<'a, unsafe extern "C" fn(*mut u8) -> u64>,
    free: libloading::Symbol<'a, unsafe extern "C" fn(*mut u8)>,
}

impl Extism {
    pub fn open(library: &Path) -> Self {
        // SAFETY: it is Extism's library, which does nothing as it is loaded.
        Self(unsafe { libloading::Library::new(library) }.unwrap())
    }

    pub fn load(&self, module: &[u8]) -> ExtismPlugin<'_> {
        type New =
            unsafe extern "C" fn(*const u8, u64, *const u8, u64, bool, *mut *mut u8) -> *mut u8;
        // SAFETY: these are the types in `extism.h`, and the module outlives the call.
        unsafe {
            let new = self.0.get::<New>("extism_plugin_new").unwrap();
            let plugin = new(
                module.as_ptr(),
                module.len() as u64,
                std::ptr::null(),
                0,
                true,
                std::ptr::null_mut(),
            );
            assert!(!plugin.is_null());
            ExtismPlugin {
                plugin,
                call: self.0.get("extism_plugin_call").unwrap(),
                output_data: self.0.get("extism_plugin_output_data").unwrap(),
                output_length: self.0.get("extism_plugin_output_length").unwrap(),
                free: self.0.get("extism_plugin_free").unwrap(),
            }
        }
    }
}

impl ExtismPlugin<'_> {
    pub fn call<T>(&self, name: &std::ffi::CStr, input: &[u8], read: impl FnOnce(&[u8]) -> T) -> T {
        // SAFETY: the plugin is live, and its output stays until its next call.
        unsafe {
            assert_eq!(
                (self.call)(self.plugin, name.as_ptr(), input.as_ptr(), input.len() as u64),
                0
            );
            read(std::slice::from_raw_parts(
                (self.output_data)(self.plugin),
                (self.output_length)(self.plugin) as usize,
            ))
        }
    }
}

impl Drop for ExtismPlugin<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing uses it after this.
        unsafe { (self.free)(self.plugin) }
    }
}
