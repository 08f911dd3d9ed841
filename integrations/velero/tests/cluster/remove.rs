//! `remove`. A number in a test's name is that of a bug report to Velero.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::{Value, json};

use crate::get::PLUGINS;
use crate::world::{AWS, CSI, INIT, World, log_of, plugin_container};

/// Of the names with one provider: how many there are, how many were removed, and how many more were offered.
fn score(with_commands: bool) -> [f64; 3] {
    let cases: Vec<Value> = serde_json::from_str(include_str!(
        "../../../../plugin-resolve/tests/resolve/data/velero.json"
    ))
    .unwrap();
    let mut counts = [0.0; 3];
    for mut case in cases {
        let containers: Vec<_> = case["artifacts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| (one["name"].as_str().unwrap(), one["image"].as_str().unwrap()))
            .collect();
        let world = World::new(&containers);
        for plugin in case["plugins"].as_array_mut().unwrap().iter_mut().filter(|_| !with_commands)
        {
            plugin.as_object_mut().unwrap().retain(|field, _| field == "name" || field == "kind");
        }
        world.answer_with("v1.13.0", case["plugins"].clone());
        world.run("remove velero.io/job").exits(3);
        let whole = world.deployment()["spec"].take();
        for (name, providers) in case["providers"].as_object().unwrap() {
            let providers = providers.as_array().unwrap();
            let mut without = whole.clone();
            let left = without["template"]["spec"]["initContainers"].as_array_mut().unwrap();
            left.retain(|container| !providers.contains(&container["name"]));
            if left.is_empty() {
                without["template"]["spec"].as_object_mut().unwrap().remove("initContainers");
            }

            let ran = world.run(&format!("remove {name}"));
            if let [provider] = &providers[..] {
                assert_eq!(
                    &world.deployment()["spec"],
                    if ran.code == Some(0) { &without } else { &whole },
                    "{ran:?}"
                );
                let is_offered = ran.stderr.contains("may be in")
                    && ran.stderr.contains(&format!("  {} ", provider.as_str().unwrap()));
                counts = [
                    counts[0] + 1.0,
                    counts[1] + f64::from(ran.code == Some(0)),
                    counts[2] + f64::from(is_offered),
                ];
            }
            // The server still lists the name after its container has gone.
            world.patch(json!([{"op": "replace", "path": "/spec", "value": without}]));
            let again = world.run(&format!("remove {name} --yes --force"));
            assert!(
                matches!(again.code, Some(4 | 5)) && world.deployment()["spec"] == without,
                "{again:?}"
            );
            world.patch(json!([{"op": "replace", "path": "/spec", "value": whole}]));
        }
    }
    println!("names, removed, offered: {counts:?}");
    counts
}

#[test]
#[ignore = "needs an API server"]
fn real_lists_with_commands() {
    let [names, removed, _] = score(true);
    assert!(removed / names >= 0.95);
}

#[test]
#[ignore = "needs an API server"]
fn real_lists_from_names_alone() {
    let [names, removed, offered] = score(false);
    assert!(removed / names >= 0.50 && (removed + offered) / names >= 0.85);
}

#[test]
#[ignore = "needs an API server"]
fn bug_3210_a_shown_name_is_removed_and_a_builtin_is_not() {
    let world = World::empty();
    world.deploy(
        "velero",
        "velero",
        vec![
            json!({"name": "wait", "image": "x/velero-plugin-for-aws-wait"}),
            plugin_container(AWS),
        ],
    );
    let plugins =
        format!("{PLUGINS}; velero.io/ebs VolumeSnapshotter /plugins/velero-plugin-for-aws");
    world.answer("v1.16.0", &plugins);
    world.pod("ready", true, Some(log_of(&plugins)), None);
    world.run("remove velero.io/pod --force").exits(3);
    world.run("remove velero.io/aws --dry-run").ok().prints("remove the init container aws");
    assert_eq!(world.containers("name"), ["wait", "aws"]);
    world.run("remove velero.io/aws").ok().says("will restart").says("`velero.io/ebs`");
    world.run("remove velero.io/aws").exits(4);
    world.run("remove wait").ok().says("is no plugin");
}

#[test]
#[ignore = "needs an API server"]
fn bugs_3088_and_3961_the_deployment_is_found_by_label_and_container() {
    let world = World::empty();
    world.answer("v1.16.0", PLUGINS);
    world.run("remove aws").exits(1).says("no Deployment");
    world.deploy("backup-driver", "backup-driver", vec![plugin_container(AWS)]);
    world.deploy("velero-1600000000", "velero", vec![plugin_container(AWS)]);
    world.run("remove aws --dry-run").ok().prints("Deployment velero-1600000000");
    world.deploy("velero", "velero", vec![plugin_container(AWS)]);
    world.run("remove aws").exits(1).says("velero, velero-1600000000").says("--deployment");
    world.run("remove aws --deployment velero").ok();
    assert_eq!(world.containers("name"), [""; 0]);
}

#[test]
#[ignore = "needs an API server"]
fn bug_1991_a_plugin_in_use_is_blocked() {
    let world = World::new(&[AWS, CSI]);
    world.create("BackupStorageLocation", "default", "spec", json!({"provider": "aws"}));
    world.create("VolumeSnapshotLocation", "disks", "spec", json!({"provider": "velero.io/aws"}));
    world.create("Backup", "done", "status", json!({"phase": "Completed"}));
    world.run("remove --container aws --timeout 3s").exits(1).says("BackupStorageLocation default");
    world.answer("v1.16.0", PLUGINS);
    world
        .run("remove velero.io/aws --yes")
        .exits(1)
        .says("BackupStorageLocation default")
        .says("VolumeSnapshotLocation disks");
    world.run("remove csi").ok();
    world.create("Restore", "now", "status", json!({"phase": "InProgress"}));
    world.run("remove velero.io/aws --force").ok().says("Restore now is running");
}

#[test]
#[ignore = "needs an API server"]
fn bug_8871_a_clash_is_warned_of_and_removed_with_the_server_down() {
    let world = World::new(&[]);
    world.run(&format!("add {}", CSI.1)).ok().says("CSI plugin is built in");
    let clash = "velero.io/csi-pvc-backupper BackupItemActionV2 /velero; velero.io/csi-pvc-backupper BackupItemActionV2 /plugins/velero-plugin-for-csi";
    world.pod("crashing", false, None, Some(log_of(clash)));
    world.run("get --timeout 3s").ok().says("/plugins/velero-plugin-for-csi both register");
    world.run("remove --image velero/velero-plugin-for-csi --timeout 3s").ok();
    assert_eq!(world.containers("name"), [""; 0]);
}

#[test]
#[ignore = "needs an API server"]
fn bug_8058_the_external_copy_of_a_builtin_name_is_removed_by_container() {
    let world = World::new(&[CSI]);
    world.answer("v1.14.0", "velero.io/csi-pvc-backupper BackupItemActionV2 -; velero.io/csi-pvc-backupper BackupItemAction -");
    world.run("remove velero.io/csi-pvc-backupper").exits(3).says("--container");
    world.run("remove --container csi").ok();
}

#[test]
#[ignore = "needs an API server"]
fn an_owner_is_warned_of() {
    let world = World::new(&[AWS]);
    world.answer("v1.16.0", PLUGINS);
    world.patch(json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "backup"}}}));
    world.run("remove aws --dry-run").ok().says("the Helm release backup owns the Deployment");
    world.patch(json!({"metadata": {"ownerReferences": [{"apiVersion": "a/v1", "kind": "DataProtectionApplication", "name": "dpa", "uid": "1"}]}}));
    world.run("remove aws").ok().says("the DataProtectionApplication dpa owns");
}

