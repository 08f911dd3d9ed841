use futures_util::FutureExt;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use proptest::prelude::*;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::cache::{BACKLOG, Cache};
use super::*;
use crate::lifecycle::{Failures, Timing};
use crate::reporter::Reporter;

fn node(name: &str, tenant: Option<&str>, version: usize) -> Node {
    let labels = tenant.map_or(json!({}), |tenant| json!({"tenant": tenant}));
    let meta = json!({"name": name, "uid": name, "resourceVersion": version.to_string(), "labels": labels});
    serde_json::from_value(json!({"metadata": meta, "spec": {"unschedulable": version % 2 == 1}}))
        .unwrap()
}

struct Hub(Arc<Cache<Node>>, CancellationToken);

impl Hub {
    fn new() -> Self {
        let cache =
            Arc::new(Cache::new(crate::object::Ownership::Label("tenant".into()), "nodes".into()));
        cache.listed.send_replace(Some(Ok(())));
        Self(cache, CancellationToken::new())
    }

    fn put(&self, node: Node) {
        self.0.lock().set(Address::of(&node), Some(node));
    }

    fn delete(&self, name: &str) {
        self.0.lock().set(Address::new(None, name), None);
    }

    fn view(&self, tenant: &str) -> ViewBuilder<Node> {
        let (cache, _stop) = (Arc::clone(&self.0), CancellationToken::new().drop_guard());
        let watched = Arc::new(Watched { cache, _stop });
        let failures = Arc::new(Failures::new(Timing::default()));
        let reporter = Arc::new(Reporter::new("test", failures, CancellationToken::new()));
        ViewBuilder::new(move |_| Arc::clone(&watched), tenant, self.1.clone(), reporter)
    }
}

fn open(view: ViewBuilder<Node>) -> View<Node> {
    view.open().now_or_never().unwrap().unwrap()
}

