//! Listing libraries from their manifests, beside opening each.

use std::fs;
use std::time::{Duration, Instant};

use e2e::Sandbox;
use plugin_registry::Registry;

use crate::report::{ROUNDS, Report};
use crate::{abi, library};

const COUNT: usize = 1000;

pub fn libraries(report: &mut Report) {
    let (sandbox, mut bytes) = (Sandbox::new(), fs::read(library("echo_library")).unwrap());
    let word = b"mirror-0000";
    let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(word)).collect();
    let copy = |number| {
        let name = format!("mirror-{number:04}");
        places.iter().for_each(|&at| bytes[at..][..word.len()].copy_from_slice(name.as_bytes()));
        sandbox.write(format!("plugins/lib{name}.so"), &bytes)
    };
    let paths: Vec<_> = (0..COUNT).map(copy).collect();

    // Neither side is charged for letting go.
    fn time<T>(work: impl FnOnce() -> T) -> (Duration, T) {
        let started = Instant::now();
        let result = work();
        (started.elapsed(), result)
    }
    let rounds: [_; ROUNDS] = std::array::from_fn(|_| {
        let builder = Registry::builder("bench").without_builtins().dir(sandbox.path("plugins"));
        let (ours, registry) = time(|| builder.build());
        assert!(registry.entries().len() == COUNT && registry.problems().is_empty());
        let (theirs, _) = time(|| paths.iter().map(|path| abi::open(path)).collect::<Vec<_>>());
        [ours, theirs].map(|time| time.as_secs_f64())
    });
    let times = [0, 1].map(|side| rounds.map(|round| round[side]));
    report.add("Listing 1,000 libraries", "dlopen of each", times, Some(0.25));
}