#[test]
#[ignore = "needs an API server"]
fn it_needs_no_more_rights_than_veleros_own_command() {
    let world = World::new(&[AWS]);
    world.run_limited("remove aws").exits(1).says("`list` `deployments.apps`");
    world.grant("list", "apps", "deployments");
    world.run_limited("remove aws").exits(1).says("`patch` `deployments.apps`");
    world.grant("patch", "apps", "deployments");
    world
        .run_limited("remove aws")
        .ok()
        .says("Backups were not checked")
        .says("`list` `backupstoragelocations.velero.io`");
    assert_eq!(world.containers("name"), [""; 0]);
}

#[test]
#[ignore = "needs an API server"]
fn fifty_removals_lose_no_edit_of_a_racing_writer() {
    let names: Vec<_> = (0..50).map(|number| format!("plugin-{number}")).collect();
    let world = World::new(&names.iter().map(|name| (&**name, "x/y")).collect::<Vec<_>>());
    world.answer("v1.16.0", PLUGINS);
    let is_over = AtomicBool::new(false);
    let written = thread::scope(|scope| {
        // Each edit shifts every position in the list.
        let writer = scope.spawn(|| {
            let write = |number| {
                let name = format!("theirs-{number}");
                world.patch(json!([{"op": "add", "path": format!("{INIT}/0"), "value": {"name": name, "image": "z"}}]));
                thread::sleep(std::time::Duration::from_millis(150));
                name
            };
            (0..400).take_while(|_| !is_over.load(Ordering::SeqCst)).map(write).collect::<HashSet<_>>()
        });
        let world = &world;
        let removers: Vec<_> = names
            .chunks(25)
            .map(|mine| {
                scope.spawn(move || {
                    mine.iter().for_each(|name| {
                        drop(world.run(&format!("remove --container {name}")).ok())
                    })
                })
            })
            .collect();
        let outcomes: Vec<_> = removers.into_iter().map(|remover| remover.join()).collect();
        is_over.store(true, Ordering::SeqCst);
        assert!(outcomes.iter().all(Result::is_ok));
        writer.join().unwrap()
    });
    println!("the other writer made {} edits", written.len());
    assert_eq!(world.containers("name").into_iter().collect::<HashSet<_>>(), written);
}

