//! `add`, `upgrade`, `rollback` and `remove`, by every route.

use std::fs;

use e2e::{Item, Run, Sandbox, binary, example, library, sha256, tar};
use serde_json::{Value, json};

/// A library with one `ObjectStore`, which holds five bytes under its version.
pub fn store_library(sandbox: &Sandbox, name: &str, version: &str, interface: &str) -> Vec<u8> {
    let manifest = json!({"manifest": 1, "abi": 1, "plugins": [{"name": name, "kind": "ObjectStore", "version": version, "interface": interface}]});
    let answer = format!(
        r#"-DANSWER=(*method.ptr == 'g' ? "\"aGVsbG8=\"" : {})"#,
        Value::from(json!([version]).to_string())
    );
    fs::read(sandbox.c_library("built/libstore.so", Some(manifest), &[&answer])).unwrap()
}

pub fn publish_store(sandbox: &Sandbox, version: &str, interface: &str) {
    sandbox.publish(
        "disk",
        version,
        &store_library(sandbox, "example.io/disk", version, interface),
        |manifest| {
            manifest["spec"]["platforms"][0]["bin"] = json!("libdisk.so");
            manifest["metadata"]["annotations"] = json!({
                "plugin-registry/delivery": "library",
                "plugin-registry/plugins": "example.io/disk",
                "plugin-registry/kind": "ObjectStore",
                "plugin-registry/interface": interface,
            });
        },
    );
}

#[test]
fn the_life_of_a_command() {
    let sandbox = Sandbox::with_index();
    sandbox.publish_command("hi", "1.0.0", |manifest| {
        manifest["spec"]["caveats"] = json!("Mind \u{1b}[31m the gap")
    });
    sandbox
        .myapp("plugin add hi")
        .ok()
        .prints("installed hi 1.0.0")
        .says(r"Mind \u{1b}[31m the gap")
        .says("home/myapp/bin is not on PATH");
    sandbox.publish_command("hi", "1.1.0", |_| {});
    sandbox.publish_command("hi", "2.0.0-beta.1", |_| {});
    let runs =
        |version: &str| assert_eq!(sandbox.myapp("hi").ok().stdout, format!("hi {version}\n"));

    sandbox.myapp("plugin add main/hi --dry-run").ok().prints("already installed");
    sandbox.myapp("plugin add main/hi").ok().prints("already installed").says("1.1.0 is out");
    sandbox.assert_refused("remove hi --kind ObjectStore", 4, "no ObjectStore is called `hi`");
    sandbox.assert_refused("rollback hi", 1, "no earlier version");
    sandbox.myapp("plugin upgrade --dry-run").ok().prints("would install hi 1.1.0");
    runs("1.0.0");
    sandbox.myapp("plugin upgrade").ok().prints("in place of 1.0.0");
    runs("1.1.0");
    fs::remove_dir_all(sandbox.path("downloads")).unwrap();
    sandbox.myapp("plugin rollback hi").ok();
    runs("1.0.0");
    assert_eq!(sandbox.myapp("plugin get hi -o json").ok().json()[0]["version"], "1.0.0");
    sandbox.myapp("plugin describe hi").ok().prints("Index:").prints("the gap");
    sandbox.myapp("plugin add hi@1.1.0").ok();
    runs("1.1.0");

    sandbox.myapp("plugin remove hi").ok();
    assert_eq!(sandbox.tree("home/myapp/plugin-store/packages"), [""; 0]);
    sandbox.myapp("hi").exits(2);
    sandbox.assert_refused("upgrade hi", 4, "is installed");
    sandbox.assert_refused("upgrade memory", 3, "built in");
}

#[test]
fn the_host_loads_what_it_added_and_plugctl_sees_it() {
    let sandbox = Sandbox::with_index();
    publish_store(&sandbox, "1.0.0", "1.0.0");
    publish_store(&sandbox, "2.0.0", "2.0.0");
    sandbox.myapp("plugin add example.io/disk").ok().prints("disk 1.0.0").quiet();
    sandbox.myapp("put --store disk").ok().prints("1.0.0: 5 bytes");
    assert_eq!(sandbox.plugctl("--host myapp get -o name").ok().lines(), ["example.io/disk"]);
    sandbox.plugctl("--host myapp upgrade").ok().prints("already installed");
    sandbox.assert_refused("add disk@2", 1, "this host has ObjectStore 1.0.0");
    sandbox.plugctl("--host myapp remove example.io/disk").ok();
    sandbox.myapp("put --store disk").exits(1).says("no plugin fits");
}

