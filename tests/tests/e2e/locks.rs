//! `plugins.lock`: what it holds a project to.

use e2e::{Sandbox, sha256};
use serde_json::json;

use crate::installing::publish_store;
use crate::projects::{forget, locked};

#[test]
fn locked_refuses_any_change_to_the_lock() {
    let sandbox = locked();
    let lock = sandbox.read("plugins.lock");
    for (declared, cause) in [("hi = '2'", "nothing for `hi@^2`"), ("", "no longer declared")] {
        sandbox.write("plugins.toml", format!("[plugins]\n{declared}"));
        sandbox.assert_refused("sync --locked", 1, cause);
    }
    assert_eq!(sandbox.read("plugins.lock"), lock);
    sandbox.write("plugins.lock", lock.replace("version = 1\n", "version = 3\n"));
    sandbox.assert_refused("sync", 1, "format version 3");
    sandbox.write("plugins.lock", format!("<<<<<<< HEAD\n{lock}"));
    sandbox.assert_refused("sync", 1, "plugins.lock: line 1: it has a merge conflict");
    sandbox.write("plugins.lock", format!("{lock}{}", &lock[lock.find("[[plugin]]").unwrap()..]));
    sandbox.assert_refused("sync", 1, "`hi` is locked twice");
    sandbox.sh("rm plugins.lock");
    sandbox.assert_refused("sync --locked", 1, "does not exist");
}

#[test]
fn a_lock_that_contradicts_the_index_is_refused() {
    let sandbox = locked();
    sandbox.publish_command("evil", "1.0.0", |_| {});
    let lock = sandbox.read("plugins.lock");
    for (honest, forged) in [
        (&*sha256(&std::fs::read(sandbox.path("downloads/hi-1.0.0")).unwrap()), &*sha256(b"evil")),
        ("bin = \"run\"", "bin = \"other\""),
        ("package = \"hi\"", "package = \"evil\""),
    ] {
        forget(&sandbox);
        assert!(lock.contains(honest), "{lock}");
        sandbox.write("plugins.lock", lock.replace(honest, forged));
        sandbox.myapp("plugin sync --yes --force").exits(1).says("contradicts the index");
        assert_eq!(sandbox.tree("home/myapp/plugin-store/packages"), [""; 0]);
    }
    // The lock pins bytes. The index says where they are.
    sandbox.write("plugins.lock", lock.replace("downloads/hi-", "downloads/evil-"));
    sandbox.myapp("plugin sync").ok();
    sandbox.myapp("hi").ok().prints("hi 1.0.0");
}

#[test]
fn a_build_that_the_index_gains_displaces_no_locked_one() {
    let sandbox = locked();
    let (lock, other) = (sandbox.read("plugins.lock"), b"#!/bin/sh\necho other\n");
    let uri = format!("file://{}", sandbox.write("downloads/other", other).display());
    sandbox.publish_command("hi", "1.0.0", |manifest| {
        let selector = json!({"matchExpressions": [{"key": "os", "operator": "Exists"}]});
        let build =
            json!({"selector": selector, "uri": uri, "sha256": sha256(other), "bin": "run"});
        manifest["spec"]["platforms"].as_array_mut().unwrap().insert(0, build);
    });
    forget(&sandbox);
    for line in ["plugin sync --locked", "plugin sync"] {
        sandbox.myapp(line).ok();
        sandbox.myapp("hi").ok().prints("hi 1.0.0");
    }
    sandbox.assert_refused(
        "sync --locked --platform plan9/386",
        1,
        "no build of `hi` for plan9/386",
    );
    assert_eq!(sandbox.read("plugins.lock"), lock);

    sandbox.myapp("plugin sync --platform plan9/386").ok();
    assert!(sandbox.read("plugins.lock").contains(&sha256(other)));
    sandbox.myapp("plugin sync --locked --platform plan9/386").ok();
    sandbox.myapp("plugin sync --locked").ok();
    sandbox.myapp("hi").ok().prints("hi 1.0.0");
}

#[test]
fn a_version_that_the_index_dropped_needs_a_yes() {
    let sandbox = locked();
    sandbox.publish_command("hi", "1.1.0", |_| {});
    sandbox.sh("rm -r index/versions");
    sandbox.myapp("plugin sync").ok().prints("1.0.0 is already installed");
    forget(&sandbox);
    sandbox
        .myapp("plugin sync")
        .exits(1)
        .says("downloads/hi-1.0.0")
        .says("index add main")
        .says("--yes");
    sandbox.myapp("plugin sync --yes").ok().says("downloads/hi-1.0.0");
    sandbox.myapp("hi").ok().prints("1.0.0");
    sandbox.sh("rm -r home");
    sandbox.myapp("plugin sync --yes").exits(4).says("add an index").says("index add main");
}

/// Adds the index `default`, which has another `hi`.
fn add_a_namesake(sandbox: &Sandbox) {
    sandbox.sh("mv index ours");
    sandbox.publish_command("hi", "1.9.0", |_| {});
    sandbox.sh("mv index public; mv ours index");
    sandbox.myapp("plugin index add default public").ok();
}

