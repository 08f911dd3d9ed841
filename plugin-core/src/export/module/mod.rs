//! The exports of a WebAssembly module. The host gives each instance a module of its own, with one thread.
//!
//! A blocking method runs to its end in `plugin_call`. An async method or a stream that has to wait says so, and
//! leaves its future here. Its waker tells the host, which then calls `plugin_poll`.

mod host;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use plugin_core_runtime::link::Link;
use plugin_core_runtime::{
    BoxFuture, IDLE, Payload, Ref, Request, Scope, Sink, Token, events, until_cancelled,
};
use plugin_core_wire::message::Log;
use plugin_core_wire::module::{BYTES, DONE, METHOD, PENDING};
use plugin_core_wire::peer::{Side, unknown};
use plugin_core_wire::setup::Create;
use plugin_core_wire::{Failure, Format, Result, code};

use self::host::Host;
use super::record::{self, Export};
use crate::abi::module as abi;

thread_local! {
    static LINK: OnceCell<Arc<Link<Host>>> = const { OnceCell::new() };
    /// The calls that are waiting, by the host's number for each.
    static WAITING: RefCell<BTreeMap<u64, BoxFuture<Result<Payload>>>> = const { RefCell::new(BTreeMap::new()) };
}

/// `_initialize`.
pub fn initialize() {
    abi::run_constructors();
    let _ = IDLE.set(|| {
        std::thread::sleep(std::time::Duration::from_millis(1));
        host::wake_ready();
    });
    // A panic ends the instance. This gives its text to the host first.
    std::panic::set_hook(Box::new(|panic| {
        let payload = panic.payload();
        let text = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref::<&str>().copied());
        let place = panic.location().map(|place| format!(", at {place}")).unwrap_or_default();
        let message = format!("the plugin panicked: {}{place}", text.unwrap_or("no message"));
        abi::fail(&Failure::coded(code::PANIC, message).to_json());
    }));
}

/// `plugin_create`.
pub fn create(exports: &'static [Export]) -> u64 {
    let json = abi::input(BYTES, 1024);
    let made = serde_json::from_slice(&json)
        .map_err(|error| Failure::coded(code::PROTOCOL, error))
        .and_then(|create: Create<'_>| {
            let new = || {
                Link::new(
                    Host::default(),
                    create.limits.unwrap_or_default(),
                    Format::MessagePack,
                    true,
                )
            };
            let link = LINK.with(|link| Arc::clone(link.get_or_init(new)));
            events::forward(create.tracing.as_deref(), |log| host::log(&log));
            let log = |level: crate::Level, message: &str| {
                host::log(&Log {
                    level: level.wire_name().into(),
                    message: message.into(),
                    ..Log::default()
                });
            };
            let services = link.import_all(&host::input_refs())?;
            let instance = scope(0).enter(|| record::create(exports, &create, services, log))?;
            Ok(link.boundary.keep(instance, None))
        });
    made.inspect_err(|failure| abi::fail(&failure.to_json())).unwrap_or_default()
}

/// `plugin_call`.
pub fn call(call: u64, object: u64, encoding: u32) -> u32 {
    let Some(link) = LINK.with(|link| link.get().cloned()) else { return DONE };
    let (method, args) = (abi::input(METHOD, 32), abi::input(BYTES, 256));
    let started = link.import_all(&host::input_refs()).and_then(|refs| {
        let object = link.boundary.object(object).ok_or_else(|| unknown(object))?;
        let (Some(format), Ok(method)) =
            (Format::from_number(encoding), std::str::from_utf8(&method))
        else {
            return Err(Failure::coded(
                code::PROTOCOL,
                "unknown encoding, or a method not in UTF-8",
            ));
        };
        let request = Request { format, method, args: &args, refs, limits: &link.limits };
        if !object.is_async(method) {
            return scope(call)
                .enter(|| object.call(request, &mut Sink::Callback(&mut abi::output)))
                .map(Some);
        }
        let future =
            until_cancelled(Side::Plugin.name(), scope(call), object.start(request.into_owned()));
        WAITING.with_borrow_mut(|waiting| waiting.insert(call, Box::pin(future)));
        Ok(None)
    });
    started.transpose().map_or_else(|| poll(call), |result| finish(&link, result))
}

/// `plugin_poll`.
pub fn poll(call: u64) -> u32 {
    struct TellHost(u64);

    impl Wake for TellHost {
        fn wake(self: Arc<Self>) {
            abi::wake(self.0);
        }
    }

    let (link, future) = (
        LINK.with(|link| link.get().cloned()),
        WAITING.with_borrow_mut(|waiting| waiting.remove(&call)),
    );
    let (Some(link), Some(mut future)) = (link, future) else { return DONE };
    host::wake_ready();
    let Poll::Ready(result) =
        future.as_mut().poll(&mut Context::from_waker(&Waker::from(Arc::new(TellHost(call)))))
    else {
        WAITING.with_borrow_mut(|waiting| waiting.insert(call, future));
        return PENDING;
    };
    finish(&link, result.map(|payload| Sink::Callback(&mut abi::output).put(payload)))
}

/// `plugin_destroy`.
pub fn destroy(object: u64) {
    if let Some(link) = LINK.with(|link| link.get().cloned()) {
        Host::take_back(&link, object);
    }
}

fn scope(call: u64) -> Scope {
    Scope { token: Some(Token::polled(move || abi::cancelled(call) != 0)), depth: 0 }
}

/// Ends a call with the references in its result, or with its failure.
fn finish(link: &Arc<Link<Host>>, result: Result<Vec<Ref>>) -> u32 {
    let attached = result.and_then(|mut refs| {
        if !refs.is_empty() {
            link.export(&mut refs)?.into_iter().for_each(|raw| abi::attach(raw.id, raw.flags));
        }
        Ok(())
    });
    attached.unwrap_or_else(|failure| abi::fail(&failure.to_json()));
    DONE
}
