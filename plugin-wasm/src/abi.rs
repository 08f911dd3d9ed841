//! The two things that take `unsafe`: running compiled code from the cache, and calling into a module that is
//! itself calling the host.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::fs::File;
use std::ptr::NonNull;

use wasmtime::{AsContextMut, Caller, Engine, Module, StoreContextMut};

use crate::state::State;

/// Maps a file that starts with what `Module::serialize` wrote. Wasmtime checks only that it was made by the same
/// engine.
pub(crate) fn map_trusted(engine: &Engine, file: File) -> wasmtime::Result<Module> {
    // SAFETY: the one caller has checked the file's checksum, and that only this user can write it. The cache
    // replaces an entry by renaming, so the file does not change while it is mapped.
    unsafe { Module::deserialize_open_file(engine, file) }
}

/// As [`map_trusted`], for code that has been read from such a file.
pub(crate) fn deserialize_trusted(engine: &Engine, code: &[u8]) -> wasmtime::Result<Module> {
    // SAFETY: the one caller has checked the file's checksum, and that only this user can write it.
    unsafe { Module::deserialize(engine, code) }
}

/// A module's key, and its caller while nothing on this thread is using that.
type Paused = (usize, Option<NonNull<Caller<'static, State>>>);

thread_local! {
    /// The modules that are waiting for host code on this thread, innermost last.
    static PAUSED: RefCell<Vec<Paused>> = const { RefCell::new(Vec::new()) };
}

/// Runs something when dropped, even by a panic.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Runs the host's own code for a module. On this thread, that code may call the module again.
pub(crate) fn in_host<T>(caller: &mut Caller<'_, State>, work: impl FnOnce() -> T) -> T {
    let entry = (caller.data().key, Some(NonNull::from(caller).cast()));
    // While a thread is ending there is no list, and a nested call then waits for its turn.
    let _ = PAUSED.try_with(|paused| paused.borrow_mut().push(entry));
    let _pop = Finally(|| _ = PAUSED.try_with(|paused| paused.borrow_mut().pop()));
    work()
}

/// Whether the module with this key is waiting for code on this thread.
pub(crate) fn is_paused(key: usize) -> bool {
    PAUSED
        .try_with(|paused| {
            paused.borrow().iter().any(|(own, caller)| *own == key && caller.is_some())
        })
        .unwrap_or(false)
}

/// Runs `work` on the store of a module that [is paused](is_paused), or else gives `work` back.
pub(crate) fn reenter<T, F: FnOnce(StoreContextMut<'_, State>) -> T>(
    key: usize,
    work: F,
) -> Result<T, F> {
    let take = |paused: &RefCell<Vec<Paused>>| {
        let mut paused = paused.borrow_mut();
        let at = paused.iter().rposition(|(own, _)| *own == key)?;
        Some((at, paused[at].1.take()?))
    };
    let Ok(Some((at, mut caller))) = PAUSED.try_with(take) else { return Err(work) };
    let borrowed = caller;
    let _restore = Finally(move || PAUSED.with_borrow_mut(|paused| paused[at].1 = Some(borrowed)));
    // SAFETY: `in_host` made the pointer from a `&mut` that it holds, unused, until its `work` returns, and this
    // runs inside that `work`. It has been taken out of the list, so nothing else makes a reference from it
    // meanwhile. `work` takes any lifetime, so it can't keep the store.
    Ok(work(unsafe { caller.as_mut() }.as_context_mut()))
}
