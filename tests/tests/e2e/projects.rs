//! `plugins.toml`, `sync`, and fetching on demand.

use e2e::{Answer, Ran, Run, Sandbox, Server, binary};
use plugin_install::{Installer, LockPolicy, Project};
use plugin_registry::Home;
use serde_json::json;

use crate::installing::publish_store;

fn within(sandbox: &Sandbox, dir: &str, line: &str) -> Ran {
    sandbox
        .command(binary("myapp"))
        .current_dir(sandbox.place(format!("{dir}/_")).parent().unwrap())
        .args(line.split(' '))
        .run()
}

/// A project that declares `hi`, and has locked 1.0.0.
pub fn locked() -> Sandbox {
    let sandbox = Sandbox::with_index();
    sandbox.publish_command("hi", "1.0.0", |_| {});
    sandbox.write("plugins.toml", "[plugins]\nhi = '1'\n");
    sandbox.myapp("plugin sync").ok();
    sandbox
}

/// As a colleague who has just cloned the project.
pub fn forget(sandbox: &Sandbox) {
    sandbox.sh("rm -r home");
    sandbox.myapp("plugin index add theirs index").ok();
}

#[test]
fn two_projects_load_their_own_versions_from_one_store() {
    let sandbox = Sandbox::with_index();
    for (project, version) in [("a", "1.0.0"), ("b", "1.1.0")] {
        publish_store(&sandbox, version, "1.0.0");
        sandbox.write(format!("{project}/plugins.toml"), "[plugins]\n\"example.io/disk\" = \"^1\"");
        within(&sandbox, project, "plugin sync").ok();
    }
    within(&sandbox, "a", "plugin sync --locked").ok().prints("already installed");
    within(&sandbox, "a/deep/down", "put --store disk").ok().prints("1.0.0");
    within(&sandbox, "b", "put --store disk").ok().prints("1.1.0");
    sandbox.myapp("put --store disk").exits(1).says("no plugin fits");

    sandbox.myapp("plugin add disk").ok();
    sandbox.myapp("plugin remove disk").ok();
    within(&sandbox, "b", "put --store disk").ok().prints("1.1.0");
    within(&sandbox, "a", "plugin upgrade --project").ok().prints("in place of 1.0.0");
    assert_eq!(sandbox.sh("ls home/myapp/plugin-store/packages/disk").lines().len(), 1);
}

#[test]
fn sync_fetches_in_parallel_and_the_lock_serves_every_platform() {
    let (sandbox, server) = (Sandbox::with_index(), Server::start());
    for name in ["a", "b", "c"] {
        let script = format!("#!/bin/sh\necho {name}\n").into_bytes();
        let url = server.serve(&format!("/{name}"), [Answer::Together(3, script.clone())]);
        sandbox.publish(name, "1.0.0", &script, |manifest| {
            let platforms = manifest["spec"]["platforms"].as_array_mut().unwrap();
            let mut other = platforms[0].clone();
            (other["selector"], other["uri"]) =
                (json!({"matchLabels": {"os": "plan9"}}), json!(url));
            platforms.push(other);
        });
    }
    sandbox.write(
        "plugins.toml",
        "[plugins]\na = '*'\nb = { version = '1', index = 'main' }\n'main/c' = '=1.0.0'",
    );
    sandbox.myapp("plugin sync --platform plan9/amd64 --offline").exits(1).says("offline");
    assert_eq!(server.requests(), [""; 0]);
    sandbox.myapp("plugin sync --platform plan9/amd64").ok();
    assert_eq!(server.requests().len(), 3);
    sandbox.myapp("plugin sync --platform plan9/amd64 --offline --locked").ok();

    let lock = sandbox.read("plugins.lock");
    sandbox.sh("rm -r home");
    sandbox.myapp("plugin index add main index").ok();
    sandbox.myapp("plugin sync --locked").ok();
    sandbox.myapp("c").ok().prints("c");
    assert_eq!(sandbox.read("plugins.lock"), lock);
}

