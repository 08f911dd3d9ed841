//! Locks that outlive their index, mirrors, and declarations for some platforms.

use e2e::{Answer, Run, Sandbox, Server, sha256};
use serde_json::json;

use super::{myapp_in, plugin_in, with_commands};

#[test]
fn a_lock_installs_from_a_mirror_alone() {
    let sandbox = with_commands(&["a"]);
    let windows = sandbox.write("downloads/windows", "other");
    let archive = sandbox.publish_command("b", "1.0.0", |it| {
        let build = json!({"selector": {"matchLabels": {"os": "windows"}}, "uri": windows, "sha256": sha256(b"other"), "bin": "b.exe"});
        it["spec"]["platforms"].as_array_mut().unwrap().push(build);
    });
    sandbox.write("project/plugins.toml", "[plugins]\na = '1'\nb = '1'");
    plugin_in(&sandbox, "project", "vendor ../mirror").exits(1).says("run `sync` first");
    plugin_in(&sandbox, "project", "sync").ok();
    plugin_in(&sandbox, "project", "vendor ../some --platform windows/amd64")
        .exits(1)
        .prints("copied b")
        .says("`a` 1.0.0 has no build for windows/amd64");
    assert_eq!(plugin_in(&sandbox, "project", "vendor ../mirror").ok().lines().len(), 3);
    plugin_in(&sandbox, "project", "vendor ../mirror").ok().prints("kept a 1.0.0");
    assert_eq!((sandbox.tree("some").len(), sandbox.tree("mirror").len()), (1, 3));

    let lock = sandbox.read("project/plugins.lock");
    sandbox.sh("rm -r home index downloads");
    plugin_in(&sandbox, "project", "sync --mirror ../some").exits(1).says("some/");
    let with_variable = |mirror: &str, line| {
        myapp_in(&sandbox, "project", line).env("PLUGCTL_MIRROR", mirror).run()
    };
    with_variable("../mirror", "plugin sync").exits(1).says("must be an absolute path");
    with_variable(sandbox.path("mirror").to_str().unwrap(), "a")
        .exits(1)
        .says("run `myapp plugin sync`")
        .says("/mirror/");
    plugin_in(&sandbox, "project", "sync --locked --mirror ../mirror").ok();
    myapp_in(&sandbox, "project", "b").run().ok().prints("b 1.0.0");
    plugin_in(&sandbox, "project", "sync --locked").ok().prints("already installed");
    assert_eq!(sandbox.read("project/plugins.lock"), lock);

    let server = Server::start();
    let url = server.serve(
        &format!("/m/{}", sha256(&archive)),
        [Answer::Body(b"changed".into()), Answer::Body(archive)],
    );
    sandbox.sh("rm -r home");
    sandbox.write("project/plugins.toml", "[plugins]\nb = '1'\nnew = '1'");
    let line = format!("sync --mirror {}", url.rsplit_once('/').unwrap().0);
    plugin_in(&sandbox, "project", &line)
        .exits(1)
        .says("checksum")
        .says("a mirror has only what is locked");
    plugin_in(&sandbox, "project", &line).exits(1).prints("installed b 1.0.0");
}

#[test]
fn a_build_may_move_and_is_fetched_from_where_the_index_has_it() {
    let (sandbox, server) = (Sandbox::with_index(), Server::start());
    let archive = sandbox.publish_command("a", "1.0.0", |_| {});
    plugin_in(&sandbox, "project", "add --project a").ok();
    let (lock, url) =
        (sandbox.read("project/plugins.lock"), server.serve("/moved", [Answer::Body(archive)]));
    sandbox.publish_command("a", "1.0.0", |it| it["spec"]["platforms"][0]["uri"] = json!(url));
    sandbox.sh("rm -r home/myapp/plugin-store/p*s");
    plugin_in(&sandbox, "project", "sync --locked").ok().quiet();
    assert_eq!(
        (server.requests(), sandbox.read("project/plugins.lock")),
        (vec!["GET /moved".into()], lock)
    );
}

