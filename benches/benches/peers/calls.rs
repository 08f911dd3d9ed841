//! One call in each delivery.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use benches::{Echo, Mirror, Record};
use criterion::Bencher;
use plugin_registry::{Instance, Registry};

use crate::report::Report;
use crate::{abi, built, go, library};

fn load(file: &Path) -> Instance<dyn Echo> {
    Registry::builder("bench").without_builtins().file(file).build().load("mirror-0000").unwrap()
}

/// Passes each answer to the next call, so that no clone is measured.
pub fn relay(call: impl Fn(Record) -> Record) -> impl FnMut(&mut Bencher<'_>) {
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
}

pub fn with_large_bytes(report: &mut Report) {
    let echo = load(&library("echo_library"));
    let (bytes, mut copy) = (vec![7; 1 << 20], vec![0; 1 << 20]);
    assert_eq!(echo.bytes(&bytes).unwrap(), bytes);
    let times = report.race(
        "mebibyte",
        [&mut |it| it.iter(|| echo.bytes(black_box(&bytes)).unwrap()), &mut |it| {
            it.iter(|| black_box(&mut copy).copy_from_slice(black_box(&bytes)))
        }],
    );
    report.add("Echo of 1 MiB, library", "a memcpy", times, Some(4.0));
}

pub fn across_processes(report: &mut Report) {
    let program = built("examples/echo_executable");
    let echo = load(&program);
    let mut call = relay(|record| echo.record(record).unwrap());
    let times = report.race(
        "process",
        [&mut call, &mut go::peer("call", "netrpc"), &mut go::peer("call", "grpc")],
    );
    go::add(report, "Call, process", times, 0.5);

    let start = |_| {
        let started = Instant::now();
        let echo = load(&program);
        echo.record(Record::default()).unwrap();
        started.elapsed()
    };
    let mut start =
        |bencher: &mut Bencher<'_>| bencher.iter_custom(|count| (0..count).map(start).sum());
    let times = report.race(
        "start",
        [&mut start, &mut go::peer("start", "netrpc"), &mut go::peer("start", "grpc")],
    );
    go::add(report, "Start and first call", times, 1.0 / 3.0);
}