#[test]
fn sync_unlinks_only_what_it_linked_and_one_failure_blocks_no_other() {
    let sandbox = locked();
    sandbox.publish_command("new", "1.0.0", |_| {});
    sandbox.myapp("plugin add hi").ok();
    sandbox.sh("cd home/myapp/plugin-store/projects/*; ln -s /bin/sh mine");
    sandbox.write("plugins.toml", "[plugins]\nabsent = '1'\nnew = '1'");
    sandbox.myapp("plugin sync --dry-run").exits(1).prints("would unlink hi");
    sandbox
        .myapp("plugin sync")
        .exits(1)
        .prints("unlinked hi")
        .prints("installed new")
        .says("no index lists `absent`")
        .says("1 of 2 plugins failed");
    assert_eq!(sandbox.sh("ls home/myapp/plugin-store/projects/*").lines(), ["mine", "myapp-new"]);
    within(&Sandbox::new(), "", "plugin sync").exits(1).says("no plugins.toml");
}

#[test]
fn a_clone_runs_nothing_unasked() {
    let sandbox = locked();
    forget(&sandbox);
    sandbox.script(".myapp/plugins/myapp-hi", "echo stranger");
    sandbox.myapp("hi").exits(1).says("`hi` 1.0.0 from file://").says("myapp plugin sync");
    sandbox.myapp("plugin sync --locked").ok();
    sandbox.myapp("hi").ok().quiet();

    // What was agreed to comes back without a question; a change does not.
    sandbox.sh("rm -r home/myapp/plugin-store/packages");
    sandbox.myapp("hi").ok().prints("hi 1.0.0");
    sandbox.publish_command("hi", "2.0.0", |_| {});
    sandbox.write("plugins.toml", "[plugins]\nhi = '2'\n");
    sandbox.myapp("hi").exits(1).says("2.0.0");
    sandbox.write("plugins.toml", "[plugins]\nhi = { url = 'https://example.com/x' }\n");
    sandbox.assert_refused("sync --yes", 1, "`url` means nothing");
}

#[test]
#[ignore = "needs util-linux's script for a terminal"]
fn a_yes_at_the_prompt_fetches_on_demand() {
    let sandbox = locked();
    forget(&sandbox);
    sandbox.on_terminal("n", "myapp", "hi").exits(1).prints("Install them? [y/N]");
    sandbox.on_terminal("y", "myapp", "hi").ok().prints("hi 1.0.0");
}

#[test]
fn edits_keep_the_users_comments_and_line_endings() {
    let sandbox = Sandbox::with_index();
    for name in ["a", "b", "c"] {
        sandbox.publish_command(name, "1.2.0", |_| {});
    }
    let saved = |text: &str| format!("\u{feff}{text}").replace('\n', "\r\n");
    sandbox.write(
        "plugins.toml",
        saved("# Café\n[plugins]\n# Tools\na = '1'\n\n\tb = \"1.0.0\" # why\n"),
    );
    sandbox.myapp("plugin add b@^1.2 --project").ok();
    sandbox.myapp("plugin add c --project").ok();
    sandbox.myapp("plugin add absent@1 --project").exits(4);
    sandbox.myapp("plugin remove a").ok().says("changes its files");
    assert_eq!(
        sandbox.read("plugins.toml"),
        saved("# Café\n[plugins]\n# Tools\n\n\tb = \"^1.2\" # why\n\tc = \"^1.2.0\"\n")
    );
    sandbox.myapp("c").ok().quiet();
    sandbox.myapp("plugin sync --locked").ok();
    sandbox.myapp("a").exits(2);

    sandbox.sh("rm plugins.*");
    sandbox.myapp("plugin add a --project").ok();
    sandbox.plugctl("--host other sync").exits(1).says("the plugins of `myapp`");
    sandbox.write("plugins.toml", "host = 'other'\n[plugins]\nb = '1'");
    sandbox.myapp("put").ok().quiet();
}