#[test]
#[ignore = "needs git"]
fn a_version_that_is_no_longer_listed_is_found_in_the_history() {
    let sandbox = Sandbox::new();
    for version in ["1.0.0", "1.1.0", "2.0.0"] {
        let archive = sandbox.publish_command("a", version, |it| {
            it["spec"]["platforms"][0]["uri"] = json!("a.tar.gz")
        });
        sandbox.write("index/a.tar.gz", archive);
        sandbox.sh("rm -r index/versions");
        sandbox.commit_index("");
    }
    let add_index = || {
        sandbox
            .myapp(&format!("plugin index add main file://{}", sandbox.path("index").display()))
            .ok()
    };
    add_index();
    plugin_in(&sandbox, "project", "add --project a@1.0.0").ok().quiet();
    sandbox.sh("rm -r home");
    add_index();
    plugin_in(&sandbox, "project", "sync --locked").ok().quiet().prints("installed a 1.0.0");
    sandbox.myapp("plugin add a@^1").ok().prints("1.1.0");
    sandbox.myapp("plugin add a@3").exits(4);
}

#[test]
fn a_plugin_for_other_platforms_is_locked_and_not_installed() {
    let sandbox = with_commands(&["a"]);
    sandbox.publish_command("mac", "1.0.0", |it| {
        it["spec"]["platforms"][0]["selector"] =
            json!({"matchLabels": {"os": "darwin", "arch": "arm64"}})
    });
    sandbox.write(
        "project/plugins.toml",
        "[plugins]\na = '1'\nmac = { version = '1', platforms = ['macos'] }",
    );
    assert_eq!(plugin_in(&sandbox, "project", "sync").ok().quiet().lines(), ["installed a 1.0.0"]);
    myapp_in(&sandbox, "project", "a").run().ok().quiet();
    plugin_in(&sandbox, "project", "sync --locked --platform darwin/arm64")
        .ok()
        .prints("installed mac");
    plugin_in(&sandbox, "project", "sync --locked").ok().prints("unlinked mac");
    plugin_in(&sandbox, "project", "add --project mac@^1.0").ok();
    assert!(sandbox.read("project/plugins.toml").contains("platforms = ['macos']"));
    for wrong in ["'linux'", "[]", "['osx']", "['amd64/linux']"] {
        sandbox.write("project/plugins.toml", format!("[plugins]\na = {{ platforms = {wrong} }}"));
        plugin_in(&sandbox, "project", "sync").exits(1).says("plugins.toml").says("darwin/arm64");
    }
}

#[test]
fn version_2_of_each_file_opens_and_goes_back_to_1() {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("cp -R '{}/tests/fixtures/formats/2/.' .", e2e::root().display()));
    let before = sandbox.tree("");
    sandbox.myapp("plugin sync --locked --mirror mirror --dry-run").ok().prints("tiny 1.0.0");
    assert_eq!(sandbox.tree(""), before);
    sandbox.myapp("plugin remove --project tiny").ok();
    assert!(
        sandbox.read("plugins.lock").contains("version = 1\n")
            && sandbox.read("plugins.lock").contains("windows")
    );
}

#[test]
fn version_2_keeps_its_signers_registries_and_index_keys() {
    let (sandbox, key) =
        (Sandbox::new(), "RWR2mjePskAKgK5b2r7WEPoRWyFGg1I6giKdUeRTQdctLBQ+dFcLcZ4L");
    sandbox.sh(&format!("cp -R '{}/tests/fixtures/formats/2/keys/.' .", e2e::root().display()));
    sandbox.myapp("plugin index list").ok().prints(key);
    let lock = sandbox.read("plugins.lock");
    sandbox.myapp("plugin remove --project probe").ok();
    assert_eq!(sandbox.read("plugins.lock"), lock[..lock.rfind("\n[[plugin]]").unwrap()]);
}

#[test]
fn a_host_that_can_not_be_a_folder_is_blamed_on_the_file_that_names_it() {
    let sandbox = Sandbox::new();
    sandbox.write("plugins.toml", "host = '../up'");
    sandbox.plugctl("sync").exits(2).says("`host` in the project's plugins.toml");
}
