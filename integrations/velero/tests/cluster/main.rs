//! `plugctl --host velero` against a real API server. `KUBE_DIR` is the folder of `.ci/apiserver up`. A
//! responder stands in for the Velero server, and a small TLS server for the kubelet.
#![cfg(unix)]

mod add;
mod conflicts;
mod get;
mod kubeconfig;
mod remove;
mod stand_ins;
mod world;
