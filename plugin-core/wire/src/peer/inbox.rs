//! The attachments that have arrived for the next message.

use crate::{Attachment, Failure, Limits, Result, code, too_large};

/// Each attachment counts as at least this many bytes, so that the limit on a message also bounds their number.
const OVERHEAD: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Inbox {
    attachments: Vec<Attachment>,
    size: usize,
    /// The length of the one that has been announced, and is next in the input.
    expected: Option<usize>,
}

impl Inbox {
    /// Takes note that `length` bytes come next. They are refused before any is read.
    pub(super) fn announce(&mut self, length: u64, limits: &Limits) -> Result<()> {
        let length = usize::try_from(length).unwrap_or(usize::MAX);
        self.size = self.size.saturating_add(length.max(OVERHEAD));
        if self.size > limits.message_bytes {
            return Err(too_large("its reply", limits.message_bytes as u64));
        }
        self.expected = Some(length);
        Ok(())
    }

    pub(super) fn expected(&self) -> Option<usize> {
        self.expected
    }

    pub(super) fn add(&mut self, bytes: Attachment) -> Result<()> {
        if self.expected.take() != Some(bytes.len()) {
            return Err(Failure::coded(code::PROTOCOL, "an attachment was cut short"));
        }
        self.attachments.push(bytes);
        Ok(())
    }

    /// Empties it for a message that has arrived.
    pub(super) fn take(&mut self) -> Vec<Attachment> {
        std::mem::take(self).attachments
    }
}
