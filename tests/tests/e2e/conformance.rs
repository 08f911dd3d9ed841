//! One suite, on seven plugins.

use std::error::Error as _;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use e2e::{Run, Sandbox, binary, library, root};
use object_store::ObjectStore;
use plugin_core::{Delivery, Level, Metadata, code};
use plugin_registry::{Builder, Instance, Registry};
use serde_json::json;

use crate::{assert_fails, engine, external, sandboxed};

fn suite(builder: Builder, name: &str, delivery: Delivery) {
    let log = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&log);
    let registry = builder
        .log(move |name, level, text| {
            sink.lock().unwrap().push((name.to_owned(), level, text.to_owned()))
        })
        .build();
    assert_eq!(registry.problems(), []);
    let entry = registry.find::<dyn ObjectStore>(name).unwrap();
    assert_eq!((entry.delivery(), entry.version()), (delivery, Some("1.0.0")));
    let load = || registry.load::<dyn ObjectStore>(name).unwrap();

    let store = load();
    assert_eq!(Instance::info(&store).is_builtin(), delivery == Delivery::Builtin);
    assert_eq!(
        *log.lock().unwrap(),
        [(format!("example.io/{name}"), Level::Info, "ready for myapp".into())]
    );
    text_and_bytes(&*store);
    errors_and_configuration(&registry, name);

    let other = load();
    assert_eq!(other.list("").unwrap(), [""; 0], "each instance has its own state");
    threads(&other);
    drop(other);
    drop(registry);
    assert_eq!(
        store.clone().get("é").unwrap(),
        "é".as_bytes(),
        "an instance outlives its registry and its sibling"
    );
}

fn text_and_bytes(store: &dyn ObjectStore) {
    let mut keys = [
        "",
        "é",
        "éa",
        "日本語",
        "🦀",
        "\u{ffff}",
        "a\"b\\c/",
        "line\nbreak\r\t",
        "nul\0\u{7f}",
        "\u{2028}\u{85}",
    ];
    keys.iter().for_each(|key| store.put(key, key.as_bytes()).unwrap());
    keys.iter().for_each(|key| assert_eq!(store.get(key).unwrap(), key.as_bytes()));
    keys.sort_unstable();
    assert_eq!(store.list("").unwrap(), keys);
    assert_eq!(store.list("é").unwrap(), ["é", "éa"]);
    assert_eq!(store.list("nul\0").unwrap(), ["nul\0\u{7f}"]);

    let every_byte: Vec<u8> = (0..=255).collect();
    for body in [&every_byte[..1], &every_byte[..2], &every_byte, &every_byte.repeat(1 << 18)] {
        store.put("body", body).unwrap();
        assert!(store.get("body").unwrap() == body, "{} bytes came back changed", body.len());
    }
}

fn errors_and_configuration(registry: &Registry, name: &str) {
    let load = |config| registry.load_with::<dyn ObjectStore>(name, &config);
    let store = load(json!({"capacity": 1, "unknown": {"a": ["}"]}})).unwrap();
    store.put("a", b"").unwrap();

    let absent = store.get("é").unwrap_err();
    assert_eq!(
        (absent.code(), absent.to_string(), absent.is_delivery()),
        (Some("not-found"), "no object é".into(), false)
    );
    let full = store.put("b", b"").unwrap_err();
    assert_eq!((full.code(), full.to_string()), (Some("full"), "can't store b".into()));
    assert_eq!(full.source().unwrap().to_string(), "the capacity is 1");

    let refused = load(json!({"capacity": 0})).unwrap_err();
    assert_eq!(format!("{refused:?}"), "the capacity must be at least 1 [bad-capacity]");
    assert_fails(load(json!({"capacity": "many"})), code::CONFIG, &[name]);

    let raw = registry.get(name).unwrap().connect(&()).unwrap();
    assert_eq!(
        raw.call("list", b"{\n\"prefix\": \"\\ud83e\\udd80\", \"newer\": 1}").unwrap(),
        b"[]"
    );
    assert_fails(raw.call("erase", b"{}"), code::UNKNOWN_METHOD, &[]);
    assert_fails(raw.call("get", b"{}"), code::ENCODING, &[]);
}

fn threads(store: &Instance<dyn ObjectStore>) {
    let work = |thread: u8| {
        let store = store.clone();
        thread::spawn(move || {
            for round in 0..50 {
                // Some bodies are larger than a pipe, so that writes and reads overlap.
                let (key, body) = (format!("{thread}/{round}"), vec![thread; round * round * 50]);
                store.put(&key, &body).unwrap();
                assert!(store.get(&key).unwrap() == body);
            }
        })
    };
    (0..8).map(work).collect::<Vec<_>>().into_iter().for_each(|thread| thread.join().unwrap());
    assert_eq!(store.list("").unwrap().len(), 400);
}

#[test]
fn rust_builtin() {
    suite(Registry::builder("myapp"), "memory", Delivery::Builtin);
}

#[test]
fn rust_library() {
    suite(external().file(library("memory")), "memory", Delivery::Library);
}

#[test]
fn rust_executable() {
    suite(external().file(binary("myapp-memory")), "memory", Delivery::Executable);
}

#[test]
#[ignore = "needs Rust's wasm32-wasip1 target"]
fn rust_module() {
    // The suite stores 64 MiB, of which a call makes several copies.
    suite(sandboxed("memory").sandbox(engine().memory_bytes(1 << 30)), "memory", Delivery::Wasm);
}

#[test]
fn c_library() {
    let sandbox = Sandbox::new();
    let flags =
        "-std=c11 -O1 -Wall -Wextra -Werror -shared -fPIC -pthread -Idocs examples/c/memory.c -o";
    Command::new("cc")
        .current_dir(root())
        .args(flags.split(' '))
        .arg(sandbox.path("libmemory.so"))
        .run()
        .ok();
    suite(external().dir(sandbox.path("")), "memory-c", Delivery::Library);
}

#[test]
#[ignore = "needs python3"]
fn python_executable() {
    suite(external().dir(root().join("examples/python")), "memory-python", Delivery::Executable);
}

#[test]
#[ignore = "needs go"]
fn go_executable() {
    let sandbox = Sandbox::new();
    let mut build = Command::new("go");
    build
        .current_dir(root().join("examples/go"))
        .args(["run", "plugin-registry/sdk/build"])
        .arg(sandbox.path(""))
        .run()
        .ok();
    suite(external().file(sandbox.path("go")), "memory-go", Delivery::Executable);
}
