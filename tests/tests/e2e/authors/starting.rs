//! `plugin new`: what it writes builds, passes its tests and installs.

use std::process::Command;

use e2e::{Ran, Run, Sandbox, binary, cargo, target};
use fixtures::probe::Probe;
use fixtures::relay::Relay;
use plugin_cli_kit::Language;

use super::zoo::Zoo;
use super::{api, start};

/// Runs each command of the new plugin's README.
fn follow_readme(sandbox: &Sandbox, folder: &str) {
    sandbox.link(binary("lintr"), "bin/lintr");
    let readme = sandbox.read(format!("{folder}/README.md"));
    for line in readme.split("```").nth(1).unwrap().lines().skip(1) {
        run_in(sandbox, folder, line).ok();
    }
    sandbox.write("a.txt", "one\nTODO two");
    sandbox.lintr("check a.txt").ok().quiet();
    sandbox.lintr("plugin get").ok().quiet().prints(folder);
}

fn run_in(sandbox: &Sandbox, folder: &str, line: &str) -> Ran {
    let mut words = line.split(' ');
    let mut command = match words.next().unwrap() {
        "lintr" => sandbox.command(binary("lintr")),
        "cargo" => cargo(),
        other => Command::new(other),
    };
    command.current_dir(sandbox.path(folder)).env_remove("CARGO_TARGET_DIR").args(words).run()
}

#[test]
#[ignore = "needs python3 and mypy"]
fn a_python_rule_runs_after_one_edit() {
    let sandbox = Sandbox::new();
    sandbox.lintr("plugin new todo --kind Rule --lang python").ok().quiet().prints("todo/main.py");
    follow_readme(&sandbox, "todo");
    let body = r#"for number, line in enumerate(files.read(path).splitlines(), 1):
            if "TODO" in line:
                yield bindings.Finding(line=number, message=line)"#;
    sandbox.write("todo/main.py", sandbox.read("todo/main.py").replace("return []", body));
    sandbox.lintr("plugin test todo").ok().says("runs the code");
    sandbox.lintr("plugin add ./todo").ok();
    sandbox.lintr("check a.txt").exits(1).prints("a.txt:2: TODO two [todo]");
    run_in(&sandbox, "todo", "mypy --strict main.py").ok();
}

#[test]
#[ignore = "needs go"]
fn a_go_rule() {
    let sandbox = Sandbox::new();
    sandbox.lintr("plugin new my-rule --lang go").ok().quiet();
    follow_readme(&sandbox, "my-rule");
    sandbox.plugctl("add my-rule/dist/my-rule.wasm").ok();
    assert_eq!(run_in(&sandbox, "my-rule", "gofmt -d .").stdout, "");
}

#[test]
#[ignore = "builds a workspace of its own, with the newest crates"]
fn a_rust_rule() {
    let sandbox = Sandbox::new();
    // It needs the user's own cargo.
    Command::new(binary("lintr"))
        .current_dir(sandbox.path(""))
        .args("plugin new my-rule --lang rust".split(' '))
        .run()
        .ok()
        .quiet();
    std::fs::create_dir_all(target().join("new")).unwrap();
    sandbox.link(target().join("new"), "my-rule/target");
    // A release build would only take longer.
    sandbox.write(
        "my-rule/README.md",
        sandbox.read("my-rule/README.md").replace(" --release", "").replace("/release/", "/debug/"),
    );
    follow_readme(&sandbox, "my-rule");
    run_in(&sandbox, "my-rule", "lintr plugin test target/debug/libmy_rule_library.so")
        .ok()
        .prints("check: cancellation");

    for (name, api) in [("relay", api::<dyn Relay>()), ("probe", api::<dyn Probe>())] {
        start(&api, Language::Rust, &sandbox.path(name));
        sandbox.link(target().join("new"), &format!("{name}/target"));
        assert!(!run_in(&sandbox, name, "cargo test --workspace").ok().stderr.contains("warning"));
    }
}

#[test]
#[ignore = "needs python3, mypy and go"]
fn stubs_for_richer_interfaces_pass_their_own_tests() {
    for api in [api::<dyn Relay>(), api::<dyn Zoo>(), api::<dyn Probe>()] {
        let sandbox = Sandbox::new();
        start(&api, Language::Python, &sandbox.path("zoo"));
        start(&api, Language::Go, &sandbox.path("in-go"));
        for (folder, line) in
            [("zoo", "python3 -m unittest"), ("zoo", "mypy --strict main.py"), ("in-go", "go test")]
        {
            run_in(&sandbox, folder, line).ok();
        }
    }
}

#[test]
fn it_overwrites_nothing_and_says_what_is_missing() {
    let sandbox = Sandbox::new();
    sandbox.write("todo/bindings.py", "mine");
    let before = sandbox.tree("");
    sandbox
        .lintr("plugin new todo --lang python")
        .exits(1)
        .says("todo/bindings.py")
        .says("nothing was written");
    sandbox.lintr("plugin new other --lang go --dry-run").ok().prints("would write");
    sandbox.lintr("plugin new To\"do --lang go").exits(2).says("small letters");
    sandbox.lintr("plugin new other --lang go --kind Store").exits(4).says("it has: Rule");
    sandbox.myapp("plugin new other --lang rust").exits(1).says("--interface-crate");
    sandbox
        .lintr("plugin new other --lang rust --interface-crate nowhere")
        .exits(1)
        .says("is not at nowhere");
    assert_eq!(sandbox.tree(""), before);
}
