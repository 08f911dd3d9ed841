//! Chooses a Kubernetes cluster as kubectl does, and makes a [`kube`] client for it.
//!
//! kube's own `Config::infer` falls back to the pod's cluster after any error in a kubeconfig, so a program in
//! a pod may change another cluster than its user meant. It also refuses several kubeconfigs and proxy
//! settings that kubectl takes.
//!
//! ```no_run
//! # async fn run() -> plugin_core::Result<()> {
//! let cluster = plugin_kubeconfig::Cluster::choose(None, None).await?;
//! println!("using {cluster}");
//! let client = plugin_kubeconfig::client(cluster.into_config())?;
//! let version = client.apiserver_version().await.map_err(plugin_kubeconfig::explain)?;
//! # Ok(()) }
//! ```

mod client;
mod cluster;
mod error;
mod files;
mod oidc;
mod pem;
mod proxy;

pub use kube;

pub use crate::client::client;
pub use crate::cluster::Cluster;
pub use crate::error::explain;
