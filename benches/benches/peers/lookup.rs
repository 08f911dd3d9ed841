//! Lookup by name, beside the maps and the scan that a host would otherwise write.

use std::collections::HashMap;
use std::hint::black_box;

use criterion::Bencher;
use plugin_core::{Spec, Version};
use plugin_registry::{Builder, Key, Registry};

use crate::report::Report;

#[plugin_core::interface(kind = "Nothing", version = "1.0.0")]
trait Nothing {}

impl Nothing for () {}

include!(concat!(env!("OUT_DIR"), "/builtins.rs"));

/// `inventory::iter` follows a linked list, which can't be filled at run time. This is the same walk.
struct Node {
    name: String,
    next: Option<&'static Node>,
}

/// Looks up each of `keys` in turn, so that one lookup's branches don't train the next.
fn each<K>(keys: &[K], find: impl Fn(&K) -> bool) -> impl FnMut(&mut Bencher<'_>) {
    assert!(keys.iter().all(&find));
    let mut keys = keys.iter().cycle();
    move |bencher| bencher.iter(|| find(black_box(keys.next().unwrap())))
}

pub fn by_name(report: &mut Report) {
    for (size, label) in [(10, "10"), (1_000, "1,000"), (100_000, "100,000")] {
        let name = |number: usize| format!("example.io/plugin-{number}");
        let names = || (0..size).map(name);
        let sample = || (0..1_000).map(|at| at * 7_919 % size);
        let exact: Vec<_> = sample().map(name).collect();
        let short: Vec<_> = sample().map(|number| format!("plugin-{number}")).collect();
        let keys: Vec<Key> =
            exact.iter().map(|name| format!("{name}@^1.2").parse().unwrap()).collect();

        let register = |builder: Builder, name: String| {
            let spec =
                Spec::of::<dyn Nothing>(name.parse().unwrap()).with_version(Version::new(1, 4, 0));
            builder.register_spec::<dyn Nothing>(spec, |_| Ok(Box::new(())))
        };
        let registry =
            names().fold(Registry::builder("bench").without_builtins(), register).build();
        let std: HashMap<_, _> = names().zip(0..size).collect();
        let brown: hashbrown::HashMap<_, _, foldhash::fast::RandomState> =
            names().zip(0..size).collect();
        let list =
            names().fold(None, |next, name| Some(&*Box::leak(Box::new(Node { name, next }))));

        let [std, brown, ours, short, key, scan] = report.race(
            &format!("lookup-{size}"),
            [
                &mut each(&exact, |name| black_box(std.get(name)).is_some()),
                &mut each(&exact, |name| black_box(brown.get(name)).is_some()),
                &mut each(&exact, |name| black_box(registry.get(name)).is_some()),
                &mut each(&short, |name| black_box(registry.get(name)).is_some()),
                &mut each(&keys, |key| black_box(registry.get_key(key)).is_some()),
                &mut each(&exact, |name| {
                    std::iter::successors(list, |node| node.next).any(|node| node.name == *name)
                }),
            ],
        );
        let work = format!("Exact name among {label}");
        report.add(&work, "std `HashMap`", [ours, std], Some(1.0));
        report.add(&work, "hashbrown", [ours, brown], Some(1.5));
        report.add(&work, "a scan", [ours, scan], None);
        report.add(format!("Short name among {label}"), "exact name", [short, ours], Some(5.0));
        report.add(format!("Parsed key among {label}"), "exact name", [key, ours], Some(5.0));
    }
}

pub fn first_of_builtins(report: &mut Report) {
    const NAME: &str = "example.io/plugin-500";
    let ours = || {
        let registry = Registry::builder("bench").build();
        assert!(registry.get(black_box(NAME)).is_some() && registry.entries().len() == 1000);
    };
    let map = || {
        let all = plugin_builtin_marker::builtins().map(|builtin| (builtin.name(), builtin));
        assert!(all.collect::<HashMap<_, _>>().contains_key(black_box(NAME)));
    };
    let times = report.race("builtins", [&mut |it| it.iter(ours), &mut |it| it.iter(map)]);
    report.add("1,000 built-ins: build, first lookup", "collecting a `HashMap`", times, Some(5.0));
}
