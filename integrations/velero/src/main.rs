//! The Velero host of `plugctl`, as an executable plugin, so that `plugctl` carries no Kubernetes client.
//! See `docs/guides/velero.md`.

mod builtins;
mod cluster;
mod deployment;
mod file;
mod guards;
mod host;
mod images;
mod installation;
mod listing;
mod log;
mod naming;
mod settings;
mod yaml;

plugin_core::export_executable!(host::Velero as plugin_host::Host);
