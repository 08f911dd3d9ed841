//! How arguments and results become bytes, and values again.

pub(crate) mod args;
pub(crate) mod buffers;
pub(crate) mod bytes;
mod checked;
pub(crate) mod codec;
pub(crate) mod output;
pub(crate) mod refs;
