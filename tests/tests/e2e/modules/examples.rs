//! The example modules, as rules of `lintr`.

use std::process::Command;

use e2e::{Run, Sandbox, eventually, module, root};
use fixtures::edition::{Edition, renumbered};

use crate::lintr::{assert_finds, project};
use crate::{engine, external};

/// `bytes` with one text in place of another of its length.
fn replaced(mut bytes: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    let at = bytes.windows(old.len()).rposition(|it| it == old.as_bytes()).unwrap();
    bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
    bytes
}

#[test]
#[ignore = "needs Rust's wasm32-wasip1 target"]
fn the_rust_rule_is_published_granted_upgraded_and_removed() {
    let (sandbox, build) = (project(), std::fs::read(module("todo")).unwrap());
    sandbox.write("todo.wasm", &build);
    sandbox.lintr("plugin index publish index todo.wasm").ok();
    sandbox.lintr("plugin index add main index").ok();
    sandbox.lintr("plugin add todo --yes").exits(1).says("env:TODO_WORD");
    sandbox.lintr("plugin add todo --allow env:TODO_WORD").ok();
    sandbox.lintr("plugin describe todo").ok().prints("env:TODO_WORD");
    assert_finds(&sandbox, "todo");

    sandbox.write("todo.wasm", replaced(build, r#""version":"1.0.0""#, r#""version":"1.0.1""#));
    sandbox.lintr("plugin index publish index todo.wasm").ok();
    sandbox.lintr("plugin upgrade").ok().prints("1.0.1");
    sandbox.lintr("plugin rollback todo").ok();
    sandbox.write("src/a.rs", "// FIXME one");
    let mut check = sandbox.command(e2e::binary("lintr"));
    check.env("TODO_WORD", "FIXME").args(["check", "src"]).run().exits(1).prints("FIXME one");
    sandbox.lintr("plugin remove todo").ok();
    check.run().ok();
}

#[test]
#[ignore = "needs clang-14 and wasi-libc"]
fn a_rule_in_c() {
    let sandbox = project();
    let flags = "--target=wasm32-wasi --sysroot=/usr -std=c11 -O2 -Wall -Wextra -Werror -mexec-model=reactor -Idocs examples/c/module.c -o";
    Command::new("clang-14")
        .current_dir(root())
        .args(flags.split(' '))
        .arg(sandbox.path("newline.wasm"))
        .run()
        .ok();
    sandbox.lintr("plugin add ./newline.wasm").ok().quiet();
    assert_eq!(
        sandbox.lintr("check src").exits(1).quiet().lines(),
        ["src/a.rs:3: the last line does not end [example.io/newline]"]
    );
}

#[test]
#[ignore = "needs go"]
fn a_rule_in_go() {
    let (sandbox, folder) = (project(), root().join("examples/go-module"));
    let (file, mut build, mut embed) =
        (sandbox.place("plugins/todo.wasm"), Command::new("go"), Command::new("go"));
    build.current_dir(&folder).envs([
        ("GOOS", "wasip1"),
        ("GOARCH", "wasm"),
        ("GOFLAGS", "-buildvcs=false"),
    ]);
    build.args(["build", "-buildmode=c-shared", "-o"]).arg(&file).run().ok();
    embed
        .current_dir(&folder)
        .args(["run", "-buildvcs=false", "./embed", "manifest.json"])
        .arg(&file)
        .run()
        .ok();
    assert_finds(&sandbox, "todo-go");
}

#[test]
#[ignore = "needs Rust's wasm32-wasip1 target"]
fn a_rebuilt_module_is_reloaded() {
    let (sandbox, build) = (Sandbox::new(), std::fs::read(module("edition")).unwrap());
    sandbox.write("edition.wasm", &build);
    let edition = external()
        .dir(sandbox.path(""))
        .sandbox(engine())
        .reloading::<dyn Edition>("edition")
        .unwrap();
    let old = edition.current();
    let new =
        external().file(sandbox.write("new/edition.wasm", renumbered(&build, 2))).sandbox(engine());
    new.build().load::<dyn Edition>("edition").unwrap();
    sandbox.copy(sandbox.path("new/edition.wasm"), "edition.wasm");
    eventually("the new build runs", || edition.current().number().unwrap() == 2);
    assert_eq!(old.number().unwrap(), 0);
}
