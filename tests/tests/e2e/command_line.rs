//! `get`, `describe`, `resolve`, `remove`, `call` and `doctor` on plugin folders.

use e2e::{Sandbox, binary, library};
use serde_json::json;

use crate::manifest;

/// `dir` holds `memory`, and one library with both `probe` and `stateless`.
fn stocked() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.link(library("memory"), "dir/libmemory.so");
    sandbox.copy(library("probe"), "dir/libtwo.so");
    sandbox
}

#[test]
fn listing_runs_no_plugin_code() {
    let sandbox = Sandbox::new();
    let marker = format!("-DMARKER={:?}", sandbox.path("marker"));
    sandbox.c_library("dir/libeager.so", Some(manifest("eager")), &[&marker]);
    sandbox.script("dir/plugctl-eager-too", "touch marker");
    for command in [
        "get",
        "describe eager",
        "resolve eager",
        "remove eager --dry-run",
        "doctor",
        "completions bash",
    ] {
        sandbox.plugctl(&format!("--dir dir {command}")).ok();
    }
    assert!(!sandbox.path("marker").exists());
    sandbox.plugctl("--dir dir call eager count").ok();
    assert!(sandbox.path("marker").exists(), "the initialiser does run at a load");
}

#[test]
fn get_in_every_format() {
    let sandbox = stocked();
    let table = sandbox.plugctl("--dir dir list").ok().quiet();
    let rows: Vec<Vec<_>> =
        table.lines().iter().map(|line| line.split_whitespace().collect()).collect();
    let memory = sandbox.path("dir/libmemory.so");
    assert_eq!(rows[0], ["NAME", "KIND", "VERSION", "BUILTIN", "COMMAND"]);
    assert!(rows.contains(&vec![
        "example.io/memory",
        "ObjectStore",
        "1.0.0",
        "false",
        memory.to_str().unwrap()
    ]));
    assert!(rows[1..].is_sorted_by_key(|row| (row[1], row[0])));

    let expected = json!([{"name": "example.io/memory", "kind": "ObjectStore", "version": "1.0.0", "command": memory}]);
    assert_eq!(sandbox.plugctl("get memory -o json --dir dir").ok().json(), expected);
    let cargo = &sandbox.plugctl("get cargo -o json").ok().json()[0];
    assert_eq!((&cargo["builtIn"], &cargo["command"]), (&json!(true), &json!(binary("plugctl"))));
    sandbox
        .plugctl("--dir dir get memory -o yaml")
        .ok()
        .prints("- name: example.io/memory\n  kind: ObjectStore");
    assert_eq!(
        sandbox.plugctl("--dir dir get --kind probe -o name").ok().lines(),
        ["example.io/probe", "example.io/stateless"]
    );
    assert_eq!(sandbox.plugctl("get --kind Nothing -o json").ok().json(), json!([]));
    sandbox.plugctl("--dir dir get memroy").exits(4).says("did you mean `example.io/memory`");
    sandbox.plugctl("get -o xml").exits(2);
    sandbox.plugctl("--dir absent get").ok().says("no such folder");
}

#[test]
fn earlier_folders_shadow_later_ones() {
    let sandbox = stocked();
    sandbox.link(library("memory"), "later/libother.so");
    let listed = sandbox
        .plugctl("--dir dir get memory --dir later --dir dir -o json")
        .ok()
        .says("libother.so")
        .says("shadowed");
    assert_eq!(listed.json().as_array().unwrap().len(), 1);
    sandbox
        .plugctl("--dir dir --dir later describe memory")
        .ok()
        .prints("Shadows:")
        .prints("Shadowed by:");
    sandbox.plugctl("--dir dir --dir later doctor").ok().prints("warning:").prints("remedy:");
}

#[test]
fn describe_tells_all_and_escapes_it() {
    let described = stocked().plugctl("--dir dir describe stateless").ok();
    assert!(!described.stdout.contains('\u{1b}'));
    described
        .prints(r"\u{1b}[31m")
        .prints("join(words, glue, in)")
        .prints("library")
        .prints("Goes with:    example.io/probe");
}

#[test]
fn a_files_name_stays_text() {
    let sandbox = Sandbox::new();
    sandbox.link(library("memory"), "lib\u{1b}[2J\n\u{9b}.so");
    sandbox.write("bad\u{1b}[2J.so", "");
    for command in [
        "get",
        "get -o json",
        "get -o yaml",
        "describe memory",
        "doctor",
        "remove nothing",
        "remove memory",
    ] {
        let ran = sandbox.plugctl(&format!("--dir . {command}"));
        assert!(!format!("{}{}", ran.stdout, ran.stderr).contains(['\u{1b}', '\u{9b}']), "{ran:?}");
    }
}

