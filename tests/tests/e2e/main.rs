//! Tests of the whole workspace, on real libraries and processes.
#![cfg(unix)]

mod archives;
mod authors;
mod bad_libraries;
mod bad_processes;
mod calling;
mod cargo_host;
mod command_line;
mod commands;
mod compatibility;
mod conformance;
mod crashes;
mod credentials;
mod doctor;
mod downloads;
mod evolution;
mod fitting_in;
mod git;
mod hosts;
mod indexes;
mod installing;
mod interfaces;
mod krew;
mod kubebuilder_host;
mod kubectl_host;
mod limits;
mod lintr;
mod locks;
mod modules;
mod outside;
mod processes;
mod projects;
mod proxies;
mod publishing;
mod readme;
mod registries;
mod releases;
mod reloading;
mod serial;
mod sidecars;
mod teams;
mod toolchains;
mod tutorial;
mod two_way;
mod values;
mod windows;

use plugin_registry::{Builder, Registry};

plugin_registry::builtin!(
    memory::Memory as object_store::ObjectStore,
    lintr_rules::Todo as lintr_interface::Rule,
    fixtures::probe::Stateful as fixtures::probe::Probe,
    fixtures::relay::RustRelay as fixtures::relay::Relay,
    fixtures::values::Mirror as fixtures::values::Values,
    fixtures::greeter::v1_0::Old as fixtures::greeter::v1_0::Greeter,
    fixtures::greeter::v1_1::New as fixtures::greeter::v1_1::Greeter,
);

/// A registry with none of the built-ins above, and no noise from plugins.
fn external() -> Builder {
    Registry::builder("myapp").without_builtins().stderr(|_, _| {})
}

/// A sandbox whose cache all tests share, since a debug build of the engine compiles slowly.
fn engine() -> plugin_wasm::Sandbox {
    plugin_wasm::Sandbox::new().cache_dir(e2e::target().join("module-cache"))
}

/// A registry with the module that is built from this library's crate.
fn sandboxed(name: &str) -> Builder {
    external().file(e2e::module(name)).sandbox(engine())
}

/// Checks an error's code, and that its message has each of `words`.
#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: plugin_core::Result<T>, code: &str, words: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.code(), Some(code), "{error:?}");
    words
        .iter()
        .for_each(|word| assert!(error.to_string().contains(word), "no `{word}` in: {error}"));
}

/// The manifest of a library with one `Probe` called `name`.
fn manifest(name: &str) -> serde_json::Value {
    serde_json::json!({"manifest": 1, "abi": 1, "plugins": [
        {"name": name, "kind": "Probe", "version": "1.0.0", "interface": "1.0.0"},
    ]})
}
