//! A stream that is filled from another thread or task.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use plugin_core_runtime::{Scope, Watch, block_on, lock};
use plugin_core_wire::Failure;

use super::source::{IntoItem, Source};
use crate::code;
use crate::error::{Error, Result};

/// How many items wait for the reader before a sender has to.
const CAPACITY: usize = 256;

struct Channel<T> {
    items: VecDeque<Result<T>>,
    senders: usize,
    is_closed: bool,
    reader: Option<Waker>,
    writers: Vec<Waker>,
}

/// The writing end of [`Stream::channel`](crate::Stream::channel). The stream ends when every clone is dropped.
pub struct Sender<T>(Arc<Mutex<Channel<T>>>);

pub(super) struct Receiver<T>(Arc<Mutex<Channel<T>>>);

pub(super) fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let (items, is_closed, reader, writers) = Default::default();
    let channel = Arc::new(Mutex::new(Channel { items, senders: 1, is_closed, reader, writers }));
    (Sender(Arc::clone(&channel)), Receiver(channel))
}

impl<T> Sender<T> {
    /// Sends an item, and blocks while the reader is far behind.
    ///
    /// # Errors
    /// [`CANCELLED`](code::CANCELLED), if the stream has been dropped, or the call that this thread runs for is
    /// cancelled while it waits. The producer should then stop.
    pub fn send(&self, item: impl IntoItem<T>) -> Result<()> {
        block_on(self.send_async(item))
    }

    /// As [`send`](Self::send), for async code.
    ///
    /// # Errors
    /// As [`send`](Self::send).
    pub async fn send_async(&self, item: impl IntoItem<T>) -> Result<()> {
        let (mut item, mut watch) = (Some(item.into_item()), Watch::default());
        poll_fn(|context| {
            let mut channel = lock(&self.0);
            if channel.is_closed {
                return Poll::Ready(Err(Error::coded(
                    code::CANCELLED,
                    "the stream has been dropped",
                )));
            } else if channel.items.len() < CAPACITY {
                channel.items.extend(item.take());
                let reader = channel.reader.take();
                drop(channel);
                reader.into_iter().for_each(Waker::wake);
                return Poll::Ready(Ok(()));
            } else if !channel.writers.iter().any(|writer| writer.will_wake(context.waker())) {
                channel.writers.push(context.waker().clone());
            }
            drop(channel);
            match watch.is_cancelled(Scope::current().token.as_ref(), context.waker()) {
                true => Poll::Ready(Err(Failure::cancelled().into())),
                false => Poll::Pending,
            }
        })
        .await
    }

    /// Whether the stream has been dropped, so that nothing more is wanted.
    pub fn is_closed(&self) -> bool {
        lock(&self.0).is_closed
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        lock(&self.0).senders += 1;
        Self(Arc::clone(&self.0))
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        let mut channel = lock(&self.0);
        channel.senders -= 1;
        // Otherwise the stream would end as if it were whole.
        if std::thread::panicking() {
            channel
                .items
                .push_back(Err(Error::coded(code::PANIC, "the stream's producer panicked")));
        }
        let reader = channel.reader.take();
        drop(channel);
        reader.into_iter().for_each(Waker::wake);
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").field("is_closed", &self.is_closed()).finish()
    }
}

impl<T: Send> Source<T> for Receiver<T> {
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        let mut channel = lock(&self.0);
        let item = channel.items.pop_front();
        if item.is_none() && channel.senders > 0 {
            channel.reader = Some(context.waker().clone());
            return Poll::Pending;
        }
        // Waking the writers for each free place would cost a switch of threads for each item.
        let writers = if channel.items.len() <= CAPACITY / 2 {
            std::mem::take(&mut channel.writers)
        } else {
            Vec::new()
        };
        drop(channel);
        writers.into_iter().for_each(Waker::wake);
        Poll::Ready(item)
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        let mut channel = lock(&self.0);
        channel.is_closed = true;
        let (_unread, writers) =
            (std::mem::take(&mut channel.items), std::mem::take(&mut channel.writers));
        drop(channel);
        writers.into_iter().for_each(Waker::wake);
    }
}
