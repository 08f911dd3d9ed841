//! Damage in the store, failed changes, waits, and `gc`.

use std::fs::{self, File};
use std::process::Stdio;

use e2e::{Item, Run, Sandbox, eventually, gzip, tar};

use super::{myapp_in, plugin_in, with_commands};

fn store_file(sandbox: &Sandbox, pattern: &str) -> String {
    sandbox.sh(&format!("ls -d home/myapp/plugin-store/{pattern}")).stdout.trim().into()
}

#[test]
fn each_damaged_file_is_found_and_its_remedy_works() {
    let sandbox = with_commands(&["other"]);
    sandbox.publish(
        "a",
        "1.0.0",
        &gzip(&tar(&[Item::File("run", b"#!/bin/sh\necho fine"), Item::File("data", b"one")])),
        |_| {},
    );
    sandbox.myapp("plugin add other").ok();
    for (owner, add) in [("", "add a"), ("project", "add --project a")] {
        plugin_in(&sandbox, &format!("./{owner}"), add).ok();
        for (file, damage, flag) in [
            ("files/run", ": >", ""),
            ("files/run", "rm", ""),
            ("files/run", "chmod -x", ""),
            ("files/data", "rm", ""),
            ("files/data", "printf two >", " --verify"),
            ("receipt.json", ": >", ""),
            ("digests.json", "echo { >", ""),
        ] {
            sandbox
                .sh(&format!("{damage} {}", store_file(&sandbox, &format!("packages/a/*/{file}"))));
            let found = sandbox.myapp(&format!("plugin doctor{flag} -o json")).exits(1).json();
            assert_eq!(found.as_array().unwrap().len(), 1, "{file} {damage}: {found}");
            sandbox.myapp("other").ok();
            plugin_in(
                &sandbox,
                &format!("./{owner}"),
                found[0]["remedy"].as_str().unwrap().split('`').nth(1).unwrap(),
            )
            .ok();
            sandbox.myapp("plugin doctor --verify").ok().prints("no problems");
            myapp_in(&sandbox, &format!("./{owner}"), "a").run().ok().prints("fine");
        }
        if owner.is_empty() {
            sandbox.myapp("plugin remove a").ok();
        }
    }
}

#[test]
fn a_lost_receipt_fails_the_upgrade_of_that_package_alone() {
    let sandbox = with_commands(&["a", "b"]);
    sandbox.myapp("plugin add a b").ok();
    sandbox.publish_command("b", "2.0.0", |_| {});
    sandbox.write(store_file(&sandbox, "packages/a/*/receipt.json"), "");
    sandbox
        .myapp("plugin upgrade")
        .exits(1)
        .prints("installed b 2.0.0")
        .says("`a` is damaged; `add` it again");
}

#[test]
fn damaged_records_are_found_and_written_again() {
    let sandbox = with_commands(&["a"]);
    sandbox.publish_command("a", "2.0.0", |_| {});
    ["add a@1", "upgrade", "add --project a"]
        .iter()
        .for_each(|line| _ = sandbox.myapp(&format!("plugin {line}")).ok());
    for pattern in [
        "format",
        "host.json",
        "history/a.json",
        "projects/*/.synced.json",
        "projects/*/.project.json",
    ] {
        sandbox.write(store_file(&sandbox, pattern), "\0\0");
        sandbox.myapp("plugin doctor").exits(1).prints(pattern.rsplit('/').next().unwrap());
        sandbox.myapp("plugin sync").ok();
        sandbox.myapp("plugin doctor").ok().prints("no problems");
    }
}

#[test]
fn a_declaration_that_cannot_be_written_leaves_nothing() {
    let sandbox = with_commands(&["a"]);
    // The lock fits under the limit on a file's size, and the declarations do not.
    sandbox.write("project/plugins.toml", format!("#{}\n[plugins]\n", "-".repeat(100_000)));
    let (before, line) = (
        sandbox.tree("project"),
        format!(
            "trap '' XFSZ; ulimit -f 64; cd project; exec {} plugin add --project a",
            e2e::binary("myapp").display()
        ),
    );
    sandbox
        .command("sh")
        .args(["-c", &line])
        .run()
        .exits(1)
        .says("plugins.toml")
        .says("File too large");
    assert_eq!(
        (sandbox.tree("project"), sandbox.tree("home/myapp/plugin-store/packages")),
        (before, vec![])
    );
    myapp_in(&sandbox, "project", "a").run().exits(2);
}

#[test]
fn a_wait_for_another_process_is_announced() {
    let sandbox = with_commands(&["a"]);
    sandbox.myapp("plugin add --project a").ok();
    for lock in ["lock", "projects/*/.lock"] {
        let held = File::open(sandbox.path(store_file(&sandbox, lock))).unwrap();
        held.lock().unwrap();
        let mut sync = myapp_in(&sandbox, ".", "plugin sync");
        let mut child = sync
            .stdout(Stdio::null())
            .stderr(File::create(sandbox.path("log")).unwrap())
            .spawn()
            .unwrap();
        eventually("it says so", || sandbox.read("log").contains("waiting for another process"));
        held.unlock().unwrap();
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn gc_deletes_what_only_projects_that_are_gone_had() {
    let sandbox = with_commands(&["a", "b", "c"]);
    sandbox.myapp("plugin add c").ok();
    plugin_in(&sandbox, "kept", "add --project a").ok();
    plugin_in(&sandbox, "gone", "add --project a b c").ok();
    fs::remove_dir_all(sandbox.path("gone")).unwrap();
    let before = sandbox.tree("home");
    sandbox.myapp("plugin gc --dry-run").ok().prints("would delete");
    assert_eq!(sandbox.tree("home"), before);
    assert_eq!(
        sandbox.myapp("plugin gc -o json").ok().json()["projects"],
        serde_json::json!([sandbox.path("gone")])
    );
    assert_eq!(sandbox.sh("ls home/myapp/plugin-store/packages").lines(), ["a", "c"]);
    myapp_in(&sandbox, "kept", "a").run().ok().quiet();
}

#[test]
fn gc_may_race_with_syncs_and_may_be_killed() {
    let (sandbox, mut random) = (with_commands(&["a", "b"]), fastrand::Rng::with_seed(18));
    sandbox.myapp("plugin add b").ok();
    for round in 0..25 {
        let (old, new) = (format!("project{round}"), format!("project{}", round + 1));
        let _ = fs::remove_dir_all(sandbox.path(old));
        sandbox.write(format!("{new}/plugins.toml"), "[plugins]\na = '1'\nb = '1'");
        let mut racers = ["gc", "gc", "sync"].map(|line| {
            myapp_in(&sandbox, &new, &format!("plugin {line}"))
                .stdout(Stdio::null())
                .spawn()
                .unwrap()
        });
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..30_000)));
        racers[0].kill().unwrap();
        assert_eq!(racers.map(|mut child| child.wait().unwrap().success())[1..], [true; 2]);
        myapp_in(&sandbox, &new, "a").run().ok().quiet().prints("a 1.0.0");
        sandbox.myapp("plugin doctor --verify").ok();
    }
    assert_eq!(sandbox.sh("ls home/myapp/plugin-store/projects").lines().len(), 1);
}
