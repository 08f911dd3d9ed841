//! Where a Velero installation is kept: in a cluster, or in a file.

use std::sync::Arc;

use plugin_core::{Problem, Result};
use plugin_host::{Listing, Plan};
use plugin_install::Platform;
use serde_json::Value;

use crate::cluster::{ABSENT, Cluster, Resource, text};
use crate::deployment::Deployment;
use crate::file::File;
use crate::listing;

pub(crate) enum Installation {
    Cluster(Arc<Cluster>),
    File(Box<File>),
}

impl Installation {
    pub(crate) fn deployment(&self) -> Result<Deployment> {
        match self {
            Self::Cluster(cluster) => Deployment::find(cluster),
            Self::File(file) => Ok(file.deployment.clone()),
        }
    }

    pub(crate) fn listing(&self) -> Result<Listing> {
        match self {
            Self::File(file) => Ok(listing::without_server(&file.deployment)),
            Self::Cluster(cluster) => {
                let mut listing = listing::list(cluster)?;
                let remedy = "check --kubeconfig and --kubecontext";
                listing
                    .problems
                    .extend(cluster.warnings.iter().map(|it| Problem::warning(it, remedy)));
                Ok(listing)
            }
        }
    }

    /// The storage or snapshot locations. A list that fails is a warning in `plan`.
    pub(crate) fn locations(&self, kind: &'static str, plan: &mut Plan) -> Vec<Value> {
        match self {
            Self::Cluster(cluster) => objects(cluster, kind, plan),
            Self::File(file) => {
                file.objects.iter().filter(|it| it["kind"] == kind).cloned().collect()
            }
        }
    }

    /// The platform of the server's images. A file that does not say is taken to be for amd64.
    pub(crate) fn platform(&self, deployment: &Deployment) -> Result<Platform> {
        let of_nodes = || {
            let Self::Cluster(cluster) = self else { return None };
            let nodes = cluster.list(Resource("", "Node"), "").unwrap_or_default();
            let linux = nodes
                .iter()
                .filter(|node| text(node, "/status/nodeInfo/operatingSystem") != "windows");
            let said = |node: &Value| {
                node["metadata"]["labels"]["kubernetes.io/arch"]
                    .as_str()
                    .or(node["status"]["nodeInfo"]["architecture"].as_str())
                    .map(String::from)
            };
            let found = linux.filter_map(said).filter(|it| !it.is_empty()).min();
            if found.is_none() {
                eprintln!(
                    "warning: no node's architecture can be read, so the images for linux/amd64 are used"
                );
            }
            found
        };
        let architecture = deployment.architecture().map(String::from).or_else(of_nodes);
        format!("linux/{}", architecture.as_deref().unwrap_or("amd64")).parse()
    }
}

/// Velero's own command needs no right to these, so a list that fails is a warning.
pub(crate) fn objects(cluster: &Cluster, kind: &'static str, plan: &mut Plan) -> Vec<Value> {
    cluster.list(Resource("velero.io", kind), "").unwrap_or_else(|error| {
        // Without the resource there are no such objects.
        plan.warnings.extend(
            (error.code() != Some(ABSENT)).then(|| format!("{kind}s were not checked: {error}")),
        );
        Vec::new()
    })
}
