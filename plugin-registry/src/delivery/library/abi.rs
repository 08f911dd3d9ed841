//! The host's side of the C ABI.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, HashMap};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr;
use std::sync::{Arc, Mutex};

use plugin_core::{Encoding, Error, Level, Manifest, Result, code};
use plugin_core_runtime::bridge::ManifestDetails;
use plugin_core_runtime::link::{Answer, Boundary, Link, RawCall};
use plugin_core_runtime::{Object, Ref, Request, Sink, abi, guard, lock};
use plugin_core_wire::abi::{
    ABI, CallFn, CreateFn, DestroyFn, ENTRY, Entry, HostTable, PluginTable, Reply, Slice,
};
use plugin_core_wire::peer::{Side, unknown};
use plugin_core_wire::{Failure, Format};

use crate::delivery::loader::{Creation, next_number};
use crate::delivery::logger::Logger;

/// The log of each live instance, with its library's table. A plugin names an instance by number, so a late
/// message is dropped safely.
static LOGS: Mutex<BTreeMap<u64, (Logger, &Host)>> = Mutex::new(BTreeMap::new());

/// The host's table for one library, and behind it the objects that the library has been given.
#[repr(C)]
struct Host {
    table: HostTable,
    lent: Mutex<HashMap<u64, Lent>>,
}

/// One of the host's objects, and the link over which the library got it.
type Lent = (Ref, Arc<Link<Library>>);

impl Host {
    /// A library gets the same table each time, under whichever path it was opened.
    fn of(entry: Entry) -> &'static Self {
        static HOSTS: Mutex<BTreeMap<usize, &Host>> = Mutex::new(BTreeMap::new());

        let table = HostTable { size: size_of::<HostTable>(), abi: ABI, log, call, destroy, event };
        lock(&HOSTS)
            .entry(entry as usize)
            .or_insert_with(|| Box::leak(Box::new(Self { table, lent: Mutex::default() })))
    }
}

/// Runs the host's own code for a library. A panic must not unwind into that.
fn shielded(work: impl FnOnce()) -> Result<(), Failure> {
    guard(Side::Host.name(), || {
        work();
        Ok(())
    })
}

unsafe extern "C" fn log(instance: u64, level: u32, message: Slice) {
    // SAFETY: the plugin lends the bytes for the length of this call.
    let message = String::from_utf8_lossy(unsafe { message.get() });
    let level = [Level::Error, Level::Warn, Level::Info].into_iter().find(|&it| it as u32 == level);
    let logger = lock(&LOGS).get(&instance).map(|(logger, _)| logger.clone());
    let _ = shielded(|| {
        logger.into_iter().for_each(|it| it.context.log(level.unwrap_or(Level::Debug), &message))
    });
}

unsafe extern "C" fn event(host: *const HostTable, json: Slice) {
    // SAFETY: as in `log`.
    let Ok(log) = serde_json::from_slice(unsafe { json.get() }) else { return };
    let newest = lock(&LOGS)
        .values()
        .rfind(|(_, own)| ptr::addr_eq(*own, host))
        .map(|(logger, _)| logger.clone());
    let _ = shielded(|| newest.into_iter().for_each(|logger| logger.log(&log)));
}

unsafe extern "C" fn call(
    host: *const HostTable,
    number: u64,
    encoding: u32,
    method: Slice,
    args: Slice,
    reply: *mut Reply,
) {
    // SAFETY: the ABI has the library pass back the table that it was given, and the rest as for its own `call`.
    unsafe {
        let found = lock(&(*host.cast::<Host>()).lent).get(&number).cloned();
        let Some((Ref { object, .. }, link)) = found else {
            return abi::fail(reply, &unknown(number));
        };
        abi::serve(&link, (encoding, method, args), reply, move |request, sink| {
            object.call(request, sink)
        });
    }
}

unsafe extern "C" fn destroy(host: *const HostTable, number: u64, reply: *mut Reply) {
    // SAFETY: as in `call`.
    let found = lock(unsafe { &(*host.cast::<Host>()).lent }).remove(&number);
    let dropped = found.ok_or_else(|| unknown(number)).and_then(|(reference, link)| {
        link.returned(reference.kind);
        shielded(|| drop((reference, link)))
    });
    if let Some(failure) = dropped.err().filter(|_| !reply.is_null()) {
        // SAFETY: a reply that is not null is valid during the call.
        unsafe { abi::fail(reply, &failure) };
    }
}

/// Opens a library for good. With lazy binding, a missing symbol would end the host in the middle of a call.
#[cfg(unix)]
pub(super) fn open(path: &Path) -> Result<ManuallyDrop<libloading::Library>, libloading::Error> {
    use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

    // SAFETY: this runs the library's initialisers. The host asked for this plugin, and the docs say
    // that it runs with the host's rights.
    unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }
        .map(|it| ManuallyDrop::new(it.into()))
}

#[cfg(not(unix))]
pub(super) fn open(path: &Path) -> Result<ManuallyDrop<libloading::Library>, libloading::Error> {
    // SAFETY: as on Unix. Windows binds every symbol at once.
    unsafe { libloading::Library::new(path) }.map(ManuallyDrop::new)
}

