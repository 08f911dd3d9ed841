//! Cuts a plugin's stdout into lines and attachments, in bounded memory.

use std::io::BufRead;
use std::time::Instant;

use plugin_core_wire::Attachment;

use super::system::{Flow, Outlet};

pub(super) enum Next {
    Line(Vec<u8>),
    Attachment(Attachment),
    /// The start of a line that can't be a message. A prompt may never get its line break.
    Garbage(Vec<u8>),
    TooLong,
    Late,
    End,
}

pub(super) struct Lines {
    stdout: Outlet,
    partial: Vec<u8>,
    limit: usize,
    /// The length of what is being read, if that is an attachment.
    attachment: Option<usize>,
}

impl Lines {
    pub(super) fn new(stdout: Outlet, limit: usize) -> Self {
        Self { stdout, partial: Vec::new(), limit, attachment: None }
    }

    /// Has an attachment of this length read in place of the next line.
    pub(super) fn expect_attachment(&mut self, length: Option<usize>) {
        self.attachment = length;
        self.partial = length.map(Attachment::buffer).unwrap_or_default();
    }

    /// How much has come of a line or an attachment that is not whole yet.
    pub(super) fn unfinished(&self) -> usize {
        self.partial.len()
    }

    /// Whether a line may be waiting that the pipe no longer signals.
    pub(super) fn has_buffered(&self) -> bool {
        self.stdout.has_buffered()
    }

    pub(super) fn next(&mut self, deadline: Option<Instant>) -> Next {
        match self.attachment {
            Some(length) => self.next_attachment(length, deadline),
            None => self.next_line(deadline),
        }
    }

    fn next_attachment(&mut self, length: usize, deadline: Option<Instant>) -> Next {
        while self.partial.len() < length {
            let bytes = match self.stdout.fill(deadline) {
                Flow::Data(bytes) => bytes,
                Flow::Late => return Next::Late,
                Flow::End => return Next::End,
            };
            let taken = bytes.len().min(length - self.partial.len());
            self.partial.extend_from_slice(&bytes[..taken]);
            self.stdout.consume(taken);
            if self.partial.len() < length && deadline.is_some_and(|it| Instant::now() >= it) {
                return Next::Late;
            }
        }
        self.attachment = None;
        Next::Attachment(std::mem::take(&mut self.partial).into())
    }

    fn next_line(&mut self, deadline: Option<Instant>) -> Next {
        loop {
            let mut bytes = match self.stdout.fill(deadline) {
                Flow::Data(bytes) => bytes,
                Flow::Late => return Next::Late,
                Flow::End => return Next::End,
            };
            let is_first = self.partial.is_empty();
            // Doubling must not overshoot the limit by much.
            if self.partial.capacity() - self.partial.len() < bytes.len()
                && self.partial.len() > self.limit / 2
            {
                self.partial.reserve_exact(self.limit - self.partial.len() + bytes.len());
            }
            let taken = bytes.read_until(b'\n', &mut self.partial).unwrap_or_default();
            self.stdout.consume(taken);
            if self.partial.len() > self.limit {
                self.partial = Vec::new();
                return Next::TooLong;
            } else if self.partial.ends_with(b"\n") {
                return Next::Line(std::mem::take(&mut self.partial));
            } else if is_first && !matches!(self.partial.trim_ascii_start(), [] | [b'{' | 0xef, ..])
            {
                return Next::Garbage(std::mem::take(&mut self.partial));
            } else if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Next::Late;
            }
        }
    }
}
