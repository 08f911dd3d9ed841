//! The manifests, on an empty cluster.

use std::process::{Child, Command, Stdio};

use e2e::tenancy::Cluster;
use e2e::{Run, eventually};
use serde_json::json;

use crate::{Admin, PROGRAM};

#[test]
fn the_shipped_crd_is_the_one_that_the_type_gives() {
    let printed = Command::new(PROGRAM).arg("crd").run().ok().stdout;
    assert!(
        printed == include_str!("../../deploy/crd.yaml"),
        "run `cargo run -- crd > deploy/crd.yaml`"
    );
}

struct ControllerManager(Child);

impl Drop for ControllerManager {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kube-controller-manager"]
fn one_apply_gives_restricted_pods_and_an_account_that_the_policy_holds() {
    let cluster = Cluster::as_shipped(PROGRAM);
    let mut command = Command::new("kube-controller-manager");
    command
        .args(["--secure-port=0", "--leader-elect=false", "--kubeconfig"])
        .arg(cluster.file("kubeconfig"));
    command.arg("--controllers=namespace,garbagecollector,deployment,replicaset,serviceaccount");
    let _controllers = ControllerManager(command.stderr(Stdio::null()).spawn().unwrap());

    // Pod security admission has let them in. No kubelet runs them, so the test does that.
    let pods = || {
        cluster.get("/api/v1/namespaces/tenant-operator/pods?labelSelector=app=tenant-operator")["items"].take()
    };
    eventually("there are two Pods", || pods().as_array().unwrap().len() == 2);
    let container = pods()[0]["spec"]["containers"][0].take();
    let service =
        cluster.get("/api/v1/namespaces/tenant-operator/services/tenant-operator-metrics");
    assert_eq!(service["spec"]["selector"], json!({"app": "tenant-operator"}));
    assert_eq!(service["spec"]["ports"][0]["targetPort"], container["ports"][0]["name"]);
    assert!(container["resources"]["requests"]["memory"].is_string());
    let arguments = container["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    let flags: Vec<_> = arguments.skip(1).filter(|it| !it.starts_with("--listen")).collect();
    let operator = cluster.operator(&flags.join(" "));
    for probe in ["livenessProbe", "readinessProbe"] {
        eventually(probe, || {
            operator.endpoint(container[probe]["httpGet"]["path"].as_str().unwrap()).0 == 200
        });
    }
    cluster.add_tenant("a", "10.4.0.0/16");
    cluster.add_node("a1", Some("a"));
    cluster.awaits_node("a1");

    let as_itself = |line: &str| {
        let mut kubectl = cluster.kubectl(&format!("{line} --dry-run=server"));
        kubectl.env("KUBECONFIG", cluster.kubeconfig(cluster.port())).run()
    };
    as_itself("label node a1 x=y").exits(1).says("orbidden");
    as_itself("delete node a1").exits(1).says("orbidden");
    let as_no_tenant = || as_itself("label node a1 x=y --as tenant-operator:tenant");
    eventually("the policy is in force", || {
        as_no_tenant().stderr.contains("must have the tenant's label")
    });
    // kubectl reads an object before it patches it.
    let role = "create clusterrole get --verb get --resource providerconfigs";
    let binding = "create clusterrolebinding get --clusterrole get --serviceaccount tenant-operator:tenant-operator";
    cluster.kubectl(&format!("{role}; kubectl {binding}")).run().ok();
    for patch in
        [json!({"spec": {"projectNumber": 8}}), json!({"metadata": {"labels": {"shard": "b"}}})]
    {
        let line = format!("patch providerconfig a --type merge --patch '{patch}'");
        eventually("the patch is refused", || {
            as_itself(&line).stderr.contains("may not change a tenant's")
        });
    }

    cluster.delete_tenant("a");
    cluster.awaits_removal("a");
    assert!(operator.lines("WARN").is_empty());
}
