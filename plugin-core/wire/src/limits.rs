//! The limits on calls, and the errors that name a limit.

use serde::{Deserialize, Serialize};

use crate::{Failure, code};

/// How much one connection takes. The host sets these, and tells the plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Limits {
    /// The largest message.
    pub message_bytes: usize,
    /// How many lists and maps may be inside each other in a value.
    pub value_nesting: usize,
    /// How many calls may be inside each other.
    pub call_nesting: u32,
    /// The calls in flight, in each direction.
    pub calls: usize,
    /// The live handles, in each direction.
    pub handles: usize,
    /// The open streams, in each direction.
    pub streams: usize,
    /// The threads that run calls at one level of nesting.
    pub threads: usize,
}

impl Limits {
    /// What holds unless the host says otherwise.
    pub const DEFAULT: Self = Self {
        message_bytes: 256 << 20,
        value_nesting: 640,
        call_nesting: 64,
        calls: 1 << 16,
        handles: 1 << 16,
        streams: 1 << 12,
        threads: 128,
    };

    /// Refuses a call that is inside `depth` others, if that is too many.
    pub fn check_depth(&self, depth: u32) -> crate::Result<()> {
        if depth < self.call_nesting {
            Ok(())
        } else {
            Err(too_many("calls inside each other", self.call_nesting as usize))
        }
    }

    /// Refuses this many handles and streams, if either is too many.
    pub fn check_refs(&self, [handles, streams]: [usize; 2]) -> crate::Result<()> {
        if handles > self.handles {
            Err(too_many("live handles", self.handles))
        } else if streams > self.streams {
            Err(too_many("open streams", self.streams))
        } else {
            Ok(())
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// The refusal of one more of `what`.
pub fn too_many(what: &str, limit: usize) -> Failure {
    Failure::coded(
        code::LIMIT,
        format_args!("it is past the limit of {limit} {what}, which the host can raise"),
    )
}

/// The refusal of `what` for being over `limit` bytes.
pub fn too_large(what: &str, limit: u64) -> Failure {
    let units = [(30, "GiB"), (20, "MiB"), (0, "bytes")];
    let (shift, unit) = units
        .into_iter()
        .find(|(shift, _)| limit >> shift > 0 && limit.trailing_zeros() >= *shift)
        .unwrap_or(units[2]);
    Failure::coded(
        code::LIMIT,
        format!("{what} is past the limit of {} {unit}, which the host can raise", limit >> shift),
    )
}

/// How deep a document may nest, unless the host says otherwise.
pub const NESTING: usize = 64;

/// The refusal of a document that nests deeper than `limit`.
pub fn too_deep(limit: usize) -> Failure {
    Failure::coded(code::LIMIT, format!("it is nested past the limit of {limit} levels"))
}
