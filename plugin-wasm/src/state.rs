//! What the host keeps for one instance of a module: its calls in progress, and what counts towards its limits.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use plugin_core_runtime::link::RawCall;
use plugin_core_runtime::{BoxFuture, Payload, Ref, Token};
use plugin_core_wire::abi::RawRef;
use plugin_core_wire::{Failure, Result, code, too_large};
use plugin_registry_engine::Launch;
use wasmtime::{Memory, ResourceLimiter, TypedFunc};
use wasmtime_wasi::p1::WasiP1Ctx;

use crate::output::{Output, pass_on};
use crate::signals::Signals;
use crate::wasi::files::Files;

/// How long a call may take, unless the host has said.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// The most elements in all of a module's tables.
const TABLE_ELEMENTS: usize = 1 << 20;

/// What a module can ask of the host's objects.
pub(crate) trait Host: Send + Sync {
    fn import(&self, raw: RawRef) -> Result<Ref>;
    fn export(&self, refs: &mut Vec<Ref>) -> Result<Vec<RawRef>>;
    fn call(&self, object: u64, call: RawCall<'_>) -> Result<Payload>;
    fn start(&self, object: u64, call: RawCall<'_>) -> Result<BoxFuture<Result<Payload>>>;
    fn release(&self, object: u64) -> Result<()>;
}

pub(crate) struct Exports {
    pub(crate) memory: Memory,
    pub(crate) create: TypedFunc<(), u64>,
    pub(crate) call: TypedFunc<(u64, u64, u32), u32>,
    pub(crate) poll: Option<TypedFunc<u64, u32>>,
    pub(crate) destroy: TypedFunc<u64, ()>,
}

pub(crate) struct State {
    /// Tells it from every other live instance.
    pub(crate) key: usize,
    pub(crate) launch: Arc<Launch>,
    pub(crate) host: Arc<dyn Host>,
    pub(crate) signals: Arc<Signals>,
    /// `None` until the module has been instantiated.
    pub(crate) exports: Option<Arc<Exports>>,
    pub(crate) wasi: WasiP1Ctx,
    pub(crate) files: Files,
    pub(crate) output: Output,
    pub(crate) quota: Quota,
    /// The calls that are running, innermost last.
    pub(crate) frames: Vec<Frame>,
    /// Its async calls to the host, each with the size of its arguments, and the last ticket given out.
    pub(crate) tickets: HashMap<u64, (BoxFuture<Result<Payload>>, usize)>,
    pub(crate) last_ticket: u64,
    /// Why it has ended, once it has.
    pub(crate) ended: Option<Failure>,
}

/// The limits on memory, and how much is used.
pub(crate) struct Quota {
    pub(crate) memory_bytes: usize,
    pub(crate) output_bytes: usize,
    pub(crate) table_elements: usize,
    /// The bytes that the host holds of the module's messages.
    pub(crate) held: usize,
}

/// What is left of one call's allowance. It is kept while the call waits.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub(crate) call: u64,
    /// When it must be over. Its clock starts when it first gets its turn.
    pub(crate) deadline: Option<Instant>,
    pub(crate) printed: usize,
}

impl Budget {
    pub(crate) fn new(call: u64) -> Self {
        Self { call, deadline: None, printed: 0 }
    }
}

/// One call, while the module runs it.
pub(crate) struct Frame {
    pub(crate) budget: Budget,
    pub(crate) token: Option<Token>,
    /// When its cancellation was first seen.
    pub(crate) cancelled_at: Option<Instant>,
    pub(crate) is_late: bool,
    pub(crate) is_woken: bool,
    /// What the import `input` reads: the method, the bytes and the references.
    pub(crate) input: [Vec<u8>; 3],
    /// The module's own objects that the input names. They must live until it has read that.
    pub(crate) named: Vec<Ref>,
    pub(crate) result: Payload,
    pub(crate) failure: Option<Failure>,
}

/// How long a call may take. It is at most a year, so that it can be added to any time.
pub(crate) fn call_timeout(launch: &Launch) -> Duration {
    launch.call_timeout.unwrap_or(CALL_TIMEOUT).min(Duration::from_secs(365 * 86_400))
}

pub(crate) fn timed_out(launch: &Launch) -> Failure {
    let limit = call_timeout(launch);
    Failure::coded(
        code::TIMEOUT,
        format_args!(
            "it did not answer within the time-out of {limit:?}, which the host can raise"
        ),
    )
}

pub(crate) fn misuse(cause: impl std::fmt::Display) -> Failure {
    Failure::coded(code::PROTOCOL, format_args!("it broke the module ABI: {cause}"))
}

impl Frame {
    /// Whether it is no longer wanted, or is late.
    pub(crate) fn is_cancelled(&mut self) -> bool {
        self.is_late |= self.budget.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if self.cancelled_at.is_none()
            && (self.is_late || self.token.as_ref().is_some_and(Token::is_cancelled))
        {
            self.cancelled_at = Some(Instant::now());
        }
        self.cancelled_at.is_some()
    }
}

impl State {
    /// The innermost call.
    pub(crate) fn frame(&mut self) -> Result<&mut Frame> {
        self.frames.last_mut().ok_or_else(|| misuse("it ran outside any call"))
    }

