//! The example linter, with its rule `todo` in every delivery and language.

use std::process::{Command, Stdio};

use e2e::{Ran, Run, Sandbox, binary, library, root, signal};

const FINDINGS: [&str; 2] = ["src/a.rs:1: TODO one", r#"src/a.rs:3: TODO "é" \u{1b}[31m"#];

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("src/a.rs", "// TODO one\r\nfn main() {}\n// TODO \"é\" \x1b[31m");
    sandbox.write("src/clean.rs", "");
    sandbox
}

fn lintr(sandbox: &Sandbox, line: &str) -> Ran {
    sandbox.command(binary("lintr")).args(line.split(' ')).run()
}

/// Checks the findings of the rule `name`, which is in the folder `plugins`.
fn assert_finds(sandbox: &Sandbox, name: &str) {
    let mut check = sandbox.command(binary("lintr"));
    check.env("LINTR_PLUGIN_PATH", sandbox.path("plugins")).args(["check", "src"]);
    assert_eq!(
        check.run().exits(1).quiet().lines(),
        FINDINGS.map(|it| format!("{it} [example.io/{name}]"))
    );
    // Far more findings than one batch of a stream holds.
    sandbox.write("src/a.rs", "TODO\n".repeat(3000));
    assert_eq!(check.run().exits(1).quiet().lines().len(), 3000);
}

#[test]
fn its_built_in_rule() {
    let sandbox = project();
    assert_eq!(lintr(&sandbox, "check src").ok().quiet().stdout, "");
    sandbox.write("src/long.rs", "é".repeat(101));
    let expected = ["src/long.rs:1: 101 characters, and the most is 100 [example.io/long-lines]"];
    assert_eq!(lintr(&sandbox, "check").exits(1).lines(), expected);
}

#[test]
fn a_rule_in_rust() {
    for file in [library("todo"), binary("lintr-todo")] {
        let sandbox = project();
        sandbox.link(&file, &format!("plugins/{}", file.file_name().unwrap().display()));
        assert_finds(&sandbox, "todo");
    }
}

#[test]
fn a_rule_in_c() {
    let sandbox = project();
    let flags = "-std=c11 -O1 -Wall -Wextra -Werror -shared -fPIC -Idocs examples/c/todo.c -o";
    let mut cc = Command::new("cc");
    cc.current_dir(root())
        .args(flags.split(' '))
        .arg(sandbox.place("plugins/libtodo.so"))
        .run()
        .ok();
    assert_finds(&sandbox, "todo-c");
}

#[test]
#[ignore = "needs python3"]
fn a_rule_in_python() {
    let sandbox = project();
    sandbox.link(root().join("examples/python"), "plugins");
    assert_finds(&sandbox, "todo-python");
}

#[test]
fn ctrl_c_ends_it_while_a_call_is_stuck() {
    let sandbox = project();
    sandbox.sh("mkfifo pipe");
    let mut check = sandbox.command(binary("lintr"));
    let mut child = check.args(["check", "pipe"]).stdin(Stdio::null()).spawn().unwrap();
    // This returns once a rule has had the host open the pipe, which it then reads for ever.
    let _writer = std::fs::File::create(sandbox.path("pipe")).unwrap();
    signal("INT", child.id());
    assert_eq!(child.wait().unwrap().code(), Some(130));
}
