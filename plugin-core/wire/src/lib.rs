//! What hosts and plugins say to each other: the process protocol's messages, the C ABI's tables, and the
//! [`Peer`](peer::Peer) state machine that runs at both ends of a process. Nothing here does I/O or reads a clock.
//!
//! This crate is internal to `plugin-core` and the crates that are released with it. Any release may change
//! it. What plugins may rely on is in `docs/reference/protocol.md` and `docs/reference/abi.md`.
//!
//! ```
//! use std::time::Instant;
//! use plugin_core_wire::peer::{Call, Event, Peer, Side};
//!
//! let (mut host, mut plugin) = (Peer::<()>::new(Side::Host), Peer::<()>::new(Side::Plugin));
//! host.call(Call::new(None, "$hello", b"{}"))?;
//! plugin.receive(host.take_output().piece(), Instant::now())?;
//! assert!(matches!(plugin.next_event(), Some(Event::Request(it)) if it.method == "$hello"));
//! # Ok::<(), plugin_core_wire::Failure>(())
//! ```

pub mod abi;
mod attachment;
pub mod code;
mod failure;
mod limits;
pub mod message;
pub mod module;
pub mod peer;
pub mod setup;
mod version;

pub use crate::attachment::Attachment;
pub use crate::failure::{Failure, Result, null_as_empty};
pub use crate::limits::{Limits, NESTING, too_deep, too_large, too_many};
pub use crate::version::lenient_version;

/// How arguments and results are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// JSON, with bytes as base64.
    Json = 0,
    /// MessagePack, with field names.
    MessagePack = 1,
    /// JSON, with large bytes as [`Attachment`]s. Only a process is called with it.
    JsonWithAttachments = 2,
}

/// What a reference in a value stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefKind {
    /// An object with an interface's methods.
    Handle,
    /// An object with the one method `$next`.
    Stream,
    /// An [`Attachment`].
    Attachment,
}

impl RefKind {
    /// How an error speaks of one.
    pub fn with_article(self) -> &'static str {
        match self {
            Self::Handle => "a handle",
            Self::Stream => "a stream",
            Self::Attachment => "an attachment",
        }
    }
}

impl Format {
    /// Whether values are written as JSON, with or without attachments.
    #[inline]
    pub fn is_json(self) -> bool {
        self != Self::MessagePack
    }

    /// The one that has this number in the C ABI.
    pub fn from_number(number: u32) -> Option<Self> {
        [Self::Json, Self::MessagePack].into_iter().find(|&format| format as u32 == number)
    }
}
