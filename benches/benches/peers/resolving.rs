//! How the resolver's time grows. Each artifact has one plugin, and all share a domain.

use criterion::Bencher;
use plugin_core::PluginInfo;
use plugin_resolve::{Artifact, Outcome, Resolver};

use crate::report::Report;

fn resolving(size: usize) -> impl FnMut(&mut Bencher<'_>) {
    // Letters, since the rules read digits as versions.
    let word = |at: usize| {
        format!("w{at:05}")
            .bytes()
            .map(|b| char::from(if b == b'w' { b } else { b + 49 }))
            .collect::<String>()
    };
    let plugin = |word| {
        PluginInfo::new(format!("example.io/{word}"), "Store")
            .with_command(format!("/plugins/plugin-for-{word}"))
    };
    let artifact = |word| {
        Artifact::new(format!("init-{word}")).with_image(format!("example/plugin-for-{word}:v1"))
    };
    let plugins: Vec<_> = (0..size).map(word).map(plugin).collect();
    let artifacts: Vec<_> = (0..size).map(word).map(artifact).collect();
    let (query, expected) = (format!("example.io/{}", word(size / 2)), artifacts[size / 2].clone());
    move |bencher| {
        bencher.iter(|| {
            let found = Resolver::new(&plugins, &artifacts).resolve(&query).unwrap();
            assert!(found.outcome() == Outcome::Matched && found.artifacts()[0] == expected);
        });
    }
}

pub fn scale(report: &mut Report) {
    let times = report.race("resolving", [&mut resolving(10_000), &mut resolving(1_000)]);
    report.add("Resolving among 10,000", "among 1,000", times, Some(12.0));
}
