//! Every kind of argument, result and error means the same in every delivery.

use std::path::Path;
use std::sync::Arc;

use e2e::{example, library};
use fixtures::probe::{Probe, Record, Refusal, Shape};
use fixtures::values::{Contents, Either, Full, Mirror, Parcel, Tree, Values};
use plugin_core::{Bytes, Handle, Stream, block_on, code};
use plugin_registry::{Instance, Limits, Registry};

use crate::{assert_fails, external};

fn probes() -> [Instance<dyn Probe>; 3] {
    [
        Registry::builder("myapp"),
        external().file(library("probe")),
        external().file(example("probe_executable")),
    ]
    .map(|builder| builder.build().load("probe").unwrap())
}

#[test]
fn structured_values() {
    let record = Record {
        body: vec![0, 255, 10].into(),
        shapes: vec![Shape::Point, Shape::Circle(0.1 + 0.2), Shape::Box { width: 3 }],
        by_number: [(7, "seven".into())].into(),
        address: "2001:db8::1".parse().unwrap(),
        extremes: (u64::MAX, i64::MIN, 2.225_073_858_507_201e-308),
    };
    for probe in probes() {
        assert_eq!(probe.echo(&record).unwrap(), record);
        assert_eq!(probe.reverse(vec![1, 2, 255]).unwrap(), [255, 2, 1]);
    }
}

#[test]
fn borrowed_values_with_escapes() {
    for probe in probes() {
        assert_eq!(
            probe.join(&["a\"", "\n"], Some("\\"), Path::new("/é")).unwrap(),
            "a\"\\\n in /é"
        );
        assert_eq!(probe.join(&["a", "b"], None, Path::new("")).unwrap(), "a+b in ");
    }
}

#[test]
fn errors_keep_their_type_and_code() {
    for probe in probes() {
        assert_eq!(probe.check(9).unwrap(), 9);
        assert!(matches!(probe.check(10), Err(Refusal::TooBig { most: 9 })));
        assert_fails(probe.read("/no/such/file".into()), "io.not-found", &["No such file"]);
    }
}

#[test]
fn a_failed_delivery_fits_a_typed_error() {
    let [_, _, probe] = probes();
    assert!(probe.exit(1).is_err());
    assert!(
        matches!(probe.check(1), Err(Refusal::Delivery(error)) if error.code() == Some(code::LOST))
    );
}

#[test]
fn messages_past_the_limit_are_refused_both_ways() {
    for file in [library("probe"), example("probe_executable")] {
        let registry =
            external().file(file).limits(Limits::default().with_message_bytes(1 << 20)).build();
        let probe = registry.load::<dyn Probe>("probe").unwrap();
        assert_fails(probe.reverse(vec![0; 2 << 20]), code::LIMIT, &["request", "1 MiB"]);
        assert_eq!(probe.count().unwrap(), 1, "a request that was never sent does no harm");
        assert_fails(probe.zeros(2 << 20), code::LIMIT, &["reply", "1 MiB"]);
    }
}

#[test]
fn a_description_survives_the_manifest() {
    let registry = external().file(library("probe")).build();
    assert_eq!(
        registry.get("stateless").unwrap().spec().description(),
        "Says \"hi\" \\ \u{1b}[31m é"
    );
}

fn mirrors(limits: Limits) -> [Instance<dyn Values>; 3] {
    [
        Registry::builder("myapp"),
        external().file(library("relay")),
        external().file(example("relay_executable")),
    ]
    .map(|builder| builder.limits(limits).build().load("values").unwrap())
}

#[test]
fn a_value_that_an_encoding_would_change_is_an_error() {
    let [builtin, library, process] = mirrors(Limits::default());
    for values in [&builtin, &library] {
        assert_eq!(values.divide(1.0, 0.0).unwrap(), Some(f64::INFINITY));
    }
    assert_fails(process.divide(1.0, 0.0), code::ENCODING, &["JSON has no inf"]);
    assert_fails(process.divide(f64::NAN, 1.0), code::ENCODING, &["JSON has no NaN"]);
    for values in [library, process] {
        assert_fails(values.nested(Some(None)), code::ENCODING, &["would arrive as `None`"]);
        for value in [None, Some(Some(1))] {
            assert_eq!(values.nested(value).unwrap(), value);
        }
        assert_eq!(values.wide(i128::MIN).unwrap(), i128::MIN);
        assert!(values.divide(-0.0, 1.0).unwrap().unwrap().is_sign_negative());
    }
}

