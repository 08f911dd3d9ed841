//! Flaw 15: several replicas, of which one leads.

use std::time::Duration;

use e2e::eventually;
use e2e::tenancy::{Cluster, Operator};
use plugin_tenancy::k8s_openapi::api::core::v1::Node;
use plugin_tenancy::k8s_openapi::jiff::Timestamp;
use plugin_tenancy::{Manager, code};
use serde_json::json;

use crate::harness::Harness;
use crate::relay::Relay;
use crate::{Admin, PROGRAM};

const LEASE: &str =
    "/apis/coordination.k8s.io/v1/namespaces/tenant-operator/leases/tenant-operator";

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn another_replica_takes_over_and_the_old_leader_starts_no_write() {
    let cluster = Cluster::up(PROGRAM);
    cluster.add_tenant("a", "10.4.0.0/16");
    let replica = || {
        let relay = Relay::to(cluster.port());
        let operator = cluster.operator_at(relay.port, "--leader-elect --lease-duration 6");
        eventually("it is ready", || operator.endpoint("/readyz").0 == 200);
        (operator, relay)
    };
    // The API server's own count has the writes that it refused, too.
    let writes = || cluster.metric(&["apiserver_request_total", "\"nodes\"", "PATCH"]);
    let leads = |operator: &Operator| operator.metric(&["tenancy_leader"]) == 1.0;
    let (mut leader, mut standby) = (replica(), replica());
    cluster.awaits_reason("a", "Running");

    for fault in ["paused", "cut-off", "killed"] {
        assert!(leads(&leader.0) && !leads(&standby.0), "{fault}");
        match fault {
            "paused" => leader.0.signal("STOP"),
            "cut-off" => leader.1.cut(),
            _ => leader.0.signal("KILL"),
        }
        // Its event waits for the old leader, which would act on it if it could.
        cluster.add_node(fault, Some("a"));
        cluster.awaits_node(fault);
        assert!(leads(&standby.0));
        std::thread::sleep(Duration::from_millis(500));
        let before = writes();
        match fault {
            "paused" => leader.0.signal("CONT"),
            "cut-off" => {
                let stopped = leader.0.lines("leader: stopped").last().unwrap().0;
                assert!(stopped < standby.0.lines("leading").last().unwrap().0);
                leader.1.mend();
            }
            _ => leader = replica(),
        }
        eventually("it stands by", || !leads(&leader.0) && leader.0.endpoint("/readyz").0 == 200);
        std::thread::sleep(Duration::from_millis(500));
        assert_eq!(writes(), before, "{fault}");
        std::mem::swap(&mut leader, &mut standby);
    }

    standby.0.terminate();
    assert!(cluster.get(LEASE)["spec"]["holderIdentity"].is_string());
    leader.0.terminate();
    assert!(cluster.get(LEASE)["spec"]["holderIdentity"].is_null());
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn a_leader_that_cannot_renew_refuses_writes_before_its_lease_ends() {
    let cluster = Cluster::up(PROGRAM);
    cluster.add_tenant("a", "10.4.0.0/16");
    cluster.add_node("a1", Some("a"));
    let lease = Duration::from_secs(6);
    let manager = Manager::new("tenant-operator").leader_election().lease_duration(lease);
    let manager = Harness::start(&cluster, cluster.port(), manager);
    // It can still reach the Nodes, and its controller ignores the cancellation.
    manager.order("a hangs");
    let tenant = manager.tenant("a");
    let binding = "/apis/rbac.authorization.k8s.io/v1/namespaces/tenant-operator/rolebindings/tenant-operator-lease";
    cluster.must("DELETE", binding, json!(null));

    let (error, last_write) = manager.runtime.block_on(async {
        let (client, mut last_write) = (tenant.client(), None);
        let mut node = client.get::<Node>("a1").await.unwrap();
        loop {
            let now = Timestamp::now();
            match client
                .patch(&node, json!({"metadata": {"annotations": {"at": now.to_string()}}}))
                .await
            {
                Ok(written) => (node, last_write) = (written, Some(now)),
                Err(error) => break (error, last_write.unwrap()),
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    });
    assert!(
        error.code() == Some(code::FENCED) && format!("{error:#}").contains("no longer leads"),
        "{error:#}"
    );
    let renewed: Timestamp =
        cluster.get(LEASE)["spec"]["renewTime"].as_str().unwrap().parse().unwrap();
    assert!(last_write < renewed + lease * 3 / 4);
    eventually("it is cancelled", || tenant.is_cancelled());
    assert!(manager.stop().unwrap_err().to_string().contains("`a` did not stop"));
    assert_eq!(cluster.node("a1")["metadata"]["labels"].as_object().unwrap().len(), 1);
}
