//! Several packages at once, pins, carried archives, names, and publishing.

use e2e::{Item, Run, Sandbox, binary, gzip, tar};
use serde_json::json;

use super::{plugin_in, with_commands};

/// A sandbox whose `kubectl` has only the command `get`.
pub fn with_kubectl() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.script("bin/kubectl", r"printf 'get\tShow\n:4\n'");
    sandbox.place("index/plugins/_");
    sandbox.plugctl("--host kubectl index add default index").ok();
    sandbox
}

#[test]
fn several_are_added_at_once_and_one_failure_holds_up_no_other() {
    let sandbox = with_commands(&["a", "b", "c"]);
    assert_eq!(
        sandbox.myapp("plugin add a nothing b").exits(1).says("`nothing`").lines(),
        ["installed a 1.0.0", "installed b 1.0.0"]
    );
    assert_eq!(sandbox.myapp("plugin add a c -o json").ok().json()[1]["action"], "installed");
    plugin_in(&sandbox, "project", "add --project a b@v1").ok();
    assert!(sandbox.read("project/plugins.toml").ends_with("a = \"^1.0.0\"\nb = \"^1\"\n"));
}

#[test]
fn a_pinned_plugin_stays_until_it_is_unpinned_or_removed() {
    let sandbox = with_commands(&["a", "b"]);
    sandbox.myapp("plugin add a b").ok();
    sandbox.myapp("plugin pin a").ok().prints("pinned a 1.0.0");
    sandbox.myapp("plugin pin nothing").exits(4);
    ["a", "b"].iter().for_each(|name| _ = sandbox.publish_command(name, "2.0.0", |_| {}));
    for line in ["upgrade", "upgrade a"] {
        sandbox.myapp(&format!("plugin {line}")).ok().says("`a` is pinned");
    }
    assert_eq!(["a", "b"].map(|name| sandbox.myapp(name).stdout), ["a 1.0.0\n", "b 2.0.0\n"]);
    sandbox.myapp("plugin unpin a").ok();
    sandbox.myapp("plugin upgrade").ok().quiet().prints("a 2.0.0");
    ["pin a", "remove a", "add a@=v1.0.0"]
        .iter()
        .for_each(|line| _ = sandbox.myapp(&format!("plugin {line}")).ok());
    sandbox.myapp("plugin upgrade").ok().quiet().prints("installed a 2.0.0");
}

#[test]
fn an_archive_can_be_carried_in() {
    let sandbox = Sandbox::new();
    sandbox.publish_command("a", "1.0.0", |it| {
        it["spec"]["platforms"][0]["uri"] = json!("https://example.invalid/a.tar.gz")
    });
    sandbox.write("other", gzip(&tar(&[Item::File("run", b"")])));
    sandbox.myapp("plugin add index/plugins/a.yaml --archive other").exits(1).says("checksum");
    sandbox.myapp("plugin add index/plugins/a.yaml --archive downloads/a-1.0.0").ok();
    sandbox.myapp("a").ok().prints("a 1.0.0");
}

#[test]
fn a_command_keeps_its_words_and_its_completion_helper() {
    let sandbox = with_kubectl();
    let linked = || sandbox.sh("ls home/kubectl/bin").stdout.replace('\n', " ");
    let publish = |version, helper| {
        sandbox.publish(
            "my-tool",
            version,
            &gzip(&tar(&[Item::File("run", b"#!/bin/sh"), Item::File(helper, b"#!/bin/sh")])),
            |_| {},
        )
    };
    publish("1.0.0", "kubectl_complete-my_tool");
    sandbox.plugctl("--host kubectl add my-tool").ok();
    assert_eq!(linked(), "kubectl-my_tool kubectl_complete-my_tool ");
    publish("2.0.0", "README");
    sandbox.plugctl("--host kubectl upgrade").ok();
    assert_eq!(linked(), "kubectl-my_tool ");
    sandbox.plugctl("--host kubectl rollback my-tool").ok();
    assert_eq!(linked(), "kubectl-my_tool kubectl_complete-my_tool ");
    sandbox.plugctl("--host kubectl remove my-tool").ok();

    ["kubectl-foo-bar", "kubectl-foo_bar"]
        .iter()
        .for_each(|file| _ = sandbox.script(format!("files/{file}"), &format!("echo {file}")));
    sandbox.plugctl("--host kubectl add files/kubectl-foo-bar").ok();
    assert_eq!(linked(), "kubectl-foo-bar ");
    sandbox.plugctl("--host kubectl foo bar").ok().prints("kubectl-foo-bar");
    sandbox
        .plugctl("--host kubectl add files/kubectl-foo_bar")
        .exits(1)
        .says("is the command `foo bar`");
}

