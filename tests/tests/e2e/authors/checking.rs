//! `plugin test`: sound plugins pass in every delivery, and each fault is named.

use e2e::{Sandbox, binary, library, module, root};
use serde_json::json;

/// The checks that fail, each with its details.
fn failures(sandbox: &Sandbox, path: &str) -> Vec<(String, String)> {
    let checks = sandbox.lintr(&format!("plugin test {path} -o json")).json();
    let failed = checks.as_array().unwrap().iter().filter(|check| check["verdict"] == "failed");
    failed
        .map(|check| {
            (
                check["check"].as_str().unwrap().into(),
                format!("{} {}", check["notes"], check["rule"]),
            )
        })
        .collect()
}

#[test]
fn a_library_and_a_process_pass() {
    for file in [library("todo"), binary("lintr-todo")] {
        let tested = Sandbox::new()
            .lintr(&format!("plugin test {}", file.display()))
            .ok()
            .says("runs the code");
        let checks = [
            "manifest",
            "handshake",
            "unknown method",
            "check: result",
            "check: unknown fields",
            "check: bad arguments",
            "check: cancellation",
            "shutdown",
        ];
        checks.iter().fold(tested, |tested, check| tested.prints(&format!("ok      {check}\n")));
    }
    let sandbox = Sandbox::new();
    sandbox.myapp(&format!("plugin test {}", library("memory").display())).ok();
    sandbox
        .myapp(&format!("plugin test {} --config {{\"capacity\":0}}", library("memory").display()))
        .exits(1)
        .prints("at least 1");
    sandbox
        .lintr(&format!("plugin test {}", library("memory").display()))
        .exits(1)
        .prints("which the host has not declared");
    sandbox.lintr("plugin test .").exits(4).says("build it first");
    sandbox.lintr("plugin test nothing").exits(1).says("nothing");
}

#[test]
#[ignore = "needs Rust's wasm32-wasip1 target"]
fn a_module_passes() {
    Sandbox::new()
        .lintr(&format!("plugin test {}", module("todo").display()))
        .ok()
        .prints("ok      check: cancellation");
}

#[test]
fn a_library_that_crashes_is_named() {
    let sandbox = Sandbox::new();
    let manifest = json!({"manifest": 1, "abi": 1, "plugins": [{"name": "it", "kind": "Rule", "interface": "1.0.0"}]});
    sandbox.write(
        "crash.c",
        "__attribute__((constructor)) static void crash(void) { __builtin_trap(); }",
    );
    sandbox.c_library("libit.so", Some(manifest), &[sandbox.path("crash.c").to_str().unwrap()]);
    sandbox.lintr("plugin test libit.so").exits(1).says("libit.so ended its host").says("rule:");
}

#[test]
#[ignore = "needs python3"]
fn each_fault_is_named_with_its_message_and_its_rule() {
    let sandbox = Sandbox::new();
    sandbox.copy(root().join("tests/fixtures/python/faulty.py"), "it/faulty.py");
    for (fault, check, quoted) in [
        ("none", "", ""),
        ("handshake", "handshake", "faulty"),
        ("manifest", "manifest", "lacks the required method"),
        ("unknown method", "unknown method", "got: null"),
        ("result", "result", "`line`: expected an integer"),
        ("callback", "result", "`path` is missing"),
        ("unknown fields", "unknown fields", "addedInALaterVersion"),
        ("bad arguments", "bad arguments", "-32602"),
        ("cancellation", "cancellation", "$cancel"),
        ("unknown notification", "unknown notification", "$later"),
        ("shutdown", "shutdown", "still running"),
    ] {
        let methods = if fault == "manifest" { "methods = []" } else { "" };
        let sidecar = format!(
            "name = 'faulty'\nkind = 'Rule'\ninterface = '1.0.0'\ncommand = ['python3', 'faulty.py', '{fault}']\n{methods}"
        );
        sandbox.write("it/faulty.plugin.toml", sidecar);
        let found = failures(&sandbox, "it");
        assert!(
            found.len() == check.len().min(1)
                && found.iter().all(|it| it.0 == check && it.1.contains(quoted)),
            "{fault}: {found:?}"
        );
    }
}

#[test]
#[ignore = "needs python3"]
fn the_python_examples_pass() {
    let (sandbox, folder) = (Sandbox::new(), root().join("examples/python"));
    sandbox.myapp(&format!("plugin test {}", folder.join("memory.py").display())).ok();
    sandbox.lintr(&format!("plugin test {}", folder.join("todo.py").display())).ok();
}
