//! Executable plugins: one process for each file, or a few, shared by its instances. See `docs/reference/protocol.md`.

#[cfg(unix)]
mod abi;
mod child;
mod connection;
mod executable;
mod instance;
mod lines;
mod queue;
mod reader;
#[cfg_attr(unix, path = "system_unix.rs")]
#[cfg_attr(not(unix), path = "system_portable.rs")]
mod system;
mod writer;

pub(crate) use self::executable::start_failure;
pub(crate) use self::instance::process;
