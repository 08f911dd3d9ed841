//! Blocking a thread.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use crate::scope::Scope;
use crate::token::Token;

/// How often a waiting thread asks across the C ABI whether its call has been cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Takes a lock that guards plain data, which a panic can't leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Signal {
    thread: Thread,
    /// Parking alone would not do: a wait inside this one could use up the thread's one permit.
    is_woken: AtomicBool,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Ordering::SeqCst);
        self.thread.unpark();
    }
}

/// What a module does while it is blocked, since it has no other thread that could wake it.
pub static IDLE: OnceLock<fn()> = OnceLock::new();

/// How many calls of [`block_on`] a module is in.
static BLOCKING: AtomicUsize = AtomicUsize::new(0);

struct Blocking;

impl Blocking {
    fn new() -> Self {
        BLOCKING.fetch_add(1, Ordering::Relaxed);
        Self
    }
}

impl Drop for Blocking {
    fn drop(&mut self) {
        BLOCKING.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Whether this is a module that is inside [`block_on`].
pub fn is_blocking() -> bool {
    BLOCKING.load(Ordering::Relaxed) > 0
}

/// Runs a future to its end on this thread.
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    let signal = Arc::new(Signal { thread: thread::current(), is_woken: AtomicBool::new(false) });
    let (waker, mut future) = (Waker::from(Arc::clone(&signal)), pin!(future.into_future()));
    let _blocking = cfg!(target_family = "wasm").then(Blocking::new);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        let polled = Scope::current().token.filter(Token::needs_polling);
        while !signal.is_woken.swap(false, Ordering::SeqCst) {
            // Asking is what makes such a token wake its watchers.
            match polled.as_ref().filter(|token| !token.is_cancelled()) {
                _ if cfg!(target_family = "wasm") => IDLE.get().into_iter().for_each(|idle| idle()),
                Some(_) => thread::park_timeout(POLL_INTERVAL),
                None if signal.is_woken.load(Ordering::SeqCst) => {}
                None => thread::park(),
            }
        }
    }
}