#[test]
fn a_plugin_stays_with_its_index_under_any_name() {
    for is_renamed in [false, true] {
        let sandbox = locked();
        if is_renamed {
            forget(&sandbox);
        }
        add_a_namesake(&sandbox);
        sandbox.myapp("plugin sync --locked").ok().prints("hi 1.0.0");
        sandbox.publish_command("hi", "1.1.0", |_| {});
        sandbox.myapp("plugin upgrade --project").ok().prints("hi 1.1.0");
        sandbox.publish_command("hi", "1.2.0", |_| {});
        sandbox.myapp("plugin add hi@^1.2 --project").ok().prints("hi 1.2.0");
        assert!(sandbox.read("plugins.lock").contains("index = \"main\""));
        sandbox.myapp("plugin add hi@^1.9 --project").exits(4).says("add --project INDEX/hi");
        sandbox.myapp("plugin add default/hi@^1.9 --project").ok().prints("hi 1.9.0");
    }
}

#[test]
fn another_index_takes_over_only_with_a_yes() {
    let sandbox = locked();
    let lock = sandbox.read("plugins.lock");
    add_a_namesake(&sandbox);
    sandbox.myapp("plugin index remove main").ok();
    sandbox.myapp("plugin upgrade --project").exits(1).says("`default`").says("index add main");
    assert_eq!(sandbox.read("plugins.lock"), lock);
    sandbox.myapp("plugin upgrade --project --yes").ok().prints("hi 1.9.0");
    assert!(sandbox.read("plugins.lock").contains("index = \"default\""));
}

#[test]
fn a_misspelt_or_respelt_name_keeps_its_version() {
    let sandbox = Sandbox::with_index();
    let sync = |declared: &str| {
        sandbox.write("plugins.toml", format!("[plugins]\n{declared}"));
        sandbox.myapp("plugin sync")
    };
    publish_store(&sandbox, "1.0.0", "1.0.0");
    sync("disk = '1'").ok();
    publish_store(&sandbox, "1.1.0", "1.0.0");
    sync("dsik = '1'").exits(1).says("did you mean `disk`");
    sync("'example.io/disk' = '1'").ok().prints("installed disk 1.0.0");
    sync("'example.io/disk' = '1'\ndisk = '1.1'")
        .exits(1)
        .says("`example.io/disk` wants 1.0.0")
        .says("`disk` wants 1.1.0");
    sync("'example.io/disk' = '1'\ndisk = '1'").ok().prints("1.0.0 is already");
    sandbox.myapp("plugin upgrade example.io/disk --project").ok().prints("disk 1.1.0");
    sync("").ok();
    assert!(!sandbox.read("plugins.lock").contains("disk"));
}

#[test]
fn an_index_with_the_builds_comes_before_one_with_the_name() {
    let sandbox = locked();
    sandbox.publish_command("hi", "1.1.0", |_| {});
    sandbox.myapp("plugin upgrade --project").ok();
    let lock = sandbox.read("plugins.lock").replace("\"main\"", "\"default\"");
    sandbox.write("plugins.lock", &lock);
    forget(&sandbox);
    add_a_namesake(&sandbox);
    sandbox.myapp("plugin upgrade --project").ok().prints("hi 1.1.0");
    assert_eq!(sandbox.read("plugins.lock"), lock);

    // Once 1.1.0 is withdrawn, the store still knows where it came from.
    sandbox.sh("rm index/versions/hi/v1.1.0.yaml; mv index/versions/hi/* index/plugins/hi.yaml");
    sandbox.myapp("plugin sync --locked").ok().prints("1.1.0 is already installed");
    sandbox.myapp("plugin upgrade --project").ok().prints("hi 1.0.0");
    sandbox.publish("hi", "1.0.0", b"#!/bin/sh\n", |_| {});
    sandbox.myapp("plugin upgrade --project").ok().says("other files for `hi` 1.0.0");
}

#[test]
fn a_package_is_one_declaration_under_any_of_its_names() {
    let sandbox = Sandbox::with_index();
    publish_store(&sandbox, "1.0.0", "1.0.0");
    sandbox.write("plugins.toml", "[plugins]\ndisk = '1'\n");
    sandbox.myapp("plugin sync").ok();
    publish_store(&sandbox, "1.1.0", "1.0.0");
    sandbox.myapp("plugin add example.io/disk --project").ok().prints("1.0.0 is already");
    sandbox.myapp("plugin add example.io/disk@^1.1 --project").ok().prints("disk 1.1.0");
    assert_eq!(sandbox.read("plugins.toml"), "[plugins]\ndisk = \"^1.1\"\n");
    sandbox.myapp("plugin add disk@^7 --project").exits(4).says("has 1.0.0, 1.1.0");

    sandbox.write("plugins.toml", "[plugins]\ndisk = '1'\n'example.io/disk' = '1'\n");
    sandbox.myapp("plugin sync").ok();
    sandbox.myapp("plugin remove example.io/disk --project").ok();
    assert_eq!(sandbox.read("plugins.toml"), "[plugins]\ndisk = '1'\n");
    sandbox.myapp("put --store disk").ok().quiet();
    sandbox.myapp("plugin sync --locked").ok();
}

#[test]
#[ignore = "needs git"]
fn an_old_copy_of_an_index_is_not_taken_for_a_withdrawal() {
    let sandbox = Sandbox::new();
    sandbox.publish_command("hi", "1.0.0", |_| {});
    sandbox.commit_index("");
    sandbox
        .myapp(&format!("plugin index add main file://{}", sandbox.path("index").display()))
        .ok();
    sandbox.sh("cp -a home colleague");
    sandbox.publish_command("hi", "1.1.0", |_| {});
    sandbox.commit_index("");
    sandbox.myapp("plugin add hi@^1.1 --project").ok();
    sandbox.sh("rm -r home; mv colleague home");
    sandbox.myapp("plugin sync --offline --yes").exits(1).says("may be old");
    sandbox.myapp("plugin sync --locked").ok().prints("installed hi 1.1.0");
}