fn read(view: &mut View<Node>) -> String {
    let changes = std::iter::from_fn(|| view.next().now_or_never().flatten()).map(|change| {
        let (sign, node) = match change {
            Change::Added(node) => ('+', node),
            Change::Updated(node) => ('~', node),
            Change::Deleted(node) => ('-', node),
        };
        format!("{sign}{}{}", node.name_any(), node.resource_version().unwrap())
    });
    changes.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_relabelling_is_a_delete_that_shows_nothing_new_and_an_add() {
    let hub = Hub::new();
    hub.put(node("n", Some("a"), 1));
    let (mut a, mut b) = (open(hub.view("a")), open(hub.view("b")));
    assert_eq!((read(&mut a), read(&mut b)), ("+n1".into(), "".into()));
    hub.put(node("n", Some("b"), 2));
    assert_eq!((read(&mut a), read(&mut b)), ("-n1".into(), "+n2".into()));
    assert!(a.get("n").is_none() && a.list().is_empty());
}

#[test]
fn selectors_narrow_and_unlabelled_objects_are_in_every_read() {
    let hub = Hub::new();
    let tenants = [Some("a"), Some("a"), None, Some("b"), Some("")];
    tenants
        .into_iter()
        .enumerate()
        .for_each(|(at, tenant)| hub.put(node(&format!("n{at}."), tenant, at)));
    for (view, expected) in [
        (hub.view("a"), "+n0.0 +n1.1"),
        (hub.view("a").unlabelled(), "+n0.0 +n1.1 +n2.2"),
        (hub.view("a").label("tenant", "b"), ""),
        (hub.view("a").field("spec.unschedulable", true), "+n1.1"),
        (hub.view("a").field("spec.misspelt", ""), ""),
        (hub.view("a").unlabelled().filter(|node| node.labels().is_empty()), "+n2.2"),
    ] {
        let mut view = open(view);
        assert_eq!(read(&mut view), expected);
        assert_eq!(view.list().len(), expected.matches('+').count());
        assert_eq!(view.get("n2.").is_some(), expected.contains("n2"));
    }
}

#[test]
fn a_relist_tells_what_vanished_changed_or_was_replaced() {
    let hub = Hub::new();
    ["gone", "kept", "new", "other"].iter().for_each(|name| hub.put(node(name, Some("a"), 1)));
    let mut view = open(hub.view("a"));
    read(&mut view);
    let mut replaced = node("other", Some("a"), 3);
    replaced.metadata.uid = Some("second".into());
    let listed = [node("kept", Some("a"), 1), node("new", Some("a"), 2), replaced];
    let listed = listed
        .map(|node| Event::InitApply(received::Received(kube::core::DeserializeGuard(Ok(node)))));
    let broken = serde_json::from_value(json!({"metadata": {"name": "bad"}, "spec": 7})).unwrap();
    let events =
        [Event::Init, Event::InitApply(broken)].into_iter().chain(listed).chain([Event::InitDone]);
    feed::feed(Arc::clone(&hub.0), stream::iter(events).map(Ok)).now_or_never().unwrap();
    assert_eq!(read(&mut view), "-gone1 ~new2 -other1 +other3");
}

#[test]
fn a_stalled_view_holds_up_nobody_and_stays_small() {
    let hub = Hub::new();
    hub.put(node("first", Some("a"), 0));
    let (mut stalled, mut awake) = (open(hub.view("a")), open(hub.view("a")));
    assert_eq!((read(&mut stalled), read(&mut awake)), ("+first0".into(), "+first0".into()));
    for at in 0..3 * BACKLOG {
        hub.put(node(&format!("n{at}"), Some("a"), 1));
        assert_eq!(read(&mut awake), format!("+n{at}1"));
        hub.delete(&format!("n{at}"));
        read(&mut awake);
        assert!(stalled.subscriber.inbox.lock().unwrap().changed.len() <= BACKLOG);
    }
    hub.delete("first");
    hub.put(node("last", Some("a"), 2));
    assert_eq!(read(&mut stalled), "-first0 +last2");
}

#[test]
fn a_view_ends_when_cancelled_and_leaves_nothing_behind() {
    let hub = Hub::new();
    let mut view = open(hub.view("a").unlabelled());
    assert_eq!(hub.0.lock().owners(), 2);
    hub.1.cancel();
    assert_eq!(view.next().now_or_never(), Some(None));
    drop(view);
    assert_eq!(hub.0.lock().owners(), 0);
}

#[test]
fn it_stands_in_for_a_watcher() {
    let hub = Hub::new();
    hub.put(node("a", Some("a"), 1));
    let mut events = Box::pin(open(hub.view("a")).into_watcher());
    hub.put(node("a", None, 2));
    let events = std::iter::from_fn(|| events.next().now_or_never().flatten());
    let events: Vec<_> = events.map(|event| event.unwrap().to_string()).collect();
    assert_eq!(events, ["Init", "InitApply(a)", "InitDone", "Delete(a)"]);
}

#[tokio::test(start_paused = true)]
async fn a_list_that_keeps_failing_is_tried_ever_less_often() {
    let failing = stream::repeat([Ok(Event::<()>::Init), Err(())]).flat_map(stream::iter);
    let minute = tokio::time::sleep(std::time::Duration::from_secs(60));
    assert!(watch::with_backoff(failing).take_until(minute).count().await <= 2 * 8);
}

proptest! {
    #![proptest_config(crate::lifecycle::seeded(500))]

    #[test]
    fn the_changes_add_up_to_the_tenants_objects(steps in prop::collection::vec((0..4u8, 0..4usize, any::<bool>()), 0..40)) {
        let (hub, mut truth, mut copy) = (Hub::new(), BTreeMap::<String, _>::new(), BTreeMap::new());
        let mut view = open(hub.view("a"));
        for (version, (name, fate, is_read)) in steps.into_iter().enumerate() {
            let name = name.to_string();
            truth.remove(&name);
            match [Some("a"), Some("b"), None].get(fate) {
                Some(&tenant) => hub.put(node(&name, tenant, version)),
                None => hub.delete(&name),
            }
            truth.extend((fate == 0).then(|| (name.clone(), Arc::new(node(&name, Some("a"), version)))));
            while let Some(change) = is_read.then(|| view.next().now_or_never()).flatten() {
                match change.unwrap() {
                    Change::Added(node) => prop_assert!(copy.insert(node.name_any(), node).is_none()),
                    Change::Updated(node) => prop_assert!(copy.insert(node.name_any(), node).is_some()),
                    Change::Deleted(node) => prop_assert_eq!(copy.remove(&node.name_any()), Some(node)),
                }
            }
            prop_assert!(!is_read || copy == truth);
            prop_assert!(view.list().iter().eq(truth.values()));
        }
    }
}
