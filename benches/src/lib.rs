//! The plugin that the benchmarks call, in every delivery.

use std::sync::{Mutex, OnceLock};
use std::task::{Poll, Waker};

use plugin_core::{Error, Handle, Result, Stream};
use serde::{Deserialize, Serialize};

/// A small argument. The Go peer has the same fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    id: u64,
    name: String,
    tags: Vec<String>,
}

impl Default for Record {
    fn default() -> Self {
        Self { id: 7, name: "example.io/object".into(), tags: vec!["red".into(), "green".into()] }
    }
}

/// An argument that needs no allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    x: i64,
    y: i64,
    visible: bool,
}

/// Gives back what it gets.
#[plugin_core::interface(kind = "Echo", version = "1.0.0")]
pub trait Echo {
    /// The next number.
    fn next(&self, number: u64) -> Result<u64>;
    /// The record.
    fn record(&self, record: Record) -> Result<Record>;
    /// The point.
    fn point(&self, point: Point) -> Result<Point>;
    /// The bytes.
    fn bytes(&self, bytes: &[u8]) -> Result<Vec<u8>>;
}

/// The one implementation. Copies of its library get other digits.
#[derive(Debug, Default, plugin_core::Plugin)]
#[plugin(name = "example.io/mirror-0000")]
pub struct Mirror;

impl Echo for Mirror {
    fn next(&self, number: u64) -> Result<u64> {
        Ok(number.wrapping_add(1))
    }

    fn record(&self, record: Record) -> Result<Record> {
        Ok(record)
    }

    fn point(&self, point: Point) -> Result<Point> {
        Ok(point)
    }

    fn bytes(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        Ok(bytes.into())
    }
}

/// A rule that computes.
#[plugin_core::interface(kind = "Similar", version = "1.0.0")]
pub trait Similar {
    /// How many pairs of lines differ by at most ten edits.
    fn pairs(&self, text: &str) -> Result<u64>;
}

impl Similar for Mirror {
    fn pairs(&self, text: &str) -> Result<u64> {
        let lines: Vec<_> = text.lines().map(str::as_bytes).collect();
        let pairs = lines
            .iter()
            .enumerate()
            .flat_map(|(at, one)| lines[..at].iter().map(move |other| (one, other)));
        Ok(pairs.filter(|(one, other)| edit_distance(one, other) <= 10).count() as u64)
    }
}

fn edit_distance(one: &[u8], other: &[u8]) -> usize {
    let mut row: Vec<_> = (1..=other.len()).collect();
    for (at, byte) in one.iter().enumerate() {
        let (mut diagonal, mut left) = (at, at + 1);
        for (cell, other) in row.iter_mut().zip(other) {
            left = (diagonal + usize::from(byte != other)).min(left.min(*cell) + 1);
            diagonal = std::mem::replace(cell, left);
        }
    }
    row.last().copied().unwrap_or(one.len())
}

/// Calls in both directions.
#[plugin_core::interface(kind = "TwoWay", version = "1.0.0")]
pub trait TwoWay {
    /// Keeps `echo` for [`ask_kept`](Self::ask_kept).
    fn keep(&self, echo: Handle<dyn Echo>) -> Result<()>;
    /// What the kept handle makes of the record.
    fn ask_kept(&self, record: Record) -> Result<Record>;
    /// What `echo` makes of the record.
    fn ask(&self, echo: Handle<dyn Echo>, record: Record) -> Result<Record>;
    /// This many records.
    fn records(&self, count: usize) -> Result<Stream<Record>>;
    /// Returns once this many calls to it are in flight.
    async fn meet(&self, count: usize) -> Result<()>;
    /// The number of its process.
    fn pid(&self) -> Result<u32>;
}

/// The one implementation.
#[derive(Debug, Default, plugin_core::Plugin)]
#[plugin(name = "example.io/two-way")]
pub struct Caller {
    kept: OnceLock<Handle<dyn Echo>>,
    /// How many calls have come to meet, and the wakers of those that wait.
    meeting: Mutex<(usize, Vec<Waker>)>,
}

impl TwoWay for Caller {
    fn keep(&self, echo: Handle<dyn Echo>) -> Result<()> {
        self.kept.set(echo).map_err(|_| Error::new("a handle is kept already"))
    }

    fn ask_kept(&self, record: Record) -> Result<Record> {
        self.kept.get().ok_or_else(|| Error::new("no handle is kept"))?.record(record)
    }

    fn ask(&self, echo: Handle<dyn Echo>, record: Record) -> Result<Record> {
        echo.record(record)
    }

    fn records(&self, count: usize) -> Result<Stream<Record>> {
        Ok(Stream::iter(std::iter::repeat_n(Record::default(), count)))
    }

    async fn meet(&self, count: usize) -> Result<()> {
        self.meeting.lock().unwrap().0 += 1;
        std::future::poll_fn(|context| {
            let (arrived, waiting) = &mut *self.meeting.lock().unwrap();
            if *arrived < count {
                waiting.push(context.waker().clone());
                return Poll::Pending;
            }
            waiting.drain(..).for_each(Waker::wake);
            Poll::Ready(Ok(()))
        })
        .await
    }

    fn pid(&self) -> Result<u32> {
        Ok(std::process::id())
    }
}

/// A number from `/proc/PID/status`.
pub fn status(pid: u32, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    value.trim_end_matches("kB").trim().parse().unwrap()
}
