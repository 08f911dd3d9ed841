//! Runs a set of controller plugins for each tenant of a Kubernetes cluster.
//!
//! A tenant is a [`ProviderConfig`], or a resource of your own. An object belongs to the tenant that
//! its label names. Write a [`Controller`], add one `builtin!` line, and the [`Manager`] runs an
//! instance of it for every tenant.
//!
//! ```
//! use plugin_core::Result;
//! use plugin_tenancy::k8s_openapi::api::core::v1::Node;
//! use plugin_tenancy::{Change, Controller, Manager, ProviderConfig, Tenant};
//!
//! #[derive(Default, plugin_core::Plugin)]
//! #[plugin(name = "example.io/greeter")]
//! struct Greeter;
//!
//! impl Controller for Greeter {
//!     async fn run(&self, tenant: &Tenant) -> Result<()> {
//!         let project = tenant.config::<ProviderConfig>()?.spec.project_id;
//!         let mut nodes = tenant.view::<Node>().open().await?;
//!         // The view holds this tenant's Nodes alone, and ends when the controller is to stop.
//!         while let Some(change) = nodes.next().await {
//!             if let Change::Added(node) = change {
//!                 tracing::info!(node = node.metadata.name, project, "hello");
//!             }
//!         }
//!         Ok(())
//!     }
//! }
//!
//! plugin_registry::builtin!(Greeter as Controller);
//!
//! // Runs against the current kubeconfig until SIGTERM.
//! async fn operate() -> Result<()> {
//!     Manager::new("my-operator").leader_election().run().await
//! }
//! # fn main() {
//! # let registry = plugin_registry::Registry::builder("my-operator").build();
//! # assert!(registry.load::<dyn Controller>("greeter").is_ok());
//! # }
//! ```
//!
//! A controller that is written for kube moves over with [`Tenant::kube_client`] and [`Manager::function`].
//! [`testing`] runs a controller without an API server.
//!
//! Reads are filtered in this process, so tenants are kept from each other's objects, but not from
//! a controller that sets out to read them. For writes, [`Manager::impersonate`] lets the API server
//! check too.

mod client;
pub mod code;
mod connection;
mod controller;
mod gate;
mod identity;
mod json;
mod labels;
mod lifecycle;
mod manager;
pub mod metrics;
mod object;
mod path;
mod provider_config;
mod replica;
mod reporter;
mod run;
mod scoped;
mod settings;
mod tenant;
mod term;
pub mod testing;
mod view;

pub use k8s_openapi;
pub use kube;

pub use crate::client::Client;
pub use crate::controller::Controller;
pub use crate::identity::Identity;
pub use crate::lifecycle::CancelReason;
pub use crate::manager::Manager;
pub use crate::object::Object;
pub use crate::provider_config::{
    AuthSpec, NetworkConfig, NodeCidrs, PodRange, PrincipalInfo, ProviderConfig,
    ProviderConfigSpec, ProviderConfigStatus, SubnetInfo,
};
pub use crate::tenant::Tenant;
pub use crate::view::{Change, View, ViewBuilder};