#[test]
fn remove_deletes_the_right_library_and_names_its_companions() {
    let sandbox = stocked();
    sandbox.plugctl("--dir dir remove probe --dry-run").ok().prints("would remove");
    assert!(sandbox.path("dir/libtwo.so").exists());
    sandbox
        .plugctl("--dir dir remove probe")
        .ok()
        .prints("libtwo.so")
        .prints("example.io/stateless")
        .says("example.io/stateless");
    assert!(!sandbox.path("dir/libtwo.so").exists() && sandbox.path("dir/libmemory.so").exists());
    sandbox
        .plugctl("--dir dir remove probe")
        .exits(4)
        .says("libmemory.so")
        .says("example.io/memory");
}

#[test]
fn remove_unlinks_a_link_and_keeps_its_target() {
    let sandbox = Sandbox::new();
    let link = sandbox.link(sandbox.copy(library("memory"), "libreal.so"), "dir/liblink.so");
    assert_eq!(sandbox.plugctl("--dir dir remove memory -o json").ok().json()["rule"], "command");
    assert!(!link.is_symlink() && sandbox.path("libreal.so").exists());
}

#[test]
fn remove_refuses_a_builtin_but_not_its_external_copy() {
    let sandbox = stocked();
    sandbox.plugctl("remove cargo --force --yes").exits(3).says("built in");
    sandbox.myapp("plugin remove memory --dir dir").exits(3).says("--container");
    sandbox.myapp("plugin remove --container libmemory.so --dir dir").ok();
    assert!(!sandbox.path("dir/libmemory.so").is_symlink());
}

#[test]
fn remove_asks_which_of_several() {
    let sandbox = Sandbox::new();
    let one = sandbox.c_library("dir/libone.so", Some(manifest("a.io/tree")), &[]);
    let two = sandbox.c_library("dir/libtwo.so", Some(manifest("b.io/tree")), &[]);
    sandbox
        .plugctl("--dir dir remove tree --yes")
        .exits(5)
        .says("matches 2 files")
        .says("libone.so")
        .says("--container NAME");
    sandbox.plugctl("--dir dir remove --image dir/libtwo.so").ok();
    assert!(one.exists() && !two.exists());
}

#[test]
fn with_tree_gone_remove_never_takes_service_tree() {
    let sandbox = Sandbox::new();
    let other = sandbox.script("dir/plugctl-service-tree", "");
    sandbox
        .plugctl("--dir dir remove tree --yes --force")
        .exits(4)
        .says("did you mean")
        .says("service-tree");
    assert!(other.exists());
}

#[test]
fn a_broken_file_is_removed_by_its_own_name() {
    let sandbox = Sandbox::new();
    let broken = sandbox.write("dir/libbroken.so", "");
    sandbox.plugctl("--dir dir doctor").exits(1).prints("libbroken.so").prints("remedy: reinstall");
    sandbox.plugctl("--dir dir remove libbroken.so").ok();
    assert!(!broken.exists());
}

#[test]
fn bad_queries_are_usage_errors() {
    let sandbox = Sandbox::new();
    sandbox.plugctl(&format!("remove {}", "x".repeat(1025))).exits(2).says("limit of 1024 bytes");
    sandbox.plugctl("resolve a\u{7}").exits(2).says("control character");
    sandbox.plugctl("remove").exits(2);
    sandbox.plugctl("remove a --container b").exits(2);
}

#[test]
fn resolve_from_a_file_prints_json_whatever_the_outcome() {
    let sandbox = Sandbox::new();
    let aws = json!({"name": "aws", "image": "velero/velero-plugin-for-aws:v1"});
    let lists = json!({
        "plugins": [
            {"name": "velero.io/pod", "kind": "BackupItemAction", "command": "/velero", "builtIn": true, "newer": 1},
            {"name": "velero.io/aws", "kind": "ObjectStore", "command": "/plugins/velero-plugin-for-aws"},
            {"name": "velero.io/ebs", "kind": "VolumeSnapshotter", "command": "/plugins/velero-plugin-for-aws"},
        ],
        "artifacts": [aws, {"name": "gcp", "image": "velero/velero-plugin-for-gcp:v1"}],
    });
    sandbox.write("lists.json", format!("\u{feff}{lists:#}").replace('\n', "\r\n"));
    let resolve =
        |query: &str| sandbox.plugctl(&format!("resolve {query} --from lists.json -o json"));
    let matched = json!({"outcome": "matched", "rule": "command", "artifacts": [aws], "companions": ["velero.io/ebs"], "suggestions": []});
    assert_eq!(resolve("velero.io/aws").ok().json(), matched);
    for (query, code, outcome) in [
        ("velero.io/pod", 3, "builtin"),
        ("nothing", 4, "none"),
        ("plugin-for", 5, "ambiguous"),
        ("for-gc", 5, "uncertain"),
    ] {
        assert_eq!(resolve(query).exits(code).json()["outcome"], outcome);
    }
    sandbox.write("lists.json", "{\n\"plugins\": [{}]}");
    resolve("x").exits(1).says("lists.json: missing field `name` at line 2");
}