#[test]
fn an_edit_keeps_what_it_leaves_unsaid() {
    let sandbox = locked();
    sandbox.publish_command("hi", "1.1.0", |_| {});
    sandbox.myapp("plugin index add team index").ok();
    for (before, added, after) in [
        ("'main/hi' = '1'", "hi@^1.1", "'main/hi' = \"^1.1\""),
        ("hi = { version = '1', index = 'main' }", "hi", "hi = { version = '1', index = 'main' }"),
        (
            "hi = { index = 'main', version = '1' }",
            "hi@*",
            "hi = { index = \"main\", version = \"*\" }",
        ),
        (
            "hi = { index = 'main', version = '=1.0.0' }",
            "team/hi",
            "hi = { index = \"team\", version = \"=1.0.0\" }",
        ),
        ("hi = '^1'", "team/hi", "\"team/hi\" = \"^1\""),
        ("'main/hi' = { version = '1' }", "team/hi@^1.1", "\"team/hi\" = { version = \"^1.1\" }"),
    ] {
        let file = |line: &str| format!("[plugins]\n# Above\n{line} # beside\n# Below\n");
        sandbox.write("plugins.toml", file(before));
        sandbox.myapp(&format!("plugin add {added} --project")).ok();
        assert_eq!(sandbox.read("plugins.toml"), file(after));
        let rows = sandbox.myapp("plugin sync --locked -o json").ok().json();
        assert_eq!(rows[0]["index"], if after.contains("team") { "team" } else { "main" });
    }
}

#[test]
fn comments_stay_where_they_are_in_every_form_of_toml() {
    let sandbox = locked();
    sandbox.publish_command("new", "1.0.0", |_| {});
    // The lines that start with `-` are to go, and those with `+` to come.
    for change in [
        "[plugins]\n# Linters\n\n# old = '1'\n-hi.version = '1'\n# Where\n-hi.index = 'main'\n",
        "[plugins]\n# Above\n-hi = '''\n-1''' # beside\n# Below\nnew = '1'\n",
        "# Header\n-plugins.hi = '1'\nplugins.new.version = '1'\n",
        "# Header\n\n-[plugins.hi]\n# Why\n-version = '1'\n\n# Next\n[plugins.new]\n",
        "# Header\n\n-[plugins.hi]\n-version = '1'\n+[plugins]\n+new = \"^1.0.0\"\n",
        "# Header\n[plugins.hi]\n# End\n+\n+[plugins]\n+new = \"^1.0.0\"\n",
        "# Header\nplugins.hi = '1'\n+plugins.new = \"^1.0.0\"\n",
    ] {
        let without = |mark: char| -> String {
            let lines = change.split_inclusive('\n').filter(|line| !line.starts_with(mark));
            lines.map(|line| line.trim_start_matches(['-', '+'])).collect()
        };
        sandbox.write("plugins.toml", without('+'));
        if change.contains("\n-") {
            sandbox.myapp("plugin remove hi --project").ok();
        }
        if change.contains("\n+") {
            sandbox.myapp("plugin add new --project").ok();
        }
        assert_eq!(sandbox.read("plugins.toml"), without('-'));
    }
    sandbox.write("plugins.toml", "plugins = { hi = '1', new = '1' } # Beside\n");
    sandbox.myapp("plugin remove hi --project").ok();
    assert_eq!(sandbox.read("plugins.toml"), "plugins = { new = '1' } # Beside\n");
}

#[test]
fn an_edit_is_saved_if_and_only_if_it_is_installed() {
    let sandbox = locked();
    sandbox.publish_command("new", "1.0.0", |_| {});
    let (broken, lock) = ("[plugins]\nhi = '1'\nabsent = '1'\n", sandbox.read("plugins.lock"));
    sandbox.write("plugins.toml", broken);
    sandbox.myapp("plugin add hi@^2 --project").exits(4);
    assert_eq!((sandbox.read("plugins.toml"), sandbox.read("plugins.lock")), (broken.into(), lock));
    sandbox.myapp("plugin add new --project").exits(1).prints("installed new").says("`absent`");
    assert_eq!(sandbox.read("plugins.toml"), format!("{broken}new = \"^1.0.0\"\n"));
    let foreseen = sandbox.myapp("plugin remove absent --project --dry-run -o json").ok().json();
    assert_eq!(foreseen, json!({"name": "absent", "action": "removed", "dryRun": true}));
    sandbox.myapp("plugin remove absent --project").ok();
    sandbox.myapp("plugin sync --locked").ok();
}

