//! From folders and files to what is in them. Nothing here opens a plugin or runs its code.

mod classify;
mod file;
mod findings;
#[cfg(all(test, target_os = "linux"))]
mod foreign;
mod places;
mod scanner;
mod section;
mod sidecar;
mod window;

pub(crate) use self::classify::is_command;
pub(crate) use self::file::{PROGRAM_SUFFIXES, Stamp};
pub(crate) use self::findings::{
    ExecutableFile, Findings, Form, LibraryFile, PluginFile, library_refusal,
};
pub(crate) use self::places::Place;
pub(crate) use self::scanner::Scanner;
