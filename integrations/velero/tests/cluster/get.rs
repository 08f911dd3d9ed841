//! `get` and `describe`. A number in a test's name is that of a bug report to Velero.

use e2e::Run;
use serde_json::{Value, json};

use crate::stand_ins::must;
use crate::world::{AWS, World, log_of};

pub const PLUGINS: &str = "velero.io/pod BackupItemAction /velero; velero.io/novel RestoreItemAction /velero; \
                           velero.io/aws ObjectStore /plugins/velero-plugin-for-aws";

/// Each row's name, whether it is built in, and its command.
fn listed(world: &World) -> Vec<String> {
    let row = |row: &Value| {
        format!(
            "{} {} {}",
            row["name"].as_str().unwrap(),
            row["builtIn"] == true,
            row["command"].as_str().unwrap_or("-")
        )
    };
    world.run("get -o json").ok().json().as_array().unwrap().iter().map(row).collect()
}

const KNOWN: [&str; 3] = [
    "velero.io/pod true /velero",
    "velero.io/aws false /plugins/velero-plugin-for-aws",
    "velero.io/novel true /velero",
];
const GUESSED: [&str; 3] =
    ["velero.io/pod true -", "velero.io/aws false -", "velero.io/novel false -"];

fn answering(version: &str) -> World {
    let world = World::new(&[AWS]);
    world.answer(version, PLUGINS);
    world
}

#[test]
#[ignore = "needs an API server"]
fn the_servers_own_fields_come_first() {
    let world = World::new(&[AWS]);
    world.answer_with("v9.0.0", json!([{"name": "velero.io/aws", "kind": "ObjectStore", "command": "/velero", "builtIn": true}]));
    world.pod("ready", true, Some(log_of(PLUGINS)), None);
    assert_eq!(listed(&world), ["velero.io/aws true /velero"]);
    world.run("describe aws").ok().quiet().prints("the server's own fields");
    world.answer_with("v1.16.0", Value::Null);
    assert_eq!(listed(&world), [""; 0]);
}

#[test]
#[ignore = "needs an API server"]
fn a_whole_log_gives_every_command() {
    let world = answering("v9.0.0");
    world.pod("ready", true, Some(log_of(PLUGINS)), None);
    world.pod(
        "rolling-out",
        false,
        Some(log_of("velero.io/novel RestoreItemAction /plugins/other")),
        None,
    );
    assert_eq!(listed(&world), KNOWN);
    world.run("describe aws").ok().quiet().prints("the server's log").prints("init container aws");
}

#[test]
#[ignore = "needs an API server"]
fn a_rotated_log_leaves_the_table() {
    let world = answering("v1.16.0");
    world.pod(
        "ready",
        true,
        Some("level=info msg=\"Validating BackupStorageLocation\"\n".into()),
        None,
    );
    assert_eq!(listed(&world), GUESSED);
    world.run("describe pod").ok().quiet().prints("the table of built-ins");
    world.run("get").ok().quiet();
    for version in ["v1.99.0", "main"] {
        world.answer(version, PLUGINS);
        world.run("get").ok().says("best guess");
    }
}

#[test]
#[ignore = "needs an API server"]
fn a_crash_looping_pod_has_its_last_runs_log() {
    let world = answering("v1.16.0");
    world.pod("crashing", false, None, Some(log_of(PLUGINS)));
    assert_eq!(listed(&world), KNOWN);
}

#[test]
#[ignore = "needs an API server"]
fn missing_rights_are_named_and_the_log_is_optional() {
    let world = answering("v1.16.0");
    world.pod("ready", true, Some(log_of(PLUGINS)), None);
    world.run_limited("get").exits(1).says("`create` `serverstatusrequests.velero.io`");
    world.grant("create", "velero.io", "serverstatusrequests");
    world.run_limited("get --timeout 3s").exits(1).says("`get` `serverstatusrequests.velero.io`");
    world.grant("get", "velero.io", "serverstatusrequests");
    world.run_limited("get").ok().prints("velero.io/aws").says("`list` `deployments.apps`");
    world.grant("list", "apps", "deployments");
    world.grant("list", "", "pods");
    assert_eq!(
        world.run_limited("get pod -o json").ok().says("`get` `pods/log`").json()[0]["builtIn"],
        true
    );
}

#[test]
#[ignore = "needs an API server"]
fn bug_8620_no_answer_in_time_is_an_error() {
    let world = World::new(&[AWS]);
    must(
        "PATCH",
        &world.path("apps", "deployments/velero/status"),
        json!({"status": {"replicas": 1, "readyReplicas": 1}}),
    );
    assert_eq!(world.run("get --timeout 3s").exits(1).says("did not answer within 3s").stdout, "");
    world.run("get --timeout soon").exits(1).says("like 5s");
}

#[test]
#[ignore = "needs an API server"]
fn veleros_habits_hold() {
    let world = answering("v1.16.0");
    world
        .run("--help")
        .ok()
        .prints("-n, --namespace")
        .prints("--kubeconfig")
        .prints("--kubecontext")
        .prints("[default: 5s]");
    world.command("get").run().exits(1).says("namespace `velero`");
    world.command("get").env("VELERO_NAMESPACE", &world.namespace).run().ok();
    world.sandbox.write(
        ".config/velero/config.json",
        "\u{feff}{\"namespace\": \"from-file\", \"features\": \"\"}\r\n",
    );
    world
        .command("get")
        .env("VELERO_NAMESPACE", &world.namespace)
        .run()
        .exits(1)
        .says("`from-file`");
    world.run("get --kubecontext test").ok();
    world.run("get --kubecontext absent").exits(1).says("absent");
    world.run("get --kubeconfig absent.yaml").exits(1).says("absent.yaml");
    world.sandbox.write(".config/velero/config.json", "{");
    world.command("get").run().exits(1).says("config.json");
}
