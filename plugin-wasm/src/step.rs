//! One entry into a module: from the host's request to what the module has answered when it returns.

use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use plugin_core_runtime::{Payload, Scope, Token, guard};
use plugin_core_wire::module::PENDING;
use plugin_core_wire::{Failure, Result, code};
use wasmtime::{StoreContextMut, Trap};
use wasmtime_wasi::I32Exit;

use crate::engine::STACK_BYTES;
use crate::state::{Budget, Exports, Frame, State, call_timeout, misuse, timed_out};

pub(crate) type Store<'a> = StoreContextMut<'a, State>;

/// The method, the bytes and the references that the module can read.
pub(crate) type Input = [Vec<u8>; 3];

/// Runs `enter` as one call, or a part of one. It returns the call's status.
///
/// The result's references must be dropped only once the caller has let go of the store.
pub(crate) fn step(
    mut store: Store<'_>,
    budget: &mut Budget,
    input: Input,
    enter: impl FnOnce(&mut Store<'_>) -> wasmtime::Result<u32>,
) -> Poll<Result<Payload>> {
    let state = store.data_mut();
    if let Some(cause) = &state.ended {
        return Poll::Ready(Err(cause.clone()));
    }
    budget.deadline.get_or_insert_with(|| Instant::now() + call_timeout(&state.launch));
    let (token, (cancelled_at, is_late, is_woken, named, result, failure)) =
        (Scope::current().token, Default::default());
    state.frames.push(Frame {
        budget: *budget,
        token,
        cancelled_at,
        is_late,
        is_woken,
        input,
        named,
        result,
        failure,
    });
    let status = guard("the host", || Ok(enter(&mut store)));

    let state = store.data_mut();
    let Some(frame) = state.frames.pop() else { return Poll::Ready(Err(misuse("it has no call"))) };
    (*budget, state.quota.held) = (frame.budget, state.quota.held - frame.result.bytes.len());
    Poll::Ready(
        match status.and_then(|status| status.map_err(|trap| explain(&trap, frame.failure.clone())))
        {
            Err(cause) => Err(end(state, cause)),
            Ok(PENDING) if frame.failure.is_none() => {
                state.signals.add(budget.call, frame.is_woken);
                return Poll::Pending;
            }
            Ok(_) if frame.is_late => Err(timed_out(&state.launch)),
            Ok(_) => frame.failure.map_or(Ok(frame.result), Err),
        },
    )
}

/// Marks the instance as ended, and gives the error for the call that ended it.
fn end(state: &mut State, cause: Failure) -> Failure {
    if let Some(first) = &state.ended {
        return first.clone();
    }
    let cause = Failure::coded(
        cause.code().unwrap_or(code::LOST),
        format_args!("{cause:#}{}", state.output.tail()),
    );
    state.ended.insert(cause).clone()
}

/// `reported` is what the module passed to `fail` before it trapped.
fn explain(error: &wasmtime::Error, reported: Option<Failure>) -> Failure {
    if let Some(ours) = error.downcast_ref::<Failure>() {
        return ours.clone();
    } else if let Some(panic) = reported.filter(|it| it.code() == Some(code::PANIC)) {
        return panic;
    } else if let Some(I32Exit(status)) = error.downcast_ref() {
        return Failure::coded(code::LOST, format_args!("it exited with status {status}"));
    }
    match error.downcast_ref() {
        Some(Trap::StackOverflow) => Failure::coded(
            code::LIMIT,
            format_args!(
                "its calls are nested past the limit of its stack, {} MiB",
                STACK_BYTES >> 20
            ),
        ),
        Some(Trap::MemoryOutOfBounds) => Failure::coded(
            code::LOST,
            "it went outside its memory: it has a bad pointer, or is past the limit of its own stack",
        ),
        _ => Failure::coded(code::LOST, format_args!("it crashed: {error:#}")),
    }
}

fn exports(store: &Store<'_>) -> wasmtime::Result<Arc<Exports>> {
    Ok(store.data().exports.clone().ok_or_else(|| misuse("it was called before it had started"))?)
}

pub(crate) fn create(store: &mut Store<'_>) -> wasmtime::Result<u64> {
    exports(store)?.create.call(store, ())
}

pub(crate) fn call(
    store: &mut Store<'_>,
    call: u64,
    object: u64,
    encoding: u32,
) -> wasmtime::Result<u32> {
    exports(store)?.call.call(store, (call, object, encoding))
}

pub(crate) fn poll(store: &mut Store<'_>, call: u64) -> wasmtime::Result<u32> {
    exports(store)?
        .poll
        .as_ref()
        .ok_or_else(|| misuse("it left a call waiting, and exports no `plugin_poll`"))?
        .call(store, call)
}

/// Work that no caller waits for.
#[derive(Clone, Copy)]
pub(crate) enum Chore {
    /// Gives an object back.
    Destroy(u64),
    /// Polls a waiting call for the last time, so that it sees that it is cancelled.
    Cancel(u64),
}

impl Chore {
    /// It is done even if the work that asked for it has been cancelled.
    pub(crate) fn run(self, store: Store<'_>) -> Result<Payload> {
        let (signals, token) = (Arc::clone(&store.data().signals), Token::default());
        let (Self::Cancel(call) | Self::Destroy(call)) = self;
        let call = if matches!(self, Self::Cancel(_)) { call } else { 0 };
        if call != 0 {
            token.cancel();
        }
        let stepped = Scope { token: Some(token), ..Scope::current() }.enter(|| {
            step(store, &mut Budget::new(call), Input::default(), |store| match self {
                Self::Destroy(object) => exports(store)?.destroy.call(store, object).map(|()| 0),
                Self::Cancel(call) => poll(store, call),
            })
        });
        signals.remove(call);
        match (self, stepped) {
            (Self::Destroy(_), Poll::Ready(result)) | (_, Poll::Ready(result @ Ok(_))) => result,
            _ => Ok(Payload::default()),
        }
    }
}
