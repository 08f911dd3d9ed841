//! One suite for the API server in memory and for the real one, so that the two can't drift apart.

use std::fmt::Debug;
use std::pin::pin;
use std::time::Duration;

use e2e::tenancy::{Cluster, LABEL};
use e2e::{Run, eventually, root};
use futures_util::{StreamExt, TryStreamExt};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Binding, ConfigMap, Node, Pod, Secret};
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams,
    Preconditions, WatchEvent, WatchParams,
};
use kube::core::PartialObjectMeta;
use kube::{Api, Client, ResourceExt};
use plugin_tenancy::testing::{self, object};
use plugin_tenancy::{CancelReason, Change, Manager, ProviderConfig, Tenant, code};
use serde_json::{Value, json};

use crate::harness::Harness;
use crate::{Admin, PROGRAM, moved};

struct Suite {
    admin: Client,
    a: Tenant,
    b: Tenant,
}

#[tokio::test(start_paused = true)]
async fn in_memory() {
    let cluster = testing::Cluster::new();
    let [a, b] =
        ["a", "b"].map(|name| cluster.tenant(&ProviderConfig::new(name, Default::default())));
    let mirror = a.run_function(moved::run);
    Suite { admin: cluster.client(), a: a.handle(), b: b.handle() }.run().await;
    mirror.cancel(CancelReason::Shutdown).await.unwrap();

    let fenced = a.run_function(async |tenant| {
        tenant.cancelled().await;
        assert_eq!(status(tenant.api::<Node>().list(&ListParams::default()).await), 403);
        tenant.client().list::<Node>().await.map(drop)
    });
    assert_eq!(
        fenced.cancel(CancelReason::LostLease).await.unwrap_err().code(),
        Some(code::FENCED)
    );
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn on_a_real_api_server() {
    let cluster = Cluster::up(PROGRAM);
    let binding = "create clusterrolebinding all --clusterrole cluster-admin --serviceaccount tenant-operator:tenant-operator";
    cluster.kubectl(binding).run().ok();
    let check =
        "auth can-i create secrets --as system:serviceaccount:tenant-operator:tenant-operator";
    eventually("it has the rights", || cluster.kubectl(check).run().code == Some(0));
    ["a", "b"].iter().for_each(|name| _ = cluster.add_tenant(name, "10.4.0.0/16"));
    let manager = Manager::new("tenant-operator").function("mirror", moved::run);
    let manager = Harness::start(&cluster, cluster.port(), manager);
    manager.runtime.block_on(async {
        let admin = Client::try_from(manager.config.clone()).unwrap();
        let suite = Suite { admin, a: manager.tenant("a"), b: manager.tenant("b") };
        suite.run().await;
        suite.what_memory_does_not_model().await;

        // A watch ends with its run.
        let nodes = suite.b.api::<Node>();
        let version =
            nodes.list(&ListParams::default()).await.unwrap().metadata.resource_version.unwrap();
        let watch = nodes.watch(&WatchParams::default(), &version).await.unwrap();
        cluster.patch_tenant("b", json!({"spec": {"projectNumber": 8}}));
        let events = watch.collect::<Vec<_>>();
        let events = tokio::time::timeout(Duration::from_secs(60), events).await.unwrap();
        assert_eq!(suite.b.cancel_reason(), Some(CancelReason::SpecChanged), "{events:?}");
        assert_eq!(status(nodes.list(&ListParams::default()).await), 403);
    });
}

#[test]
fn the_guide_shows_the_ten_lines_at_most_that_move_a_controller() {
    let (single, moved) =
        (include_str!("../../examples/single.rs"), include_str!("../../examples/moved.rs"));
    let guide = std::fs::read_to_string(root().join("docs/guides/tenancy.md")).unwrap();
    let diff = similar::TextDiff::from_lines(single, moved);
    let changes =
        diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
    let lines: Vec<_> = changes.map(|change| format!("{}{change}", change.tag())).collect();
    assert!((1..=10).contains(&lines.len()), "{lines:#?}");
    assert!(lines.iter().all(|line| guide.contains(line)), "{}", lines.concat());
}

#[track_caller]
fn status<T: Debug>(result: kube::Result<T>) -> u16 {
    match result {
        Err(kube::Error::Api(status)) => status.code,
        other => panic!("expected a refusal, and got {other:?}"),
    }
}

fn typed<K: serde::de::DeserializeOwned>(value: Value) -> K {
    serde_json::from_value(value).unwrap()
}

fn maps(client: Client) -> Api<ConfigMap> {
    Api::namespaced(client, "default")
}

fn map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

fn labels(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

async fn until(mut condition: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.unwrap();
}

impl Suite {
    async fn run(&self) {
        let (admin, post) = (maps(self.admin.clone()), PostParams::default());
        admin.create(&post, &object("default/free")).await.unwrap();
        maps(self.b.kube_client()).create(&post, &object("default/theirs")).await.unwrap();
        let own = maps(self.a.kube_client()).create(&post, &object("default/own")).await.unwrap();
        assert_eq!(own.labels()[LABEL], "a");
        self.reads().await;
        self.no_write_reaches_another_object().await;
        self.no_write_changes_the_owner().await;
        self.writes_and_versions().await;
        self.apply().await;
        self.status().await;
        self.watches().await;
        self.views().await;
        self.the_moved_controller().await;
    }

    async fn reads(&self) {
        let (api, all) = (maps(self.a.kube_client()), ListParams::default);
        let names = async |params| {
            api.list(&params).await.unwrap().iter().map(ResourceExt::name_any).collect::<Vec<_>>()
        };
        assert_eq!(names(all()).await, ["own"]);
        assert_eq!(names(all().labels("!x").fields("metadata.name=own")).await, ["own"]);
        assert_eq!(names(all().labels(&format!("{LABEL} in (b)"))).await, [""; 0]);
        for name in ["theirs", "free", "absent"] {
            assert_eq!(
                [status(api.get(name).await), status(api.get_metadata(name).await)],
                [404; 2]
            );
        }
        let resource = ApiResource::erase::<ConfigMap>(&());
        let dynamic =
            Api::<DynamicObject>::namespaced_with(self.a.kube_client(), "default", &resource);
        assert_eq!(
            (dynamic.list(&all()).await.unwrap().items.len(), status(dynamic.get("theirs").await)),
            (1, 404)
        );
        let tenants = self.a.api::<ProviderConfig>();
        assert_eq!(
            (tenants.list(&all()).await.unwrap().items.len(), status(tenants.get("b").await)),
            (1, 404)
        );
        let another = ProviderConfig::new("c", Default::default());
        assert_eq!(status(tenants.create(&PostParams::default(), &another).await), 403);
    }

    async fn no_write_reaches_another_object(&self) {
        let (api, admin) = (maps(self.a.kube_client()), maps(self.admin.clone()));
        let (params, forced) = (PatchParams::default(), PatchParams::apply("test").force());
        for name in ["theirs", "free"] {
            let mut before = admin.get(name).await.unwrap();
            let change = map(name, json!({"k": "v"}));
            let add = typed(json!([{"op": "add", "path": "/data", "value": {"k": "v"}}]));
            for patch in [Patch::Merge(&change), Patch::Strategic(&change), Patch::Json(add)] {
                assert_eq!(status(api.patch(name, &params, &patch).await), 403);
            }
            assert_eq!(status(api.patch(name, &forced, &Patch::Apply(&change)).await), 403);
            assert_eq!(status(api.delete(name, &DeleteParams::default()).await), 403);
            assert_eq!(status(api.create(&PostParams::default(), &typed(change)).await), 409);
            assert_eq!(admin.get(name).await.unwrap(), before);
            before.labels_mut().insert(LABEL.into(), "a".into());
            assert_eq!(status(api.replace(name, &PostParams::default(), &before).await), 403);
        }
        assert_eq!(
            status(api.delete_collection(&DeleteParams::default(), &ListParams::default()).await),
            403
        );
        let binding = object::<Binding>("default/p");
        let bindings = Api::<Binding>::namespaced(self.a.kube_client(), "default");
        assert_eq!(status(bindings.create(&PostParams::default(), &binding).await), 403);
        assert_eq!(self.a.client().create(&binding).await.unwrap_err().code(), Some(code::FOREIGN));
        for (part, method) in
            [("exec", "GET"), ("proxy", "GET"), ("binding", "POST"), ("x/y", "GET")]
        {
            let request = http::Request::builder()
                .method(method)
                .uri(format!("/api/v1/namespaces/default/pods/p/{part}"));
            let error = self
                .a
                .kube_client()
                .request_text(request.body(Vec::new()).unwrap())
                .await
                .unwrap_err();
            assert!(error.to_string().contains("can't be held to one tenant"), "{error}");
        }
    }

    async fn no_write_changes_the_owner(&self) {
        let (api, params) = (maps(self.a.kube_client()), PatchParams::default());
        for patch in [
            Patch::Merge(labels(json!({LABEL: "b"}))),
            Patch::Merge(labels(json!({LABEL: null}))),
            Patch::Merge(labels(Value::Null)),
            Patch::Strategic(labels(json!({"$patch": "delete"}))),
            Patch::Json(typed(json!([{"op": "remove", "path": "/metadata/labels"}]))),
        ] {
            assert_eq!(status(api.patch("own", &params, &patch).await), 403, "{patch:?}");
        }
        let mut own = api.get("own").await.unwrap();
        own.labels_mut().insert(LABEL.into(), "b".into());
        assert_eq!(status(api.replace("own", &PostParams::default(), &own).await), 403);
        own.labels_mut().clear();
        assert_eq!(
            api.replace("own", &PostParams::default(), &own).await.unwrap().labels()[LABEL],
            "a"
        );
    }

    async fn writes_and_versions(&self) {
        let (api, post, params) =
            (maps(self.a.kube_client()), PostParams::default(), PatchParams::default());
        let first = api
            .create(&post, &typed(json!({"metadata": {"generateName": "made-"}})))
            .await
            .unwrap();
        let (name, set) = (first.name_any(), |key: &str| Patch::Merge(json!({"data": {key: "v"}})));
        let second = api.patch(&name, &params, &set("k")).await.unwrap();
        assert!(name.starts_with("made-") && second.resource_version() != first.resource_version());
        assert_eq!(
            api.patch(&name, &params, &set("k")).await.unwrap().resource_version(),
            second.resource_version()
        );
        assert!(
            api.patch(&name, &params.clone().dry_run(), &set("dry"))
                .await
                .unwrap()
                .data
                .unwrap()
                .contains_key("dry")
        );
        assert_eq!(api.get(&name).await.unwrap(), second);

        // A stale version is refused, both by the client and by the server behind it.
        for api in [&api, &maps(self.admin.clone())] {
            let stale = Preconditions { resource_version: first.resource_version(), uid: None };
            assert_eq!(status(api.replace(&name, &post, &first).await), 409);
            assert_eq!(
                status(api.delete(&name, &DeleteParams::default().preconditions(stale)).await),
                409
            );
            let at_first = json!([{"op": "replace", "path": "/metadata/resourceVersion", "value": first.resource_version()}]);
            assert_eq!(
                status(api.patch(&name, &params, &Patch::<()>::Json(typed(at_first))).await),
                409
            );
            let untrue = json!([{"op": "test", "path": "/data/k", "value": "other"}]);
            assert_eq!(
                status(api.patch(&name, &params, &Patch::<()>::Json(typed(untrue))).await),
                422
            );
        }

        // Writes that ask for no version all get through, though they race.
        let patches = ["w", "x", "y", "z"].map(set);
        futures_util::future::try_join_all(patches.iter().map(|it| api.patch(&name, &params, it)))
            .await
            .unwrap();
        assert_eq!(api.get(&name).await.unwrap().data.unwrap().len(), 5);

        let finalizers = |list: Value| Patch::Merge(json!({"metadata": {"finalizers": list}}));
        api.patch(&name, &params, &finalizers(json!(["example.com/hold"]))).await.unwrap();
        api.delete(&name, &DeleteParams::default()).await.unwrap();
        assert!(api.get(&name).await.unwrap().metadata.deletion_timestamp.is_some());
        api.patch(&name, &params, &finalizers(json!([]))).await.unwrap();
        assert_eq!(
            [status(api.get(&name).await), status(api.patch(&name, &params, &set("k")).await)],
            [404; 2]
        );
    }

    async fn apply(&self) {
        let api = maps(self.a.kube_client());
        let apply = async |manager, data| {
            let applied = api
                .patch("applied", &PatchParams::apply(manager), &Patch::Apply(map("applied", data)))
                .await
                .unwrap();
            assert_eq!(applied.labels()[LABEL], "a");
            applied.data.unwrap().into_keys().collect::<Vec<_>>()
        };
        assert_eq!(apply("one", json!({"a": "1", "b": "1"})).await, ["a", "b"]);
        assert_eq!(apply("two", json!({"c": "1"})).await, ["a", "b", "c"]);
        assert_eq!(apply("one", json!({"b": "2"})).await, ["b", "c"]);

        // The client relies on this to create an object without taking over one that has just appeared.
        let mut only_if_new = map("applied", json!({}));
        only_if_new["metadata"]["resourceVersion"] = "1".into();
        let raced = maps(self.admin.clone())
            .patch("applied", &PatchParams::apply("one"), &Patch::Apply(only_if_new))
            .await;
        assert_eq!(status(raced), 409);
        api.delete("applied", &DeleteParams::default()).await.unwrap();
    }

    async fn status(&self) {
        let (nodes, params) = (self.a.api::<Node>(), PatchParams::default());
        nodes.create(&PostParams::default(), &object("n")).await.unwrap();
        let both = |phase| {
            Patch::Merge(json!({"spec": {"providerID": phase}, "status": {"phase": phase}}))
        };
        nodes.patch_status("n", &params, &both("Running")).await.unwrap();
        nodes.patch("n", &params, &both("Pending")).await.unwrap();
        let node = json!(nodes.get_status("n").await.unwrap());
        assert_eq!([&node["status"]["phase"], &node["spec"]["providerID"]], ["Running", "Pending"]);
        assert_eq!(
            status(
                nodes.patch_status("n", &params, &Patch::Merge(labels(json!({LABEL: "b"})))).await
            ),
            403
        );
        assert_eq!(
            status(self.b.api::<Node>().patch_status("n", &params, &both("Pending")).await),
            403
        );
        assert_eq!(status(self.b.api::<Node>().get_status("n").await), 404);

        let tenants = self.a.api::<ProviderConfig>();
        let before = tenants.get("a").await.unwrap().metadata.generation;
        let annotated = Patch::Merge(json!({"metadata": {"annotations": {"x": "y"}}}));
        assert_eq!(
            tenants.patch("a", &params, &annotated).await.unwrap().metadata.generation,
            before
        );
    }

    async fn watches(&self) {
        let (api, admin) = (maps(self.a.kube_client()), maps(self.admin.clone()));
        let version =
            api.list(&ListParams::default()).await.unwrap().metadata.resource_version.unwrap();
        for change in
            [json!({"x": "1"}), json!({LABEL: "a"}), json!({"x": "2"}), json!({LABEL: "b"})]
        {
            admin
                .patch("theirs", &PatchParams::default(), &Patch::Merge(labels(change)))
                .await
                .unwrap();
        }
        let mut events =
            pin!(api.watch(&WatchParams::default().disable_bookmarks(), &version).await.unwrap());
        let mut next = async || events.try_next().await.unwrap().unwrap();
        assert!(matches!(next().await, WatchEvent::Added(it) if it.labels()["x"] == "1"));
        assert!(matches!(next().await, WatchEvent::Modified(it) if it.labels()["x"] == "2"));
        assert!(matches!(next().await, WatchEvent::Deleted(it) if it.labels()[LABEL] == "a"));
    }

    async fn views(&self) {
        let client = self.a.client();
        let secret =
            |address| Secret { data: Some(typed(json!({"key": "c2VjcmV0"}))), ..object(address) };
        client.create(&secret("default/first")).await.unwrap();
        self.b.client().create(&secret("kube-public/theirs")).await.unwrap();
        let mut whole = self.a.view::<Secret>().namespace("kube-public").open().await.unwrap();
        let mut metadata = self.a.view::<PartialObjectMeta<Secret>>().open().await.unwrap();
        client.create(&secret("kube-public/second")).await.unwrap();
        assert!(matches!(whole.next().await, Some(Change::Added(it)) if it.name_any() == "second"));
        for name in ["first", "second"] {
            let Some(Change::Added(secret)) = metadata.next().await else { panic!("no {name}") };
            assert_eq!(
                (&*secret.name_any(), &*secret.types.as_ref().unwrap().kind),
                (name, "PartialObjectMetadata")
            );
        }
        client.delete(&*whole.list()[0]).await.unwrap();
        assert!(matches!(whole.next().await, Some(Change::Deleted(_))) && whole.list().is_empty());
        let error = self.a.view::<Secret>().namespace("a/b").open().await.unwrap_err();
        assert_eq!(error.code(), Some(code::INVALID));
    }

    async fn the_moved_controller(&self) {
        let (admin, secrets) =
            (maps(self.admin.clone()), Api::<Secret>::namespaced(self.admin.clone(), "default"));
        for (name, labels) in [
            ("ignored", json!({"example.com/mirror": ""})),
            ("source", json!({"example.com/mirror": "", LABEL: "a"})),
        ] {
            let map = json!({"metadata": {"name": name, "labels": labels}, "data": {"k": "v"}});
            admin.create(&PostParams::default(), &typed(map)).await.unwrap();
        }
        let exists = async || secrets.get_opt("source").await.unwrap().is_some();
        until(exists).await;
        let secret = secrets.get("source").await.unwrap();
        assert_eq!(
            (&*secret.labels()[LABEL], &*secret.owner_references()[0].name),
            ("a", "source")
        );
        secrets.delete("source", &DeleteParams::default()).await.unwrap();
        until(exists).await;
        admin.delete("source", &DeleteParams::default()).await.unwrap();
        until(async || admin.get_opt("source").await.unwrap().is_none()).await;
        assert!(!exists().await && admin.get("ignored").await.unwrap().finalizers().is_empty());
    }

    async fn what_memory_does_not_model(&self) {
        let (post, params) = (PostParams::default(), PatchParams::default());
        let [ours, theirs] =
            [&self.a, &self.b].map(|it| Api::<Deployment>::namespaced(it.kube_client(), "default"));
        let pod = json!({"metadata": {"name": "p", "labels": {"x": "y"}}, "spec": {"containers": [{"name": "c", "image": "i"}]}});
        let deployment = json!({"metadata": {"name": "d"}, "spec": {"selector": {"matchLabels": {"x": "y"}}, "template": pod}});
        ours.create(&post, &typed(deployment)).await.unwrap();
        let three = Patch::Merge(json!({"spec": {"replicas": 3}}));
        assert_eq!(
            [
                status(theirs.patch_scale("d", &params, &three).await),
                status(theirs.get_scale("d").await)
            ],
            [403, 404]
        );
        ours.patch_scale("d", &params, &three).await.unwrap();
        assert_eq!(ours.get_scale("d").await.unwrap().spec.unwrap().replicas, Some(3));

        let [ours, theirs] =
            [&self.a, &self.b].map(|it| Api::<Pod>::namespaced(it.kube_client(), "default"));
        ours.create(&post, &typed(pod)).await.unwrap();
        assert_eq!(status(theirs.logs("p", &Default::default()).await), 404);
        assert_eq!(ours.logs("p", &Default::default()).await.unwrap(), "");
        assert_eq!(status(theirs.evict("p", &Default::default()).await), 403);
        ours.get_ephemeral_containers("p").await.unwrap();
        ours.evict("p", &Default::default()).await.unwrap();
        assert_eq!(status(ours.get("p").await), 404);

        let api = maps(self.a.kube_client());
        let apply = async |manager| {
            api.patch(
                "own",
                &PatchParams::apply(manager),
                &Patch::Apply(map("own", json!({"k": manager}))),
            )
            .await
        };
        apply("one").await.unwrap();
        assert!(apply("two").await.unwrap_err().to_string().contains("conflict with \"one\""));
        let found = kube::discovery::pinned_kind(
            &self.a.kube_client(),
            &kube::core::GroupVersionKind::gvk("apps", "v1", "Deployment"),
        )
        .await;
        assert_eq!(found.unwrap().0.plural, "deployments");
    }
}
