//! Publishing and installing modules, and agreeing to what they want.

use e2e::{Ran, Run, Sandbox, binary, library};
use serde_json::json;

use super::tiny;

/// Publishes a version of `tiny` to the index `main` of `myapp`, which has no engine.
fn publish(sandbox: &Sandbox, version: &str, wants: &[&str]) {
    sandbox.write("tiny.wasm", tiny(json!({"version": version, "wants": wants}), "", ""));
    sandbox.myapp("plugin index publish index tiny.wasm").ok();
}

fn in_folder(sandbox: &Sandbox, folder: &str, line: &str) -> Ran {
    sandbox
        .command(binary("myapp"))
        .current_dir(sandbox.path(folder))
        .arg("plugin")
        .args(line.split(' '))
        .run()
}

#[track_caller]
fn assert_granted(sandbox: &Sandbox, folder: &str, words: &str) {
    let described = in_folder(sandbox, folder, "describe tiny").ok();
    assert_eq!(
        described.lines().iter().find_map(|line| line.strip_prefix("Granted:")).map(str::trim),
        Some(words),
        "{described:?}"
    );
}

#[test]
fn what_a_module_wants_is_granted_only_by_name() {
    let sandbox = Sandbox::with_index();
    publish(&sandbox, "1.0.0", &["read:project"]);
    for line in
        ["add tiny", "add tiny --yes --force", "add tiny --allow data", "add ./tiny.wasm -y"]
    {
        sandbox
            .myapp(&format!("plugin {line}"))
            .exits(1)
            .says("read the files of the project")
            .says("--allow read:project");
    }
    sandbox.myapp("plugin add ./tiny.wasm --dry-run").ok().says("read:project");
    sandbox.myapp("plugin add tiny --allow read:project --allow data").ok();
    sandbox.myapp("plugin get tiny").ok().prints("wasm");
    assert_granted(&sandbox, "", "read:project");

    publish(&sandbox, "1.1.0", &["read:project"]);
    sandbox.myapp("plugin upgrade").ok();
    publish(&sandbox, "1.2.0", &["read:project", "write:project"]);
    sandbox
        .myapp("plugin upgrade tiny --yes")
        .exits(1)
        .says("also wants")
        .says("can lead to running code");
    sandbox.myapp("plugin get tiny").ok().prints("1.1.0");
    sandbox.myapp("plugin upgrade --allow write:project").ok();
    assert_granted(&sandbox, "", "read:project, write:project");
    sandbox.myapp("plugin rollback tiny").ok();
    assert_granted(&sandbox, "", "read:project");

    sandbox.myapp("plugin remove tiny").ok();
    sandbox.myapp("plugin add tiny@1.0.0").exits(1).says("--allow read:project");
    publish(&sandbox, "2.0.0", &["network"]);
    sandbox.myapp("plugin add tiny --allow network").says("does not know; upgrade it");
}

#[test]
#[ignore = "needs `script`"]
fn a_terminal_asks() {
    let sandbox = Sandbox::with_index();
    publish(&sandbox, "1.0.0", &["data"]);
    sandbox.on_terminal("n", "myapp", "plugin add tiny --yes").exits(1).prints("Allow that?");
    sandbox.on_terminal("y", "myapp", "plugin add tiny").ok().prints("a folder of its own");
    assert_granted(&sandbox, "", "data");
}

#[test]
fn consent_belongs_to_one_project_and_no_clone_brings_it_along() {
    let sandbox = Sandbox::with_index();
    publish(&sandbox, "1.0.0", &["read:project"]);
    sandbox.myapp("plugin add tiny --allow read:project").ok();
    sandbox.write("one/plugins.toml", "");
    in_folder(&sandbox, "one", "add --project tiny -y").exits(1).says("--allow read:project");
    in_folder(&sandbox, "one", "add --project tiny --allow read:project").ok();
    in_folder(&sandbox, "one", "sync --locked").ok();
    let lock = sandbox.read("one/plugins.lock");
    assert!(
        lock.contains("version = 2") && lock.contains("Exists") && !lock.contains("read:project"),
        "{lock}"
    );

    sandbox.sh("cp -R one clone");
    in_folder(&sandbox, "clone", "sync --locked --yes").exits(1).says("--allow read:project");
    in_folder(&sandbox, "clone", "sync --locked --allow read:project").ok();
    assert_granted(&sandbox, "clone", "read:project");
    in_folder(&sandbox, "clone", "remove --project tiny").ok();
    assert!(sandbox.read("clone/plugins.lock").contains("version = 1"));
    assert_granted(&sandbox, "one", "read:project");
    sandbox.myapp("plugin add tiny --platform windows/arm64 --dry-run --force").ok();
}

