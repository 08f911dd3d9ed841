//! The host's side of the C ABI.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::{fs, ptr};

use plugin_core::__private::Create;
use plugin_core::__private::table::{
    self, ABI, CallFn, CreateFn, DestroyFn, HostTable, PluginTable, Reply, Slice,
};
use plugin_core::{
    Context, Encoding, Error, Level, Manifest, Problem, Result, Spec, Transport, code,
};

use crate::Setup;
use crate::limits::too_large;
use crate::scan::Stamp;
use crate::settings::{Settings, lock, next_instance};

/// Every library that this process has opened. The system would answer a second request for a path
/// with the old code, whatever the file holds by then.
static OPENED: Mutex<BTreeMap<PathBuf, Stamp>> = Mutex::new(BTreeMap::new());

/// The log of each live instance. A plugin names it by number, so a late message is dropped safely.
static LOGS: Mutex<BTreeMap<u64, Context>> = Mutex::new(BTreeMap::new());

static HOST: HostTable = HostTable { size: size_of::<HostTable>(), abi: ABI, log };

unsafe extern "C" fn log(instance: u64, level: u32, message: Slice) {
    // SAFETY: the plugin lends the bytes for the length of this call.
    let message = String::from_utf8_lossy(unsafe { message.get() });
    let context = lock(&LOGS).get(&instance).cloned();
    // The host's sink must not unwind into the plugin.
    let _ =
        catch_unwind(AssertUnwindSafe(|| context.map(|to| to.log(table::level(level), message))));
}

pub(crate) fn abort_problem() -> Problem {
    let cause = r#"it is built with `panic = "abort"`, so a panic in it would end the host"#;
    Problem::new(cause, r#"build it with `panic = "unwind"`, or as an executable plugin"#)
}

/// A library that has been listed, and may be opened.
pub(crate) struct LibraryFile {
    path: PathBuf,
    stamp: Stamp,
    pub(crate) manifest: Manifest,
    functions: OnceLock<Functions>,
}

#[derive(Clone, Copy)]
struct Functions {
    create: CreateFn,
    call: CallFn,
    destroy: DestroyFn,
}

impl LibraryFile {
    pub(crate) fn new(path: &Path, stamp: Stamp, manifest: Manifest) -> Self {
        Self { path: path.into(), stamp, manifest, functions: OnceLock::new() }
    }

    pub(crate) fn create(
        &self,
        spec: &Spec,
        setup: &Setup<'_>,
        settings: &Settings,
        encoding: Option<Encoding>,
    ) -> Result<Box<dyn Transport>> {
        if self.manifest.__aborts_on_panic() && !settings.allow_abort {
            return Err(Error::coded(code::REFUSED, format!("{:#}", abort_problem())));
        }
        let functions = self.open()?;
        let (number, limit) = (next_instance(), settings.limits.message);
        let request = Create::json(number, spec, setup.config, setup.context);
        lock(&LOGS).insert(number, setup.context.clone());
        let mut handle = ptr::null_mut();
        let made = collect(&mut Vec::new(), limit, |reply| {
            // SAFETY: `create` is the library's, and gets the request and reply that the ABI asks for.
            handle = unsafe { (functions.create)(Slice::new(&request), reply) }
        });
        made.inspect_err(|_| drop(lock(&LOGS).remove(&number)))?;
        let encoding = encoding.unwrap_or(self.manifest.encoding());
        Ok(Box::new(LibraryInstance { handle, functions, number, encoding, limit }))
    }

    fn open(&self) -> Result<Functions> {
        let changed = |when: &str, remedy: &str| {
            Error::coded(
                code::CHANGED,
                format!("the file was replaced after it was {when}; {remedy}"),
            )
        };
        let stamp = fs::metadata(&self.path).map(|file| Stamp::of(&file));
        if let Some(functions) = self.functions.get() {
            // A file that is merely gone leaves no newer code to prefer.
            let is_same = stamp.map_or(true, |stamp| stamp == self.stamp);
            return if is_same {
                Ok(*functions)
            } else {
                Err(changed("loaded", "restart the host to use the new one"))
            };
        }
        let gone = |error| {
            Error::coded(code::CHANGED, format!("the file that was listed is gone: {error}"))
        };
        if stamp.map_err(gone)? != self.stamp {
            return Err(changed("listed", "build the registry again"));
        }
        let path = self.path.canonicalize().map_err(gone)?;
        if lock(&OPENED).get(&path).is_some_and(|opened| *opened != self.stamp) {
            return Err(changed("loaded", "restart the host to use the new one"));
        }
        let library = ManuallyDrop::new(open_now(&path).map_err(|error| {
            let cause = format!("{:#}", Error::wrap(error));
            Error::coded(
                code::LOAD,
                format!("{cause}; install what it lacks, or build it again on this machine"),
            )
        })?);
        lock(&OPENED).insert(path, self.stamp);
        let functions = self.enter(&library)?;
        Ok(*self.functions.get_or_init(|| functions))
    }

    /// The library is never unloaded, so what it hands out stays valid.
    fn enter(&self, library: &ManuallyDrop<libloading::Library>) -> Result<Functions> {
        let broken =
            |cause: &str| Error::coded(code::PROTOCOL, format!("{cause}; build the plugin again"));
        // SAFETY: the ABI gives this symbol this type, and the manifest said that the file follows it.
        let entry = unsafe { library.get::<table::Entry>(table::ENTRY) };
        let entry = entry.map_err(|_| broken("it does not export the symbol `plugin_entry`"))?;
        // SAFETY: `HOST` is a static table of the right shape.
        let table = unsafe { entry(&HOST) };
        if table.is_null() {
            return Err(broken("its `plugin_entry` turned this host down"));
        }
        // SAFETY: every version of the table starts with these two fields.
        let (size, abi) = unsafe { ((*table).size, (*table).abi) };
        if abi != ABI || size < PluginTable::FIRST_SIZE {
            let message = format!(
                "its table has ABI version {abi} and {size} bytes, and this host knows version {ABI}; \
                 use a build of the plugin made for this host"
            );
            return Err(Error::coded(code::INCOMPATIBLE, message));
        }
        // SAFETY: the size covers these fields, and the table and its manifest are static in the library.
        let (manifest, functions) = unsafe {
            ((*table).manifest.get(), ((*table).create, (*table).call, (*table).destroy))
        };
        if Manifest::__parse(manifest, usize::MAX).ok().as_ref() != Some(&self.manifest) {
            let message =
                "once loaded, it has another manifest than the one listed; build it again";
            return Err(Error::coded(code::CHANGED, message));
        }
        match functions {
            (Some(create), Some(call), Some(destroy)) => Ok(Functions { create, call, destroy }),
            _ => Err(broken("its table lacks `create`, `call` or `destroy`")),
        }
    }
}

/// With lazy binding, a missing symbol would end the host in the middle of a call.
#[cfg(unix)]
fn open_now(path: &Path) -> Result<libloading::Library, libloading::Error> {
    use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

    // SAFETY: this runs the library's initialisers. The host asked for this plugin, and the docs say
    // that it runs with the host's rights.
    unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map(Into::into)
}

#[cfg(not(unix))]
fn open_now(path: &Path) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: as on Unix. Windows binds every symbol at once.
    unsafe { libloading::Library::new(path) }
}

