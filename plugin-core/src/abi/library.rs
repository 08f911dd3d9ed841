//! The library's side of the C ABI.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use plugin_core_runtime::link::{Answer, Boundary, Link, RawCall};
use plugin_core_runtime::{Object, Reactor, Ref, abi, events, guard};
use plugin_core_wire::abi::{ABI, CreateFn, HostTable, PluginTable, Reply, Slice};
use plugin_core_wire::message::Log;
use plugin_core_wire::peer::Side;
use plugin_core_wire::setup::Create;
use plugin_core_wire::{Failure, Format, RefKind, Result, code};

use crate::context::Level;
use crate::export::record::{self, Export};

/// The one static of `export_library!`.
#[derive(Debug)]
pub struct Library {
    table: PluginTable,
    exports: &'static [Export],
    /// The host's table, once it has given one that has at least the first release's fields.
    host: AtomicPtr<HostTable>,
    /// A host of release 0.1 logs only for an instance, so tracing events go under the newest one's number.
    newest_instance: AtomicU64,
}

// SAFETY: the only plain raw pointer is to the manifest, which is static and never written.
unsafe impl Sync for Library {}

impl Library {
    /// `create` must forward to [`Library::create`].
    pub const fn new(
        exports: &'static [Export],
        manifest: &'static [u8],
        create: CreateFn,
    ) -> Self {
        let table = PluginTable {
            size: size_of::<PluginTable>(),
            abi: ABI,
            manifest: Slice::new(manifest),
            create: Some(create),
            call: Some(call),
            destroy: Some(destroy),
        };
        Self {
            table,
            exports,
            host: AtomicPtr::new(std::ptr::null_mut()),
            newest_instance: AtomicU64::new(0),
        }
    }

    /// Swaps tables with the host.
    ///
    /// # Safety
    /// `host` must be null, or point for ever to a table of at least the size that it starts with.
    pub unsafe fn enter(&'static self, host: *const HostTable) -> *const PluginTable {
        // SAFETY: every version of the table starts with its size, and then has its ABI.
        if !host.is_null() && unsafe { (*host).size >= HostTable::FIRST_SIZE && (*host).abi == ABI }
        {
            self.host.store(host.cast_mut(), Ordering::SeqCst);
        }
        &self.table
    }

    /// Makes an instance.
    ///
    /// # Safety
    /// `request` and `reply` must be valid until this returns.
    pub unsafe fn create(&'static self, request: Slice, reply: *mut Reply) -> *mut c_void {
        // SAFETY: the caller vouches for `request`.
        let create: Create<'_> = match serde_json::from_slice(unsafe { request.get() }) {
            Ok(create) => create,
            Err(error) => {
                // SAFETY: the caller vouches for `reply`.
                unsafe { abi::fail(reply, &Failure::coded(code::PROTOCOL, error)) };
                return std::ptr::null_mut();
            }
        };
        let (instance, two_way) = (create.instance, self.two_way_host());
        let host = Host { library: self, table: two_way, instance };
        let link = Link::new(
            host,
            create.limits.unwrap_or_default(),
            Format::MessagePack,
            two_way.is_some(),
        );
        self.newest_instance.store(instance, Ordering::SeqCst);
        let mut made = std::ptr::null_mut();
        let mut run = |services: Vec<Ref>| {
            events::forward(create.tracing.as_deref(), |log| self.event(&log));
            let log = move |level, message: &str| self.log(instance, level, message);
            let object = record::create(self.exports, &create, services, log)?;
            made = Lent::leak(&link, object, None);
            Ok(Vec::new())
        };
        // SAFETY: the caller vouches for `reply`, and the other two slices are empty.
        unsafe {
            abi::serve(&link, (0, Slice::new(&[]), Slice::new(&[])), reply, |request, _| {
                run(request.refs)
            })
        };
        made
    }

    /// The host's table, if it has the fields for two-way calls.
    fn two_way_host(&self) -> Option<&'static HostTable> {
        let host = self.host.load(Ordering::SeqCst);
        // SAFETY: `enter` kept only a table that stays valid. It becomes a reference only if it is a whole one.
        unsafe { (!host.is_null() && (*host).size >= HostTable::TWO_WAY_SIZE).then(|| &*host) }
    }

    fn log(&self, instance: u64, level: Level, message: &str) {
        let host = self.host.load(Ordering::SeqCst);
        if !host.is_null() {
            // SAFETY: `enter` kept only a table that has `log`, which may be called at any time, from any thread.
            unsafe { ((*host).log)(instance, level as u32, Slice::new(message.as_bytes())) };
        }
    }

    fn event(&self, log: &Log) {
        match self.two_way_host() {
            // SAFETY: `event` may be called at any time, from any thread, and copies the bytes.
            Some(host) => unsafe {
                (host.event)(host, Slice::new(&serde_json::to_vec(log).unwrap_or_default()))
            },
            None => {
                let level =
                    serde_json::from_value(log.level.as_str().into()).unwrap_or(Level::Debug);
                self.log(self.newest_instance.load(Ordering::SeqCst), level, &events::text(log));
            }
        }
    }
}

