//! What one tenant can see and change of another's.

use std::pin::pin;
use std::time::Duration;

use e2e::tenancy::{Cluster, LABEL};
use e2e::{Run, eventually};
use futures_util::FutureExt;
use plugin_core::Result;
use plugin_tenancy::k8s_openapi::api::core::v1::{ConfigMap, Node};
use plugin_tenancy::kube::ResourceExt;
use plugin_tenancy::{Change, Identity, Manager, ProviderConfig, View, code};
use serde_json::json;

use crate::harness::Harness;
use crate::relay::Relay;
use crate::{Admin, PROGRAM};

async fn next(view: &mut View<Node>) -> String {
    match tokio::time::timeout(Duration::from_secs(60), view.next()).await.unwrap().unwrap() {
        Change::Added(node) => format!("+{}", node.name_any()),
        Change::Updated(node) => format!("~{}", node.name_any()),
        Change::Deleted(node) => format!("-{}", node.name_any()),
    }
}

#[track_caller]
fn is_refused<T: std::fmt::Debug>(result: Result<T>, code: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.code(), Some(code), "{error:#}");
}

fn populate(cluster: &Cluster) {
    for name in ["a", "b"] {
        cluster.add_tenant(name, "10.4.0.0/16");
        cluster.add_node(&format!("{name}1"), Some(name));
    }
    cluster.add_node("free", None);
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn views_share_one_watch_and_show_a_tenant_only_its_own() {
    let cluster = Cluster::up(PROGRAM);
    populate(&cluster);
    let relay = Relay::to(cluster.port());
    let manager = Harness::start(&cluster, relay.port, Manager::new("tenant-operator"));
    let (a, b) = (manager.tenant("a"), manager.tenant("b"));
    let watches = || cluster.metric(&["apiserver_longrunning_requests", "\"nodes\"", "WATCH"]);
    let before = watches();
    manager.runtime.block_on(async {
        let mut of_a = a.view::<Node>().open().await.unwrap();
        let mut of_b = b.view::<Node>().open().await.unwrap();
        assert_eq!([next(&mut of_a).await, next(&mut of_b).await], ["+a1", "+b1"]);
        assert!(of_a.get("b1").is_none() && of_a.get("free").is_none());

        // Flaw 12: every way of reading agrees on the unlabelled objects.
        let mut wide = a.view::<Node>().unlabelled().open().await.unwrap();
        assert_eq!([next(&mut wide).await, next(&mut wide).await], ["+a1", "+free"]);
        assert!(wide.list().len() == 2 && wide.get("free").is_some() && wide.get("b1").is_none());

        cluster.label_node("a1", json!({LABEL: "b"}));
        assert_eq!([next(&mut of_a).await, next(&mut of_b).await], ["-a1", "+a1"]);

        // A tenant's resource has no label, and is its own alone.
        let configs = a.view::<ProviderConfig>().unlabelled().open().await.unwrap();
        assert!(configs.get("a").is_some() && configs.list().len() == 1);
        assert_eq!(a.client().unlabelled().list::<ProviderConfig>().await.unwrap().len(), 1);

        // Flaw 13: a kind that can't be watched is an error, and never an unfiltered or empty view.
        is_refused(a.view::<ConfigMap>().open().await, code::FORBIDDEN);

        // Flaws 11 and 15: the watch is one, and outlives the tenant that began it.
        cluster.delete_tenant("a");
        cluster.awaits_removal("a");
        assert!(of_a.next().await.is_none());
        cluster.add_node("b2", Some("b"));
        assert_eq!(next(&mut of_b).await, "+b2");
        assert_eq!(watches(), before + 1.0);

        // The API server restarts, and a Node vanishes before the manager can reach it again.
        relay.cut();
        cluster.must("DELETE", "/api/v1/nodes/b2", json!(null));
        cluster.add_node("b3", Some("b"));
        cluster.restart();
        cluster.must("DELETE", "/api/v1/nodes/a1", json!(null));
        relay.mend();
        let mut changes = [next(&mut of_b).await, next(&mut of_b).await, next(&mut of_b).await];
        changes.sort();
        assert_eq!(changes, ["+b3", "-a1", "-b2"]);
    });
    cluster.delete_tenant("b");
    cluster.awaits_removal("b");
    assert_eq!(manager.history("b"), "run stop clean");
}

/// Flaw 14.
#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn a_client_changes_no_other_tenants_object() {
    let cluster = Cluster::up(PROGRAM);
    populate(&cluster);
    let role = "create clusterrole maps --verb '*' --resource configmaps";
    let binding = "create clusterrolebinding maps --clusterrole maps --user tenant-operator:tenant";
    cluster.kubectl(&format!("{role}; kubectl {binding}")).run().ok();
    let relay = Relay::to(cluster.port());
    let identity = |name: &str| Identity::user("tenant-operator:tenant").with_extra("tenant", name);
    let manager =
        Harness::start(&cluster, relay.port, Manager::new("tenant-operator").impersonate(identity));
    let (a, b) = (manager.tenant("a").client(), manager.tenant("b").client());
    let mark = || json!({"metadata": {"annotations": {"mark": "x"}}});

    // The policy stops a write that no client has checked, in either direction.
    let raw = |tenant: &str, node: &str, change: &str| {
        let user = json!({"name": "admin", "user": {"as": "tenant-operator:tenant", "as-user-extra": {"tenant": [tenant]}}});
        let mut config = cluster.kubectl("config view --raw -o json").run().ok().json();
        config["users"][0]["user"]
            .as_object_mut()
            .unwrap()
            .extend(user["user"].as_object().unwrap().clone());
        std::fs::write(cluster.file("raw"), config.to_string()).unwrap();
        let line = format!("label node {node} {change} --overwrite --dry-run=server");
        cluster.kubectl(&line).env("KUBECONFIG", cluster.file("raw")).run()
    };
    eventually("the policy is in force", || raw("a", "b1", "x=y").code == Some(1));
    raw("a", "a1", "x=y").ok();
    for (node, change) in
        [("b1", format!("{LABEL}=a")), ("a1", format!("{LABEL}=b")), ("a1", format!("{LABEL}-"))]
    {
        raw("a", node, &change).exits(1).says("must have the tenant's label");
    }

    manager.runtime.block_on(async {
        let nodes = manager.tenant("a").view::<Node>().open().await.unwrap();
        is_refused(a.get::<Node>("b1").await, code::NOT_FOUND);
        is_refused(a.get::<Node>("free").await, code::NOT_FOUND);
        is_refused(a.get::<Node>("a1/../b1").await, code::INVALID);
        let (own, mut theirs) = (nodes.get("a1").unwrap(), b.get::<Node>("b1").await.unwrap());
        theirs.labels_mut().insert(LABEL.into(), "a".into());
        is_refused(a.patch(&theirs, mark()).await, code::FOREIGN);
        is_refused(a.patch_status(&theirs, mark()).await, code::FOREIGN);
        is_refused(a.replace(&theirs).await, code::FOREIGN);
        is_refused(a.delete(&theirs).await, code::FOREIGN);
        is_refused(
            a.patch(&*own, json!({"metadata": {"labels": {LABEL: "b"}}})).await,
            code::FOREIGN,
        );

        // The client lets a supervisor through, so this refusal shows that it impersonates.
        let free = a.clone().unlabelled().get::<Node>("free").await.unwrap();
        is_refused(a.patch(&free, mark()).await, code::FOREIGN);
        is_refused(a.clone().unlabelled().patch(&free, mark()).await, code::FORBIDDEN);

        let map: ConfigMap =
            serde_json::from_value(json!({"metadata": {"name": "m", "namespace": "default"}}))
                .unwrap();
        let mut made = a.create(&map).await.unwrap();
        assert_eq!(made.labels()[LABEL], "a");
        is_refused(b.create(&map).await, code::ALREADY_EXISTS);
        is_refused(b.create(&made).await, code::FOREIGN);
        is_refused(b.get_in::<ConfigMap>("default", "m").await, code::NOT_FOUND);
        is_refused(a.replace(&map).await, code::INVALID);
        assert_eq!(
            [
                a.list::<ConfigMap>().await.unwrap().len(),
                b.list::<ConfigMap>().await.unwrap().len()
            ],
            [1, 0]
        );
        made.labels_mut().clear();
        made.data = Some([("k".into(), "v".into())].into());
        let replaced = a.replace(&made).await.unwrap();
        assert_eq!(replaced.labels()[LABEL], "a");
        is_refused(a.delete(&made).await, code::CONFLICT);
        a.delete(&replaced).await.unwrap();
        assert!(cluster.get("/api/v1/namespaces/default/configmaps/m").is_null());

        // The check passes on the cached Node, which is relabelled before the write arrives.
        relay.cut();
        let mut write = pin!(a.patch(&*own, mark()));
        assert!(write.as_mut().now_or_never().is_none());
        cluster.label_node("a1", json!({LABEL: "b"}));
        relay.mend();
        is_refused(write.await, code::CONFLICT);

        // A client that outlives its run is of no use.
        cluster.patch_tenant("b", json!({"spec": {"projectNumber": 8}}));
        manager.awaits("b", "run stop run");
        is_refused(b.patch(&theirs, mark()).await, code::FENCED);
    });
    for node in ["a1", "b1", "free"] {
        assert!(cluster.node(node)["metadata"]["annotations"].is_null(), "{node}");
    }
}
