//! The caller's buffers for a request and its reply.
//!
//! Allocating them is a tenth of a small call. For a large call it costs more than the copying does, because
//! the allocator gives the pages back to the system each time. So each thread keeps a small pair, and the
//! process keeps one large pair.

use std::cell::Cell;
use std::sync::Mutex;

/// A thread keeps buffers up to this size.
const SMALL: usize = 16 << 10;

/// The process keeps buffers up to this size.
const LARGE: usize = 4 << 20;

type Pair = Box<[Vec<u8>; 2]>;

thread_local! {
    static SMALL_PAIR: Cell<Option<Pair>> = const { Cell::new(None) };
}

static LARGE_PAIR: Mutex<Option<Pair>> = Mutex::new(None);

#[cold]
fn take_large() -> Pair {
    LARGE_PAIR.try_lock().ok().and_then(|mut pair| pair.take()).unwrap_or_default()
}

/// After a large call the thread has no pair, so its next call takes this one again.
#[cold]
fn keep_large(mut pair: Pair) {
    if pair.iter().all(|buffer| buffer.len() < SMALL) {
        keep_small(Pair::default());
    }
    if let (Ok(mut kept), true) =
        (LARGE_PAIR.try_lock(), pair.iter().all(|it| it.capacity() <= LARGE))
    {
        pair.iter_mut().for_each(Vec::clear);
        *kept = Some(pair);
    }
}

#[inline]
fn keep_small(mut pair: Pair) {
    pair.iter_mut().for_each(Vec::clear);
    let _ = SMALL_PAIR.try_with(|spare| spare.set(Some(pair)));
}

/// Two empty buffers, which go back when this is dropped.
pub(crate) struct Buffers(Option<Pair>);

impl Buffers {
    /// A call within another gets a pair of its own.
    #[inline]
    pub(crate) fn lend() -> Self {
        Self(SMALL_PAIR.try_with(Cell::take).unwrap_or_default())
    }

    #[inline]
    pub(crate) fn pair(&mut self) -> &mut [Vec<u8>; 2] {
        self.0.get_or_insert_with(take_large)
    }
}

impl Drop for Buffers {
    #[inline]
    fn drop(&mut self) {
        match self.0.take() {
            Some(pair) if pair.iter().all(|buffer| buffer.capacity() < SMALL) => keep_small(pair),
            Some(pair) => keep_large(pair),
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_come_back_empty_and_a_huge_one_is_not_kept() {
        for size in [1, SMALL, SMALL, 1, 1, LARGE + 1, 1, SMALL] {
            let mut buffers = Buffers::lend();
            let pair = buffers.pair();
            assert!(pair.iter().all(|buffer| buffer.is_empty() && buffer.capacity() <= LARGE));
            pair[1].resize(size, 7);
            assert!(Buffers::lend().pair().iter().all(Vec::is_empty));
        }
    }
}
