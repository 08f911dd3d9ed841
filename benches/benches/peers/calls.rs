//! One call in each delivery.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use benches::{Echo, Mirror, Record};
use criterion::Bencher;
use e2e::{Run, root};
use plugin_registry::{Instance, Registry};

use crate::report::{Report, Times, folder, median};
use crate::{abi, built, library};

fn load(file: &Path) -> Instance<dyn Echo> {
    Registry::builder("bench").without_builtins().file(file).build().load("mirror-0000").unwrap()
}

/// Passes each answer to the next call, so that no clone is measured.
fn relay(call: impl Fn(Record) -> Record) -> impl FnMut(&mut Bencher<'_>) {
    assert_eq!(call(Record::default()), Record::default());
    let mut record = Some(Record::default());
    move |bencher| bencher.iter(|| record = record.take().map(&call))
}

/// One loop for both sides. Two copies of these instructions differ by up to 30% with their addresses.
#[inline(never)]
fn thousand(echo: &dyn Echo) -> u64 {
    (0..1000).fold(0, |number, _| echo.next(number).unwrap())
}

pub fn in_process(report: &mut Report) {
    let registry =
        Registry::builder("bench").register::<dyn Echo>("mirror", |_| Ok(Box::new(Mirror)));
    let (builtin, plain) =
        (registry.build().load::<dyn Echo>("mirror").unwrap(), Box::new(Mirror) as Box<dyn Echo>);
    let (builtin, plain) = (black_box(builtin), black_box(plain));
    let times = report.race(
        "builtin",
        [&mut |it| it.iter(|| thousand(&*builtin)), &mut |it| it.iter(|| thousand(&*plain))],
    );
    report.add(
        "Call, built-in",
        "a `dyn` call",
        times.map(|side| side.map(|time| time / 1000.0)),
        Some(1.1),
    );

    let (echo, by_hand) = (load(&library("echo_library")), abi::by_hand(&library("by_hand")));
    let times = report
        .race("library", [&mut relay(|record| echo.record(record).unwrap()), &mut relay(by_hand)]);
    report.add("Call, library", "a C ABI by hand", times, Some(1.2));

    let (bytes, mut copy) = (vec![7; 1 << 20], vec![0; 1 << 20]);
    assert_eq!(echo.bytes(&bytes).unwrap(), bytes);
    let times = report.race(
        "mebibyte",
        [&mut |it| it.iter(|| echo.bytes(black_box(&bytes)).unwrap()), &mut |it| {
            it.iter(|| black_box(&mut copy).copy_from_slice(black_box(&bytes)))
        }],
    );
    report.add("Echo of 1 MiB, library", "a memcpy", times, Some(6.0));
}

pub fn across_processes(report: &mut Report) {
    let (program, peer) = (built("examples/echo_executable"), folder().join("go-plugin"));
    Command::new("go")
        .current_dir(root().join("benches/go-plugin"))
        .args(["build", "-o"])
        .arg(&peer)
        .run()
        .ok();
    let go = |what: &'static str, transport: &'static str| {
        let peer = &peer;
        move |bencher: &mut Bencher<'_>| {
            bencher.iter_custom(|count| {
                let ran = Command::new(peer).args([what, transport, &count.to_string()]).run().ok();
                Duration::from_nanos(ran.stdout.trim().parse().unwrap())
            });
        }
    };
    let add = |work: &str, [ours, rpc, grpc]: [Times; 3], target, report: &mut Report| {
        let is_rpc_faster = median(rpc) <= median(grpc);
        report.add(work, "go-plugin, net/rpc", [ours, rpc], is_rpc_faster.then_some(target));
        report.add(work, "go-plugin, gRPC", [ours, grpc], (!is_rpc_faster).then_some(target));
    };

    let echo = load(&program);
    let mut call = relay(|record| echo.record(record).unwrap());
    let times =
        report.race("process", [&mut call, &mut go("call", "netrpc"), &mut go("call", "grpc")]);
    add("Call, process", times, 0.5, report);

    let start = |_| {
        let started = Instant::now();
        let echo = load(&program);
        echo.record(Record::default()).unwrap();
        started.elapsed()
    };
    let mut start =
        |bencher: &mut Bencher<'_>| bencher.iter_custom(|count| (0..count).map(start).sum());
    let times =
        report.race("start", [&mut start, &mut go("start", "netrpc"), &mut go("start", "grpc")]);
    add("Start and first call", times, 1.0 / 3.0, report);
}
