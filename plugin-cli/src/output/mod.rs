//! Words the result of each command. A command decides, and hands one of these reports to [`print`].

pub(crate) mod author;
#[cfg(feature = "install")]
pub(crate) mod catalog;
pub(crate) mod changes;
#[cfg(feature = "install")]
pub(crate) mod packages;
pub(crate) mod plugins;
pub(crate) mod resolution;
mod stdout;
#[cfg(feature = "install")]
pub(crate) mod upkeep;

pub(crate) use self::stdout::{data, item, print, raw};
