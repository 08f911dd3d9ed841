//! One call in each delivery.

use std::hint::black_box;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use benches::{Echo, Mirror, Point, Record};
use criterion::Bencher;
use plugin_registry::{Instance, Registry};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::report::Report;
use crate::{abi, example, go, library, native};

fn load(file: &Path) -> Instance<dyn Echo> {
    Registry::builder("bench").without_builtins().file(file).build().load("mirror-0000").unwrap()
}

/// Passes each answer to the next call, so that no clone is measured.
pub fn relay<T: Default + PartialEq>(mut call: impl FnMut(T) -> T) -> impl FnMut(&mut Bencher<'_>) {
    assert!(call(T::default()) == T::default());
    let mut value = Some(T::default());
    move |bencher| bencher.iter(|| value = value.take().map(&mut call))
}

/// What a call asks of rmp-serde: to write and read a value twice, with field names.
fn rmp_serde_alone<T: Serialize + DeserializeOwned>(value: T) -> T {
    let pass = |value: T| {
        let mut bytes = Vec::with_capacity(256);
        rmp_serde::encode::write_named(&mut bytes, &value).unwrap();
        rmp_serde::from_slice(black_box(&bytes)).unwrap()
    };
    pass(pass(value))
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
    let [ours, alone, by_hand, abi_stable, stabby] = report.race(
        "record",
        [
            &mut relay(|record| echo.record(record).unwrap()),
            &mut relay(rmp_serde_alone::<Record>),
            &mut relay(by_hand),
            &mut native::peer("abi_stable", "record"),
            &mut native::peer("stabby", "record"),
        ],
    );
    let work = "Three strings, library";
    report.add(work, "rmp-serde alone", [ours, alone], Some(1.15));
    report.add(work, "a C ABI by hand", [ours, by_hand], Some(1.2));
    native::add(report, work, [ours, abi_stable, stabby], None);

    let [ours, alone, abi_stable, stabby] = report.race(
        "point",
        [
            &mut relay(|point| echo.point(point).unwrap()),
            &mut relay(rmp_serde_alone::<Point>),
            &mut native::peer("abi_stable", "point"),
            &mut native::peer("stabby", "point"),
        ],
    );
    let work = "A small struct, library";
    report.add(work, "rmp-serde alone", [ours, alone], Some(1.15));
    native::add(report, work, [ours, abi_stable, stabby], None);
}

pub fn large_bytes_to_a_library(report: &mut Report) {
    let (echo, bytes) = (load(&library("echo_library")), vec![7; 1 << 20]);
    assert_eq!(echo.bytes(&bytes).unwrap(), bytes);
    let times = report.race(
        "mebibyte",
        [
            &mut |it| it.iter(|| echo.bytes(black_box(&bytes)).unwrap()),
            &mut native::peer("abi_stable", "bytes"),
            &mut native::peer("stabby", "bytes"),
        ],
    );
    native::add(report, "Echo of 1 MiB, library", times, Some(4.0));
}

pub fn large_bytes_to_a_process(report: &mut Report) {
    let (echo, bytes) = (load(&example("echo_executable")), vec![7; 1 << 20]);
    assert_eq!(echo.bytes(&bytes).unwrap(), bytes);
    let mut bare = Command::new(example("echo_pipes"));
    let mut bare = bare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (bare.stdin.take().unwrap(), bare.stdout.take().unwrap());
    let mut back = vec![0; bytes.len()];
    let times = report.race(
        "pipes",
        [&mut |it| it.iter(|| echo.bytes(black_box(&bytes)).unwrap()), &mut |it| {
            it.iter(|| input.write_all(&bytes).and_then(|()| output.read_exact(&mut back)).unwrap())
        }],
    );
    drop(input);
    assert!(bare.wait().unwrap().success() && back == bytes);
    report.add("Echo of 1 MiB, process", "bare pipes", times, Some(2.0));
}

pub fn across_processes(report: &mut Report) {
    let program = example("echo_executable");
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