struct LibraryInstance {
    handle: *mut c_void,
    functions: Functions,
    number: u64,
    encoding: Encoding,
    limit: usize,
}

// SAFETY: the ABI requires an instance to take calls from any thread, and from several at once.
unsafe impl Send for LibraryInstance {}
// SAFETY: as for `Send`.
unsafe impl Sync for LibraryInstance {}

impl Transport for LibraryInstance {
    fn encoding(&self) -> Encoding {
        self.encoding
    }

    fn call(&self, method: &str, args: &[u8]) -> Result<Vec<u8>> {
        let mut result = Vec::new();
        self.__call_into(method, args, &mut result).map(|()| result)
    }

    fn __call_into(&self, method: &str, args: &[u8], result: &mut Vec<u8>) -> Result<()> {
        if args.len() > self.limit {
            return Err(too_large("the request", self.limit as u64));
        }
        let encoding = table::encoding_number(self.encoding);
        let (method, args) = (Slice::new(method.as_bytes()), Slice::new(args));
        // SAFETY: the instance is live, and the bytes and the reply outlive the call.
        collect(result, self.limit, |reply| unsafe {
            (self.functions.call)(self.handle, encoding, method, args, reply)
        })?;
        if result.is_empty() {
            result.extend_from_slice(if self.encoding == Encoding::Json {
                b"null"
            } else {
                b"\xc0"
            });
        }
        Ok(())
    }
}

impl Drop for LibraryInstance {
    fn drop(&mut self) {
        // SAFETY: the instance is live, and `&mut self` means that no call is in flight or will follow.
        let dropped = collect(&mut Vec::new(), self.limit, |reply| unsafe {
            (self.functions.destroy)(self.handle, reply)
        });
        let context = lock(&LOGS).remove(&self.number);
        if let (Err(error), Some(context)) = (dropped, context) {
            context.log(Level::Error, format_args!("dropping an instance: {error:#}"));
        }
    }
}

/// A `plugin_reply`, and behind it what the plugin wrote.
#[repr(C)]
struct Collector<'a> {
    reply: Reply,
    result: Result<&'a mut Vec<u8>>,
    limit: usize,
}

#[inline]
fn collect(into: &mut Vec<u8>, limit: usize, call: impl FnOnce(*mut Reply)) -> Result<()> {
    unsafe extern "C" fn write(reply: *mut Reply, bytes: Slice) {
        // SAFETY: `reply` is the first field of the `Collector` below, which nothing else is using, and
        // the plugin lends the bytes for the length of this call.
        let (collector, bytes) = unsafe { (&mut *reply.cast::<Collector<'_>>(), bytes.get()) };
        match &mut collector.result {
            Ok(result) if bytes.len() <= collector.limit - result.len() => {
                result.extend_from_slice(bytes)
            }
            Ok(_) => collector.result = Err(too_large("the reply", collector.limit as u64)),
            Err(_) => {}
        }
    }

    unsafe extern "C" fn fail(reply: *mut Reply, json: Slice) {
        // SAFETY: as in `write`.
        let (collector, json) = unsafe { (&mut *reply.cast::<Collector<'_>>(), json.get()) };
        let text = || Error::new(String::from_utf8_lossy(json));
        collector.result = Err(match json.len() <= collector.limit {
            true => serde_json::from_slice(json).unwrap_or_else(|_| text()),
            false => too_large("the reply", collector.limit as u64),
        });
    }

    let reply = Reply { size: size_of::<Reply>(), write, fail };
    let mut collector = Collector { reply, result: Ok(into), limit };
    call((&raw mut collector).cast());
    collector.result.map(drop)
}
