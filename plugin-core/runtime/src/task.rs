//! Runs futures on the pool, and turns panics into errors.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use plugin_core_wire::{Failure, Result};

use crate::pool::{self, Lane};
use crate::scope::Scope;
use crate::token::{Token, Watch};
use crate::wait::lock;

/// A future that can go to any thread.
pub type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Turns a panic in `work` into an error that says that `who` panicked.
#[inline]
pub fn guard<T>(who: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|payload| Err(Failure::of_panic(who, payload)))
}

/// Runs `future` in `scope`, and drops it if that is cancelled. It is polled once more first, so that code
/// which looks for a cancellation can answer for itself.
pub fn until_cancelled<T>(
    who: &'static str,
    scope: Scope,
    future: BoxFuture<Result<T>>,
) -> impl Future<Output = Result<T>> {
    let (mut future, mut watch) = (Some(future), Watch::default());
    poll_fn(move |context| {
        let is_cancelled = watch.is_cancelled(scope.token.as_ref(), context.waker());
        let polled =
            scope.enter(|| guard(who, || Ok(future.as_mut().map(|it| it.as_mut().poll(context)))));
        let result = match polled {
            Ok(Some(Poll::Pending)) if !is_cancelled => return Poll::Pending,
            Ok(Some(Poll::Ready(result))) => result,
            Ok(_) => Err(Failure::cancelled()),
            Err(panic) => Err(panic),
        };
        let dropped = guard(who, || {
            future = None;
            Ok(())
        });
        Poll::Ready(dropped.and(result))
    })
}

/// Polls `future` on the pool, where it may block. It runs in this thread's scope, and dropping the result cancels it.
pub fn on_pool<T: Send + 'static>(
    lane: Lane,
    future: BoxFuture<Result<T>>,
) -> BoxFuture<Result<T>> {
    struct CancelOnDrop(Token);

    impl Drop for CancelOnDrop {
        fn drop(&mut self) {
            self.0.cancel();
        }
    }

    let Scope { token, depth } = Scope::current();
    let (token, slot) = (Token::child(token), Arc::new(Mutex::new((None, None::<Waker>))));
    let (scope, filled) = (Scope { token: Some(token.clone()), depth }, Arc::clone(&slot));
    let task = async move {
        let result = until_cancelled("the plugin", scope, future).await;
        let waker = std::mem::replace(&mut *lock(&filled), (Some(result), None)).1;
        waker.into_iter().for_each(Waker::wake);
    };
    pool::spawn(lane, move || Task::start(lane, task));
    let token = CancelOnDrop(token);
    Box::pin(poll_fn(move |context| {
        let (_held, mut slot) = (&token, lock(&slot));
        slot.1 = Some(context.waker().clone());
        slot.0.take().map_or(Poll::Pending, Poll::Ready)
    }))
}

const WAITING: u8 = 0;
/// It is being polled, or is about to be.
const RUNNING: u8 = 1;
/// It was woken while it ran, so it has to be polled again.
const WOKEN: u8 = 2;

/// A future that holds a thread of the pool only while it is being polled.
#[allow(missing_debug_implementations, reason = "a future has nothing to show")]
pub struct Task {
    future: Mutex<Option<BoxFuture<()>>>,
    state: AtomicU8,
    lane: Lane,
}

impl Task {
    /// Polls `future` on this thread for as long as it can go on. Later polls are jobs of `lane`.
    pub fn start(lane: Lane, future: impl Future<Output = ()> + Send + 'static) {
        Arc::new(Self { future: Mutex::new(Some(Box::pin(future))), state: RUNNING.into(), lane })
            .run();
    }

    fn run(self: Arc<Self>) {
        let waker = Waker::from(Arc::clone(&self));
        loop {
            let mut future = lock(&self.future);
            self.state.store(RUNNING, SeqCst);
            if future
                .as_mut()
                .is_none_or(|it| it.as_mut().poll(&mut Context::from_waker(&waker)).is_ready())
            {
                *future = None;
                return;
            }
            drop(future);
            if self.state.compare_exchange(RUNNING, WAITING, SeqCst, SeqCst).is_ok() {
                return;
            }
        }
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        if self.state.swap(WOKEN, SeqCst) == WAITING {
            pool::spawn(self.lane, move || self.run());
        }
    }
}
