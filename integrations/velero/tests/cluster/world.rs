//! One Velero installation, in a namespace of its own.

use std::process::Command;

use e2e::{Ran, Run, Sandbox, binary};
use serde_json::{Value, json};

use crate::stand_ins::{self, LOGS, STATUSES, kube_dir, must};

pub const AWS: (&str, &str) = ("aws", "velero/velero-plugin-for-aws:v1.12.0");
pub const CSI: (&str, &str) = ("csi", "velero/velero-plugin-for-csi:v0.7.0");

/// Where a Deployment keeps its init containers.
pub const INIT: &str = "/spec/template/spec/initContainers";

pub struct World {
    pub namespace: String,
    pub sandbox: Sandbox,
}

pub fn plugin_container((name, image): (&str, &str)) -> Value {
    json!({"name": name, "image": image, "volumeMounts": [{"name": "plugins", "mountPath": "/target"}]})
}

/// Reads rows of `NAME KIND COMMAND`.
fn rows(plugins: &str) -> impl Iterator<Item = [&str; 3]> {
    plugins.split(';').map(|row| row.split_whitespace().collect::<Vec<_>>().try_into().unwrap())
}

/// What a server with these plugins logs as it starts.
pub fn log_of(plugins: &str) -> String {
    let line = |[name, kind, command]: [&str; 3]| {
        format!(
            "time=\"2026-01-02T03:04:05Z\" level=info msg=\"registering plugin\" command={command} kind={kind} name={name}\n"
        )
    };
    rows(plugins).map(line).collect()
}

impl World {
    /// A namespace with nothing in it.
    pub fn empty() -> Self {
        stand_ins::start();
        let namespace =
            must("POST", "/api/v1/namespaces", json!({"metadata": {"generateName": "velero-"}}));
        let sandbox = Sandbox::new();
        sandbox.link(env!("CARGO_BIN_EXE_plugctl-velero"), "bin/plugctl-velero");
        Self { namespace: namespace["metadata"]["name"].as_str().unwrap().into(), sandbox }
    }

    /// A Deployment with these plugin containers, whose server is down.
    pub fn new(containers: &[(&str, &str)]) -> Self {
        let world = Self::empty();
        world.deploy(
            "velero",
            "velero",
            containers.iter().copied().map(plugin_container).collect(),
        );
        world
    }

    pub fn path(&self, group: &str, rest: &str) -> String {
        format!(
            "/{}/v1/namespaces/{}/{rest}",
            if group.is_empty() { "api".into() } else { format!("apis/{group}") },
            self.namespace
        )
    }

    pub fn deploy(&self, name: &str, container: &str, init_containers: Vec<Value>) {
        let server = json!({
            "name": container, "image": "velero/velero:v1.16.0", "command": ["/velero"], "args": ["server"],
            "volumeMounts": [{"name": "plugins", "mountPath": "/plugins"}],
            "resources": {"limits": {"memory": "512Mi"}}, "securityContext": {"runAsNonRoot": true},
        });
        let pod = json!({"containers": [server], "initContainers": init_containers, "volumes": [{"name": "plugins", "emptyDir": {}}]});
        let spec = json!({"selector": {"matchLabels": {"name": name}}, "template": {"metadata": {"labels": {"name": name}}, "spec": pod}});
        must(
            "POST",
            &self.path("apps", "deployments"),
            json!({"metadata": {"name": name, "labels": {"component": "velero"}}, "spec": spec}),
        );
    }

    pub fn patch(&self, patch: Value) {
        must("PATCH", &self.path("apps", "deployments/velero"), patch);
    }

    pub fn deployment(&self) -> Value {
        must("GET", &self.path("apps", "deployments/velero"), Value::Null)
    }

    /// A field of each init container.
    pub fn containers(&self, field: &str) -> Vec<String> {
        let containers = self.deployment()["spec"]["template"]["spec"]["initContainers"].take();
        containers
            .as_array()
            .into_iter()
            .flatten()
            .map(|container| container[field].as_str().unwrap().into())
            .collect()
    }

    pub fn answer_with(&self, version: &str, plugins: Value) {
        STATUSES.lock().unwrap().insert(
            self.namespace.clone(),
            json!({"phase": "Processed", "serverVersion": version, "plugins": plugins}),
        );
    }

    /// Answers as a real server does: with names and kinds alone, each twice.
    pub fn answer(&self, version: &str, plugins: &str) {
        self.answer_with(
            version,
            rows(plugins)
                .chain(rows(plugins))
                .map(|[name, kind, _]| json!({"name": name, "kind": kind}))
                .collect(),
        );
    }

    /// A pod of the Deployment, with its log and its last run's.
    pub fn pod(
        &self,
        name: &str,
        is_ready: bool,
        current: Option<String>,
        previous: Option<String>,
    ) {
        let spec = json!({"nodeName": stand_ins::start(), "containers": [{"name": "velero", "image": "velero"}]});
        must(
            "POST",
            &self.path("", "pods"),
            json!({"metadata": {"name": name, "labels": {"name": "velero"}}, "spec": spec}),
        );
        let container = json!({"name": "velero", "image": "velero", "imageID": "", "ready": is_ready, "restartCount": u8::from(previous.is_some())});
        let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
        must(
            "PATCH",
            &self.path("", &format!("pods/{name}/status")),
            json!({"status": {"conditions": [ready], "containerStatuses": [container]}}),
        );
        let logs = [("", current), ("/previous", previous)]
            .into_iter()
            .filter_map(|(run, log)| Some((format!("{}/{name}{run}", self.namespace), log?)));
        LOGS.lock().unwrap().extend(logs);
    }

    pub fn create(&self, kind: &str, name: &str, field: &str, value: Value) {
        let object = json!({"apiVersion": "velero.io/v1", "kind": kind, "metadata": {"name": name}, field: value});
        must("POST", &self.path("velero.io", &format!("{}s", kind.to_lowercase())), object);
    }

    /// Lets the user `limited` do this.
    pub fn grant(&self, verb: &str, group: &str, resource: &str) {
        let (rbac, name) = ("rbac.authorization.k8s.io", format!("{verb}-{resource}"));
        must(
            "POST",
            &self.path(rbac, "roles"),
            json!({"metadata": {"name": name}, "rules": [{"apiGroups": [group], "resources": [resource], "verbs": [verb]}]}),
        );
        let binding = json!({"metadata": {"name": name}, "roleRef": {"apiGroup": rbac, "kind": "Role", "name": name}, "subjects": [{"kind": "User", "name": "limited"}]});
        must("POST", &self.path(rbac, "rolebindings"), binding);
        let attributes = json!({"namespace": self.namespace, "verb": verb, "group": group, "resource": resource});
        let review = json!({"spec": {"user": "limited", "resourceAttributes": attributes}});
        e2e::eventually("the right holds", || {
            must("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review.clone())["status"]
                ["allowed"]
                == true
        });
    }

    /// `plugctl --host velero`, with no namespace given.
    pub fn command(&self, line: &str) -> Command {
        let mut plugctl = self.sandbox.command(binary("plugctl"));
        plugctl
            .env("KUBECONFIG", kube_dir().join("kubeconfig"))
            .args(["--host", "velero"])
            .args(line.split_whitespace());
        plugctl
    }

    pub fn run(&self, line: &str) -> Ran {
        self.command(&format!("-n {} {line}", self.namespace)).run()
    }

    pub fn run_limited(&self, line: &str) -> Ran {
        self.run(&format!(
            "{line} --kubeconfig {}",
            kube_dir().join("kubeconfig-limited").display()
        ))
    }
}
