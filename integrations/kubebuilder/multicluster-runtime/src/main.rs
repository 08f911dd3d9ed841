//! The program that Kubebuilder runs.

fn main() -> std::process::ExitCode {
    plugin_kubebuilder::serve(&multicluster_runtime::MulticlusterRuntime)
}
