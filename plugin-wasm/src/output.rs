//! What a module prints. It goes where a process's stderr goes.

use std::collections::VecDeque;
use std::io::{self, Write};

use plugin_core::Printable;

/// How much of the end an error shows.
const TAIL: usize = 2048;

/// A line longer than this is passed on in pieces.
const LINE: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Output {
    /// The line that has not ended yet.
    line: Vec<u8>,
    tail: VecDeque<u8>,
}

impl Output {
    /// Takes more, and returns the lines that it ends.
    pub(crate) fn push(&mut self, bytes: &[u8]) -> Vec<String> {
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        let pieces =
            bytes.split_inclusive(|&byte| byte == b'\n').flat_map(|line| line.chunks(LINE));
        let ended = pieces.filter_map(|piece| {
            self.line.extend_from_slice(piece);
            (self.line.ends_with(b"\n") || self.line.len() >= LINE).then(|| self.rest())?
        });
        ended.collect()
    }

    /// The line that has not ended, if there is one.
    pub(crate) fn rest(&mut self) -> Option<String> {
        let line = Some(std::mem::take(&mut self.line)).filter(|line| !line.is_empty())?;
        Some(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).into())
    }

    /// The end of what it has printed, as the last lines of an error.
    pub(crate) fn tail(&mut self) -> String {
        let text = String::from_utf8_lossy(self.tail.make_contiguous());
        let lines: String =
            text.trim().lines().map(|line| format!("\n  {:#}", Printable(line))).collect();
        if lines.is_empty() { lines } else { format!("\nits output ended with:{lines}") }
    }
}

/// Without a sink, the line goes to stderr. It is escaped, since a module must not control the terminal.
pub(crate) fn pass_on(line: &str, sink: Option<&(dyn Fn(&str) + Send + Sync)>) {
    match sink {
        Some(sink) => sink(line),
        None => _ = writeln!(io::stderr(), "{:#}", Printable(line)),
    }
}