#[test]
fn a_deep_value_has_a_limit_that_the_host_can_raise() {
    for values in mirrors(Limits::default()) {
        assert_eq!(values.tree(Tree::deep(200)).unwrap(), Tree::deep(200));
    }
    // Each level of the tree is a map and a list.
    let beyond_the_default = || {
        let [_, external @ ..] = mirrors(Limits::default());
        for values in external {
            assert_fails(values.tree(Tree::deep(400)), code::LIMIT, &["640 levels", "can raise"]);
        }
        for values in mirrors(Limits::default().with_value_nesting(800)) {
            assert_eq!(values.tree(Tree::deep(400)).unwrap(), Tree::deep(400));
        }
    };
    std::thread::Builder::new()
        .stack_size(8 << 20)
        .spawn(beyond_the_default)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn a_typed_error_keeps_its_text() {
    for values in mirrors(Limits::default()) {
        assert!(matches!(values.fill(), Err(Full::At(3))));
    }
    for file in [library("relay"), example("relay_executable")] {
        let untyped = external().file(file).build().get("values").unwrap().connect(&()).unwrap();
        assert_eq!(untyped.call("fill", b"{}").unwrap_err().to_string(), "it is full at 3");
    }
}

/// Bytes of every value, among them line breaks.
fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at + at / 256 + length) as u8).collect()
}

#[test]
fn bytes_of_any_size_arrive_whole_wherever_they_stand() {
    let sizes = [0, 1, (8 << 10) - 1, 8 << 10, (64 << 10) + 1, 300_000];
    for values in mirrors(Limits::default()) {
        for size in sizes {
            let bytes = |more| Bytes::from(pattern(size + more));
            let parcel = Parcel {
                listed: vec![Some(bytes(0)), None, Some(bytes(1))],
                either: Either::Raw(bytes(5)),
                keyed: [(bytes(2), bytes(3))].into(),
                flattened: Contents::Plain { body: bytes(4) },
            };
            assert!(values.parcel(parcel.clone()).unwrap() == parcel, "{size}");
            let joined = block_on(values.joined(&bytes(0), pattern(size + 1))).unwrap();
            assert!(joined == [pattern(size), pattern(size + 1)].concat(), "{size}");
        }
        let chunks = Stream::iter(sizes.map(pattern));
        let back = values.chunks(chunks, Handle::<dyn Values>::new(Arc::new(Mirror))).unwrap();
        assert!(back.into_iter().map(Result::unwrap).eq(sizes.map(pattern)));
    }
}

#[test]
fn large_bytes_from_many_threads_do_not_mix() {
    let [.., process] = mirrors(Limits::default());
    std::thread::scope(|scope| {
        for size in (1..=8).map(|thread| thread * 40_000) {
            let (process, bytes) = (&process, pattern(size));
            scope.spawn(move || {
                (0..20).for_each(|_| {
                    assert!(block_on(process.joined(&bytes, vec![])).unwrap() == bytes)
                });
            });
        }
    });
}

#[test]
fn large_bytes_reach_a_process_beside_the_message_and_plain_json_stays_plain() {
    // As base64, these would be past the limit.
    let [.., process] = mirrors(Limits::default().with_message_bytes(1 << 20));
    assert_eq!(block_on(process.joined(&pattern(900_000), vec![])).unwrap().len(), 900_000);

    let registry = external().file(example("probe_executable")).build();
    let untyped = registry.get("probe").unwrap().connect(&()).unwrap();
    let answer = untyped.call("zeros", br#"{"length":30000}"#).unwrap();
    assert_eq!(answer, format!("{:?}", "A".repeat(40_000)).as_bytes());
}