#[test]
fn native_code_replaces_a_module_only_when_that_is_allowed() {
    let sandbox = Sandbox::with_index();
    let fields = json!({"name": "example.io/edition", "kind": "Edition"});
    sandbox.write("edition.wasm", tiny(fields, "", ""));
    sandbox.myapp("plugin index publish index edition.wasm").ok();
    sandbox.myapp("plugin add edition").ok();
    sandbox.myapp(&format!("plugin index publish index {}", library("edition").display())).ok();
    sandbox
        .myapp("plugin upgrade edition --yes --force")
        .exits(1)
        .says("all of your rights")
        .says("--allow native");
    sandbox.myapp("plugin upgrade edition --allow native").ok();
    sandbox.myapp("plugin get").ok().prints("libedition");
}

#[test]
fn a_host_with_the_engine_compiles_as_it_installs() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.wasm", tiny(json!({"kind": "Rule"}), "", "i64.add"));
    sandbox.lintr("plugin add ./bad.wasm").exits(1).says("not a valid module");
    sandbox.write("good.wasm", tiny(json!({"kind": "Rule"}), "", ""));
    sandbox.lintr("plugin add ./good.wasm").ok();
    assert_eq!(sandbox.tree("home/lintr/cache").len(), 1);
    sandbox.lintr("plugin doctor --load").ok();
}

#[test]
#[ignore = "needs release 0.1 built in RELEASE_DIR"]
fn release_0_1_refuses_a_module_and_its_lock_and_keeps_the_rest() {
    let sandbox = Sandbox::with_index();
    publish(&sandbox, "1.0.0", &[]);
    sandbox.publish_command("hello", "1.0.0", |_| {});
    let old = |folder: &str, line: &str| {
        let program =
            std::path::Path::new(&std::env::var_os("RELEASE_DIR").unwrap()).join("debug/plugctl");
        sandbox
            .command(program)
            .current_dir(sandbox.path(folder))
            .args(["--host", "myapp"])
            .args(line.split(' '))
            .run()
    };
    assert_ne!(old("", "add tiny").says("tiny").code, Some(0));
    sandbox.myapp("plugin add tiny").ok();
    old("", "add hello").ok();
    old("", "get").ok().prints("hello");
    assert_granted(&sandbox, "", "nothing");
    sandbox.write("project/plugins.toml", "");
    in_folder(&sandbox, "project", "add --project tiny").ok();
    let before = sandbox.tree("project");
    assert_ne!(old("project", "sync").says("format version 2").says("upgrade").code, Some(0));
    assert_eq!(sandbox.tree("project"), before);
}

#[test]
fn doctor_warns_of_a_module_that_can_not_run_as_it_wants() {
    let sandbox = Sandbox::new();
    sandbox.write("folder/tiny.wasm", tiny(json!({"kind": "Rule", "wants": ["data"]}), "", ""));
    sandbox.myapp("plugin doctor --dir folder").ok().prints("myapp has no sandbox");
    sandbox.lintr("plugin doctor --dir folder").ok().prints("wants data, and runs without");
    sandbox.lintr("plugin add ./folder/tiny.wasm --allow data").ok();
    assert!(!sandbox.lintr("plugin doctor").ok().stdout.contains("runs without"));
}

#[test]
fn a_rebuilt_module_replaces_another_build_of_its_version() {
    let sandbox = Sandbox::new();
    sandbox.write("tiny.wasm", tiny(json!({}), "", ""));
    sandbox.myapp("plugin add ./tiny.wasm").ok();
    sandbox.write("tiny.wasm", tiny(json!({}), "", "nop"));
    sandbox.myapp("plugin add ./tiny.wasm").ok().prints("1.0.0, in place of another build of it");
}

#[test]
fn a_grant_to_a_short_name_gives_nothing_and_says_so() {
    let (sandbox, (sender, log)) = (Sandbox::new(), std::sync::mpsc::channel());
    let grants = plugin_wasm::Grants::new().read("no-such-folder");
    let host = super::host(&sandbox, &tiny(json!({}), "", ""))
        .sandbox(plugin_wasm::Sandbox::new().grant("tiny", grants))
        .log(move |_, _, text| sender.send(text.to_owned()).unwrap());
    super::connect(&host).unwrap();
    assert!(log.try_recv().unwrap().contains("needs `example.io/tiny`"));
}
