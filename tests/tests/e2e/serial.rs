//! Plugins that answer one call at a time.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use e2e::{Sandbox, example};
use fixtures::probe::Probe;
use fixtures::relay::{Files, Relay};
use plugin_core::{Cancel, Handle, Instance, Result, Stream, block_on, code};
use plugin_registry::{Builder, Limits};

use crate::{assert_fails, external};

fn rogue(sandbox: &Sandbox, more: &str) -> Builder {
    let sidecar = format!(
        "name = 'rogue'\nkind = 'Probe'\ninterface = '1.0.0'\ncommand = [{:?}, 'meets']\n{more}",
        example("rogue")
    );
    external().file(sandbox.write("rogue.plugin.toml", sidecar))
}

fn eight_at_once<T: Send>(call: impl Fn() -> Result<T> + Sync) -> Vec<T> {
    thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(&call)).map(|it| it.join().unwrap().unwrap()).into()
    })
}

#[test]
fn calls_are_shared_among_as_many_processes_as_the_host_allows() {
    for more in ["stateless = true\nserial = true", "stateless = true"] {
        let sandbox = Sandbox::new();
        let probe = rogue(&sandbox, more).processes(4).build().load::<dyn Probe>("rogue").unwrap();
        assert_eq!(probe.pid().unwrap(), probe.pid().unwrap(), "an idle process is used again");
        let folder = sandbox.place("met/_").parent().unwrap().to_owned();
        let pids = eight_at_once(|| probe.read(folder.clone()));
        assert_eq!(pids.iter().collect::<HashSet<_>>().len(), 4);
    }
}

#[test]
fn one_with_state_or_threads_keeps_one_process() {
    let sandbox = Sandbox::new();
    let builders = [
        (rogue(&sandbox, "serial = true").processes(4).build(), "rogue"),
        (rogue(&sandbox, "stateless = true\nserial = false").processes(4).build(), "rogue"),
        (external().file(example("probe_executable")).processes(4).build(), "stateless"),
    ];
    for (registry, name) in builders {
        let probe = registry.load::<dyn Probe>(name).unwrap();
        let pids = eight_at_once(|| probe.sleep(20).and_then(|()| probe.pid()));
        assert_eq!(pids.iter().collect::<HashSet<_>>().len(), 1);
    }
}

#[test]
fn waiting_for_a_turn_is_not_held_against_the_plugin() {
    let sandbox = Sandbox::new();
    let limits = Limits::default().with_call_timeout(Duration::from_secs(2));
    let probe =
        rogue(&sandbox, "serial = true").limits(limits).build().load::<dyn Probe>("rogue").unwrap();
    assert_eq!(eight_at_once(|| probe.sleep(400)).len(), 8);
}

#[test]
fn a_call_that_is_cancelled_while_it_waits_is_never_sent() {
    let sandbox = Sandbox::new();
    let probe = rogue(&sandbox, "serial = true").build().load::<dyn Probe>("rogue").unwrap();
    let folder = sandbox.place("met/_").parent().unwrap().to_owned();
    thread::scope(|scope| {
        scope.spawn(|| probe.read(folder).unwrap());
        e2e::eventually("it is busy", || sandbox.tree("met").len() == 1);
        assert_fails(
            Cancel::after(Duration::from_millis(20)).scope(|| probe.sleep(600_000)),
            code::CANCELLED,
            &[],
        );
        ["a", "b", "c"].iter().for_each(|name| _ = sandbox.write(format!("met/{name}"), ""));
    });
    probe.pid().unwrap();
}

/// Calls the plugin again, on this thread or another.
#[derive(Default)]
struct Reentrant(OnceLock<Instance<dyn Relay>>);

impl Files for Reentrant {
    fn read(&self, path: &str) -> Result<String> {
        let call = || self.0.get().unwrap().count(Stream::iter(["a".to_owned()]));
        let count = if path == "here" {
            call()
        } else {
            thread::scope(|scope| scope.spawn(call).join().unwrap())
        };
        Ok(format!("TODO {}", count?))
    }
}

#[test]
fn a_callback_may_call_the_plugin_that_waits_for_it() {
    let sandbox = Sandbox::new();
    let sidecar = format!(
        "name = 'example.io/relay'\nkind = 'Relay'\ninterface = '1.0.0'\nserial = true\ncommand = [{:?}]",
        example("relay_executable")
    );
    let registry = external().file(sandbox.write("relay.plugin.toml", sidecar)).build();
    let files = Arc::new(Reentrant::default());
    let relay = files.0.get_or_init(|| registry.load("relay").unwrap());
    for path in ["here", "elsewhere"] {
        let counts = eight_at_once(|| {
            Ok(block_on(relay.check(path, Handle::new(files.clone())))?.into_iter().count())
        });
        assert_eq!(counts, [1; 8]);
    }
}