    /// Fails if the module must not go on.
    pub(crate) fn check(&mut self) -> Result<()> {
        if let Some(cause) = &self.ended {
            return Err(cause.clone());
        }
        let (grace, frame) = (self.launch.grace, self.frame()?);
        if !frame.is_cancelled() || frame.cancelled_at.is_some_and(|since| since.elapsed() < grace)
        {
            return Ok(());
        } else if frame.is_late {
            return Err(timed_out(&self.launch));
        }
        Err(Failure::coded(
            code::CANCELLED,
            format_args!("it was cancelled, and did not stop within the grace period of {grace:?}"),
        ))
    }

    /// Counts bytes that the host is about to copy out of the module. Take them off `quota.held` afterwards.
    pub(crate) fn hold(&mut self, what: &str, bytes: usize, so_far: usize) -> Result<()> {
        let limit = self.launch.limits.message_bytes;
        if so_far.saturating_add(bytes) > limit {
            return Err(too_large(what, limit as u64));
        } else if self.quota.held.saturating_add(bytes) > limit.saturating_mul(2) {
            return Err(too_large(
                "the sum of its messages in flight",
                (limit as u64).saturating_mul(2),
            ));
        }
        self.quota.held += bytes;
        Ok(())
    }

    /// Counts what the innermost call prints or logs. A short piece counts as a line, since it costs the host as much.
    pub(crate) fn count_output(&mut self, bytes: usize) -> Result<()> {
        let (limit, budget) = (self.quota.output_bytes, &mut self.frame()?.budget);
        budget.printed = budget.printed.saturating_add(bytes.max(16));
        if budget.printed > limit {
            Err(too_large("what it printed and logged in one call", limit as u64))
        } else {
            Ok(())
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.output.rest().iter().for_each(|line| pass_on(line, self.launch.stderr.as_deref()));
    }
}

/// Growing past a limit ends the instance, so that the error can name the limit.
impl ResourceLimiter for Quota {
    fn memory_growing(
        &mut self,
        _: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if desired > self.memory_bytes {
            Err(too_large("its memory", self.memory_bytes as u64).into())
        } else {
            Ok(true)
        }
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.table_elements = self.table_elements.saturating_add(desired.saturating_sub(current));
        if self.table_elements > TABLE_ELEMENTS {
            return Err(Failure::coded(
                code::LIMIT,
                format_args!("its tables are past the limit of {TABLE_ELEMENTS} elements"),
            )
            .into());
        }
        Ok(true)
    }
}

/// These bytes of a module's memory. Every pointer and length from a module comes through here, or [`slice_mut`].
pub(crate) fn slice(memory: &[u8], start: u32, length: u32) -> Result<&[u8]> {
    memory.get(start as usize..).and_then(|rest| rest.get(..length as usize)).ok_or_else(outside)
}

pub(crate) fn slice_mut(memory: &mut [u8], start: u32, length: u32) -> Result<&mut [u8]> {
    memory
        .get_mut(start as usize..)
        .and_then(|rest| rest.get_mut(..length as usize))
        .ok_or_else(outside)
}

fn outside() -> Failure {
    misuse("it gave a pointer or a length that is outside its memory")
}

/// The module's memory, and the host's state for it.
pub(crate) fn split<'a>(
    caller: &'a mut wasmtime::Caller<'_, State>,
) -> Result<(&'a mut [u8], &'a mut State)> {
    let memory = caller.data().exports.as_ref().map(|exports| exports.memory);
    let memory = memory.or_else(|| caller.get_export("memory")?.into_memory());
    Ok(memory.ok_or_else(|| misuse("it exports no `memory`"))?.data_and_store_mut(caller))
}
