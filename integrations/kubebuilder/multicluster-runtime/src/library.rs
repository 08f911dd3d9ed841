//! The Go modules and packages that generated code uses.

/// The version of `sigs.k8s.io/multicluster-runtime` that projects get. Its API moves between tags.
pub const LIBRARY_VERSION: &str = "v0.24.1";
/// The Go that this version needs.
pub(crate) const GO_VERSION: &str = "1.26.3";
/// The controller-runtime that this version is made for. Only its `namespace` provider fails to compile
/// with the next.
pub(crate) const RUNTIME_VERSION: &str = "v0.24.1";

pub(crate) const LIBRARY: &str = "sigs.k8s.io/multicluster-runtime";
pub(crate) const RUNTIME: &str = "sigs.k8s.io/controller-runtime";
/// The folder of the package that the plugin adds to a project.
pub(crate) const OWN_PACKAGE: &str = "internal/multicluster";

/// The path of a package, by the name that generated code prefers for it. `module` is the project's.
pub(crate) fn path(name: &str, module: &str) -> String {
    match name {
        "ctrl" => RUNTIME.into(),
        "builder" | "cache" | "client" | "controller" | "manager" | "reconcile" => {
            format!("{RUNTIME}/pkg/{name}")
        }
        "mcbuilder" | "mccontroller" | "mcmanager" | "mcreconcile" => {
            format!("{LIBRARY}/pkg/{}", &name[2..])
        }
        "capiprovider" => format!("{LIBRARY}/providers/cluster-api"),
        "capiv1beta2" => "sigs.k8s.io/cluster-api/api/core/v1beta2".into(),
        "clientcmd" => "k8s.io/client-go/tools/clientcmd".into(),
        "labels" => "k8s.io/apimachinery/pkg/labels".into(),
        "multicluster" => format!("{module}/{OWN_PACKAGE}"),
        _ => match name.strip_suffix("provider") {
            Some(provider) => format!("{LIBRARY}/providers/{provider}"),
            None => name.into(),
        },
    }
}