#[test]
fn a_batch_file_is_linked_as_one() {
    let sandbox = Sandbox::with_index();
    sandbox.publish("x", "1.0.0", b"@echo hi\r\n", |it| {
        let build = &mut it["spec"]["platforms"][0];
        (build["bin"], build["selector"]) =
            (json!("X.CMD"), json!({"matchLabels": {"os": "windows"}}));
    });
    sandbox.myapp("plugin add x --platform windows/amd64").ok();
    assert!(sandbox.path("home/myapp/bin/myapp-x.cmd").is_symlink());
}

#[test]
fn a_manifest_may_end_with_a_marker_and_a_broken_one_is_named() {
    let sandbox = with_commands(&["a", "b"]);
    sandbox.write("index/plugins/a.yaml", sandbox.read("index/plugins/a.yaml") + "\n---\n");
    sandbox.myapp("plugin add a").ok();
    sandbox.write("index/plugins/b.yaml", sandbox.read("index/plugins/b.yaml") + "\n---\nmore: 1");
    sandbox.myapp("plugin describe b").ok().says("b.yaml").says("a second YAML document");
    sandbox.write("PROJECT", "layout: [go/v4]\n---\n");
    assert!(!sandbox.plugctl("--host kubebuilder sync").stderr.contains("PROJECT"));
}

#[test]
fn a_projects_host_is_taken_only_for_the_projects_commands() {
    let sandbox = with_commands(&["a"]);
    sandbox.write("plugins.toml", "host = 'myapp'\n[plugins]\na = '>= v1, <v2'");
    for line in ["sync", "vendor mirror", "upgrade --project"] {
        sandbox.plugctl(line).ok().prints("a 1.0.0");
    }
    sandbox.plugctl("get").ok().prints("kubectl");
    sandbox.plugctl("gc --host myapp").ok().prints("no project is gone");
}

#[test]
fn folders_need_not_be_utf8() {
    use std::os::unix::ffi::OsStrExt;

    let sandbox = with_commands(&["a"]);
    let folder = sandbox
        .write(
            std::path::Path::new(std::ffi::OsStr::from_bytes(b"caf\xe9")).join("plugins.toml"),
            "[plugins]\na = '1'",
        )
        .with_file_name("");
    let run = |line: &str| {
        sandbox.command(binary("myapp")).current_dir(&folder).args(line.split(' ')).run()
    };
    ["plugin sync", "plugin gc", "plugin vendor mirror"]
        .into_iter()
        .for_each(|line| _ = run(line).ok());
    run("a").ok().quiet().prints("a 1.0.0");
    run("plugin sync --mirror mirror").ok();
    run("plugin index add here .").exits(1);
    run("plugin add ./plugins.toml").exits(1).says("is not UTF-8");
}

#[test]
fn publishing_keeps_annotations_reads_the_platform_and_warns_for_krew() {
    let sandbox = with_kubectl();
    let mut program = std::fs::read("/bin/true").unwrap();
    program[18] = 243; // RISC-V
    sandbox.chmod(sandbox.write("kubectl-a", program), 0o755);
    let publish = |more: &str| {
        sandbox
            .plugctl(&format!("--host kubectl index publish index kubectl-a --summary A {more}"))
            .ok()
    };
    publish("--package @1.0.0")
        .says("krew would reject it: its archive has no web address")
        .says("licence");
    assert!(sandbox.read("index/plugins/a.yaml").contains("arch: riscv64"));
    sandbox.write(
        "index/plugins/a.yaml",
        sandbox
            .read("index/plugins/a.yaml")
            .replace("  name: a\n", "  name: a\n  annotations:\n    example.com/team: 'on call'\n"),
    );
    sandbox.write("LICENSE", "");
    publish("--package @2.0.0 --base-url https://example.com --include LICENSE").says("upload");
    assert!(sandbox.read("index/plugins/a.yaml").contains("example.com/team: on call"));
    publish("--package @3.0.0 --platform linux/amd64").says("but for linux/riscv64");
}
