//! Finds, declares and installs a host's plugins: krew-format indexes, `plugins.toml`, its lock, and a
//! store. `plugin-cli` mounts all of it; a host calls this crate to fetch on demand.
//!
//! ```
//! use plugin_install::{Installer, PackageSource};
//! use plugin_registry::{Home, Registry};
//!
//! # let dir = tempfile::tempdir()?;
//! # let script = dir.path().join("myapp-hello");
//! # std::fs::write(&script, "#!/bin/sh\necho hello\n")?;
//! let builder = Registry::builder("myapp").home(Home::at(dir.path().join("home"))).user_plugins();
//! Installer::new(&builder)?.add(&PackageSource::file(&script))?;
//! assert!(builder.build().get("hello").is_some());
//! # Ok::<(), plugin_core::Error>(())
//! ```
//!
//! A plugin is installed when a link to it is in a folder that the registry reads. Packages are
//! published whole, and a link is switched by one rename, so a crash leaves the old version or the new.
//! Every change goes through one pipeline, which reads the links, plans, fetches, verifies and commits.
//! `docs/reference/installing.md` has the formats.

mod catalog;
mod change;
mod checks;
pub mod code;
mod direct;
mod files;
mod grants;
mod health;
mod http;
mod installer;
mod krew;
mod limits;
mod observer;
pub mod oci;
mod parallel;
mod payload;
mod pins;
mod pipeline;
mod platform;
mod process_tree;
mod profile;
mod project;
mod publish;
mod select;
mod shims;
mod signature;
mod source;
mod staging;
mod store;
mod user;

pub use crate::catalog::{Build, Hits, Index, Indexes, Release};
pub use crate::change::{Action, PackageChange, Report};
pub use crate::installer::Installer;
pub use crate::limits::Limits;
pub use crate::observer::Observer;
pub use crate::platform::Platform;
pub use crate::project::{Declaration, LockPolicy, Project, Vendored, VendoredBuild};
pub use crate::publish::{Publication, Published};
pub use crate::signature::{PublicKey, SecretKey, Signer};
pub use crate::source::PackageSource;
pub use crate::store::Package;
