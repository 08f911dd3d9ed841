//! The lifecycle on a paused clock.

mod model;

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::model::{CONTROLLERS, Fault, Model};
use super::Reason;

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(7);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

impl Model {
    /// Lets time pass, and returns what happened in it.
    async fn after(&self, seconds: u64) -> String {
        tokio::time::sleep(Duration::from_millis(seconds * 1000 + 500)).await;
        let mut state = self.state();
        assert_eq!(state.broken_promises, [""; 0]);
        Vec::from(std::mem::take(&mut state.log)).join(", ")
    }

    fn says(&self, name: &str) -> (Reason, String) {
        let report = self.state().resources[name].report.clone().unwrap();
        (report.reason, report.message)
    }
}

#[tokio::test(start_paused = true)]
async fn the_whole_life_of_a_tenant() {
    let (model, ..) = Model::start();
    model.create("b");
    model.after(0).await;
    model.create("a");
    assert_eq!(model.after(0).await, "AddFinalizer a, Run a c0, Run a c1");
    assert_eq!(model.says("a"), (Reason::Running, "running `c0`, `c1`".into()));
    model.edit("a", |_| {});
    assert_eq!(model.after(1000).await, "");
    model.edit("a", |it| it.revision += 1);
    assert_eq!(model.after(0).await, "Run a c0, Run a c1");
    model.edit("a", |it| it.has_finalizer = false);
    assert_eq!(model.after(0).await, "AddFinalizer a");
    model.edit("a", |it| (it.is_terminating, it.has_others) = (true, true));
    assert_eq!(model.after(1000).await, "Clean a c1, Clean a c0, RemoveFinalizer a");
    assert_eq!(model.says("a").0, Reason::Stopped);
}

