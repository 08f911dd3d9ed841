/// The name by which Kubebuilder knows this plugin.
pub(crate) const KEY: &str = "multicluster-runtime/v1-alpha";
