//! What a module can reach, with and without grants.

use std::net::TcpListener;

use e2e::{Sandbox, module};
use fixtures::explorer::{Change, Explorer};
use plugin_install::{Installer, PackageSource};
use plugin_registry::{Builder, Home, Instance};
use plugin_wasm::Grants;

use crate::{engine, external, sandboxed};

fn granted(grants: Grants) -> Instance<dyn Explorer> {
    let host = sandboxed("explorer").sandbox(
        engine()
            .grant("example.io/explorer", grants)
            .grant("example.io/other", Grants::new().write("/")),
    );
    host.build().load("explorer").unwrap()
}

fn files() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("secret", "outside");
    sandbox.write("project/src/a", "inside");
    sandbox.link("src/a", "project/near");
    sandbox.link("../secret", "project/relative");
    sandbox.link(sandbox.path("secret"), "project/absolute");
    sandbox.link("..", "project/up");
    sandbox
}

/// Checks that no change to `path` is allowed.
#[track_caller]
fn assert_unchangeable(explorer: &Instance<dyn Explorer>, sandbox: &Sandbox, path: &str) {
    let (before, at) = (sandbox.tree(""), |path: &str| sandbox.path("").join(path));
    for change in [
        Change::Write(at(path)),
        Change::MakeFolder(at(path)),
        Change::Touch(at(path)),
        Change::Remove(at(path)),
        Change::Rename(at(path), at("project/moved")),
        Change::Rename(at("project/src/a"), at(path)),
        Change::HardLink(at(path), at("project/second")),
    ] {
        let shown = format!("{change:?}");
        assert!(explorer.change(change).is_err_and(|error| !error.is_delivery()), "{shown}");
        assert_eq!(sandbox.tree(""), before, "{shown}");
    }
}

#[test]
#[ignore = "needs Rust's wasm32-wasip1 target"]
fn without_a_grant_there_is_nothing() {
    let (sandbox, explorer) = (files(), granted(Grants::new()));
    for file in [sandbox.path("secret"), "Cargo.toml".into(), "/data".into()] {
        assert!(explorer.read(file).unwrap_err().code().unwrap().starts_with("io."));
    }
    assert_unchangeable(&explorer, &sandbox, "secret");
    assert_eq!((explorer.variables().unwrap(), explorer.stdin().unwrap()), (vec![], String::new()));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let refusal = explorer.connect(&listener.local_addr().unwrap().to_string()).unwrap_err();
    assert!(refusal.to_string().contains("not supported"), "{refusal}");
}

#[test]
#[ignore = "needs Rust's wasm32-wasip1 target"]
fn a_grant_to_read_gives_no_more_than_that() {
    let sandbox = files();
    sandbox.sh("mkfifo project/pipe");
    let explorer = granted(Grants::new().read(sandbox.path("project")).env("CARGO_PKG_NAME"));
    let read = |path: &str| explorer.read(sandbox.path("project").join(path)).ok();
    assert_eq!(["src/a", "near", "src/../near"].map(read), ["inside"; 3].map(|it| Some(it.into())));
    assert_eq!(
        ["../secret", "src/../../secret", "relative", "absolute", "up/secret", "pipe"].map(read),
        [const { None }; 6]
    );
    sandbox.sh("rm project/pipe");
    ["project/src/a", "project/new"]
        .iter()
        .for_each(|path| assert_unchangeable(&explorer, &sandbox, path));
    assert_eq!(explorer.variables().unwrap(), [("CARGO_PKG_NAME".into(), "e2e".into())]);
}

#[test]
#[ignore = "needs Rust's wasm32-wasip1 target"]
fn a_folder_beneath_the_current_one_has_its_relative_path_too() {
    let explorer = granted(Grants::new().read("src"));
    let expected = std::fs::read_to_string("src/lib.rs").unwrap();
    assert_eq!(explorer.read("src/lib.rs".into()).unwrap(), expected);
    for outside in ["Cargo.toml", "src/../Cargo.toml"] {
        let code = explorer.read(outside.into()).unwrap_err().code().map(String::from);
        assert!(
            matches!(code.as_deref(), Some("io.permission-denied" | "io.not-found")),
            "{code:?}"
        );
    }
}

/// A host whose user has installed the explorer with all that it wants. Its home is inside the project.
fn installed(sandbox: &Sandbox) -> Builder {
    let host = external()
        .home(Home::at(sandbox.path("project/tools/home")))
        .user_plugins()
        .sandbox(engine());
    let installer = Installer::new(&host).unwrap().with_allowed([
        "write:project",
        "data",
        "env:CARGO_PKG_NAME",
    ]);
    installer.add(&PackageSource::file(module("explorer"))).unwrap();
    host
}

#[test]
#[ignore = "needs Rust's wasm32-wasip1 target"]
fn a_project_can_be_written_but_for_what_decides_which_code_runs() {
    let sandbox = files();
    ["plugins.toml", "plugins.lock", ".git/config", "sub/.git/config"]
        .iter()
        .for_each(|file| _ = sandbox.write(format!("project/{file}"), ""));
    sandbox.link(".git", "project/alias");
    let explorer = installed(&sandbox)
        .project_root(sandbox.path("project"))
        .build()
        .load::<dyn Explorer>("explorer")
        .unwrap();
    for path in "plugins.toml plugins.lock PLUGINS.TOML .git .git/config .git/hook src/.git src/../.git/config sub/.git/config \
                 alias/config up/secret ../secret tools/home tools/home/plugins/new.wasm".split_whitespace() {
        assert_unchangeable(&explorer, &sandbox, &format!("project/{path}"));
    }
    let at = |path: &str| sandbox.path("project").join(path);
    assert!(explorer.change(Change::Rename(at("tools"), at("elsewhere"))).is_err());
    assert!(explorer.change(Change::Write(at("relative"))).is_err());
    for change in [
        Change::MakeFolder(at("new")),
        Change::Write(at("new/a")),
        Change::Rename(at("new/a"), at("b")),
        Change::Remove(at("new")),
    ] {
        explorer.change(change).unwrap();
    }
    assert_eq!(
        (sandbox.read("project/b"), sandbox.read("secret")),
        ("written".into(), "outside".into())
    );
}

#[test]
#[ignore = "needs Rust's wasm32-wasip1 target"]
fn a_users_grants_last_and_a_host_can_cap_them() {
    let sandbox = files();
    let host = installed(&sandbox);
    let load = |host: &Builder| host.build().load::<dyn Explorer>("explorer").unwrap();
    load(&host).change(Change::Write("/data/note".into())).unwrap();
    assert_eq!(load(&host).read("/data/note".into()).unwrap(), "written");
    assert_eq!(load(&host).variables().unwrap().len(), 1);
    assert!(load(&host).read(sandbox.path("project/src/a")).is_err(), "there is no project");

    let capped = host.sandbox(engine().users_may_grant(["env:*"]));
    assert_eq!(capped.build().get("explorer").unwrap().granted(), ["env:CARGO_PKG_NAME"]);
    assert!(load(&capped).read("/data/note".into()).is_err());
}
