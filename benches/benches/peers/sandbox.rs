//! A module in our sandbox, and the same code in Extism's.

use std::fs;
use std::hint::black_box;
use std::path::Path;

use benches::{Echo, Record, Similar};
use e2e::{Run, Sandbox, cargo_for_wasi, root, target};
use plugin_registry::Registry;

use crate::abi::{Extism, ExtismPlugin};
use crate::calls::relay;
use crate::library;
use crate::report::Report;

fn echo_record(plugin: &ExtismPlugin<'_>, record: &Record) -> Record {
    plugin.call(c"record", &rmp_serde::to_vec(record).unwrap(), |bytes| {
        rmp_serde::from_slice(bytes).unwrap()
    })
}

pub fn run(report: &mut Report) {
    cargo_for_wasi()
        .args(["--manifest-path", "benches/extism/Cargo.toml", "--examples"])
        .run()
        .ok();
    let (modules, cache) = (target().join("wasi/wasm32-wasip1/release/examples"), Sandbox::new());
    let extism = Extism::open(Path::new(
        &std::env::var_os("EXTISM").expect("EXTISM is the path of libextism"),
    ));
    let host = Registry::builder("bench")
        .without_builtins()
        .sandbox(plugin_wasm::Sandbox::new().cache_dir(cache.path("")));
    let ours = host.clone().file(modules.join("ours.wasm"));
    let load = || ours.build().load::<dyn Echo>("mirror-0000").unwrap();
    let load_theirs = || extism.load(&fs::read(modules.join("theirs.wasm")).unwrap());
    let (echo, theirs) = (load(), load_theirs());

    let times = report.race(
        "module",
        [&mut relay(|it| echo.record(it).unwrap()), &mut relay(|it| echo_record(&theirs, &it))],
    );
    report.add("Call, module", "Extism", times, Some(0.1));

    let bytes = vec![7; 1 << 20];
    assert!(
        echo.bytes(&bytes).unwrap() == bytes && theirs.call(c"bytes", &bytes, |back| back == bytes)
    );
    let times = report.race(
        "module-mebibyte",
        [&mut |it| it.iter(|| echo.bytes(black_box(&bytes)).unwrap()), &mut |it| {
            it.iter(|| theirs.call(c"bytes", &bytes, <[u8]>::to_vec))
        }],
    );
    report.add("Echo of 1 MiB, module", "Extism", times, Some(0.3));

    let times = report.race(
        "module-start",
        [&mut |it| it.iter(|| load().record(Record::default()).unwrap()), &mut |it| {
            it.iter(|| echo_record(&load_theirs(), &Record::default()))
        }],
    );
    report.add("From a warm cache to the first call", "Extism", times, Some(0.3));

    let text = &fs::read_to_string(root().join("LICENSE-APACHE")).unwrap()[..2000];
    let [module, native] = [ours, host.file(library("similar_library"))]
        .map(|it| it.build().load::<dyn Similar>("mirror-0000").unwrap());
    assert_eq!(module.pairs(text).unwrap(), native.pairs(text).unwrap());
    let [module, native, theirs] = report.race(
        "module-compute",
        [
            &mut |it| it.iter(|| module.pairs(text).unwrap()),
            &mut |it| it.iter(|| native.pairs(text).unwrap()),
            &mut |it| it.iter(|| theirs.call(c"pairs", text.as_bytes(), <[u8]>::len)),
        ],
    );
    report.add("A rule that computes, module", "as a library", [module, native], Some(1.5));
    report.add("A rule that computes, module", "Extism", [module, theirs], None);
}
