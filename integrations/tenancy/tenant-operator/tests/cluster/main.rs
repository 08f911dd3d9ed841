//! The manager and the example against real API servers, with only the example's RBAC. Each test has
//! a server of its own, since a manager takes every tenant that it finds.
//!
//! `docs/guides/tenancy.md` lists the flaws of GKE's framework. A comment names each where it is tested.

mod contract;
mod deploy;
mod example;
mod harness;
mod health;
mod isolation;
mod lifecycle;
#[allow(dead_code, reason = "the tests start it themselves, and not by its `main`")]
#[path = "../../examples/moved.rs"]
mod moved;
mod relay;
mod replicas;
mod shards;

use e2e::eventually;
use e2e::tenancy::{Cluster, TENANTS};
use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_tenant-operator");
const FINALIZER: &str = "tenancy.gke.io/tenant-operator-cleanup";
const PROJECT: &str = "tenancy.example.com/project-id";

/// What the tests do and ask as the admin.
trait Admin {
    fn tenant(&self, name: &str) -> Value;
    fn patch_tenant(&self, name: &str, patch: Value);
    fn delete_tenant(&self, name: &str);
    fn node(&self, name: &str) -> Value;
    fn label_node(&self, name: &str, labels: Value);

    /// Waits for the condition to have this reason, and returns its message.
    #[track_caller]
    fn awaits_reason(&self, name: &str, reason: &str) -> String {
        let mut message = String::new();
        eventually(&format!("{name} is {reason}"), || {
            let tenant = self.tenant(name);
            let condition = &tenant["status"]["conditions"][0];
            message = condition["message"].as_str().unwrap_or_default().into();
            condition["reason"] == reason
                && condition["observedGeneration"] == tenant["metadata"]["generation"]
        });
        message
    }

    /// Waits for both of the example's controllers to have served a Node, and returns its podCIDR.
    #[track_caller]
    fn awaits_node(&self, name: &str) -> String {
        eventually(&format!("{name} is served"), || {
            let node = self.node(name);
            node["spec"]["podCIDR"].is_string() && node["metadata"]["labels"][PROJECT].is_string()
        });
        self.node(name)["spec"]["podCIDR"].as_str().unwrap().into()
    }

    #[track_caller]
    fn awaits_removal(&self, name: &str) {
        eventually(&format!("{name} is gone"), || self.tenant(name).is_null());
    }

    /// Removes a tenant without its ever being seen as terminating with the finalizer.
    fn force_delete(&self, name: &str) {
        self.patch_tenant(name, json!({"metadata": {"finalizers": ["example.com/hold"]}}));
        self.delete_tenant(name);
        self.patch_tenant(name, json!({"metadata": {"finalizers": null}}));
    }
}

impl Admin for Cluster {
    fn tenant(&self, name: &str) -> Value {
        self.get(&format!("{TENANTS}/{name}"))
    }

    fn patch_tenant(&self, name: &str, patch: Value) {
        self.must("PATCH", &format!("{TENANTS}/{name}"), patch);
    }

    fn delete_tenant(&self, name: &str) {
        self.must("DELETE", &format!("{TENANTS}/{name}"), Value::Null);
    }

    fn node(&self, name: &str) -> Value {
        self.get(&format!("/api/v1/nodes/{name}"))
    }

    fn label_node(&self, name: &str, labels: Value) {
        self.must(
            "PATCH",
            &format!("/api/v1/nodes/{name}"),
            json!({"metadata": {"labels": labels}}),
        );
    }
}
