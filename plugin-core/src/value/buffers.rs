//! The caller's buffers for a request and its reply.

use std::cell::Cell;

/// A buffer this large is not kept.
const LARGE: usize = 16 << 10;

type Pair = Box<[Vec<u8>; 2]>;

thread_local! {
    static SPARE: Cell<Option<Pair>> = const { Cell::new(None) };
}

/// Lends two empty buffers. Each thread keeps a pair, since allocating is a tenth of a small call. A
/// call within another gets a new one.
#[inline]
pub(crate) fn with_buffers<T>(work: impl FnOnce(&mut [Vec<u8>; 2]) -> T) -> T {
    let mut lent = Lent(SPARE.try_with(Cell::take).unwrap_or_default());
    work(lent.0.get_or_insert_default())
}

struct Lent(Option<Pair>);

impl Drop for Lent {
    #[inline]
    fn drop(&mut self) {
        let is_small = |pair: &mut Pair| pair.iter().all(|buffer| buffer.capacity() < LARGE);
        if let Some(mut pair) = self.0.take_if(is_small) {
            pair.iter_mut().for_each(Vec::clear);
            let _ = SPARE.try_with(|spare| spare.set(Some(pair)));
        }
    }
}
