//! A `Host` from a library: its flags, and plans with warnings, blockers and conflicts.

use e2e::{Ran, Sandbox, library};
use serde_json::{Value, json};

fn shelf(changes: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.link(library("shelf"), "home/plugctl/plugins/libshelf.so");
    let mut state = json!({
        "plugins": [
            {"name": "velero.io/pod", "kind": "BackupItemAction", "builtIn": true},
            {"name": "velero.io/aws", "kind": "ObjectStore"},
            {"name": "velero.io/aws", "kind": "ObjectStore"},
            {"name": "velero.io/csi-pvc-backupper", "kind": "BackupItemAction"},
        ],
        "artifacts": [
            {"name": "first", "image": "velero/velero-plugin-for-aws:v1"},
            {"name": "second", "image": "velero/velero-plugin-for-csi:v1"},
        ],
    });
    state.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    sandbox.write("shelf.json", state.to_string());
    sandbox
}

fn left(sandbox: &Sandbox) -> Vec<String> {
    let state: Value = serde_json::from_str(&sandbox.read("shelf.json")).unwrap();
    state["artifacts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|artifact| artifact["name"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_host_works_from_a_library() {
    let sandbox = shelf(json!({}));
    let names = ["velero.io/csi-pvc-backupper", "velero.io/pod", "velero.io/aws"];
    assert_eq!(sandbox.plugctl("--host shelf get").ok().lines().len(), 1 + names.len());
    assert_eq!(
        sandbox.plugctl("-s shelf.json get -o name --host=example.io/shelf").ok().lines(),
        names
    );
    sandbox.plugctl("--host shelf --help").ok().prints("-s, --state <FILE>");
    sandbox.plugctl("--host shelf get --state absent.json").exits(1);
    sandbox.plugctl("--host shelf describe aws").ok().prints("init container first");
    sandbox.plugctl("--host shelf remove velero.io/pod").exits(3);
    sandbox.plugctl("--host shelf remove velero.io/aws").ok().prints("removed first");
    sandbox.plugctl("--host shelf add third").ok().prints("added third");
    assert_eq!(left(&sandbox), ["second", "third"]);
}

#[test]
fn a_hosts_flag_gives_way_only_where_a_command_has_its_own() {
    let sandbox = shelf(json!({}));
    sandbox.plugctl("--host shelf get --container x").ok().quiet();
    sandbox
        .plugctl("--host shelf --container x remove --container second")
        .ok()
        .prints("removed second");
    sandbox.plugctl("--host shelf --state absent.json get --state shelf.json").ok();
    sandbox.plugctl("--host shelf --state absent.json get").exits(1);
}

#[test]
fn add_and_describe_print_typed_json() {
    let sandbox = shelf(json!({"warnings": ["it will restart"]}));
    let added = sandbox.plugctl("--host shelf add third --dry-run -o json").ok().json();
    let fields: Vec<_> = added.as_object().unwrap().keys().collect();
    assert_eq!(fields, ["dryRun", "source", "steps", "warnings"]);
    assert_eq!(added["warnings"], json!(["it will restart"]));
    let described = &sandbox.plugctl("--host shelf describe aws -o json").ok().json()[0];
    assert_eq!(described["removal"]["artifacts"][0]["name"], "first");
    assert_eq!(json!([described["details"], described["shadows"]]), json!([[], []]));
}

#[test]
fn an_unknown_host_exits_4_and_names_the_known_ones() {
    shelf(json!({}))
        .plugctl("--host crago get")
        .exits(4)
        .says("example.io/shelf")
        .says("did you mean `cargo`");
    Sandbox::new().plugctl("--host ../x get").exits(2);
}

#[test]
fn warnings_go_on_and_blockers_need_force() {
    let sandbox = shelf(
        json!({"warnings": ["it will restart"], "blockers": ["a backup is running"], "conflicts": 3}),
    );
    sandbox
        .plugctl("--host shelf remove aws --yes")
        .exits(1)
        .says("a backup is running")
        .says("--force");
    sandbox.plugctl("--host shelf remove aws --force --dry-run").ok().prints("edit the shelf");
    assert_eq!(left(&sandbox), ["first", "second"]);
    let removed = sandbox.plugctl("--host shelf remove aws --force").ok();
    assert_eq!(
        (removed.stderr.matches("it will restart").count(), left(&sandbox)),
        (1, vec!["second".into()])
    );
}

#[test]
fn an_uncertain_match_is_refused_without_a_terminal() {
    let sandbox = shelf(json!({}));
    sandbox
        .plugctl("--host shelf remove velero.io/csi-pvc-backupper --yes --force")
        .exits(5)
        .says("second")
        .says("--container");
    assert_eq!(left(&sandbox), ["first", "second"]);
}

#[test]
fn exact_forms_need_no_list_of_plugins() {
    let sandbox = shelf(json!({"plugins": null}));
    sandbox
        .plugctl("--host shelf remove velero.io/aws")
        .exits(1)
        .says("the server is down")
        .says("--container");
    sandbox.plugctl("--host shelf remove first").ok();
    sandbox.plugctl("--host shelf remove --image docker.io/velero/velero-plugin-for-csi").ok();
    assert_eq!(left(&sandbox), [""; 0]);
}

fn on_terminal(sandbox: &Sandbox, answer: &str, line: &str) -> Ran {
    sandbox.on_terminal(answer, "plugctl", &format!("--host shelf {line}"))
}

#[test]
#[ignore = "needs util-linux's script for a terminal"]
fn a_terminal_is_asked() {
    let sandbox = shelf(json!({"warnings": ["it will restart"]}));
    on_terminal(&sandbox, "n", "remove aws").exits(1).prints("Go on? [y/N]").prints("\u{1b}[");
    on_terminal(&sandbox, "n", "remove csi-pvc-backupper --yes")
        .exits(5)
        .prints("right init container?");
    assert_eq!(left(&sandbox), ["first", "second"]);
    on_terminal(&sandbox, "y", "remove csi-pvc-backupper --yes").ok();
    on_terminal(&sandbox, "y", "remove aws").ok();
    assert_eq!(left(&sandbox), [""; 0]);
}
