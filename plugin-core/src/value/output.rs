//! Where a plugin encodes its result to.

use std::io;

use plugin_core_runtime::Sink;

/// Passes a result on in few pieces. It is `BufWriter` without the allocation.
pub(crate) struct Output<'a, 's> {
    buffer: [u8; 128],
    filled: usize,
    sink: &'a mut Sink<'s>,
}

impl<'a, 's> Output<'a, 's> {
    /// Hands `sink` all that `work` writes. If that fails, `sink` may have had a part.
    #[inline(always)]
    pub(crate) fn with<E>(
        sink: &'a mut Sink<'s>,
        work: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut output = Self { buffer: [0; 128], filled: 0, sink };
        work(&mut output).map(|()| output.drain())
    }

    #[inline]
    fn drain(&mut self) {
        self.sink.write(&self.buffer[..std::mem::take(&mut self.filled)]);
    }

    #[cold]
    fn overflow(&mut self, bytes: &[u8]) {
        self.drain();
        self.sink.write(bytes);
    }
}

impl io::Write for Output<'_, '_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        let end = self.filled + bytes.len();
        match self.buffer.get_mut(self.filled..end) {
            Some(room) => {
                room.copy_from_slice(bytes);
                self.filled = end;
            }
            None => self.overflow(bytes),
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::{Output, Sink};

    #[test]
    fn pieces_of_any_size_arrive_whole_and_in_order() {
        let bytes: Vec<u8> = (0..251).cycle().take(2000).collect();
        for size in 1..600 {
            let mut got = Vec::new();
            Output::with(&mut Sink::Buffer(&mut got), |output| {
                bytes.chunks(size).try_for_each(|piece| output.write_all(piece))
            })
            .unwrap();
            assert_eq!(got, bytes, "pieces of {size}");
        }
    }
}
