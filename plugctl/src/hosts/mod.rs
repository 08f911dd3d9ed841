//! The hosts that are built in.

mod builtins;
mod cargo;
mod kubectl;

use plugin_host::Host;

plugin_registry::builtin!(
    cargo::Cargo as Host,
    kubectl::Kubectl as Host,
    plugin_kubebuilder::Kubebuilder as Host
);
