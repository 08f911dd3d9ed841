//! What a [`Peer`](super::Peer) asks of its user.

use super::Ref;
use crate::message::Log;
use crate::{Failure, Result};

/// One thing to do. Events come in the order of the messages that caused them.
#[derive(Debug)]
pub enum Event<O> {
    /// Run a method, and give the result to [`Peer::answer`](super::Peer::answer).
    Request(Request<O>),
    /// Drop this object, which the other side has released, and then answer.
    Release(Ticket, O),
    /// The request with this id is no longer wanted. It still needs an answer.
    Cancel(String),
    /// The call with this id has its result: JSON, and the references in it.
    Reply(u64, Result<(Vec<u8>, Vec<Ref<O>>)>),
    /// The other side failed to drop an object that this side released.
    ReleaseFailed(Failure),
    /// Drop this object.
    Discard(O),
    /// Pass this on to the log.
    Log(Log),
}

/// A call from the other side.
#[derive(Debug)]
pub struct Request<O> {
    /// What its answer needs.
    pub ticket: Ticket,
    /// The object, or `None` for `$hello` and `$create`.
    pub target: Option<O>,
    /// The method's name.
    pub method: String,
    /// The arguments as JSON. With no target, they are the request's whole parameters.
    pub args: Vec<u8>,
    /// The references in the arguments.
    pub refs: Vec<Ref<O>>,
    /// Whether the answer may have attachments.
    pub takes_attachments: bool,
    /// How many other calls it is inside.
    pub depth: u32,
}

/// The right to answer one request, once.
#[derive(Debug)]
#[must_use]
pub struct Ticket {
    /// The request's id as JSON. A notification has none.
    pub(super) id: Option<String>,
    pub(super) batch: Option<u64>,
}

impl Ticket {
    /// The id that an [`Event::Cancel`] for this request would have.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }
}
