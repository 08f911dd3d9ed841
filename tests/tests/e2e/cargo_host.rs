//! The `cargo` Host, against the real cargo.

use std::collections::BTreeSet;
use std::path::Path;

use e2e::{Ran, Run, Sandbox, binary};

fn run(sandbox: &Sandbox, program: &Path, line: &str) -> Ran {
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    let path = format!("{}:{}:/usr/bin:/bin", sandbox.path("bin").display(), toolchain.display());
    sandbox.command(program).env("PATH", path).args(line.split(' ')).run()
}

#[test]
fn it_lists_and_runs_what_cargo_does() {
    let sandbox = Sandbox::new();
    sandbox.script("bin/cargo-hello", r#"echo "$@" "${CARGO##*/}""#);
    sandbox.script("bin/cargo-build", "echo impostor");
    sandbox.script(".cargo/bin/cargo-clippy", "echo from home");
    sandbox.write(".cargo/config.toml", "[alias]\nmine = 'check'");
    let cargo = |line: &str| run(&sandbox, Path::new(env!("CARGO")), line);
    let plugctl = |line: &str| run(&sandbox, &binary("plugctl"), &format!("--host cargo {line}"));

    let listed = plugctl("get -o json").ok().says("cargo-build").json();
    let names = |builtin: Option<bool>| -> BTreeSet<_> {
        let rows = listed
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| builtin.is_none_or(|wanted| (row["builtIn"] == true) == wanted));
        rows.map(|row| row["name"].as_str().unwrap()).collect()
    };
    let real = cargo("--list").ok();
    assert_eq!(
        names(None),
        real.lines()[1..].iter().map(|line| line.split_whitespace().next().unwrap()).collect()
    );
    assert!(names(Some(true)).is_superset(&["build", "b", "mine"].into()));
    assert!(names(Some(false)).is_superset(&["hello", "clippy"].into()));

    for line in ["hello a --b", "clippy"] {
        assert_eq!(plugctl(line).ok().stdout, cargo(line).ok().stdout);
    }
    plugctl("build").exits(3);
    plugctl("remove build").exits(3);
    for name in ["hello", "cargo-hello"] {
        plugctl(&format!("remove {name} --force")).exits(1).says("something else installed it");
    }
    assert!(sandbox.path("bin/cargo-hello").exists());
    plugctl("--dir bin remove hello").ok();
    assert!(!sandbox.path("bin/cargo-hello").exists());
}

#[test]
fn a_file_that_is_not_executable_does_not_hide_the_program() {
    let sandbox = Sandbox::new();
    sandbox.write("bin/cargo", "some notes");
    let listed = run(&sandbox, &binary("plugctl"), "--host cargo get -o name").ok();
    assert!(listed.lines().contains(&"build"), "{listed:?}");
}

#[test]
fn without_cargo_the_files_are_still_listed() {
    let sandbox = Sandbox::new();
    sandbox.script("bin/cargo-hello", "");
    let mut plugctl = sandbox.command(binary("plugctl"));
    plugctl
        .env("PATH", sandbox.path("bin"))
        .args(["--host", "cargo", "get"])
        .run()
        .ok()
        .prints("hello")
        .says("not on PATH");
}
