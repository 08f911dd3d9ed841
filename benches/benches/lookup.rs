//! Lookup by name, beside the maps and the scan that a host would otherwise write.
#![allow(missing_docs)]

use std::collections::HashMap;
use std::hint::black_box;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, criterion_group, criterion_main};
use plugin_registry::Registry;

#[plugin_core::interface(kind = "Nothing", version = "1.0.0")]
trait Nothing {}

impl Nothing for () {}

/// `inventory::iter` follows a linked list, which can't be filled at run time. This is the same walk.
struct Node {
    name: String,
    next: Option<&'static Node>,
}

/// Looks up each of `keys` in turn, so that one lookup's branches don't train the next.
fn measure(
    group: &mut BenchmarkGroup<'_, WallTime>,
    label: &str,
    keys: &[String],
    find: impl Fn(&str) -> bool,
) {
    assert!(keys.iter().all(|key| find(key)));
    let mut keys = keys.iter().cycle();
    group.bench_function(label, |bencher| bencher.iter(|| find(black_box(keys.next().unwrap()))));
}

fn lookup(criterion: &mut Criterion) {
    for size in [10, 1_000, 100_000] {
        let name = |number: usize| format!("example.io/plugin-{number}");
        let names = || (0..size).map(name);
        let sample = || (0..1_000).map(|at| at * 7_919 % size);
        let exact: Vec<_> = sample().map(name).collect();
        let short: Vec<_> = sample().map(|number| format!("plugin-{number}")).collect();

        let register = |builder: plugin_registry::Builder, name: String| {
            builder.register::<dyn Nothing>(&name, |_| Ok(Box::new(())))
        };
        let registry = names().fold(Registry::builder("bench"), register).build();
        let std: HashMap<_, _> = names().zip(0..size).collect();
        let brown: hashbrown::HashMap<_, _, foldhash::fast::RandomState> =
            names().zip(0..size).collect();
        let list =
            names().fold(None, |next, name| Some(&*Box::leak(Box::new(Node { name, next }))));

        let group = &mut criterion.benchmark_group(format!("lookup/{size}"));
        measure(group, "registry", &exact, |key| black_box(registry.get(key)).is_some());
        measure(group, "registry, short name", &short, |key| {
            black_box(registry.get(key)).is_some()
        });
        measure(group, "std", &exact, |key| black_box(std.get(key)).is_some());
        measure(group, "hashbrown", &exact, |key| black_box(brown.get(key)).is_some());
        measure(group, "scan", &exact, |key| {
            std::iter::successors(list, |node| node.next).any(|node| node.name == key)
        });
    }
}

criterion_group!(benches, lookup);
criterion_main!(benches);
