//! `add`. A number in a test's name is that of a bug report to Velero.

use serde_json::json;

use crate::world::{AWS, World};

#[test]
#[ignore = "needs an API server"]
fn bugs_3183_10345_3715_3745_3803_4451_9444_every_image_gets_a_valid_unique_name() {
    let digest = |digit: &str| format!("r.io/p/x@sha256:{}", digit.repeat(64));
    let images = [
        "storjlabs/velero-plugin",
        "digitalocean/velero-plugin",
        &digest("a"),
        &digest("b"),
        "host.io/test_path/x:v1",
        "other.io/test_path/x:v1",
        "192.0.2.10/velero-plugin-for-aws:v1.2.0",
        "host:6690/x:latest",
        "host:6690/a/b",
        &format!("r.io/{}x:v1", "long/".repeat(30)),
        "velero",
    ];
    let world = World::new(&[]);
    // The API server itself refuses a name that is invalid or taken.
    images.iter().for_each(|image| drop(world.run(&format!("add {image}")).ok()));
    assert_eq!(world.containers("image"), images);
}

#[test]
#[ignore = "needs an API server"]
fn a_new_container_is_admitted_like_the_server_and_gets_its_volume() {
    let world = World::new(&[]);
    let pod = "/spec/template/spec";
    world.patch(json!([{"op": "remove", "path": format!("{pod}/volumes")}, {"op": "remove", "path": format!("{pod}/containers/0/volumeMounts")}]));
    world.run("add x/y:v1 --dry-run").ok().prints("add the volume plugins");
    assert_eq!(world.containers("name"), [""; 0]);
    world.run("add x/y:v1 --image-pull-policy Sometimes").exits(1).says("IfNotPresent");
    world.run("add x/y:v1 --image-pull-policy Never").ok();

    let pod = world.deployment().pointer_mut(pod).unwrap().take();
    let (added, server) = (&pod["initContainers"][0], &pod["containers"][0]);
    assert_eq!(
        [&added["securityContext"], &added["resources"], &added["imagePullPolicy"]],
        [&server["securityContext"], &server["resources"], &json!("Never")]
    );
    assert_eq!(
        [&added["volumeMounts"], &server["volumeMounts"]],
        [
            &json!([{"name": "plugins", "mountPath": "/target"}]),
            &json!([{"name": "plugins", "mountPath": "/plugins"}])
        ]
    );
}

#[test]
#[ignore = "needs an API server"]
fn bug_3083_a_new_tag_replaces_the_old_in_place() {
    let world = World::new(&[("ebs", "openebs/velero-plugin:2.2.0"), AWS]);
    world.run("add docker.io/openebs/velero-plugin:2.3.0").ok();
    assert_eq!(
        (world.containers("name"), world.containers("image")[0].as_str()),
        (vec!["ebs".into(), "aws".into()], "docker.io/openebs/velero-plugin:2.3.0")
    );
    let before = world.deployment();
    world.run("add openebs/velero-plugin:2.3.0").ok().quiet().prints("already there");
    assert_eq!(world.deployment(), before);
}

#[test]
#[ignore = "needs an API server"]
fn bug_6542_a_restart_is_announced_and_a_backup_blocks_it() {
    let world = World::new(&[]);
    world.create("Backup", "nightly", "status", json!({"phase": "InProgress"}));
    world.run("add x/y:v1").exits(1).says("will restart").says("Backup nightly is running");
    assert_eq!(world.containers("name"), [""; 0]);
}

#[test]
#[ignore = "needs an API server"]
fn vsphere_bug_62_a_plugins_name_is_no_image() {
    let world = World::new(&[]);
    world.answer("v1.16.0", "openebs.io/cstor-blockstore VolumeSnapshotter -");
    for name in ["velero.io/vsphere", "openebs.io/cstor-blockstore"] {
        world.run(&format!("add {name}")).exits(1).says("not an image");
    }
    world.run("add Not/An:Image:").exits(1).says("not an image reference");
    assert_eq!(world.containers("name"), [""; 0]);
}

#[test]
#[ignore = "needs an API server"]
fn a_restart_fails_only_work_in_progress() {
    let world = World::new(&[]);
    for phase in ["New", "WaitingForPluginOperations", "Finalizing"] {
        world.create("Backup", &phase.to_lowercase(), "status", json!({"phase": phase}));
    }
    world.run(&format!("add {}", AWS.1)).ok().says("finalizing is Finalizing; it goes on");
    let writers = world.deployment()["metadata"]["managedFields"].take();
    assert!(writers.as_array().unwrap().iter().any(|it| it["manager"] == "plugctl"), "{writers}");
    world.create("Backup", "now", "status", json!({"phase": "InProgress"}));
    world.run("add a/b:v1").exits(1).says("a restart would fail it");
    world
        .run(&format!("add a/b@sha256:{} --force", "a".repeat(63)))
        .exits(1)
        .says("64 hexadecimal");
    assert_eq!(world.containers("image"), [AWS.1]);
}
