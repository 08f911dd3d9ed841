//! WASI: a module's files, clocks and output.
//!
//! `wasmtime-wasi` does the work, and keeps a module inside the folders that it is given. Its own blocking imports
//! panic on a tokio thread, and can't be interrupted. So its functions are imported here one by one, with checks
//! round those that open, change or wait.

pub(crate) mod files;
mod imports;
mod setup;

pub(crate) use self::imports::define;
pub(crate) use self::setup::context;
