//! `tenant-operator` as its users run it.

use std::collections::BTreeSet;
use std::process::Command;

use e2e::tenancy::{CONTROLLERS_BINDING, Cluster, LABEL};
use e2e::{Run, eventually, root};
use serde_json::json;

use crate::relay::Relay;
use crate::{Admin, FINALIZER, PROGRAM, PROJECT};

#[test]
fn it_prints_its_crd_and_names_what_is_wrong() {
    let operator = |line: &str| {
        Command::new(PROGRAM).env_clear().env("KUBECONFIG", "/absent").args(line.split(' ')).run()
    };
    operator("crd").ok().prints("name: providerconfigs.cloud.gke.io").prints("scope: Cluster");
    operator("run").exits(1).says("can't use the kubeconfig").says("/absent");
    operator("run --leader-elect --lease-duration 0").exits(1).says("whole seconds, from 2");
    operator("run --node-mask 33").exits(2);
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn it_serves_each_tenants_nodes_through_restarts_of_itself_and_the_api_server() {
    let cluster = Cluster::up(PROGRAM);
    let relay = Relay::to(cluster.port());
    relay.cut();
    let mut operator = cluster.operator_at(relay.port, "--impersonate");
    assert_eq!([operator.endpoint("/healthz").0, operator.endpoint("/readyz").0], [200, 503]);
    relay.mend();
    eventually("it is ready", || operator.endpoint("/readyz").0 == 200);

    let sample = root().join("integrations/tenancy/tenant-operator/sample.yaml");
    cluster.kubectl(&format!("apply -f '{}'", sample.display())).run().ok();
    cluster.kubectl("wait providerconfig/blue --for condition=Ready").run().ok();
    assert_eq!(cluster.awaits_node("blue-1"), "10.4.0.0/24");
    operator.awaits("tenant{tenant=\"blue\"}:controller{controller=\"example.com/pod-cidr\"}");

    // Five Nodes, and room for four.
    cluster.add_node("free", None);
    let nodes = ["r0", "r1", "r2", "r3", "r4"];
    nodes.iter().for_each(|name| cluster.add_node(name, Some("red")));
    cluster.add_tenant("red", "10.8.0.0/22");
    operator.awaits("NoFreeBlock");
    let ranges = json!([{"name": "old", "cidr": "10.8.0.0/22"}, {"name": "new", "cidr": "10.9.0.0/23", "ipv6CIDR": "fd00::/56"}]);
    let spec = json!({"projectID": "second-project", "networkConfig": {"subnetInfo": {"podRanges": ranges}}});
    cluster.patch_tenant("red", json!({"spec": spec}));
    assert_eq!(
        nodes.iter().map(|name| cluster.awaits_node(name)).collect::<BTreeSet<_>>().len(),
        5
    );
    // Which block it gets depends on how many writes the restart overtook.
    let both = cluster.node("r4")["spec"]["podCIDRs"].take();
    assert!(
        both[1].as_str().is_some_and(|it| it.starts_with("fd00:") && it.ends_with("::/64")),
        "{both}"
    );
    let project = |node: &str| cluster.node(node)["metadata"]["labels"][PROJECT].clone();
    eventually("the labels follow the spec", || {
        nodes.iter().all(|node| project(node) == "second-project")
    });
    cluster.label_node("r0", json!({LABEL: "blue"}));
    eventually("the labels follow the tenant", || project("r0") == "blue-project");
    assert!(project("free").is_null() && cluster.node("free")["spec"]["podCIDR"].is_null());
    cluster.add_tenant("odd", "10.0.0.0/33");
    assert!(cluster.awaits_reason("odd", "ControllerFailed").contains("10.0.0.0/33"));
    cluster.awaits_reason("red", "Running");
    assert_eq!(
        [operator.metric(&["tenancy_tenant_ready"]), operator.metric(&["tenancy_watches"])],
        [2.0, 2.0]
    );

    cluster.restart();
    cluster.add_node("blue-2", Some("blue"));
    assert_eq!(cluster.awaits_node("blue-2"), "10.4.1.0/24");
    assert_eq!(
        operator
            .lines("tenant=\"blue\"")
            .iter()
            .filter(|(_, line)| line.ends_with("starting"))
            .count(),
        2
    );

    // SIGTERM stops the controllers, and leaves their work.
    operator.terminate();
    operator.awaits("pod-cidr\"}: plugin_tenancy::manager::leader: stopped");
    assert_eq!(cluster.tenant("red")["metadata"]["finalizers"], json!([FINALIZER]));
    assert!(operator.lines("cleaning up").is_empty());

    // A kill in mid-deletion: the clean-up has begun, and can't end for lack of a right.
    let subjects =
        |subjects| cluster.must("PATCH", CONTROLLERS_BINDING, json!({"subjects": subjects}));
    subjects(json!([]));
    let operator = cluster.operator("");
    cluster.delete_tenant("red");
    assert!(cluster.awaits_reason("red", "CleanupFailed").contains("forbidden"));
    drop(operator);
    subjects(
        json!([{"kind": "ServiceAccount", "name": "tenant-operator", "namespace": "tenant-operator"}]),
    );
    let operator = cluster.operator("");
    cluster.awaits_removal("red");
    assert!(
        nodes[1..].iter().all(|node| project(node).is_null()) && project("r0") == "blue-project"
    );
    eventually("its gauge is gone", || !operator.endpoint("/metrics").1.contains("\"red\""));
}
