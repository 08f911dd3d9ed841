//! Where arguments and results are encoded to.

use std::cell::Cell;
use std::io;

type Spill<'a> = &'a mut dyn FnMut(&[u8]);

/// A piece this large is spilled, and a buffer this large is not kept.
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

/// Collects a result. With a `spill`, large pieces go straight there and are not copied twice.
pub(crate) struct Output<'a> {
    buffer: &'a mut Vec<u8>,
    spill: Option<Spill<'a>>,
}

impl<'a> Output<'a> {
    #[inline]
    pub(crate) fn new(buffer: &'a mut Vec<u8>, spill: Option<Spill<'a>>) -> Self {
        Self { buffer, spill }
    }

    #[cold]
    fn overflow(&mut self, bytes: &[u8]) {
        let Some(spill) = self.spill.as_mut().filter(|_| bytes.len() >= LARGE) else {
            return self.buffer.extend_from_slice(bytes);
        };
        spill(self.buffer);
        self.buffer.clear();
        spill(bytes);
    }
}

impl io::Write for Output<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        // `Vec` makes this very test, so it is free.
        match bytes.len() <= self.buffer.capacity() - self.buffer.len() {
            true => self.buffer.extend_from_slice(bytes),
            false => self.overflow(bytes),
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
