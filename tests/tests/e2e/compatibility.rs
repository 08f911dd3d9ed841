//! The programs of release 0.1 and today's, each with the other's plugins and stored files.
//!
//! `.ci/release build DIR` builds the release from git history. `releases.rs` has the checks that need no
//! such build.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::Command;

use e2e::{Ran, Run, Sandbox, binary, example, root};

/// One version's built programs and source tree.
struct Version {
    programs: PathBuf,
    source: PathBuf,
}

fn released() -> Version {
    let dir = PathBuf::from(std::env::var_os("RELEASE_DIR").expect("RELEASE_DIR is set"));
    Version { programs: dir.join("debug"), source: dir.join("source") }
}

fn today() -> Version {
    Version { programs: binary(""), source: root().into() }
}

impl Version {
    fn host(&self, job: &str, plugin: &Path) -> Ran {
        Command::new(self.programs.join("examples/release_host")).arg(job).arg(plugin).run().ok()
    }

    fn library(&self, name: &str) -> PathBuf {
        let dir = if name == "memory" { "" } else { "examples" };
        self.programs.join(dir).join(format!("{DLL_PREFIX}{name}_library{DLL_SUFFIX}"))
    }

    fn run(&self, sandbox: &Sandbox, program: &str, dir: &str, line: &str) -> Ran {
        let mut command = sandbox.command(self.programs.join(program));
        command.current_dir(sandbox.path(dir)).args(line.split(' ')).run().ok()
    }
}

/// Each version with the other. The first pair shows that the expectations are the release's own.
fn pairs() -> [(Version, Version); 3] {
    assert!(example("release_host").is_file());
    [(released(), released()), (released(), today()), (today(), released())]
}

#[test]
#[ignore = "needs release 0.1 built in RELEASE_DIR"]
fn each_host_calls_the_other_versions_rust_plugins() {
    let expected = [
        "echo true",
        "count 42",
        "reverse [3, 2, 1]",
        "zeros 1048576",
        "join a+b in c",
        "check Ok(9) Err(TooBig { most: 9 })",
        r#"read Some("io.not-found")"#,
        r#"panic Some("plugin.panic")"#,
        r#"configure Some("plugin.config")"#,
        r#"log Ok("warning later")"#,
    ];
    for (host, plugins) in pairs() {
        for plugin in [plugins.library("probe"), plugins.programs.join("examples/probe_executable")]
        {
            assert_eq!(host.host("probe", &plugin).lines(), expected, "{}", plugin.display());
        }
    }
}

#[test]
#[ignore = "needs release 0.1 built in RELEASE_DIR, and Python"]
fn each_host_calls_the_other_versions_examples() {
    let expected = [
        "get [104, 105] no object b [not-found]",
        "put can't store b: the capacity is 1 [full]",
        r#"list ["a"]"#,
        r#"log Ok("info ready for myapp")"#,
    ];
    for (host, plugins) in pairs() {
        // The C example is compiled with its own version's header.
        let sandbox = Sandbox::new();
        let c = sandbox.path("libmemory.so");
        let mut cc = Command::new("cc");
        cc.current_dir(&plugins.source).args(["-shared", "-fPIC", "-pthread", "-Idocs"]);
        cc.args(["examples/c/memory.c", "-o"]).arg(&c).run().ok();
        let python = plugins.source.join("examples/python/memory.plugin.toml");
        for plugin in [plugins.library("memory"), plugins.programs.join("myapp-memory"), c, python]
        {
            assert_eq!(host.host("store", &plugin).lines(), expected, "{}", plugin.display());
        }
    }
}

#[test]
#[ignore = "needs release 0.1 built in RELEASE_DIR"]
fn each_plugctl_opens_what_the_other_stored() {
    for (writer, reader) in pairs() {
        let sandbox = Sandbox::new();
        let plugctl = |version: &Version, dir: &str, line: &str| {
            version.run(&sandbox, "plugctl", dir, &format!("--host demo {line}"))
        };
        sandbox.place("project/_");
        sandbox.publish_command("hello", "1.0.0", |_| {});
        sandbox.publish_command("lint", "1.2.0", |_| {});
        sandbox.commit_index("");
        let index = format!("file://{}", sandbox.path("index").display());
        plugctl(&writer, "", &format!("index add team {index}"));
        plugctl(&writer, "", "add hello");
        sandbox.publish_command("hello", "1.1.0", |_| {});
        sandbox.commit_index("");
        plugctl(&writer, "", "upgrade");
        plugctl(&writer, "", &format!("add {}", writer.library("memory").display()));
        plugctl(&writer, "project", "add lint --project");

        let project = sandbox.tree("project");
        for line in ["get -o json", "index list -o json", "search -o json"] {
            let (written, read) =
                (plugctl(&writer, "project", line), plugctl(&reader, "project", line));
            // Either version may print more fields than the other.
            let (written, read) = (written.json(), read.json());
            assert_eq!(written.as_array().unwrap().len(), read.as_array().unwrap().len(), "{line}");
            let covers = crate::releases::covers;
            assert!(covers(&written, &read) || covers(&read, &written), "{written}\n{read}");
        }
        plugctl(&reader, "project", "lint").quiet().prints("lint 1.2.0");
        plugctl(&reader, "", "hello").quiet().prints("hello 1.1.0");
        plugctl(&reader, "", r#"call memory list {"prefix":""}"#).prints("[]");
        plugctl(&reader, "project", "doctor --load");
        plugctl(&reader, "project", "sync --locked --offline");
        assert_eq!(sandbox.tree("project"), project);

        // What the reader changes, the writer still opens.
        plugctl(&reader, "", "rollback hello");
        plugctl(&reader, "", "index update");
        plugctl(&reader, "project", "add hello --project");
        plugctl(&reader, "", "remove memory");
        plugctl(&writer, "", "hello").prints("hello 1.0.0");
        plugctl(&writer, "project", "sync --locked --offline");
        plugctl(&writer, "project", "hello").prints("hello 1.1.0");
        plugctl(&writer, "", "rollback hello").prints("1.1.0");
    }
}

#[test]
#[ignore = "needs release 0.1 built in RELEASE_DIR"]
fn each_host_installs_what_the_other_published() {
    for (publisher, user) in pairs() {
        let sandbox = Sandbox::new();
        let plugin = publisher.programs.join("examples/probe_executable");
        publisher.run(
            &sandbox,
            "myapp",
            "",
            &format!("plugin index publish index {}", plugin.display()),
        );
        user.run(&sandbox, "myapp", "", "plugin index add team index");
        user.run(&sandbox, "myapp", "", "plugin add probe");
        user.run(&sandbox, "myapp", "", "plugin call probe count").prints("1");
    }
}
