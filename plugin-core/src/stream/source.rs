//! Where a stream's items come from.

use std::pin::Pin;
use std::task::{Context, Poll};

use plugin_core_runtime::{Scope, Watch, block_on, guard};
use plugin_core_wire::Failure;

use crate::error::Result;

/// One item of a [`Stream<T>`](crate::Stream): a `T`, or a `plugin_core::Result<T>`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an item of a `Stream<{T}>`",
    note = "an item is a `{T}` or a `plugin_core::Result<{T}>`; `.map_err(plugin_core::Error::wrap)` converts any error"
)]
pub trait IntoItem<T>: sealed::Sealed<T> {}

mod sealed {
    pub trait Sealed<T> {
        fn into_item(self) -> crate::error::Result<T>;
    }
}

pub(super) use self::sealed::Sealed;

impl<T> IntoItem<T> for T {}

impl<T> IntoItem<T> for Result<T> {}

impl<T> Sealed<T> for T {
    fn into_item(self) -> Result<T> {
        Ok(self)
    }
}

impl<T> Sealed<T> for Result<T> {
    fn into_item(self) -> Self {
        self
    }
}

pub(super) trait Source<T>: Send {
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<T>>>;

    /// The next item, for a source that has a quicker way to block than to be polled. Otherwise `Pending`.
    fn next_blocking(&mut self) -> Poll<Option<Result<T>>> {
        Poll::Pending
    }
}

pub(super) struct FromIterator<I>(pub(super) I);

impl<T, I: Iterator<Item: IntoItem<T>> + Send> Source<T> for FromIterator<I> {
    fn poll_next(&mut self, _: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        self.next_blocking()
    }

    fn next_blocking(&mut self) -> Poll<Option<Result<T>>> {
        Poll::Ready(self.0.next().map(Sealed::into_item))
    }
}

pub(super) struct FromStream<S>(pub(super) Pin<Box<S>>);

impl<T, S: futures_core::Stream<Item: IntoItem<T>> + Send> Source<T> for FromStream<S> {
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        self.0.as_mut().poll_next(context).map(|item| item.map(Sealed::into_item))
    }
}

/// Reads a source as every delivery does: a cancellation or a panic is its last item, and it is dropped as soon
/// as it has ended.
pub(super) struct Reader<T> {
    source: Option<Box<dyn Source<T>>>,
    watch: Watch,
}

impl<T> Reader<T> {
    pub(super) fn new(source: Option<Box<dyn Source<T>>>) -> Self {
        Self { source, watch: Watch::default() }
    }

    pub(super) fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        let is_cancelled =
            self.watch.is_cancelled(Scope::current().token.as_ref(), context.waker());
        self.advance(is_cancelled, |source| source.poll_next(context))
    }

    pub(super) fn next_blocking(&mut self) -> Option<Result<T>> {
        match self.advance(Scope::is_cancelled(), |source| source.next_blocking()) {
            Poll::Ready(item) => item,
            Poll::Pending => block_on(std::future::poll_fn(|context| self.poll_next(context))),
        }
    }

    fn advance(
        &mut self,
        is_cancelled: bool,
        next: impl FnOnce(&mut dyn Source<T>) -> Poll<Option<Result<T>>>,
    ) -> Poll<Option<Result<T>>> {
        const WHO: &str = "the stream's producer";

        let Some(source) = &mut self.source else { return Poll::Ready(None) };
        let end = match if is_cancelled {
            Err(Failure::cancelled())
        } else {
            guard(WHO, || Ok(next(&mut **source)))
        } {
            // A producer that sees the cancellation may just stop, which must not pass for the stream's end.
            Ok(Poll::Ready(None)) if Scope::is_cancelled() => Err(Failure::cancelled()),
            Ok(Poll::Ready(None)) => Ok(()),
            Ok(polled) => return polled,
            Err(failure) => Err(failure),
        };
        let source = self.source.take();
        let dropped = guard(WHO, || {
            drop(source);
            Ok(())
        });
        Poll::Ready(end.and(dropped).err().map(|failure| Err(failure.into())))
    }
}

/// What the second reader of one stream gets.
pub(super) fn read_elsewhere() -> crate::error::Error {
    crate::error::Error::coded(
        crate::code::INVALID,
        "the stream has been passed on, and is read elsewhere",
    )
}
