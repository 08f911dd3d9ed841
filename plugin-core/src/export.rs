use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::plugin::Descriptor;
use crate::wire::Create;
use crate::wire::call::Call;
use crate::wire::output::Output;
use crate::{Context, Encoding, Error, Interface, Method, Plugin, Result, Spec, Transport, code};

/// Makes this `cdylib` a plugin library. It takes a list: `A as X, B as X, B as Y`.
///
/// Write it once, in the crate with `crate-type = ["cdylib"]`.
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
        const _: () = {
            $crate::__embed!(library(cfg!(panic = "abort")); $($plugin as $interface),+);

            static __LIBRARY: $crate::__private::Library =
                $crate::__private::Library::new(__EXPORTS, &__MANIFEST, __create);

            unsafe extern "C" fn __create(
                request: $crate::__private::table::Slice,
                reply: *mut $crate::__private::table::Reply,
            ) -> *mut ::core::ffi::c_void {
                // SAFETY: the host passes what the ABI says, which is what `create` needs.
                unsafe { __LIBRARY.create(request, reply) }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn plugin_entry(
                host: *const $crate::__private::table::HostTable,
            ) -> *const $crate::__private::table::PluginTable {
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
            ::core::result::Result::Ok(::std::boxed::Box::new(plugin))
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

/// One `Plugin as Interface` of a delivery line.
#[derive(Debug)]
pub struct Export {
    pub(crate) plugin: &'static Descriptor,
    pub(crate) kind: &'static str,
    pub(crate) interface: &'static str,
    pub(crate) methods: &'static [Method],
    pub(crate) local: bool,
    create: Constructor,
}

type Constructor = fn(&str, &Context) -> Result<Box<dyn Object>>;

impl Export {
    /// `create` takes the configuration as JSON.
    pub const fn new<P: Plugin, T: Interface + ?Sized>(create: Constructor) -> Self {
        Self {
            plugin: P::__DESCRIPTOR,
            kind: T::KIND,
            interface: T::VERSION,
            methods: T::METHODS,
            local: T::LOCAL,
            create,
        }
    }

    /// The plugin's name.
    pub fn name(&self) -> &'static str {
        self.plugin.name
    }

    /// What the plugin declares.
    pub fn spec(&self) -> Spec {
        Spec::of_export(self)
    }

    /// Makes an instance.
    pub fn create(&self, config: &str, context: &Context) -> Result<Box<dyn Object>> {
        (self.create)(config, context)
    }
}

/// Makes the instance that a host asks for, with its log sent to `sink`.
pub(crate) fn create(
    exports: &[Export],
    request: &Create<'_>,
    sink: impl Fn(crate::Level, &str) + Send + Sync + 'static,
) -> Result<Box<dyn Object>> {
    let is_wanted = |export: &&Export| {
        export.plugin.name == request.name
            && export.kind == request.kind
            && request.version.as_ref().is_none_or(|version| version == export.plugin.version)
            && request.interface.as_ref().is_none_or(|version| version == export.interface)
    };
    let export = exports.iter().find(is_wanted).ok_or_else(|| {
        let message = format!("this file has no {} named `{}`", request.kind, request.name);
        Error::coded(code::NOT_FOUND, message)
    })?;
    let mut context = Context::new(&request.host.name).with_log(sink);
    if let Some(version) = &request.host.version {
        context = context.with_host_version(version);
    }
    export.create(request.config.map_or("null", |config| config.get()), &context)
}

/// An instance with its interface erased: an `Arc<dyn Trait>`.
pub trait Object: Send + Sync {
    /// Decodes the arguments, runs the method and encodes the result.
    fn dispatch(&self, call: Call<'_, '_>) -> Result<()>;

    /// The `Arc<dyn Trait>`, for a host that was compiled with the same trait.
    fn as_any(&self) -> &dyn Any;
}

impl<T: Interface + ?Sized> Object for Arc<T> {
    fn dispatch(&self, call: Call<'_, '_>) -> Result<()> {
        T::__dispatch(self, call)
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

/// An instance in this process, called through bytes.
#[allow(missing_debug_implementations)]
pub struct Served(pub Box<dyn Object>);

impl Transport for Served {
    fn call(&self, method: &str, args: &[u8]) -> Result<Vec<u8>> {
        dispatch_json(&*self.0, method, args)
    }
}

pub(crate) fn dispatch_json(object: &dyn Object, method: &str, args: &[u8]) -> Result<Vec<u8>> {
    let mut result = Vec::with_capacity(256);
    Output::with(&mut |bytes| result.extend_from_slice(bytes), |to| {
        object.dispatch(Call::new(Encoding::Json, method, args, to))
    })?;
    Ok(result)
}

/// Turns a panic into an error, since it must not unwind into the host.
pub(crate) fn guard<T>(run: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|payload| Err(panic_error(payload)))
}

/// What a caught panic becomes.
#[cold]
pub fn panic_error(payload: Box<dyn Any + Send>) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
    let error = Error::coded(code::PANIC, format!("the plugin panicked: {text}"));
    // A payload's own `Drop` may panic too.
    if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        std::mem::forget(second);
    }
    error
}
