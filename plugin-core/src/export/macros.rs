//! The delivery lines.

/// Makes this `cdylib` a plugin library. It takes a list: `A as X, B as X, B as Y`.
///
/// Write it once, in the crate with `crate-type = ["cdylib"]`. Built with `--target wasm32-wasip1`, that crate is a
/// WebAssembly module instead, which a host runs in its sandbox.
///
/// ```
/// # #[plugin_core::interface(kind = "Greeter", version = "1.0.0")]
/// # pub trait Greeter { fn greet(&self) -> plugin_core::Result<String>; }
/// # #[derive(Default, plugin_core::Plugin)]
/// # #[plugin(name = "english")]
/// # pub struct English;
/// # impl Greeter for English { fn greet(&self) -> plugin_core::Result<String> { Ok("hi".into()) } }
/// plugin_core::export_library!(English as Greeter);
/// # fn main() {}
/// ```
///
/// A `local` interface can't be exported:
///
/// ```compile_fail,E0080
/// #[plugin_core::interface(kind = "Greeter", version = "1.0.0", local)]
/// pub trait Greeter {}
/// # #[derive(Default, plugin_core::Plugin)]
/// # #[plugin(name = "english")]
/// # pub struct English;
/// # impl Greeter for English {}
/// plugin_core::export_library!(English as Greeter);
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! export_library {
    ($($plugin:ty as $interface:path),+ $(,)?) => {
        #[cfg(target_family = "wasm")]
        const _: () = {
            $crate::__embed!(library(true); $($plugin as $interface),+);

            #[unsafe(no_mangle)]
            extern "C" fn plugin_create() -> u64 {
                $crate::__private::module::create(__EXPORTS)
            }

            #[unsafe(no_mangle)]
            extern "C" fn plugin_call(call: u64, object: u64, encoding: u32) -> u32 {
                $crate::__private::module::call(call, object, encoding)
            }

            #[unsafe(no_mangle)]
            extern "C" fn plugin_poll(call: u64) -> u32 {
                $crate::__private::module::poll(call)
            }

            #[unsafe(no_mangle)]
            extern "C" fn plugin_destroy(object: u64) {
                $crate::__private::module::destroy(object)
            }

            #[unsafe(no_mangle)]
            extern "C" fn _initialize() {
                $crate::__private::module::initialize()
            }
        };

        #[cfg(not(target_family = "wasm"))]
        const _: () = {
            $crate::__embed!(library(cfg!(panic = "abort")); $($plugin as $interface),+);

            static __LIBRARY: $crate::__private::Library =
                $crate::__private::Library::new(__EXPORTS, &__MANIFEST, __create);

            unsafe extern "C" fn __create(
                request: $crate::__private::abi::Slice,
                reply: *mut $crate::__private::abi::Reply,
            ) -> *mut ::core::ffi::c_void {
                // SAFETY: the host passes what the ABI says, which is what `create` needs.
                unsafe { __LIBRARY.create(request, reply) }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn plugin_entry(
                host: *const $crate::__private::abi::HostTable,
            ) -> *const $crate::__private::abi::PluginTable {
                // Before Rust 1.89 the linker drops a section that no code refers to.
                ::core::hint::black_box(&__MANIFEST);
                // SAFETY: the host passes what the ABI says, which is what `enter` needs.
                unsafe { __LIBRARY.enter(host) }
            }
        };
    };
    ($($other:tt)*) => {
        ::core::compile_error!("write `export_library!(Plugin as Interface, …)`");
    };
}

/// Makes this binary an executable plugin, and defines its `main`. It takes a list, like
/// [`export_library!`].
///
/// Whatever the plugin prints goes to stderr, so `println!` can't corrupt the protocol.
///
/// ```no_run
/// # #[plugin_core::interface(kind = "Greeter", version = "1.0.0")]
/// # pub trait Greeter { fn greet(&self) -> plugin_core::Result<String>; }
/// # #[derive(Default, plugin_core::Plugin)]
/// # #[plugin(name = "english")]
/// # pub struct English;
/// # impl Greeter for English { fn greet(&self) -> plugin_core::Result<String> { Ok("hi".into()) } }
/// plugin_core::export_executable!(English as Greeter);
/// ```
#[macro_export]
macro_rules! export_executable {
    ($($plugin:ty as $interface:path),+ $(,)?) => {
        fn main() -> ::std::process::ExitCode {
            $crate::__embed!(executable(); $($plugin as $interface),+);
            // Before Rust 1.89 the linker drops a section that no code refers to.
            $crate::__private::serve(__EXPORTS, ::core::hint::black_box(&__MANIFEST))
        }
    };
    ($($other:tt)*) => {
        ::core::compile_error!("write `export_executable!(Plugin as Interface, …)`");
    };
}

// Not public API.
#[doc(hidden)]
#[macro_export]
macro_rules! __export {
    ($plugin:ty as $interface:path) => {
        $crate::__private::Export::new::<$plugin, dyn $interface>(|config, context| {
            let plugin = <$plugin as $crate::Plugin>::__create(config, context)?;
            let plugin: ::std::sync::Arc<dyn $interface> = ::std::sync::Arc::new(plugin);
            ::core::result::Result::Ok($crate::__private::erase(plugin))
        })
    };
}

// Not public API.
#[doc(hidden)]
#[macro_export]
macro_rules! __embed {
    ($delivery:ident($($option:tt)*); $($plugin:ty as $interface:path),+) => {
        const __EXPORTS: &[$crate::__private::Export] = &[$($crate::__export!($plugin as $interface)),+];
        const __EMBEDDED: $crate::__private::Embedded =
            $crate::__private::Embedded::$delivery(__EXPORTS, $($option)*);

        #[used]
        #[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__plugins"))]
        #[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".plugins"))]
        static __MANIFEST: [u8; __EMBEDDED.size()] = __EMBEDDED.json();
    };
}
