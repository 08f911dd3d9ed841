//! Everything that crosses a C boundary. No other module of this crate has `unsafe` code.
#![allow(unsafe_code)]

pub(crate) mod library;
#[cfg(unix)]
pub(crate) mod posix;
