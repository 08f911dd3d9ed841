//! The functions that a module imports from `plugin`. `docs/reference/modules.md` says what each does.
//!
//! An error from one of them is a trap, which ends the instance. The host's own code runs only inside [`in_host`],
//! and so does whatever may drop one of the host's objects.

use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Instant;

use plugin_core::{Error, Level};
use plugin_core_runtime::link::RawCall;
use plugin_core_runtime::{Payload, Scope, guard};
use plugin_core_wire::abi::RawRef;
use plugin_core_wire::message::Log;
use plugin_core_wire::module::{DONE, FAILED, IMPORTS, PENDING, read_refs, write_refs};
use plugin_core_wire::{Failure, Format, code, too_many};
use wasmtime::{Linker, Result};

use crate::abi::in_host;
use crate::engine::engine;
use crate::state::{State, misuse, slice, slice_mut, split};
use crate::wasi;

type Caller<'a> = wasmtime::Caller<'a, State>;

pub(crate) fn linker() -> plugin_core::Result<&'static Linker<State>> {
    static LINKER: OnceLock<plugin_core::Result<Linker<State>>> = OnceLock::new();

    fn define(linker: &mut Linker<State>) -> Result<()> {
        linker.func_wrap(IMPORTS, "input", input)?.func_wrap(IMPORTS, "output", output)?;
        linker.func_wrap(IMPORTS, "attach", attach)?.func_wrap(IMPORTS, "fail", fail)?;
        linker.func_wrap(IMPORTS, "call", call)?.func_wrap(IMPORTS, "release", release)?;
        linker
            .func_wrap(IMPORTS, "start", start)?
            .func_wrap(IMPORTS, "finish", finish)?
            .func_wrap(IMPORTS, "abandon", abandon)?;
        linker.func_wrap(IMPORTS, "ready", |caller: Caller<'_>| {
            caller.data().signals.next_ready().unwrap_or(0)
        })?;
        linker.func_wrap(IMPORTS, "wake", wake)?.func_wrap(IMPORTS, "cancelled", cancelled)?;
        wasi::define(linker.func_wrap(IMPORTS, "log_event", log_event)?)
    }

    let make = || {
        let mut linker = Linker::new(engine()?);
        define(&mut linker).map(|()| linker).map_err(|error| Error::coded(code::LOAD, error))
    };
    LINKER.get_or_init(make).as_ref().map_err(Clone::clone)
}

fn input(mut caller: Caller<'_>, part: u32, to: u32, capacity: u32) -> Result<u32> {
    let (memory, state) = split(&mut caller)?;
    let bytes = state
        .frame()?
        .input
        .get(part as usize)
        .ok_or_else(|| misuse("the input has no such part"))?;
    if let Some(room) = slice_mut(memory, to, capacity)?.get_mut(..bytes.len()) {
        room.copy_from_slice(bytes);
    }
    Ok(bytes.len().try_into()?)
}

fn output(mut caller: Caller<'_>, start: u32, length: u32) -> Result<()> {
    let (memory, state) = split(&mut caller)?;
    let (bytes, so_far) = (slice(memory, start, length)?, state.frame()?.result.bytes.len());
    state.hold("the reply", bytes.len(), so_far)?;
    state.frame()?.result.bytes.extend_from_slice(bytes);
    Ok(())
}

fn attach(mut caller: Caller<'_>, id: u64, flags: u32) -> Result<()> {
    let (host, limits) = (Arc::clone(&caller.data().host), caller.data().launch.limits);
    let most = limits.handles.saturating_add(limits.streams);
    if caller.data_mut().frame()?.result.refs.len() >= most {
        return Err(too_many("references in one message", most).into());
    }
    let (imported, frame) = (host.import(RawRef { id, flags }), caller.data_mut().frame()?);
    match imported {
        Ok(reference) => frame.result.refs.push(reference),
        Err(failure) => frame.failure = Some(failure),
    }
    Ok(())
}

fn fail(mut caller: Caller<'_>, start: u32, length: u32) -> Result<()> {
    /// Parsed JSON takes many times the room of its text.
    const MOST_BYTES: usize = 1 << 20;

    let (memory, state) = split(&mut caller)?;
    let too_large = || Failure::coded(code::LIMIT, "its error is past the limit of 1 MiB");
    let json = Some(slice(memory, start, length)?).filter(|json| json.len() <= MOST_BYTES);
    state.frame()?.failure = Some(json.map_or_else(too_large, Failure::from_json));
    Ok(())
}

fn log_event(mut caller: Caller<'_>, start: u32, length: u32) -> Result<()> {
    let (memory, state) = split(&mut caller)?;
    state.count_output(length as usize)?;
    let log: Log = serde_json::from_slice(slice(memory, start, length)?).map_err(misuse)?;
    let launch = Arc::clone(&state.launch);
    let _ = in_host(&mut caller, || {
        guard("the host", || {
            (launch.log)(&log);
            Ok(())
        })
    });
    Ok(())
}

/// A call to one of the host's objects, copied out of the module.
struct Request {
    format: Format,
    method: String,
    args: Vec<u8>,
    refs: Vec<RawRef>,
    /// How much of the instance's quota it holds.
    size: usize,
}