#[test]
fn call_takes_arguments_by_name() {
    let sandbox = stocked();
    let call = |line: &str| sandbox.plugctl(&format!("--dir dir call {line}"));
    assert_eq!(call(r#"probe reverse {"body":"AQID"}"#).ok().json(), "AwIB");
    assert_eq!(call(r#"probe count --config {"start":41}"#).ok().json(), 42);
    call(r#"probe count --config {"start":"one"}"#).exits(1).says("as JSON, with --config");
    call(r#"memory get {"key":"a"}"#).exits(1).says("no object a [not-found]");
    call(r#"probe check {"number":10}"#).exits(1).says("TooBig");
    call("memory get").exits(1).says("argument `key` is missing");
    call(r#"memory get {"key":1}"#).exits(1).says("argument `key`");
    call("memory erase").exits(1).says("put(key, body)");
    call(r#"memory get {"kye":"a"}"#).exits(2).says("no argument `kye`");
    call("memory get [1]").exits(2).says("by name");
    call("absent get").exits(4);
}

#[test]
fn the_standard_folders_are_read_in_order() {
    let sandbox = Sandbox::new();
    for dir in ["bin", "home/myapp/bin", "variable"] {
        sandbox.script(format!("{dir}/myapp-where"), &format!("echo {dir}"));
        let mut myapp = sandbox.command(binary("myapp"));
        assert_eq!(
            e2e::Run::run(myapp.env("MYAPP_PLUGIN_PATH", "variable").arg("where")).ok().lines(),
            [dir]
        );
    }
    sandbox.link(binary("myapp-memory"), "bin/myapp-memory");
    sandbox.link(library("probe"), "bin/libprobe.so");
    assert_eq!(
        sandbox.plugctl("--host myapp get -o name").ok().lines(),
        ["where", "example.io/memory"]
    );
    sandbox
        .plugctl("--host myapp remove memory --force")
        .exits(1)
        .says("something else installed it");
    assert!(sandbox.path("bin/myapp-memory").exists());
}

#[test]
fn a_newcomers_slips_lead_somewhere() {
    let sandbox = Sandbox::new();
    sandbox.myapp("plugin install x").exits(2).says("did you mean `add`?");
    sandbox.myapp("plugin call memory get").exits(1).says(r#"takes '{"key": …}'"#);
    sandbox.script("myapp-bare", "true");
    sandbox.myapp("plugin add ./myapp-bare").ok().says("no plugin manifest, so it is a command");
}

#[test]
fn json_marks_a_dry_run_in_one_way() {
    let sandbox = Sandbox::with_index();
    sandbox.publish_command("hi", "1.0.0", |_| {});
    sandbox.publish_command("ho", "1.0.0", |_| {});
    sandbox.script("myapp-new", "true");
    sandbox.place("other/plugins/_");
    let check = |line: &str| {
        for (flag, is_dry) in [(" --dry-run", true), ("", false)] {
            let printed = sandbox.myapp(&format!("plugin {line}{flag} -o json")).ok().json();
            let rows = printed.as_array().cloned().unwrap_or_else(|| vec![printed.clone()]);
            let is_marked = !rows.is_empty() && rows.iter().all(|row| row["dryRun"] == is_dry);
            assert!(is_marked, "{line}{flag}: {printed}");
        }
    };
    ["add hi ho", "pin ho", "unpin ho", "remove ho", "add ho"].into_iter().for_each(check);
    sandbox.publish_command("hi", "1.1.0", |_| {});
    ["upgrade", "rollback hi", "add ho --project", "vendor mirror"].into_iter().for_each(check);
    ["remove ho --project", "gc", "index add other other", "index remove other"]
        .into_iter()
        .for_each(check);
    check("index publish other myapp-new --package new@1.0.0 --summary New");
}