#[tokio::test(start_paused = true)]
async fn a_failing_controller_backs_off_whatever_events_come() {
    for (fault, words) in [
        (Fault::RunFails, "`c0` failed: no luck"),
        (Fault::RunPanics, "`c0` failed: the plugin panicked: boom"),
        (Fault::RunReturns, "`c0` failed: it returned before it was cancelled"),
    ] {
        let (model, ..) = Model::start();
        model.inject("a", fault);
        model.create("a");
        let mut log = String::new();
        for _ in 0..40 {
            log += &model.after(0).await;
            model.edit("a", |_| {});
        }
        // After 0, 1, 3, 7 and 15 seconds.
        assert_eq!([5, 1, 1], ["c0", "c1", "Finalizer"].map(|word| log.matches(word).count()));
        assert_eq!(model.says("a"), (Reason::ControllerFailed, words.into()));
        model.heal();
        model.after(30).await;
        assert_eq!(model.says("a").0, Reason::Running);
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_starts_until_the_finalizer_is_seen() {
    let (model, ..) = Model::start();
    model.inject("a", Fault::WritesFail);
    model.create("a");
    assert_eq!(model.after(3).await, ["AddFinalizer a"; 3].join(", "));
    assert_eq!(model.says("a"), (Reason::FinalizerFailed, "denied".into()));
}

#[tokio::test(start_paused = true)]
async fn a_stuck_tenant_keeps_its_finalizer_and_says_why() {
    for (fault, reason) in [
        (Fault::WontStop, Reason::StopTimedOut),
        (Fault::CleanupFails, Reason::CleanupFailed),
        (Fault::CleanupPanics, Reason::CleanupFailed),
        (Fault::CleanupHangs, Reason::CleanupTimedOut),
    ] {
        let (model, ..) = Model::start();
        model.inject("a", fault);
        ["a", "b"].iter().for_each(|name| model.create(name));
        model.after(0).await;
        ["a", "b"].iter().for_each(|name| model.delete(name));
        model.after(60).await;
        assert_eq!(model.says("a").0, reason);
        assert!(model.says("a").1.contains("`c0`") && model.state().resources.len() == 1);

        model.state().announced = None;
        model.force_delete("a");
        model.after(0).await;
        assert_eq!(model.state().announced, Some(reason));
        model.create("a");
        assert!(!model.after(60).await.contains("Run"));
        assert_eq!(model.says("a").0, Reason::WaitingForPredecessor);
        model.heal();
        assert!(model.after(300).await.ends_with("Run a c0, Run a c1"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_deletion_that_another_manager_began_is_finished() {
    let (model, ..) = Model::start();
    model.create("a");
    model.edit("a", |it| (it.has_finalizer, it.is_terminating) = (true, true));
    assert!(model.after(0).await.ends_with("Clean a c1, Clean a c0, RemoveFinalizer a"));
}

#[tokio::test(start_paused = true)]
async fn closing_stops_all_cleans_nothing_and_names_who_would_not_stop() {
    let (model, stop, manager) = Model::start();
    model.inject("b", Fault::WontStop);
    ["a", "b"].iter().for_each(|name| model.create(name));
    model.after(0).await;
    stop.cancel();
    assert_eq!(manager.await.unwrap(), ["b"]);
    assert_eq!(model.after(0).await, "");
    assert!(model.state().live.is_empty());
    assert!(model.state().resources.values().all(|it| it.has_finalizer));
}

#[test]
fn five_thousand_tenants_come_and_go_and_leave_nothing() {
    let runtime = runtime();
    let (model, ..) = runtime.block_on(async { Model::start() });
    let churn = |tenants: std::ops::Range<u32>| {
        runtime.block_on(async {
            for name in tenants.map(|at| format!("tenant-{at:04}")) {
                model.create(&name);
                model.after(0).await;
                if name.ends_with('0') {
                    model.force_delete(&name)
                } else {
                    model.delete(&name)
                }
                assert!(model.after(0).await.contains("Clean"));
            }
        });
        runtime.metrics().num_alive_tasks()
    };
    // The first ones bring the queues and maps to their working size.
    let tasks = churn(0..500);
    let heap = allocation_counter::measure(|| assert_eq!(churn(500..5500), tasks));
    println!("after 5,000 tenants: {} more bytes, and {tasks} task", heap.bytes_current);
    assert!(heap.bytes_current <= 0 && tasks == 1 && model.state().gauges.is_empty());
}

#[derive(Clone, Copy, Debug)]
enum Action {
    Create,
    Touch,
    ChangeSpec,
    Delete,
    ForceDelete,
    StripFinalizer,
    ToggleOthers,
    Move,
    Inject(Fault),
    Heal,
}

fn actions() -> impl Strategy<Value = Action> {
    use {Action::*, Fault::*};
    let faults = vec![
        RunFails,
        RunPanics,
        RunReturns,
        WontStop,
        CleanupFails,
        CleanupPanics,
        CleanupHangs,
        WritesFail,
        AnswersFail,
    ];
    let edits = vec![
        Create,
        Create,
        Touch,
        ChangeSpec,
        Delete,
        ForceDelete,
        StripFinalizer,
        ToggleOthers,
        Move,
        Heal,
    ];
    prop_oneof![3 => prop::sample::select(edits), 1 => prop::sample::select(faults).prop_map(Inject)]
}

proptest! {
    #![proptest_config(seeded(1500))]

    /// The model checks the promises as it goes. Once the faults end, all must settle.
    #[test]
    fn any_history_keeps_the_promises(
        history in prop::collection::vec((
            prop::sample::select(vec!["a", "b"]),
            actions(),
            prop::sample::select(vec![0, 0, 1, 30, 100, 400, 3_000, 30_000]),
            prop::sample::select(vec![0, 10, 90, 2_000]),
        ), 1..40),
    ) {
        runtime().block_on(async {
            let (model, stop, manager) = Model::start();
            for (name, action, pause, latency) in history {
                model.state().latency = Duration::from_millis(latency);
                match action {
                    Action::Create => model.create(name),
                    Action::Touch => model.edit(name, |_| {}),
                    Action::ChangeSpec => model.edit(name, |it| it.revision += 1),
                    Action::Delete => model.delete(name),
                    Action::ForceDelete => model.force_delete(name),
                    Action::StripFinalizer => model.edit(name, |it| it.has_finalizer = false),
                    Action::ToggleOthers => model.edit(name, |it| it.has_others ^= true),
                    Action::Move => model.edit(name, |it| it.is_elsewhere ^= true),
                    Action::Inject(fault) => model.inject(name, fault),
                    Action::Heal => model.heal(),
                }
                if pause > 0 {
                    tokio::time::sleep(Duration::from_millis(pause)).await;
                }
            }
            model.heal();
            ["a", "b"].iter().for_each(|name| model.edit(name, |it| it.is_elsewhere = false));
            model.after(2000).await;
            // A tenant that lost its finalizer while no manager had it is cleaned up once it is gone.
            ["a", "b"].iter().for_each(|name| model.edit(name, |it| it.has_others &= it.has_finalizer));
            model.after(100).await;
            model.search_records();
            model.after(100).await;
            {
                let state = model.state();
                let running: Vec<_> = state.resources.iter().filter(|(_, it)| !it.is_terminating).collect();
                let expected = running.iter().flat_map(|(name, it)| {
                    (0..CONTROLLERS).map(|at| (name.to_string(), at, it.uid.to_string(), it.revision, true))
                });
                assert_eq!(state.live, expected.collect());
                assert_eq!([state.dirty.len(), state.records.len()], [running.len(); 2]);
                assert!(state.resources.values().all(|it| it.has_finalizer != it.is_terminating));
                for (_, it) in running {
                    let report = it.report.as_ref().unwrap();
                    assert_eq!((report.reason, report.revision), (Reason::Running, it.revision));
                }
            }
            stop.cancel();
            assert!(manager.await.unwrap().is_empty() && model.state().live.is_empty());
        });
    }
}
