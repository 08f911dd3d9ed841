//! Callbacks, streams, async calls and Ctrl-C, with a process.

use std::fmt::Write;
use std::fs::File;
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use benches::{Echo, Mirror, TwoWay};
use criterion::Bencher;
use e2e::{Run, Sandbox, signal};
use plugin_core::Handle;
use plugin_registry::Registry;

use crate::calls::relay;
use crate::report::{Report, median};
use crate::{example, go};

/// How many records one stream has. The Go peer has the same number.
const RECORDS: usize = 1000;

pub fn with_a_process(report: &mut Report) {
    let program = example("two_way_executable");
    let registry = Registry::builder("bench").without_builtins().file(&program).build();
    let plugin = registry.load::<dyn TwoWay>("two-way").unwrap();
    let echo = Handle::<dyn Echo>::new(Arc::new(Mirror));
    plugin.keep(echo.clone()).unwrap();

    let mut kept = relay(|record| plugin.ask_kept(record).unwrap());
    let times = report
        .race("kept", [&mut kept, &mut go::peer("kept", "netrpc"), &mut go::peer("kept", "grpc")]);
    go::add(report, "Call with a callback, kept handle", times, 0.5);

    let mut fresh = relay(|record| plugin.ask(echo.clone(), record).unwrap());
    let times = report.race("fresh", [&mut fresh, &mut go::peer("fresh", "netrpc")]);
    report.add("Call with a callback, new handle", "go-plugin, net/rpc", times, Some(0.5));

    let read =
        || assert_eq!(plugin.records(RECORDS).unwrap().into_iter().flatten().count(), RECORDS);
    let times = report.race(
        "stream",
        [&mut |it: &mut Bencher<'_>| it.iter(read), &mut go::peer("stream", "grpc")],
    );
    let each = times.map(|side| side.map(|time| time / RECORDS as f64));
    report.add("An item of a stream, process", "go-plugin, gRPC", each, Some(0.5));

    report.notes += "| work | measured | target |\n|---|---|---|\n";
    report.notes += &Command::new(example("two_way_host")).arg(program).run().ok().stdout;
    let times = std::array::from_fn(|_| ctrl_c() * 1e3);
    let (usual, worst) = (median(times), times.into_iter().fold(0.0, f64::max));
    let work = "Ctrl-C ends `lintr` during a call: median, worst";
    let _ = writeln!(report.notes, "| {work} | {usual:.1} ms, {worst:.1} ms | 100 ms |\n");
}

/// Seconds from the signal until `lintr` has ended, while its rule waits for a file that never comes. It is the tests'
/// debug build, since a release build would compile Wasmtime once more.
fn ctrl_c() -> f64 {
    let sandbox = Sandbox::new();
    sandbox.link(e2e::binary("lintr-todo"), "bin/lintr-todo");
    sandbox.sh("mkfifo pipe");
    let mut lintr = sandbox.command(e2e::binary("lintr")).args(["check", "pipe"]).spawn().unwrap();
    let _writer = File::create(sandbox.path("pipe")).unwrap();
    let started = Instant::now();
    signal("INT", lintr.id());
    assert_eq!(lintr.wait().unwrap().code(), Some(130));
    started.elapsed().as_secs_f64()
}
