//! Cancelling blocking calls, and waiting for futures without an async runtime.

use std::time::Duration;

use plugin_core_runtime::{Scope, Token};

/// A token that cancels blocking calls. Clones share one token. An async call needs none: drop its future.
///
/// A cancelled call to a process fails at once with [`CANCELLED`](crate::code::CANCELLED), and the process goes
/// on. A call to a built-in or a library returns what its code returns, when it does. In every delivery the
/// plugin sees [`cancelled`].
///
/// ```
/// use std::time::Duration;
/// use plugin_core::{Cancel, cancelled};
///
/// let cancel = Cancel::after(Duration::from_millis(10));
/// let answer = cancel.scope(|| {
///     // This stands for a call into a plugin that does long work.
///     while !cancelled() {
///         std::thread::yield_now();
///     }
///     "stopped"
/// });
/// assert_eq!(answer, "stopped");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a token cancels only the calls that run in its `scope`"]
pub struct Cancel(Token);

impl Cancel {
    /// A token that is cancelled by [`cancel`](Self::cancel).
    pub fn new() -> Self {
        Self::default()
    }

    /// A token that also cancels itself after `duration`.
    pub fn after(duration: Duration) -> Self {
        Self(plugin_core_runtime::cancel_after(duration))
    }

    /// A token that is cancelled with the call that this thread runs for. A plugin gives it to the threads
    /// that it starts for that call.
    pub fn current() -> Self {
        Self(Token::child(Scope::current().token))
    }

    /// Runs `work`, and returns what it does. The token cancels each call that `work` makes on this thread,
    /// and ends each stream that it reads. Within another scope, both tokens hold.
    pub fn scope<T>(&self, work: impl FnOnce() -> T) -> T {
        Scope::current().under(&self.0).enter(work)
    }

    /// Cancels it, from any thread.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Whether it has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}

/// Whether the call or the stream that this thread works for is no longer wanted. Long work should ask now and
/// then, and stop.
pub fn cancelled() -> bool {
    Scope::is_cancelled()
}

/// Runs a future to its end on this thread, for a program with no async runtime.
///
/// ```
/// assert_eq!(plugin_core::block_on(async { 6 * 7 }), 42);
/// ```
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    plugin_core_runtime::block_on(future)
}
