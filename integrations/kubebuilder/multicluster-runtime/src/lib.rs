//! The Kubebuilder plugin `multicluster-runtime/v1-alpha`. It edits what `go/v4` wrote, so that an
//! operator's controllers reconcile many clusters through `sigs.k8s.io/multicluster-runtime`.
//!
//! The crate's program serves it to Kubebuilder. A Rust host compiles it in:
//!
//! ```
//! use multicluster_runtime::MulticlusterRuntime;
//! use plugin_kubebuilder::Scaffolder;
//!
//! plugin_registry::builtin!(MulticlusterRuntime as Scaffolder);
//!
//! # fn main() -> plugin_core::Result<()> {
//! let registry = plugin_registry::Registry::builder("myapp").build();
//! assert_eq!(registry.chain::<dyn Scaffolder>("multicluster-runtime/v1-alpha")?.len(), 1);
//! # Ok(()) }
//! ```

mod convert;
mod go;
mod key;
mod library;
mod provider;
mod scaffolder;

pub use crate::library::LIBRARY_VERSION;
pub use crate::scaffolder::MulticlusterRuntime;