/// Each copy of a Rust library takes a key for thread-local storage, and aborts the process if none is left. Linux
/// has 1,024 of them, and macOS 512.
#[cfg(unix)]
pub(super) fn has_spare_thread_keys() -> bool {
    const SPARE: usize = 64;
    let take = |_| {
        let mut key = 0;
        // SAFETY: `key` has room for a key, which has no destructor.
        (unsafe { libc::pthread_key_create(&mut key, None) } == 0).then_some(key)
    };
    let keys: Vec<_> = (0..SPARE).map_while(take).collect();
    // SAFETY: each key was made above, and is used by nothing.
    keys.iter().for_each(|&key| _ = unsafe { libc::pthread_key_delete(key) });
    keys.len() == SPARE
}

/// Swaps tables with the library. It is never unloaded, so what it hands out stays valid.
pub(super) fn enter(
    library: &ManuallyDrop<libloading::Library>,
    listed: &Manifest,
) -> Result<Functions> {
    let broken =
        |cause: &str| Error::coded(code::PROTOCOL, format!("{cause}; build the plugin again"));
    // SAFETY: the ABI gives this symbol this type, and the manifest said that the file follows it.
    let entry = unsafe { library.get::<Entry>(ENTRY) };
    let entry = entry.map_err(|_| broken("it does not export the symbol `plugin_entry`"))?;
    let host = Host::of(*entry);
    // SAFETY: the host's table has the right shape, and stays for ever. The pointer is to all of `host`, which
    // its functions get back from it.
    let table = unsafe { entry(ptr::from_ref(host).cast()) };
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
    let (manifest, functions) =
        unsafe { ((*table).manifest.get(), ((*table).create, (*table).call, (*table).destroy)) };
    if Manifest::parse_with_nesting(manifest, usize::MAX).ok().as_ref() != Some(listed) {
        let message = "once loaded, it has another manifest than the one listed; build it again";
        return Err(Error::coded(code::CHANGED, message));
    }
    match functions {
        (Some(create), Some(call), Some(destroy)) => Ok(Functions { create, call, destroy, host }),
        _ => Err(broken("its table lacks `create`, `call` or `destroy`")),
    }
}

/// What an open library offers, and the table that it was given.
#[derive(Clone, Copy)]
pub(super) struct Functions {
    create: CreateFn,
    call: CallFn,
    destroy: DestroyFn,
    host: &'static Host,
}

impl Functions {
    pub(super) fn create(
        self,
        creation: &Creation,
        manifest: &Manifest,
    ) -> Result<Arc<dyn Object>> {
        let (number, limits) = (next_number(), creation.settings.limits().calls);
        let format =
            if manifest.encoding() == Encoding::Json { Format::Json } else { Format::MessagePack };
        let takes_handles = manifest.has_feature("handles");
        lock(&LOGS).insert(number, (Logger::new(creation.context.clone()), self.host));
        let link = Link::new(Library { functions: self, number }, limits, format, takes_handles);

        let json = creation.request(number, |_| takes_handles, Some(limits));
        let request = Request {
            format: Format::Json,
            method: "",
            args: &json.bytes,
            refs: json.refs,
            limits: &limits,
        };
        let mut instance = ptr::null_mut();
        link.call_out(request, &mut Sink::Buffer(&mut Vec::new()), |call, answer| {
            abi::with_reply(Some(call), answer, |reply| {
                // SAFETY: `create` is the library's, and gets the request and reply that the ABI asks for.
                instance = unsafe { (self.create)(Slice::new(call.args), reply) }
            });
        })?;
        Ok(link.instance(instance.expose_provenance() as u64))
    }
}

/// A library, as the host of one of its instances sees it.
struct Library {
    functions: Functions,
    /// The instance's number.
    number: u64,
}

impl Boundary for Library {
    const SIDE: Side = Side::Host;

    fn lend(link: &Arc<Link<Self>>, reference: Ref) -> u64 {
        let number = next_number();
        lock(&link.boundary.functions.host.lent).insert(number, (reference, Arc::clone(link)));
        number
    }

    fn find(&self, number: u64) -> Option<Ref> {
        lock(&self.functions.host.lent).get(&number).map(|(reference, _)| reference.clone())
    }

    #[inline]
    fn call(&self, id: u64, call: &RawCall<'_>, answer: &mut Answer<'_, '_, Self>) {
        let object = ptr::with_exposed_provenance_mut(id as usize);
        let (method, args) = (Slice::new(call.method.as_bytes()), Slice::new(call.args));
        // SAFETY: the library gave out this pointer, and it has not been destroyed. The ABI lets any thread call
        // it, and the bytes and the reply outlive the call.
        abi::with_reply(Some(call), answer, |reply| unsafe {
            (self.functions.call)(object, call.format as u32, method, args, reply)
        });
    }

    fn destroy(&self, id: u64, answer: &mut Answer<'_, '_, Self>) {
        let object = ptr::with_exposed_provenance_mut(id as usize);
        // SAFETY: the library gave out this pointer. Its one owner is being dropped, so no call is in flight.
        abi::with_reply(None, answer, |reply| unsafe { (self.functions.destroy)(object, reply) });
    }

    fn report(&self, failure: Failure) {
        let logger = lock(&LOGS).get(&self.number).map(|(logger, _)| logger.clone());
        logger.into_iter().for_each(|it| it.context.log(Level::Error, format_args!("{failure:#}")));
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        let _logger = lock(&LOGS).remove(&self.number);
    }
}
