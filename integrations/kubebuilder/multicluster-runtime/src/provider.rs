//! Where member clusters come from.

use plugin_core::{Error, Result};

use crate::library::LIBRARY;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Provider {
    pub(crate) name: &'static str,
    /// Its part of `cmd/main.go`. `${scope}` limits an RBAC marker, and any other `${name}` is a package.
    pub(crate) template: &'static str,
    /// Whether it is a Go module of its own, apart from the library's.
    pub(crate) is_module: bool,
    /// How a cluster joins.
    pub(crate) joining: &'static str,
    /// What its users should know.
    pub(crate) caveats: &'static [&'static str],
}

pub(crate) static PROVIDERS: [Provider; 4] = [
    Provider {
        name: "kubeconfig",
        template: include_str!("../templates/kubeconfig.go.in"),
        is_module: false,
        joining: "each Secret in the operator's namespace that has the label \
                  sigs.k8s.io/multicluster-runtime-kubeconfig=true and the key kubeconfig",
        caveats: &[],
    },
    Provider {
        name: "namespace",
        template: include_str!("../templates/namespace.go.in"),
        is_module: false,
        joining: "each namespace of the operator's own cluster",
        caveats: &[],
    },
    Provider {
        name: "cluster-api",
        template: include_str!("../templates/cluster-api.go.in"),
        is_module: true,
        joining: "each Cluster API Cluster whose control plane is up",
        caveats: &[
            "The cluster-api provider is untested: this plugin's tests do not build or run it.",
            "It needs Cluster API 1.11 or later, which serves Cluster at v1beta2.",
            "A member whose labels stop matching --cluster-selector is still reconciled until the operator restarts.",
            "Its own controller has the name `cluster`. One of yours may have that name too, and then shares its metrics.",
        ],
    },
    Provider {
        name: "file",
        template: include_str!("../templates/file.go.in"),
        is_module: true,
        joining: "each context in the operator's --kubeconfig-files and --kubeconfig-dirs",
        caveats: &[
            "The file provider is untested: this plugin's tests do not build or run it.",
            "In multicluster-runtime v0.24.1 it loses a member whose credentials change. Restart the operator after such a change.",
        ],
    },
];

pub(crate) static DEFAULT: &Provider = &PROVIDERS[0];

pub(crate) fn names() -> String {
    PROVIDERS.each_ref().map(|provider| provider.name).join(", ")
}

impl Provider {
    pub(crate) fn named(name: &str) -> Result<&'static Self> {
        let unknown =
            || Error::new(format!("`{name}` is not a provider; choose one of {}", names()));
        PROVIDERS.iter().find(|provider| provider.name == name).ok_or_else(unknown)
    }

    pub(crate) fn path(&self) -> String {
        format!("{LIBRARY}/providers/{}", self.name)
    }

    /// It has no clusters of its own: it presents the manager's cluster as many.
    pub(crate) fn is_namespace(&self) -> bool {
        self.name == "namespace"
    }

    /// The flags that it gives the operator.
    pub(crate) fn flags(&self) -> impl Iterator<Item = &str> {
        self.template.split("${flag}.String(\"").skip(1).filter_map(|rest| rest.split('"').next())
    }
}