#[test]
#[ignore = "needs an API server"]
fn a_provider_that_is_not_shown_to_stay_blocks_a_removal() {
    let world = World::new(&[AWS, ("storj", "storjlabs/velero-plugin"), CSI]);
    world.create("BackupStorageLocation", "default", "spec", json!({"provider": "tardigrade"}));
    world.create("VolumeSnapshotLocation", "disks", "spec", json!({"provider": "aws"}));
    let is_blocked = |container: &str| {
        let ran = world.run(&format!("remove --container {container} --timeout 2s --dry-run"));
        assert!(container == "aws" || !ran.stderr.contains("disks"), "{ran:?}");
        assert_eq!(ran.code == Some(1), ran.stderr.contains("Location"), "{ran:?}");
        ran.code == Some(1)
    };
    // By names alone it could be in any container, with the server down or up.
    assert!(is_blocked("storj") && is_blocked("csi"));
    let plugins = "velero.io/tardigrade ObjectStore /plugins/velero-plugin-storj; velero.io/aws VolumeSnapshotter /plugins/velero-plugin-for-aws";
    world.answer("v1.16.0", plugins);
    assert!(is_blocked("storj") && is_blocked("csi"));
    world.pod("ready", true, Some(log_of(plugins)), None);
    assert!(is_blocked("storj") && is_blocked("aws") && !is_blocked("csi"));
}

#[test]
#[ignore = "needs an API server"]
fn with_the_server_down_the_deployment_gives_the_list() {
    let world = World::new(&[AWS, CSI]);
    world
        .run("get --timeout 1s")
        .ok()
        .prints("velero.io/pod")
        .prints(AWS.1)
        .says("this list comes from its Deployment");
    world.run("doctor --timeout 1s").exits(1);
    world.run("remove velero.io/pod --timeout 1s").exits(3);
    world.run("remove velero.io/aws --timeout 1s").ok();
    assert_eq!(world.containers("name"), ["csi"]);
}
