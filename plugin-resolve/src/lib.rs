//! The matching rules of a plugin registry. This crate does no I/O.
//!
//! | question | asked of |
//! |---|---|
//! | Which file, package or container does this name remove? | [`Resolver`] |
//! | Which plugin does this [`Key`] load? | [`KeyIndex`] |
//! | In which order does this [`Chain`] run? | [`KeyIndex::chain`] |
//!
//! ```
//! use plugin_core::PluginInfo;
//! use plugin_resolve::{Artifact, Outcome, Resolver, Rule};
//!
//! let plugins = [
//!     PluginInfo::new("velero.io/pod", "BackupItemAction").with_builtin(true),
//!     PluginInfo::new("velero.io/aws", "ObjectStore").with_command("/plugins/velero-plugin-for-aws"),
//! ];
//! let artifacts = [Artifact::new("s3").with_image("velero/velero-plugin-for-aws:v1.13.0")];
//! let resolver = Resolver::new(&plugins, &artifacts);
//!
//! let aws = resolver.resolve("velero.io/aws")?;
//! assert_eq!((aws.outcome(), aws.rule()), (Outcome::Matched, Some(Rule::Command)));
//! assert_eq!(aws.artifacts()[0].name(), "s3");
//! assert_eq!(resolver.resolve("velero.io/pod")?.outcome(), Outcome::Builtin);
//! # Ok::<(), plugin_core::Error>(())
//! ```

mod artifact;
mod chain;
mod image;
mod index;
mod key;
mod removal;
mod resolution;
mod suggest;
mod table;

pub use crate::artifact::{Artifact, Executable};
pub use crate::chain::{Chain, Link, Order, Step};
pub use crate::image::ImageRef;
pub use crate::index::{Candidate, KeyIndex};
pub use crate::key::Key;
pub use crate::removal::Resolver;
pub use crate::resolution::{Outcome, Resolution, Rule};
pub use crate::suggest::suggest;
