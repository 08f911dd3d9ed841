//! Large bytes that travel beside a JSON message.
//!
//! Inside the message they would be base64, which both sides have to convert and scan. So the value holds a
//! reference in their place, as it does for a handle, and they are written to the pipe as they are.
//!
//! Fresh memory for each call would cost more than the copying does, because the allocator gives large blocks
//! back to the system. So the process keeps the buffers of the last attachments that were dropped.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use crate::Limits;

/// How many buffers the process keeps: one for a request, and one for its reply.
const SPARE_COUNT: usize = 2;

/// The largest buffer that is kept.
const SPARE_BYTES: usize = 4 << 20;

static SPARE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// The bytes of one attachment. Clones share them.
#[derive(Clone, PartialEq, Eq)]
pub struct Attachment(Arc<Buffer>);

#[derive(PartialEq, Eq)]
struct Buffer(Vec<u8>);

impl Attachment {
    /// Bytes that are shorter than this stay inside the message, where they save a write to the pipe.
    pub const THRESHOLD: usize = 8 << 10;

    /// What stands for one in a value, before its place among the message's references. No base64 starts with it.
    pub const PREFIX: &str = "$ref:";

    /// An empty buffer with room for `length` bytes, to make an attachment from. A host that has raised its limit
    /// may be told any length, so past the default limit the buffer grows only as bytes arrive.
    pub fn buffer(length: usize) -> Vec<u8> {
        let fits =
            |buffer: &Vec<u8>| (length..=length.saturating_mul(2)).contains(&buffer.capacity());
        let spare = SPARE.try_lock().ok().and_then(|mut spare| {
            let at = spare.iter().position(fits)?;
            Some(spare.remove(at))
        });
        spare.unwrap_or_else(|| Vec::with_capacity(length.min(Limits::DEFAULT.message_bytes)))
    }

    /// One with a copy of `bytes`.
    pub fn copy_of(bytes: &[u8]) -> Self {
        let mut buffer = Self::buffer(bytes.len());
        buffer.extend_from_slice(bytes);
        buffer.into()
    }
}

impl From<Vec<u8>> for Attachment {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(Buffer(bytes)))
    }
}

impl Deref for Attachment {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0.0
    }
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Attachment({} bytes)", self.len())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if !(Attachment::THRESHOLD..=SPARE_BYTES).contains(&self.0.capacity()) {
            return;
        }
        if let Ok(mut spare) = SPARE.try_lock() {
            self.0.clear();
            spare.insert(0, std::mem::take(&mut self.0));
            spare.truncate(SPARE_COUNT);
        }
    }
}