impl Request {
    /// `parts` points to a pointer and a length for each of the method, the arguments and the references.
    fn read(caller: &mut Caller<'_>, encoding: u32, parts: u32) -> Result<Self> {
        let (memory, state) = split(caller)?;
        let (words, _) = slice(memory, parts, 24)?.as_chunks();
        let part = |at: usize| {
            slice(memory, u32::from_le_bytes(words[2 * at]), u32::from_le_bytes(words[2 * at + 1]))
        };
        let (method, args, refs) = (part(0)?, part(1)?, part(2)?);
        let (size, limits) = (method.len() + args.len() + refs.len(), state.launch.limits);
        let most = limits.handles.saturating_add(limits.streams);
        if refs.len() / 16 > most {
            return Err(too_many("references in one message", most).into());
        }
        state.hold("its request", size, 0)?;
        let format =
            Format::from_number(encoding).ok_or_else(|| misuse("it named an unknown encoding"))?;
        let method =
            str::from_utf8(method).map_err(|_| misuse("a method's name is not UTF-8"))?.into();
        Ok(Self { format, method, args: args.into(), refs: read_refs(refs), size })
    }

    fn raw(&self) -> RawCall<'_> {
        RawCall {
            format: self.format,
            method: &self.method,
            args: &self.args,
            refs: &self.refs,
            scope: Scope::default(),
        }
    }
}

/// Makes the host's answer the input of the innermost call, and returns its status.
fn deliver(caller: &mut Caller<'_>, answer: Result<Payload, Failure>) -> Result<u32> {
    let (host, old) =
        (Arc::clone(&caller.data().host), std::mem::take(&mut caller.data_mut().frame()?.named));
    let exported = in_host(caller, || {
        drop(old);
        answer.and_then(|mut payload| {
            let raw =
                if payload.refs.is_empty() { Vec::new() } else { host.export(&mut payload.refs)? };
            Ok((write_refs(&raw), payload))
        })
    });
    let (status, bytes, refs, named) = match exported {
        Ok((refs, payload)) => (DONE, payload.bytes, refs, payload.refs),
        Err(failure) => (FAILED, failure.to_json(), Vec::new(), Vec::new()),
    };
    // The instance may have ended in a nested call, or have used up its time in the host.
    caller.data_mut().check()?;
    let frame = caller.data_mut().frame()?;
    (frame.input, frame.named) = ([Vec::new(), bytes, refs], named);
    Ok(status)
}

fn call(mut caller: Caller<'_>, object: u64, encoding: u32, parts: u32) -> Result<u32> {
    let (request, host) =
        (Request::read(&mut caller, encoding, parts)?, Arc::clone(&caller.data().host));
    let started = (request.method == "$next").then(Instant::now);
    let answer = in_host(&mut caller, || host.call(object, request.raw()));
    let state = caller.data_mut();
    state.quota.held -= request.size;
    // The host's stream may be quiet for as long as it likes.
    if let Some(waited) = started.filter(|_| answer.is_ok()).map(|started| started.elapsed()) {
        state
            .frames
            .iter_mut()
            .filter_map(|frame| frame.budget.deadline.as_mut())
            .for_each(|deadline| *deadline += waited);
    }
    deliver(&mut caller, answer)
}

fn start(mut caller: Caller<'_>, object: u64, encoding: u32, parts: u32) -> Result<u64> {
    let (request, host) =
        (Request::read(&mut caller, encoding, parts)?, Arc::clone(&caller.data().host));
    let most = caller.data().launch.limits.calls;
    if caller.data().tickets.len() >= most {
        return Err(too_many("calls in flight", most).into());
    }
    let started = in_host(&mut caller, || host.start(object, request.raw()));
    let (future, state) = (
        started.unwrap_or_else(|failure| Box::pin(std::future::ready(Err(failure)))),
        caller.data_mut(),
    );
    state.last_ticket += 1;
    state.tickets.insert(state.last_ticket, (future, request.size));
    Ok(state.last_ticket)
}

fn finish(mut caller: Caller<'_>, ticket: u64) -> Result<u32> {
    let state = caller.data_mut();
    let (mut future, size) = state
        .tickets
        .remove(&ticket)
        .ok_or_else(|| misuse("it named a ticket that it does not hold"))?;
    state.signals.forget_ticket(ticket);
    let call = state.frame()?.budget.call;
    let waker = state.signals.waker(ticket, call);
    let Poll::Ready(answer) =
        in_host(&mut caller, || future.as_mut().poll(&mut Context::from_waker(&waker)))
    else {
        caller.data_mut().tickets.insert(ticket, (future, size));
        return Ok(PENDING);
    };
    caller.data_mut().quota.held -= size;
    deliver(&mut caller, answer)
}

fn abandon(mut caller: Caller<'_>, ticket: u64) {
    if let Some((future, size)) = caller.data_mut().tickets.remove(&ticket) {
        caller.data_mut().quota.held -= size;
        let _ = in_host(&mut caller, || {
            guard("the host", || {
                drop(future);
                Ok(())
            })
        });
        caller.data().signals.forget_ticket(ticket);
    }
}

fn release(mut caller: Caller<'_>, object: u64) -> Result<()> {
    let (host, launch) = (Arc::clone(&caller.data().host), Arc::clone(&caller.data().launch));
    if let Err(failure) = in_host(&mut caller, || host.release(object)) {
        caller.data_mut().count_output(100)?;
        in_host(&mut caller, || {
            launch
                .context
                .log(Level::Error, format_args!("dropping a handle or a stream: {failure:#}"))
        });
    }
    Ok(())
}

fn wake(mut caller: Caller<'_>, call: u64) {
    match caller.data_mut().frames.iter_mut().find(|frame| frame.budget.call == call) {
        Some(running) => running.is_woken = true,
        None => caller.data().signals.wake(call),
    }
}

fn cancelled(mut caller: Caller<'_>, call: u64) -> u32 {
    let frame = caller.data_mut().frames.iter_mut().rfind(|frame| frame.budget.call == call);
    frame.is_some_and(|frame| frame.is_cancelled()).into()
}
