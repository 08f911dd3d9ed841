//! Modules that break the module ABI, and hosts that can't run a module.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use e2e::{Sandbox, library};
use fixtures::relay::Files;
use plugin_core::{Delivery, Metadata, Result, code};
use plugin_registry::{Limits, Registry};
use plugin_wasm::Grants;
use serde_json::{Value, json};

use super::{connect, host, puppet, tiny};
use crate::{assert_fails, external};

#[test]
fn every_pointer_and_length_is_checked() {
    let ((items, code), sandbox) = (puppet::source(), Sandbox::new());
    let host = host(&sandbox, &tiny(Value::Null, &items, &code));
    let (end, far) = (1 << 16, u32::MAX);
    for (start, length) in [(end, 1), (end - 1, 2), (far, 1), (1, far), (far, far)] {
        // `input`, `output`, `fail`; `call` and `start` with a bad table and with a bad part; `fd_write` likewise.
        let steps: [&[u32]; 9] = [
            &[0, 1, start, length],
            &[1, start, length],
            &[3, start, length],
            &[4, 1, 0, start.max(end - 1)],
            &[4, 1, 0, 16, start, length],
            &[6, 1, 0, 16, 0, 0, start, length],
            &[6, 1, 0, 16, 0, 0, 0, 0, start, length],
            &[13, 2, start.max(end - 1), 1],
            &[13, 2, 20, 1, 0, start, length],
        ];
        for step in steps {
            let mut bytes: Vec<_> = step.iter().flat_map(|word| word.to_le_bytes()).collect();
            bytes.resize(puppet::STEP, 0);
            assert_fails(
                connect(&host).unwrap().call("run", &bytes),
                code::PROTOCOL,
                &["outside its memory"],
            );
        }
    }
}

#[test]
fn no_sequence_of_imports_harms_the_host() {
    struct Echo;

    impl Files for Echo {
        fn read(&self, path: &str) -> Result<String> {
            Ok(path.into())
        }
    }

    let ((items, code), sandbox, service) = (puppet::source(), Sandbox::new(), Arc::new(Echo));
    let before = (sandbox.write("granted/a", "text"), sandbox.tree("granted")).1;
    let grants = Grants::new().read(sandbox.path("granted")).service::<dyn Files>();
    let limits = Limits::default()
        .with_call_timeout(Duration::from_millis(500))
        .with_grace_period(Duration::ZERO);
    let host = host(&sandbox, &tiny(Value::Null, &items, &code))
        .sandbox(plugin_wasm::Sandbox::new().grant_all(grants));
    let registry =
        host.limits(limits).provide::<dyn Files>(service.clone()).log(|_, _, _| {}).build();
    let (mut random, mut outcomes) = (fastrand::Rng::with_seed(16), BTreeSet::new());
    for _ in 0..3000 {
        let steps = random.usize(1..6);
        let mut word = |at| match (at % 10, random.u8(..20)) {
            (0, _) | (_, 0..4) => random.u32(..200),
            (_, 4) => random.u32(..),
            (_, 5) => b'a'.into(),
            _ => random.u32(..4),
        };
        let script: Vec<_> = (0..steps * 10).flat_map(|at| word(at).to_le_bytes()).collect();
        let outcome =
            registry.get("tiny").unwrap().connect(&()).and_then(|tiny| tiny.call("run", &script));
        outcomes.insert(outcome.err().map(|error| error.code().unwrap_or_default().to_owned()));
    }
    assert!(
        outcomes.contains(&None) && outcomes.contains(&Some(code::PROTOCOL.into())),
        "{outcomes:?}"
    );
    assert!(!outcomes.contains(&Some(code::PANIC.into())));
    assert_eq!(sandbox.tree("granted"), before);
    drop(registry);
    assert_eq!(Arc::strong_count(&service), 1);
}

#[test]
fn a_module_that_cannot_run_says_why() {
    let (sandbox, whole) = (Sandbox::new(), tiny(Value::Null, "", ""));
    let load = |items, code| connect(&host(&sandbox, &tiny(Value::Null, items, code))).map(drop);
    assert_fails(
        load(r#"(import "env" "fetch" (func))"#, ""),
        code::LOAD,
        &["does not offer", "fetch"],
    );
    assert_fails(load(r#"(func (export "_start"))"#, ""), code::LOAD, &["build it as a library"]);
    assert_fails(load("", "i64.add"), code::LOAD, &["not a valid module", "tiny.wasm"]);
    assert_fails(
        load("(func $start unreachable) (start $start)", ""),
        code::LOST,
        &["unreachable"],
    );

    let registry = external().file(sandbox.write("tiny.wasm", &whole)).build();
    assert_eq!(registry.get("tiny").unwrap().delivery(), Delivery::Wasm);
    assert_fails(
        registry.get("tiny").unwrap().connect(&()).map(drop),
        code::LOAD,
        &["has no sandbox", "Builder::sandbox"],
    );

    sandbox.write("cut.wasm", &whole[..whole.len() - 1]);
    sandbox.write("empty.wasm", "");
    sandbox.write("other.wasm", wat::parse_str("(module)").unwrap());
    let registry = external().dir(sandbox.path("")).build();
    let problems = format!("{:?}", registry.problems());
    assert!(
        ["truncated", "empty, or not", "no plugin manifest"].iter().all(|it| problems.contains(it)),
        "{problems}"
    );
    assert_eq!(registry.entries().len(), 1);
}

#[test]
fn a_trapped_instance_is_discarded_and_a_stateless_one_is_made_again() {
    // A call with an empty method's name traps.
    let (items, code) = (
        r#"(import "plugin" "input" (func $input (param i32 i32 i32) (result i32)))"#,
        "(if (i32.eqz (call $input (i32.const 0) (i32.const 0) (i32.const 0))) (then unreachable))",
    );
    for stateless in [false, true] {
        let tiny =
            connect(&host(&Sandbox::new(), &tiny(json!({"stateless": stateless}), items, code)))
                .unwrap();
        assert_fails(tiny.call("", b"{}"), code::LOST, &["it crashed", "unreachable"]);
        match stateless {
            true => assert_eq!(tiny.call("run", b"{}").unwrap(), b"null"),
            false => assert_fails(tiny.call("run", b"{}"), code::LOST, &["load the plugin again"]),
        }
    }
}

#[test]
fn a_host_can_refuse_all_that_is_not_sandboxed() {
    let sandbox = Sandbox::new();
    sandbox.write("tiny.wasm", tiny(Value::Null, "", ""));
    sandbox.link(library("probe"), "libprobe.so");
    sandbox.script("myapp-hello", "");
    let host =
        Registry::builder("myapp").dir(sandbox.path("")).sandbox(crate::engine()).sandboxed_only();
    let registry = host.build();
    for entry in registry.entries().iter().filter(|entry| entry.name() != "hello") {
        match entry.delivery() {
            Delivery::Builtin | Delivery::Wasm => drop(entry.connect(&()).unwrap()),
            _ => assert_fails(
                entry.connect(&()).map(drop),
                code::REFUSED,
                &["only built-ins and WebAssembly"],
            ),
        }
    }
    assert!(host.find_command(&["hello".into()]).is_none());
    assert!(format!("{:?}", registry.problems()).contains("libprobe.so"));
}