#[test]
fn a_removal_does_not_overwrite_a_newer_file() {
    let sandbox = locked();
    let builder = crate::external().home(Home::at(sandbox.path("home/myapp")));
    let installer = Installer::new(&builder).unwrap();
    let project = installer.project_in(&sandbox.path("")).unwrap();
    sandbox.write("plugins.toml", "[plugins]\nhi = '1' # newer\n");
    assert!(installer.undeclare(&project, "hi").unwrap_err().to_string().contains("meanwhile"));
    assert!(sandbox.read("plugins.toml").contains("newer"));
}

#[test]
fn bad_declarations_name_the_cause() {
    let sandbox = Sandbox::with_index();
    for (text, cause) in [
        ("[plugins]\nexample.io/disk = '1'", "line 2"),
        ("[plugins]\nhi = 1", "not a string"),
        ("[plugins]\nhi = 'latest'", "`hi`"),
        ("[plugins]\n'../hi' = '1'", "`../hi`"),
        ("[plugins]\nhi = '1'\n'main/hi' = '1'", "declared twice"),
        ("hi = '1'", "under `[plugins]`"),
        (
            "[plugins]\n<<<<<<< HEAD\nhi = '1'\n=======\n>>>>>>> x",
            "line 2: it has a merge conflict",
        ),
        ("[plugins]\n'a/hi' = { index = 'b' }", "another in `index`"),
        ("version = 3", "format version 3"),
    ] {
        sandbox.write("plugins.toml", text);
        sandbox.assert_refused("sync", 1, "plugins.toml");
        sandbox.assert_refused("sync", 1, cause);
    }
}

#[test]
fn a_host_renames_the_file_or_passes_its_own_declarations() {
    let sandbox = Sandbox::with_index();
    sandbox.publish_command("hi", "1.0.0", |_| {});
    sandbox.write("renamed/myapp.toml", "[plugins]\nhi = '1'");
    let builder = |root: &str| {
        crate::external()
            .home(Home::at(sandbox.path("home/myapp")))
            .project_root(sandbox.path(root))
            .project_file("myapp.toml")
            .project_plugins()
    };

    let installer = Installer::new(&builder("renamed")).unwrap();
    let own = Project::new(sandbox.place("own/_").parent().unwrap(), ["hi@^1".parse().unwrap()]);
    for (project, lock) in
        [(installer.project().unwrap().unwrap(), "renamed/myapp.lock"), (own, "own/plugins.lock")]
    {
        assert_eq!(installer.ensure(&project).unwrap_err().code(), Some("plugin.refused"));
        assert!(installer.sync(&project, &LockPolicy::Fill).unwrap().errors().is_empty());
        assert!(installer.ensure(&project).unwrap().is_empty() && sandbox.path(lock).exists());
        assert!(builder(lock.split('/').next().unwrap()).build().get("hi").is_some());
    }
}

#[test]
fn a_declaration_that_is_wrong_is_named_and_can_be_removed() {
    let sandbox = locked();
    sandbox.myapp("plugin add hi").ok();
    sandbox.myapp("plugin doctor").ok().prints("no problems");
    sandbox.myapp("plugin remove hi").exits(5).says("choose one with --image PATH");
    sandbox.write("plugins.toml", "[plugins]\nhi = '1'\nho = '1'\n");
    sandbox.myapp("hi").exits(4).says("no index lists `ho`");
    sandbox.myapp("plugin doctor").ok().prints("run `sync`");
    sandbox.myapp("plugin remove ho --project").ok();
    sandbox.myapp("plugin remove ho --project").exits(4);
    sandbox.myapp("hi").ok();
    sandbox.write("plugins.toml", "[plugins");
    sandbox.myapp("plugin doctor").exits(1).prints("plugins.toml: line 1");
}
