//! Whether this replica may write. It may until a deadline, which each renewal of the Lease moves.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Mutex;
use std::task::Poll;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// Open for one term as leader, and never again once closed.
///
/// Every check reads the clock. After a pause of the whole process, the first task to wake thus
/// finds it closed, though no timer has fired yet.
#[derive(Debug, Default)]
pub(crate) struct Gate {
    deadline: Mutex<Option<Instant>>,
    closed: CancellationToken,
}

impl Gate {
    pub(crate) fn is_open(&self) -> bool {
        if self.deadline.lock().unwrap().is_some_and(|deadline| Instant::now() >= deadline) {
            self.close();
        }
        !self.closed.is_cancelled()
    }

    pub(crate) fn keep_open_until(&self, deadline: Instant) {
        if self.is_open() {
            *self.deadline.lock().unwrap() = Some(deadline);
        }
    }

    pub(crate) fn close(&self) {
        self.closed.cancel();
    }

    pub(crate) async fn closed(&self) {
        let mut closed = pin!(self.closed.cancelled());
        poll_fn(|cx| if self.is_open() { closed.as_mut().poll(cx) } else { Poll::Ready(()) }).await;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_late_renewal_does_not_reopen_it() {
        let (gate, second) = (Gate::default(), Duration::from_secs(1));
        gate.keep_open_until(Instant::now() + second);
        assert!(gate.closed().now_or_never().is_none());
        tokio::time::advance(second).await;
        gate.keep_open_until(Instant::now() + second);
        assert!(gate.closed().now_or_never().is_some());
    }
}