/// The host, as one instance sees it.
struct Host {
    library: &'static Library,
    table: Option<&'static HostTable>,
    instance: u64,
}

impl Boundary for Host {
    const SIDE: Side = Side::Plugin;

    fn lend(link: &Arc<Link<Self>>, Ref { kind, object }: Ref) -> u64 {
        Lent::leak(link, object, Some(kind)).expose_provenance() as u64
    }

    fn find(&self, id: u64) -> Option<Ref> {
        // SAFETY: the host passes back only a pointer from `lend` that it has not destroyed yet.
        let lent = unsafe { &*std::ptr::with_exposed_provenance::<Lent>(id as usize) };
        Some(Ref { kind: lent.kind?, object: Arc::clone(&lent.object) })
    }

    fn call(&self, id: u64, call: &RawCall<'_>, answer: &mut Answer<'_, '_, Self>) {
        let Some(host) = self.table else {
            return answer.fail(plugin_core_wire::peer::no_refs(Side::Host));
        };
        let (method, args) = (Slice::new(call.method.as_bytes()), Slice::new(call.args));
        // SAFETY: the bytes and the reply outlive the call, and the host checks the number.
        abi::with_reply(Some(call), answer, |reply| unsafe {
            (host.call)(host, id, call.format as u32, method, args, reply)
        });
    }

    fn destroy(&self, id: u64, answer: &mut Answer<'_, '_, Self>) {
        if let Some(host) = self.table {
            // SAFETY: as in `call`.
            abi::with_reply(None, answer, |reply| unsafe { (host.destroy)(host, id, reply) });
        }
    }

    fn report(&self, failure: Failure) {
        self.library.log(self.instance, Level::Error, &format!("{failure:#}"));
    }
}

/// What the host's pointer to an instance, a handle or a stream points at.
struct Lent {
    link: Arc<Link<Host>>,
    object: Arc<dyn Object>,
    /// An instance has none.
    kind: Option<RefKind>,
}

impl Lent {
    fn leak(link: &Arc<Link<Host>>, object: Arc<dyn Object>, kind: Option<RefKind>) -> *mut c_void {
        Box::into_raw(Box::new(Self { link: Arc::clone(link), object, kind })).cast()
    }
}

unsafe extern "C" fn call(
    instance: *mut c_void,
    encoding: u32,
    method: Slice,
    args: Slice,
    reply: *mut Reply,
) {
    // SAFETY: the host passes a pointer from `Lent::leak` that it has not destroyed, and the rest as the ABI says.
    unsafe {
        let Lent { link, object, .. } = &*instance.cast();
        abi::serve(link, (encoding, method, args), reply, |request, sink| {
            object.call(request, sink)
        });
    }
}

unsafe extern "C" fn destroy(instance: *mut c_void, reply: *mut Reply) {
    // SAFETY: the host passes a pointer from `Lent::leak`, once, with no call in flight.
    let lent = unsafe { Box::<Lent>::from_raw(instance.cast()) };
    lent.kind.into_iter().for_each(|kind| lent.link.returned(kind));
    let dropped: Result<()> = guard(Side::Plugin.name(), || {
        Reactor::current().enter(|| drop(lent));
        Ok(())
    });
    if let Err(failure) = dropped {
        // SAFETY: `reply` is valid during the call.
        unsafe { abi::fail(reply, &failure) };
    }
}
