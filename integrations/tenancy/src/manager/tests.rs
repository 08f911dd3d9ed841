//! Whole managers against the API server in memory, on a paused clock.

use std::collections::BTreeMap;
use std::sync::Mutex;

use k8s_openapi::api::core::v1::{ConfigMap, Node};
use k8s_openapi::api::events::v1::Event;
use kube::ResourceExt;
use serde_json::json;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::Controller;
use crate::testing::{Cluster, object};

/// What the controllers of all managers have done.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn take(&self) -> String {
        std::mem::take(&mut *self.0.lock().unwrap()).join(", ")
    }
}

#[derive(Clone)]
struct Logger(&'static str, Log);

impl Logger {
    fn note(&self, tenant: &Tenant, what: &str) {
        let number = tenant.config::<ProviderConfig>().unwrap().spec.project_number;
        self.1.0.lock().unwrap().push(format!("{} {what} {}{number}", self.0, tenant.name()));
    }
}

impl Controller for Logger {
    async fn run(&self, tenant: &Tenant) -> Result<()> {
        self.note(tenant, "runs");
        tenant.counter("runs_total", "Runs\nso far")?.add(1);
        tenant.cancelled().await;
        sleep(Duration::from_secs(3)).await;
        self.note(tenant, &format!("{:?}", tenant.cancel_reason().unwrap()));
        Ok(())
    }

    async fn cleanup(&self, tenant: &Tenant) -> Result<()> {
        self.note(tenant, "cleans");
        Ok(())
    }
}

/// Dropping it is a kill.
struct Replica {
    metrics: Arc<Metrics>,
    stop: CancellationToken,
    task: AbortOnDropHandle<Result<()>>,
}

impl Replica {
    fn start(cluster: &Cluster, manager: Manager) -> Self {
        let ((settings, controllers, _), stop) =
            (manager.check().unwrap(), CancellationToken::new());
        let process = Process::new(settings, cluster.client(), controllers);
        let metrics = Arc::clone(&process.replica.metrics);
        let task =
            AbortOnDropHandle::new(tokio::spawn(process.run(stop.clone().cancelled_owned())));
        Self { metrics, stop, task }
    }

    async fn stop(self) {
        self.stop.cancel();
        self.task.await.unwrap().unwrap();
    }
}

#[derive(Default)]
struct World {
    cluster: Cluster,
    log: Log,
}

impl World {
    fn manager(&self, name: &'static str) -> Manager {
        let logger = Logger(name, self.log.clone());
        let registry = Registry::builder("test")
            .register::<dyn Controller>("logger", move |_| Ok(Box::new(logger.clone())));
        Manager::new("op").registry(registry.build())
    }

    fn plain(&self) -> Replica {
        Replica::start(&self.cluster, self.manager("m"))
    }

    fn shard(&self, name: &'static str) -> Replica {
        Replica::start(&self.cluster, self.manager(name).shard(name, format!("shard={name}")))
    }

    fn add(&self, number: i64, shard: &str) {
        let mut tenant = ProviderConfig::new("t", Default::default());
        tenant.spec.project_number = number;
        tenant.labels_mut().insert("shard".into(), shard.into());
        self.cluster.add(&tenant);
    }

    fn edit(&self, edit: impl FnOnce(&mut ProviderConfig)) {
        self.cluster.edit("t", edit);
    }

    fn move_to(&self, shard: &str) {
        self.edit(|it| *it.labels_mut() = BTreeMap::from([("shard".into(), shard.into())]));
    }

    fn force_delete(&self) {
        self.edit(|it| it.finalizers_mut().clear());
        self.cluster.delete::<ProviderConfig>("t");
    }

    async fn after(&self, seconds: u64) -> String {
        sleep(Duration::from_secs(seconds)).await;
        self.log.take()
    }

    fn condition(&self) -> String {
        let condition =
            self.cluster.get::<ProviderConfig>("t").unwrap().status.unwrap().conditions.remove(0);
        format!("{}: {}", condition.reason, condition.message)
    }

    fn records(&self) -> usize {
        self.cluster.list::<ConfigMap>().len()
    }
}

#[tokio::test(start_paused = true)]
async fn a_controller_learns_why_it_is_cancelled_and_its_metrics_go_with_its_tenant() {
    let world = World::default();
    let manager = Replica::start(&world.cluster, world.manager("m").leader_election());
    world.add(1, "");
    assert_eq!(world.after(1).await, "m runs t1");
    world.edit(|it| it.spec.project_number = 2);
    assert_eq!(world.after(4).await, "m SpecChanged t1, m runs t2");
    let metrics = manager.metrics.encode();
    assert!(metrics.contains("# HELP runs Runs\\nso far.\n"), "{metrics}");
    assert!(metrics.contains("\nruns_total{tenant=\"t\",controller=\"logger\"} 2\n"), "{metrics}");
    (0..8).for_each(|_| {
        world.cluster.fail_next::<k8s_openapi::api::coordination::v1::Lease>("get", 500)
    });
    assert_eq!(world.after(30).await, "m LostLease t2, m runs t2");
    world.cluster.delete::<ProviderConfig>("t");
    assert_eq!(world.after(4).await, "m Deleted t2, m cleans t2");
    assert!(!manager.metrics.encode().contains("\"t\"") && world.records() == 0);
    world.add(3, "");
    world.after(1).await;
    manager.stop().await;
    assert_eq!(world.log.take(), "m Shutdown t3");
}

#[tokio::test(start_paused = true)]
async fn a_forced_deletion_is_cleaned_up_by_the_next_manager_with_the_last_spec() {
    for has_successor in [false, true] {
        let world = World::default();
        let first = world.plain();
        world.add(1, "");
        world.after(1).await;
        world.edit(|it| it.spec.project_number = 2);
        world.after(4).await;
        drop(first);
        world.force_delete();
        if has_successor {
            world.add(3, "");
        }
        let _second = world.plain();
        let expected = if has_successor { "m cleans t2, m runs t3" } else { "m cleans t2" };
        assert_eq!((&*world.after(1000).await, world.records()), (expected, has_successor.into()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_restart_writes_nothing() {
    let world = World::default();
    world.add(1, "");
    let first = world.plain();
    world.after(1).await;
    drop((first, world.cluster.take_writes()));
    let _second = world.plain();
    assert_eq!((&*world.after(1000).await, world.cluster.take_writes().len()), ("m runs t1", 0));
}

#[tokio::test(start_paused = true)]
async fn only_a_manager_without_shards_goes_on_when_records_are_forbidden() {
    let world = World::default();
    world.add(1, "a");
    (0..4).for_each(|_| world.cluster.fail_next::<ConfigMap>("create", 403));
    let plain = world.plain();
    assert_eq!((&*world.after(1).await, world.records()), ("m runs t1", 0));
    drop(plain);
    let _shard = world.shard("a");
    assert_eq!(world.after(2).await, "");
    assert!(world.condition().starts_with("RecordFailed: can't use the ConfigMap `default/op.t`"));
    assert_eq!(world.after(10).await, "a runs t1");
}

#[tokio::test(start_paused = true)]
async fn a_tenant_moves_once_the_old_shard_has_stopped_it_or_lost_its_lease() {
    let world = World::default();
    let (_a, b) = (world.shard("a"), world.shard("b"));
    world.add(1, "a");
    assert_eq!(world.after(1).await, "a runs t1");
    world.move_to("b");
    assert_eq!(world.after(2).await, "");
    assert_eq!(
        world.condition(),
        "WaitingForShard: the manager with the Lease `op-a` has not stopped it yet"
    );
    assert_eq!(world.after(4).await, "a Moved t1, b runs t1");
    assert_eq!(world.condition(), "Running: running `logger`");

    world.move_to("a");
    world.after(1).await;
    world.move_to("b");
    assert_eq!(world.after(10).await, "b Moved t1, b runs t1");
    assert_eq!(world.condition(), "Running: running `logger`");

    drop(b);
    world.move_to("a");
    assert_eq!([world.after(14).await, world.after(4).await], ["", "a runs t1"]);

    // Deleted while no shard has it.
    world.move_to("none");
    assert_eq!(world.after(4).await, "a Moved t1");
    world.force_delete();
    assert_eq!((&*world.after(300).await, world.records()), ("a cleans t1", 0));
}

#[tokio::test(start_paused = true)]
async fn a_shard_that_takes_its_lease_back_does_not_keep_a_tenant_that_has_left() {
    let world = World::default();
    let _a = world.shard("a");
    world.add(1, "a");
    world.after(1).await;
    (0..6).for_each(|_| {
        world.cluster.fail_next::<k8s_openapi::api::coordination::v1::Lease>("get", 500)
    });
    world.after(10).await;
    world.move_to("b");
    assert_eq!(world.after(20).await, "a LostLease t1");
    let _b = world.shard("b");
    assert_eq!(world.after(1).await, "b runs t1");
}

#[tokio::test(start_paused = true)]
async fn a_record_that_cannot_be_deleted_holds_up_the_deletion() {
    let world = World::default();
    let _manager = world.plain();
    world.add(1, "");
    world.after(1).await;
    (0..3).for_each(|_| world.cluster.fail_next::<ConfigMap>("delete", 403));
    world.cluster.delete::<ProviderConfig>("t");
    world.after(5).await;
    assert!(world.condition().starts_with("RecordFailed"));
    world.after(10).await;
    assert!(world.records() == 0 && world.cluster.list::<ProviderConfig>().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_missing_kind_and_the_clients_own_refusals_are_failures() {
    for (is_refused, words) in [(false, "can't list nodes"), (true, "can't be held to one tenant")]
    {
        let work = move |tenant: Tenant| async move {
            let (nodes, all) = (tenant.api::<Node>(), Default::default());
            while !tenant.is_cancelled() {
                match is_refused {
                    true => drop(nodes.delete_collection(&Default::default(), &all).await),
                    false => drop(nodes.list(&all).await),
                }
                sleep(Duration::from_secs(3)).await;
            }
            Ok(())
        };
        let world = World::default();
        world.add(1, "");
        (0..6).for_each(|_| world.cluster.fail_next::<Node>("list", 404));
        let _manager = Replica::start(&world.cluster, Manager::new("op").function("f", work));
        world.after(13).await;
        assert!(
            world.condition().starts_with("RequestsFailed") && world.condition().contains(words)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_shard_waits_for_a_manager_without_shards_and_for_a_predecessor_elsewhere() {
    let world = World::default();
    world.add(1, "a");
    let whole = Replica::start(&world.cluster, world.manager("m").leader_election());
    assert_eq!(world.after(1).await, "m runs t1");
    let _shards = [world.shard("a"), world.shard("b")];
    assert_eq!(world.after(100).await, "");
    whole.stop().await;
    assert_eq!(world.after(3).await, "m Shutdown t1, a runs t1");
    world.force_delete();
    world.add(2, "b");
    assert_eq!(world.after(1000).await, "a Deleted t1, a cleans t1, b runs t2");
}

#[tokio::test(start_paused = true)]
async fn lasting_failures_show_and_end() {
    let reconcile = async |tenant: Tenant| {
        while !tenant.is_cancelled() {
            let node = tenant.client().get::<Node>("n").await?;
            let _ = tenant.client().patch(&node, json!({})).await;
            let check =
                async { if node.annotations().is_empty() { Ok(()) } else { Err("it is odd") } };
            let _ = tenant.observe("`n`", check).await;
            sleep(Duration::from_secs(3)).await;
        }
        Ok(())
    };
    let world = World::default();
    world.cluster.tenant(&ProviderConfig::new("t", Default::default())).add(&object::<Node>("n"));
    let manager = Replica::start(&world.cluster, Manager::new("op").function("f", reconcile));
    let is_ready = || manager.metrics.encode().contains("tenancy_tenant_ready{tenant=\"t\"} 1");

    (0..6).for_each(|_| world.cluster.fail_next::<Node>("patch", 403));
    world.after(10).await;
    assert!(is_ready() && manager.metrics.why_not_ready().is_none());
    world.after(4).await;
    assert_eq!(
        world.condition(),
        "RequestsFailed: `f` can't patch nodes: the test has failed this request"
    );
    assert!(!is_ready() && manager.metrics.why_not_ready().unwrap().contains("can't patch nodes"));
    world.after(6).await;
    assert!(is_ready() && manager.metrics.why_not_ready().is_none());

    world
        .cluster
        .edit("n", |node: &mut Node| _ = node.annotations_mut().insert("x".into(), "y".into()));
    world.after(15).await;
    assert_eq!(world.condition(), "ReconcileFailed: `f` can't reconcile `n`: it is odd");
    let metrics = manager.metrics.encode();
    for line in [
        "reconciles_total{controller=\"f\"} 12",
        "reconcile_errors_total{controller=\"f\"} 5",
        "reconcile_seconds_count{controller=\"f\"} 12",
    ] {
        assert!(metrics.contains(line), "{line} in {metrics}");
    }
    let warnings = world
        .cluster
        .list::<Event>()
        .into_iter()
        .filter(|it| it.type_.as_deref() == Some("Warning"));
    assert_eq!(warnings.count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_keeps_failing_shows_until_it_is_accepted_again() {
    let view = async |tenant: Tenant| {
        let _nodes = tenant.view::<Node>().open().await?;
        tenant.cancelled().await;
        Ok(())
    };
    let world = World::default();
    world.add(1, "");
    (0..6).for_each(|_| world.cluster.fail_next::<Node>("watch", 403));
    let _manager = Replica::start(&world.cluster, Manager::new("op").function("f", view));
    world.after(1).await;
    world
        .cluster
        .until(|| world.condition().starts_with("WatchFailed: `f` can't watch nodes"))
        .await;
    world.after(50).await;
    world.cluster.until(|| world.condition().starts_with("Running")).await;
}

#[tokio::test(start_paused = true)]
async fn a_standby_is_not_ready_while_it_cannot_list_the_tenants() {
    let world = World::default();
    let _leader = world.shard("a");
    world.after(1).await;
    (0..3).for_each(|_| world.cluster.fail_next::<ProviderConfig>("list", 404));
    let standby = world.shard("a");
    world.after(5).await;
    assert!(standby.metrics.why_not_ready().is_some());
    world.after(1).await;
    assert_eq!(standby.metrics.why_not_ready(), None);
}
