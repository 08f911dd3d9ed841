//! A scaffolded operator, running against a hub and two members.

use std::process::{Child, Command};

use e2e::{ApiServer, Run, eventually, signal};
use serde_json::json;

use crate::workshop::{Workshop, providers};
use crate::{CONTROLLER, KEY, MAIN, USERS_CONTROLLER};

/// An API server, in which the user `limited` has the operator's role.
struct Cluster(ApiServer);

impl Cluster {
    fn up() -> Self {
        Self(ApiServer::up())
    }

    fn kubectl(&self, line: &str) -> Command {
        self.0.kubectl(line)
    }

    fn apply(&self, object: serde_json::Value) {
        eventually("its kind is served", || {
            self.kubectl(&format!("apply -f - <<'E'\n{object}\nE")).run().code == Some(0)
        });
    }

    fn install(&self, workshop: &Workshop) {
        let line = "apply -f config/crd/bases -f config/rbac/role.yaml";
        self.kubectl(line).current_dir(workshop.0.path("myop")).run().ok();
        self.kubectl(
            "create clusterrolebinding operator --clusterrole manager-role --user limited || true",
        )
        .run()
        .ok();
    }

    fn limited(&self) -> String {
        self.0.file("kubeconfig-limited").display().to_string()
    }

    fn launch(&self, namespace: &str, name: &str) {
        self.apply(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
        );
        self.apply(json!({"apiVersion": "ship.example.com/v1", "kind": "Frigate", "metadata": {"name": name, "namespace": namespace}, "spec": {}}));
    }

    /// What the operator has written of the Frigates in a namespace.
    fn books(&self, namespace: &str) -> String {
        let line = format!(
            "get configmaps -n {namespace} -o jsonpath='{{range .items[*]}}{{.metadata.name}} {{.data.place}};{{end}}'"
        );
        self.kubectl(&line).run().ok().stdout
    }
}

struct Operator(Child);

impl Drop for Operator {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Makes the members known to a provider, and returns the operator's flags.
fn join(provider: &str, hub: &Cluster, members: &[Cluster]) -> String {
    if provider == "cluster-api" {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        hub.apply(json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": "clusters.cluster.x-k8s.io", "annotations": {"api-approved.kubernetes.io": "unapproved, a test"}},
            "spec": {
                "group": "cluster.x-k8s.io", "scope": "Namespaced", "names": {"kind": "Cluster", "plural": "clusters"},
                "versions": [{"name": "v1beta2", "served": true, "storage": true, "schema": schema}],
            },
        }));
    }
    for (at, member) in members.iter().enumerate() {
        let config = std::fs::read_to_string(member.limited()).unwrap();
        let secret = |name: String, labels, key: &str| {
            hub.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "labels": labels}, "stringData": {key: config}}));
        };
        if provider == "kubeconfig" {
            secret(
                format!("member-{at}"),
                json!({"sigs.k8s.io/multicluster-runtime-kubeconfig": "true"}),
                "kubeconfig",
            );
        } else if provider == "cluster-api" {
            secret(format!("member-{at}-kubeconfig"), json!({}), "value");
            let status = json!({"initialization": {"controlPlaneInitialized": true}});
            hub.apply(json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "metadata": {"name": format!("member-{at}")}, "status": status}));
        }
    }
    match provider {
        "file" => format!("--kubeconfig-files {},{}", members[0].limited(), members[1].limited()),
        _ => String::new(),
    }
}

#[test]
#[ignore = "needs Go, Kubebuilder, etcd and kube-apiserver"]
fn each_provider_gives_an_operator_that_builds_and_reconciles_each_member() {
    let (hub, members) = (Cluster::up(), [Cluster::up(), Cluster::up()]);
    for provider in providers() {
        let workshop = Workshop::scaffolded(&provider);
        workshop.check();
        // The same operator, with a controller that does something.
        workshop.0.write(format!("myop/{CONTROLLER}"), USERS_CONTROLLER);
        workshop.change(MAIN, "ctrl.Options{\n", "ctrl.Options{\nController: config.Controller{MaxConcurrentReconciles: 8, ReconciliationTimeout: 6e10},\n");
        workshop.change(
            MAIN,
            "import (\n",
            "import (\n\"sigs.k8s.io/controller-runtime/pkg/config\"\n\n",
        );
        workshop.sh(&format!(
            "gofmt -w cmd; kubebuilder edit --plugins {KEY}; go mod tidy; make manifests"
        ));
        workshop.check();
        [&hub].into_iter().chain(&members).for_each(|cluster| cluster.install(&workshop));

        let line = format!(
            "exec ../manager --health-probe-bind-address 0 {} 2>../log",
            join(&provider, &hub, &members)
        );
        let mut operator = workshop.command(&line);
        let mut operator = Operator(
            operator
                .env("KUBECONFIG", hub.limited())
                .env("ENABLE_WEBHOOKS", "false")
                .spawn()
                .unwrap(),
        );
        let places = match &*provider {
            "namespace" => [(&hub, "north".to_owned()), (&hub, "south".into())],
            _ => [(&members[0], provider.clone()), (&members[1], provider.clone())],
        };
        let awaits = |at: usize, books: &str| {
            let (cluster, namespace) = &places[at];
            let log = workshop.0.path("log");
            eventually(&format!("{provider}: {books} (see {})", log.display()), || {
                cluster.books(namespace) == books
            });
        };
        for (at, (cluster, namespace)) in places.iter().enumerate() {
            cluster.launch(namespace, &format!("ship-{at}"));
            awaits(at, &format!("ship-{at} at sea;"));
        }
        // A watch's own function reads from the cluster of its event.
        places[1]
            .0
            .kubectl(&format!("create serviceaccount harbour -n {}", places[1].1))
            .run()
            .ok();
        awaits(1, "ship-1 in harbour;");
        awaits(0, "ship-0 at sea;");
        assert_eq!(hub.books(&provider) + &hub.books("default"), "");

        signal("TERM", operator.0.id());
        assert!(operator.0.wait().unwrap().success(), "{}", workshop.0.read("log"));
        // A controller's own option beats the manager's.
        let log = workshop.0.read("log");
        for workers in [r#""Sloop", "worker count": 8"#, r#""Frigate", "worker count": 2"#] {
            assert!(log.contains(workers), "{log}");
        }
        assert!(!workshop.0.read("log").contains("forbidden"), "{}", workshop.0.read("log"));
    }
}
