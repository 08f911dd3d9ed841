//! What the manager says of itself when it can't work, and what it finishes for another.

use e2e::eventually;
use e2e::tenancy::{CONTROLLERS_BINDING, Cluster};
use serde_json::json;

use crate::{Admin, PROGRAM, PROJECT};

const RECORDS: &str = "/api/v1/namespaces/tenant-operator/configmaps";

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn refused_writes_and_a_missing_crd_show() {
    let cluster = Cluster::as_shipped(PROGRAM);
    cluster.add_tenant("a", "10.4.0.0/16");
    let leader = cluster.operator("--impersonate --leader-elect");
    cluster.awaits_reason("a", "Running");
    let standby = cluster.operator("--impersonate --leader-elect");

    let mut binding = cluster.get(CONTROLLERS_BINDING);
    cluster.must("DELETE", CONTROLLERS_BINDING, json!(null));
    let can_patch = "auth can-i patch nodes --as tenant-operator:tenant";
    eventually("the right is gone", || {
        !cluster.kubectl(can_patch).output().unwrap().status.success()
    });
    cluster.add_node("a1", Some("a"));
    assert!(
        cluster
            .awaits_reason("a", "RequestsFailed")
            .contains("can't patch nodes: nodes \"a1\" is forbidden")
    );
    let (status, why) = leader.endpoint("/readyz");
    assert!(status == 503 && why.contains("can't patch nodes"), "{why}");
    assert_eq!(leader.metric(&["tenancy_tenant_ready"]), 0.0);
    for name in [
        "tenancy_request_errors_total",
        "tenancy_reconcile_errors_total",
        "tenancy_reconcile_seconds_count",
    ] {
        assert!(leader.metric(&[name]) >= 3.0, "{name}");
    }
    let events = "/api/v1/events?fieldSelector=reason=RequestsFailed,type=Warning";
    eventually("there is an Event", || cluster.get(events)["items"][0].is_object());

    binding["metadata"] = json!({"name": binding["metadata"]["name"]});
    cluster.must("POST", CONTROLLERS_BINDING.rsplit_once('/').unwrap().0, binding);
    cluster.awaits_node("a1");
    cluster.awaits_reason("a", "Running");
    eventually("both are ready", || {
        [&leader, &standby].iter().all(|it| it.endpoint("/readyz").0 == 200)
    });

    let crd =
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/providerconfigs.cloud.gke.io";
    cluster.must("DELETE", crd, json!(null));
    for replica in [&standby, &leader] {
        replica.awaits("install the CRD");
        eventually("it is not ready", || replica.endpoint("/readyz").0 == 503);
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn a_forced_deletion_is_cleaned_up_after_a_restart_and_after_a_takeover() {
    let cluster = Cluster::as_shipped(PROGRAM);
    let replica = || cluster.operator("--impersonate --leader-elect --lease-duration 4");
    let is_clean = |name: &str| cluster.node(name)["metadata"]["labels"][PROJECT].is_null();
    let leader = replica();
    for name in ["restart", "takeover"] {
        cluster.add_tenant(name, "10.4.0.0/16");
        cluster.add_node(name, Some(name));
        cluster.awaits_node(name);
    }
    drop(leader);
    cluster.force_delete("restart");
    let leader = replica();
    eventually("the restarted manager cleans up", || is_clean("restart"));

    let _standby = replica();
    leader.signal("STOP");
    cluster.force_delete("takeover");
    eventually("the standby cleans up", || is_clean("takeover"));
    eventually("the records are gone", || cluster.get(RECORDS)["items"] == json!([]));
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn the_rights_of_release_0_1_are_still_enough() {
    let cluster = Cluster::up(PROGRAM);
    let binding = "/apis/rbac.authorization.k8s.io/v1/namespaces/tenant-operator/rolebindings/tenant-operator-records";
    cluster.must("DELETE", binding, json!(null));
    cluster.add_tenant("a", "10.4.0.0/16");
    cluster.add_node("a1", Some("a"));
    let operator = cluster.operator("");
    cluster.awaits_node("a1");
    cluster.delete_tenant("a");
    cluster.awaits_removal("a");
    assert_eq!(operator.lines("keeping no records").len(), 1);
}
