//! Each excess is an error that names its limit, and the host goes on.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use e2e::{Sandbox, root};
use fixtures::explorer::{Excess, Explorer};
use fixtures::probe::{Probe, Refusal};
use plugin_core::{Cancel, code};
use plugin_registry::Limits;
use plugin_wasm::Grants;
use serde_json::{Value, json};

use super::{connect, host, tiny};
use crate::{assert_fails, engine, sandboxed};

fn impatient() -> Limits {
    Limits::default()
        .with_call_timeout(Duration::from_millis(500))
        .with_grace_period(Duration::from_millis(50))
}

#[test]
fn handwritten_excesses() {
    let output = r#"(import "plugin" "output" (func $output (param i32 i32)))"#;
    for (items, code, expected, words) in [
        ("", "(loop (br 0))", code::TIMEOUT, "time-out of 500ms"),
        ("(func $again (call $again))", "(call $again)", code::LIMIT, "its stack, 1 MiB"),
        (
            "",
            "(loop (drop (memory.grow (i32.const 100))) (br 0))",
            code::LIMIT,
            "its memory is past the limit of 256 MiB",
        ),
        (
            "(table 1 funcref)",
            "(loop (drop (table.grow (ref.null func) (i32.const 99999))) (br 0))",
            code::LIMIT,
            "1048576 elements",
        ),
        (
            output,
            "(loop (call $output (i32.const 0) (i32.const 65536)) (br 0))",
            code::LIMIT,
            "the reply is past the limit of 1 MiB",
        ),
    ] {
        let sandbox = Sandbox::new();
        let host = host(&sandbox, &tiny(Value::Null, items, code))
            .limits(impatient().with_message_bytes(1 << 20));
        // The thread's own stack is far smaller than a module may use.
        let call = std::thread::Builder::new().stack_size(256 << 10);
        let tiny = connect(&host).unwrap();
        assert_fails(
            call.spawn(move || tiny.call("run", b"{}")).unwrap().join().unwrap(),
            expected,
            &[words],
        );
    }
}

#[test]
fn a_cancellation_that_is_ignored_ends_the_instance() {
    let tiny = connect(
        &host(&Sandbox::new(), &tiny(Value::Null, "", "(loop (br 0))"))
            .limits(Limits::default().with_grace_period(Duration::from_millis(50))),
    )
    .unwrap();
    assert_fails(
        Cancel::after(Duration::from_millis(500)).scope(|| tiny.call("run", b"{}")),
        code::CANCELLED,
        &["grace period"],
    );
    assert_fails(tiny.call("run", b"{}"), code::LOST, &["load the plugin again"]);
}

#[test]
#[ignore = "needs Rust's wasm32-wasip1 target"]
fn excesses_in_rust() {
    let sandbox = engine()
        .memory_bytes(32 << 20)
        .output_bytes(64 << 10)
        .grant_all(Grants::new().read(root()));
    let host = sandboxed("explorer").sandbox(sandbox).log(|_, _, _| {});
    for (excess, expected, words) in [
        (Excess::Loop, code::TIMEOUT, "time-out of 500ms"),
        (Excess::Sleep, code::TIMEOUT, "time-out of 500ms"),
        (Excess::Grow, code::LIMIT, "limit of 32 MiB"),
        (Excess::Print, code::LIMIT, "printed and logged in one call is past the limit"),
        (Excess::Log, code::LIMIT, "printed and logged in one call is past the limit"),
    ] {
        let limits = if expected == code::TIMEOUT { impatient() } else { Limits::default() };
        let explorer =
            host.clone().limits(limits).build().load::<dyn Explorer>("explorer").unwrap();
        assert_fails(explorer.overdo(excess), expected, &[words]);
        assert_fails(explorer.stdin(), code::LOST, &["its instance has ended"]);
    }
    for (excess, words) in [(Excess::Recurse, "stack"), (Excess::Open, "file descriptors")] {
        let error =
            host.build().load::<dyn Explorer>("explorer").unwrap().overdo(excess).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
#[ignore = "needs Rust's wasm32-wasip1 target"]
fn errors_panics_and_printing() {
    let printed = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&printed);
    let host = sandboxed("probe")
        .stderr(move |name, line| sink.lock().unwrap().push(format!("{name}: {line}")));
    let registry = host.limits(Limits::default().with_message_bytes(1 << 20)).build();
    let load = |name| registry.load_with::<dyn Probe>(name, &json!({"start": 41})).unwrap();

    let probe = load("probe");
    assert!(matches!(probe.check(10), Err(Refusal::TooBig { most: 9 })));
    probe.print("one\ntwo").unwrap();
    assert_eq!(*printed.lock().unwrap(), ["example.io/probe: one", "example.io/probe: two"]);
    assert_fails(probe.reverse(vec![0; 2 << 20]), code::LIMIT, &["request", "1 MiB"]);
    assert_eq!(probe.count().unwrap(), 42);
    assert_fails(probe.panic(), code::PANIC, &["asked to panic in a call", "probe.rs"]);
    assert_fails(probe.count(), code::LOST, &["asked to panic in a call"]);

    let stateless = load("stateless");
    assert_fails(stateless.zeros(2 << 20), code::LIMIT, &["reply", "1 MiB"]);
    assert_fails(stateless.exit(3), code::LOST, &["status 3", "last words"]);
    assert_eq!(stateless.count().unwrap(), 42);
    let refused = registry.load_with::<dyn Probe>("probe", &json!({"panic_in": "create"}));
    assert_fails(refused, code::PANIC, &["asked to panic in create"]);
}
