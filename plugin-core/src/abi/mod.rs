//! Everything that crosses a C boundary. No other module of this crate has `unsafe` code.
#![allow(unsafe_code)]

pub(crate) mod library;
#[cfg(target_family = "wasm")]
pub(crate) mod module;
pub(crate) mod parent;
pub(crate) mod stdio;