#[test]
fn a_dry_run_prints_the_entry_and_downloads_nothing() {
    let sandbox = Sandbox::with_index();
    let archive = sandbox.publish_command("hi", "1.0.0", |manifest| {
        manifest["spec"]["platforms"][0]["uri"] = json!("file:///absent")
    });
    let before = sandbox.tree("");
    let expected = json!({"name": "hi", "version": "v1.0.0", "uri": "file:///absent", "sha256": sha256(&archive), "bin": "run", "dryRun": true});
    assert_eq!(
        sandbox.myapp("plugin add hi --dry-run -o json --platform darwin/arm64").ok().json(),
        expected
    );
    sandbox
        .myapp("plugin add hi --dry-run --platform windows/amd64")
        .exits(4)
        .says("no build for windows/amd64");
    sandbox.myapp("plugin add hi --platform windows").exits(2);
    sandbox.myapp("plugin index add other index --dry-run").ok();
    assert_eq!(sandbox.tree(""), before);
}

#[test]
fn files_folders_and_manifests_are_added_directly() {
    let sandbox = Sandbox::with_index();
    sandbox.script("myapp-bare", "echo bare");
    sandbox.script("tool/bin/myapp-folder", r#"cat "$(dirname "$(readlink -f "$0")")/../data""#);
    sandbox.write("tool/data", "folder\n");
    sandbox.publish_command("listed", "1.0.0", |_| {});
    for (source, name) in
        [("./myapp-bare", "bare"), ("tool/", "folder"), ("index/plugins/listed.yaml", "listed")]
    {
        sandbox.myapp(&format!("plugin add {source}")).ok();
        sandbox.myapp(&format!("plugin add {source}")).ok().prints("already installed");
        sandbox.myapp(name).ok().prints(name);
    }

    sandbox.script("old.sh", &format!("exec '{}'", example("greeter_executable").display()));
    sandbox.write("old.plugin.toml", "name = 'old'\nkind = 'Greeter'\ninterface = '1.0.0'");
    sandbox.myapp("plugin add old.sh").ok();
    sandbox.myapp(&format!("plugin add {}", example("probe_executable").display())).ok();
    sandbox.sh("rm -r old.* tool myapp-bare; mv home moved");
    let moved = |line: &str| {
        sandbox
            .command(binary("myapp"))
            .env("PLUGCTL_HOME", "moved")
            .args(line.split(' '))
            .run()
            .ok()
    };
    moved(r#"plugin call old greet {"person":{"name":"Ada"}}"#).prints("old Ada");
    moved("plugin call stateless count").prints("1");
    moved("plugin remove stateless").says("example.io/probe");
    moved("plugin remove old");
    assert_eq!(sandbox.tree("moved/myapp/plugins"), [""; 0]);
}

#[test]
fn with_dir_that_folder_takes_the_plugin() {
    let sandbox = Sandbox::with_index();
    sandbox.publish_command("hi", "1.0.0", |_| {});
    sandbox.myapp("plugin --dir dir add hi").ok();
    sandbox.plugctl("--host myapp --dir dir hi").ok().prints("hi 1.0.0");
    sandbox.myapp("hi").exits(2);
    sandbox.myapp("plugin --dir dir remove hi").ok();
    assert_eq!(sandbox.tree("dir/.store/plugin-store/packages"), [""; 0]);
}

#[test]
fn no_route_takes_a_builtins_name() {
    let sandbox = Sandbox::with_index();
    sandbox.publish_command("put", "1.0.0", |_| {});
    let memory = fs::read(library("memory")).unwrap();
    sandbox.publish("disguised", "1.0.0", &memory, |manifest| {
        manifest["spec"]["platforms"][0]["bin"] = json!("libx.so")
    });
    sandbox.write("libmemory.so", memory);
    sandbox.write("libshort.so", store_library(&sandbox, "memory", "1.0.0", "1.0.0"));
    sandbox.script("myapp-put", "");
    for source in [
        "put",
        "disguised",
        "libmemory.so",
        "libshort.so",
        "./myapp-put",
        "memory",
        "libmemory.so --dry-run",
    ] {
        sandbox.assert_refused(&format!("add {source} --force"), 3, "built in");
    }
    sandbox.write("plugins.toml", "[plugins]\nput = '*'");
    sandbox.myapp("plugin sync").exits(3).says("built in");
    // The host has now left word of its built-ins.
    sandbox.plugctl("--host myapp add libmemory.so").exits(3);
}

#[test]
fn no_route_takes_a_name_that_another_source_owns() {
    let sandbox = Sandbox::with_index();
    sandbox.publish_command("hi", "1.0.0", |_| {});
    publish_store(&sandbox, "1.0.0", "1.0.0");
    sandbox.sh("cp -R index other; cp built/libstore.so libsame.so");
    for line in ["add hi", "add disk", "index add other other"] {
        sandbox.myapp(&format!("plugin {line}")).ok();
    }
    sandbox.script("myapp-hi", "");
    for source in ["other/hi", "./myapp-hi", "libsame.so"] {
        sandbox.assert_refused(
            &format!("add {source} --force"),
            1,
            "installed from the index `main`",
        );
    }
    sandbox.publish("twin", "1.0.0", &fs::read(sandbox.path("libsame.so")).unwrap(), |manifest| {
        manifest["spec"]["platforms"][0]["bin"] = json!("libx.so")
    });
    sandbox.assert_refused("add twin --force", 1, "`disk` already provides `example.io/disk`");

    sandbox.publish_command("theirs", "1.0.0", |_| {});
    sandbox.script("bin/myapp-theirs", "");
    sandbox.assert_refused("add theirs", 1, "already comes from PATH");
    sandbox.script("home/myapp/bin/myapp-theirs", "");
    sandbox.assert_refused("add theirs --force", 1, "in the way");
}

#[test]
fn an_embedded_manifest_is_verified_before_publishing() {
    let sandbox = Sandbox::with_index();
    let good = store_library(&sandbox, "example.io/disk", "1.0.0", "1.0.0");
    let future = store_library(&sandbox, "example.io/disk", "1.0.0", "2.0.0");
    for (library, annotations, cause) in [
        (&good[..good.len() / 2], json!({}), "truncated"),
        (&good, json!({"plugin-registry/plugins": "example.io/other"}), "annotations"),
        (&good, json!({"plugin-registry/delivery": "executable"}), "annotations"),
        (
            &future,
            json!({"plugin-registry/kind": "ObjectStore", "plugin-registry/interface": "1.0.0"}),
            "annotations",
        ),
        (&future, json!({}), "this host has ObjectStore 1.0.0"),
    ] {
        sandbox.publish("disk", "1.0.0", &tar(&[Item::File("libdisk.so", library)]), |manifest| {
            manifest["spec"]["platforms"][0]["bin"] = json!("libdisk.so");
            manifest["metadata"]["annotations"] = annotations;
        });
        sandbox.assert_refused("add disk", 1, cause);
    }
}

#[test]
fn one_failed_upgrade_blocks_no_other() {
    let sandbox = Sandbox::with_index();
    for name in ["a", "b", "c", "d"] {
        sandbox.publish_command(name, "1.0.0", |_| {});
        sandbox.myapp(&format!("plugin add {name}")).ok();
        sandbox.publish_command(name, "1.1.0", |_| {});
    }
    sandbox.write("downloads/a-1.1.0", "tampered");
    sandbox.sh("rm -r index/versions/[bc] index/plugins/b.yaml; echo '[' > index/plugins/c.yaml");
    sandbox
        .myapp("plugin upgrade")
        .exits(1)
        .prints("installed d 1.1.0")
        .says("checksum")
        .says("can't upgrade `b`")
        .says("c.yaml")
        .says("3 of 4");
    sandbox.myapp("a").ok().prints("1.0.0");
}

#[test]
fn the_store_is_writable_by_its_owner_alone() {
    let sandbox = Sandbox::new();
    sandbox.script("tool/myapp-open", "");
    let myapp = binary("myapp");
    sandbox.sh(&format!("umask 0; chmod 4777 tool/myapp-open; chmod 777 tool; tar cf open.tar tool; {} plugin add open.tar", myapp.display()));
    assert_eq!(
        sandbox.sh("find home ! -type l '(' -perm -020 -o -perm -002 -o -perm -4000 ')'").stdout,
        ""
    );
}

#[test]
fn a_newer_store_is_left_alone() {
    let sandbox = Sandbox::with_index();
    sandbox.publish_command("hi", "1.0.0", |_| {});
    sandbox.write("home/myapp/plugin-store/format", "2\n");
    sandbox.assert_refused("add hi", 1, "format version 2");
}

#[test]
fn a_damaged_package_holds_up_no_other_and_is_made_again() {
    let sandbox = Sandbox::with_index();
    for name in ["a", "b"] {
        sandbox.publish_command(name, "1.0.0", |_| {});
    }
    sandbox.myapp("plugin add a").ok();
    sandbox.sh("cd home/myapp/plugin-store/packages/a/*; echo '{' > receipt.json");
    sandbox.myapp("plugin add b").ok();
    sandbox.myapp("plugin add a").ok().prints("installed a");
    sandbox.myapp("a").ok().prints("a 1.0.0");
}

#[test]
fn a_version_with_build_metadata_is_that_very_build() {
    let sandbox = Sandbox::with_index();
    for version in ["0.9.0", "0.9.0+build.1", "0.9.0+build.2"] {
        sandbox.publish_command("tool", version, |_| {});
    }
    for (asked, installed) in
        [("", "0.9.0+build.2"), ("@0.9.0+build.1", "0.9.0+build.1"), ("@0.9.0", "0.9.0")]
    {
        sandbox.myapp(&format!("plugin add tool{asked}")).ok();
        assert_eq!(sandbox.myapp("tool").ok().lines(), [format!("tool {installed}")]);
    }
    sandbox.assert_refused("add tool@0.9.0+build.3", 4, "no version fits");
    sandbox.myapp("plugin add tool@0.9.0+build.1 --project").ok();
    sandbox.myapp("plugin upgrade --project").ok();
    sandbox.myapp("tool").ok().prints("0.9.0+build.1");
}
