//! Starting, supervising and ending tenants.

use std::time::{Duration, Instant};

use e2e::tenancy::{Cluster, TENANTS};
use e2e::{Run, eventually};
use plugin_tenancy::k8s_openapi::api::core::v1::Namespace;
use plugin_tenancy::{Manager, ProviderConfig};
use serde_json::json;

use crate::harness::Harness;
use crate::relay::Relay;
use crate::{Admin, FINALIZER, PROGRAM};

const RANGE: &str = "10.4.0.0/16";

fn start(cluster: &Cluster, port: u16) -> Harness {
    Harness::start(cluster, port, Manager::new("tenant-operator"))
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn a_tenant_is_stopped_and_cleaned_up_however_it_goes() {
    let cluster = Cluster::up(PROGRAM);
    let relay = Relay::to(cluster.port());
    let manager = start(&cluster, relay.port);
    let finalizers = |name| cluster.tenant(name)["metadata"]["finalizers"].clone();

    // Flaws 1 and 8: hung tenants keep their finalizers, and hold up no other.
    let hung: Vec<_> = (0..20).map(|at| format!("hung-{at}")).collect();
    for name in &hung {
        manager.order(&format!("{name} hangs"));
        cluster.add_tenant(name, RANGE);
        manager.awaits(name, "run");
        cluster.delete_tenant(name);
    }
    assert_eq!(cluster.awaits_reason("hung-0", "StopTimedOut"), "`puppet` did not stop in 1s");
    cluster.add_tenant("a", RANGE);
    manager.awaits("a", "run");
    cluster.delete_tenant("a");
    cluster.awaits_removal("a");
    assert_eq!(manager.history("a"), "run stop clean");
    assert_eq!(
        (finalizers("hung-0"), manager.history("hung-0")),
        (json!([FINALIZER]), "run".into())
    );
    manager.cancel_orders();
    hung.iter().for_each(|name| cluster.awaits_removal(name));

    // Flaw 4: only a change of the spec restarts, and only that tenant. A finalizer is put back.
    for name in ["b", "c"] {
        cluster.add_tenant(name, RANGE);
        cluster.awaits_reason(name, "Running");
    }
    cluster.patch_tenant("c", json!({"metadata": {"labels": {"x": "y"}, "finalizers": null}}));
    eventually("the finalizer is back", || finalizers("c") == json!([FINALIZER]));
    cluster.patch_tenant("b", json!({"spec": {"projectNumber": 8}}));
    cluster.awaits_reason("b", "Running");
    assert_eq!([manager.history("b"), manager.history("c")], ["run stop run", "run"]);
    assert_eq!(manager.tenant("b").config::<ProviderConfig>().unwrap().spec.project_number, 8);

    // Flaws 2 and 3: a forced deletion, and its name reused before the manager hears of it.
    manager.order("c cleans slowly");
    relay.cut();
    cluster.force_delete("c");
    let second = cluster.add_tenant("c", RANGE);
    relay.mend();
    assert!(cluster.awaits_reason("c", "WaitingForPredecessor").contains("`puppet`"));
    assert_eq!(manager.history("c"), "run stop");
    manager.cancel_orders();
    manager.awaits("c", "run stop clean run");
    assert_eq!(second["metadata"]["uid"], manager.tenant("c").uid());

    // Flaw 8 again: nor does a hung tenant hold up the manager's own stop for long.
    manager.order("b hangs");
    let stuck = manager.stop().unwrap_err().to_string();
    assert!(stuck.contains("`b` did not stop"), "{stuck}");

    // Flaw 10: a manager that has never reached the API server stops at once.
    relay.cut();
    for manager in [Manager::new("op"), Manager::new("op").leader_election()] {
        let manager = Harness::start(&cluster, relay.port, manager);
        std::thread::sleep(Duration::from_millis(200));
        manager.stop().unwrap();
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn failures_show_and_are_tried_again_with_back_off() {
    let cluster = Cluster::up(PROGRAM);
    let manager = start(&cluster, cluster.port());

    // Flaws 5 and 6.
    for (name, order, words) in [
        ("a", "fails", "no luck"),
        ("b", "returns", "it returned before it was cancelled"),
        ("c", "panics in a task", "the plugin panicked: boom"),
    ] {
        manager.order(&format!("{name} {order}"));
        cluster.add_tenant(name, RANGE);
        assert_eq!(
            cluster.awaits_reason(name, "ControllerFailed"),
            format!("`puppet` failed: {words}")
        );
        eventually("there is an Event", || {
            let events = cluster.get(&format!(
                "/api/v1/events?fieldSelector=involvedObject.name={name},type=Warning"
            ));
            events["items"][0]["message"].as_str().is_some_and(|message| message.contains(words))
        });
    }

    // Flaw 7: a failing tenant's resource is left alone, and events don't hurry its restarts.
    let (started, version) =
        (Instant::now(), cluster.tenant("b")["metadata"]["resourceVersion"].clone());
    (0..100).for_each(|at| {
        cluster.patch_tenant("a", json!({"metadata": {"labels": {"at": at.to_string()}}}))
    });
    assert!(manager.history("a").matches("run").count() as u64 <= 10 + started.elapsed().as_secs());
    assert_eq!(cluster.tenant("b")["metadata"]["resourceVersion"], version);
    manager.cancel_orders();
    for name in ["a", "b", "c"] {
        cluster.awaits_reason(name, "Running");
    }

    // Flaw 9: while the finalizer can't be written, nothing starts.
    let verbs = |verbs| {
        let patch = json!([{"op": "replace", "path": "/rules/0/verbs", "value": verbs}]);
        cluster.must(
            "PATCH",
            "/apis/rbac.authorization.k8s.io/v1/clusterroles/tenant-operator",
            patch,
        );
    };
    verbs(json!(["list", "watch"]));
    let check = "auth can-i patch providerconfigs --as system:serviceaccount:tenant-operator:tenant-operator";
    eventually("the right is gone", || cluster.kubectl(check).run().code == Some(1));
    cluster.add_tenant("d", RANGE);
    assert!(cluster.awaits_reason("d", "FinalizerFailed").contains("forbidden"));
    std::thread::sleep(Duration::from_millis(500));
    assert_eq!(manager.history("d"), "");
    verbs(json!(["list", "watch", "patch"]));
    manager.awaits("d", "run");

    let long = "x".repeat(64);
    cluster.add_tenant(&long, RANGE);
    assert!(cluster.awaits_reason(&long, "ControllerFailed").contains("63 characters"));
    cluster.delete_tenant(&long);
    cluster.awaits_removal(&long);
    manager.stop().unwrap();

    // Flaw 16: the typed resource is the one that is served, and every field survives the trip.
    let cidrs = json!({"cidr": "10.0.0.0/8", "ipv6CIDR": "fd00::/48"});
    let subnet = json!({"subnetwork": "s", "cidr": "c", "nodeCIDRs": cidrs, "podRanges": [{"name": "p", "cidr": "c", "ipv6CIDR": "6"}]});
    let spec = json!({
        "projectNumber": 1, "projectID": "my-project", "pscConnectionID": 2, "principalInfo": {"id": "i", "name": "n"},
        "authSpec": {"tokenURL": "u", "tokenBody": "b"}, "networkConfig": {"network": "n", "subnetInfo": subnet},
    });
    let mut typed =
        json!(ProviderConfig::new("full", serde_json::from_value(spec.clone()).unwrap()));
    assert_eq!(cluster.must("POST", TENANTS, typed.clone())["spec"], spec);
    for id in ["short", "1st-project", "project-", "Project"] {
        typed["spec"]["projectID"] = id.into();
        assert_eq!(cluster.request("POST", TENANTS, &typed).0, 422, "{id}");
    }

    // Any cluster-scoped kind can be the tenant.
    let role =
        "create clusterrole ns --verb list,watch,patch --resource namespaces,namespaces/status";
    let binding = "create clusterrolebinding ns --clusterrole ns --serviceaccount tenant-operator:tenant-operator";
    cluster.kubectl(&format!("{role}; kubectl {binding}")).run().ok();
    let generic = Manager::for_resource::<Namespace>("op")
        .finalizer("example.com/mine")
        .condition("example.com/Up");
    let manager = Harness::start(&cluster, cluster.port(), generic);
    let namespace = || cluster.get("/api/v1/namespaces/default");
    eventually("it has a condition", || {
        namespace()["status"]["conditions"][0]["type"] == "example.com/Up"
    });
    assert_eq!(namespace()["metadata"]["finalizers"], json!(["example.com/mine"]));
    assert_eq!(manager.history("default"), "run");
    assert!(manager.tenant("default").config::<ProviderConfig>().is_err());
}
