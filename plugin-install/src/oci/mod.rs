//! A client for OCI registries. It installs and pushes plugins, and reads container images.
//!
//! ```no_run
//! use plugin_install::oci::Repository;
//!
//! let name = "velero/velero-plugin-for-aws:v1.13.0".parse()?;
//! let repository = Repository::new(&name);
//! let image = repository.image(&"linux/amd64".parse()?)?;
//! for layer in image.layers() {
//!     let size = repository.read_layer(layer, |tar| std::io::copy(tar, &mut std::io::sink()))?;
//!     println!("{} holds {size} bytes", layer.digest());
//! }
//! # Ok::<(), plugin_core::Error>(())
//! ```
//!
//! The credentials are Docker's. A registry on loopback may use plain HTTP, and any other must use HTTPS.

mod artifact;
mod auth;
mod image;
mod reference;
mod repository;

pub(crate) use self::artifact::Tagged;
pub use self::image::{Image, Layer};
pub(crate) use self::reference::{Reference, is_registry, tag_of, version_of};
pub use self::repository::Repository;
