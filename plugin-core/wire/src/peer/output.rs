//! What a [`Peer`](super::Peer) has to write.

use std::collections::VecDeque;

use crate::Attachment;
use crate::message::Writer;

/// Lines to write, and the attachments between them. Write [`piece`](Self::piece) until it is empty.
#[derive(Debug, Default)]
pub struct Output {
    /// The attachments, and the lines before each. None is empty.
    earlier: VecDeque<Attachment>,
    /// The lines after the last attachment.
    pub(super) lines: Vec<u8>,
    /// How much of the first piece is written.
    written: usize,
    /// The calls among the lines that have a time-out. Pass them to [`Peer::written`](super::Peer::written)
    /// afterwards.
    pub timed: Vec<u64>,
}

impl Output {
    /// The bytes to write next.
    pub fn piece(&self) -> &[u8] {
        &self.earlier.front().map_or(&self.lines[..], |piece| piece)[self.written..]
    }

    /// Takes note that this much of the piece is written.
    pub fn advance(&mut self, count: usize) {
        self.written += count;
        if self.piece().is_empty() && self.earlier.pop_front().is_some() {
            self.written = 0;
        }
    }

    /// Whether all is written.
    pub fn is_empty(&self) -> bool {
        self.piece().is_empty()
    }

    /// Adds an attachment for the next message, after the line that gives its length.
    pub(super) fn attach(&mut self, bytes: &Attachment) {
        let params = format!(r#"{{"length":{}}}"#, bytes.len());
        let writer = Writer::new(&mut self.lines).value("method", "$attachment");
        writer.raw("params", &[params.as_bytes()]).finish();
        if !bytes.is_empty() {
            self.earlier.extend([std::mem::take(&mut self.lines).into(), bytes.clone()]);
        }
    }
}
