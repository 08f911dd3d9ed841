//! The example linter, with its rule `todo` in every delivery and language.

use std::process::{Command, Stdio};

use e2e::{Run, Sandbox, binary, eventually, library, root, signal};

const FINDINGS: [&str; 2] = ["src/a.rs:1: TODO one", r#"src/a.rs:3: TODO "é" \u{1b}[31m"#];

pub fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("src/a.rs", "// TODO one\r\nfn main() {}\n// TODO \"é\" \x1b[31m");
    sandbox.write("src/clean.rs", "");
    sandbox
}

/// Checks the findings of the rule `name`, which is installed or in the folder `plugins`.
pub fn assert_finds(sandbox: &Sandbox, name: &str) {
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
    assert_eq!(sandbox.lintr("check src").ok().quiet().stdout, "");
    sandbox.write("src/long.rs", "é".repeat(101));
    let expected = ["src/long.rs:1: 101 characters, and the most is 100 [example.io/long-lines]"];
    assert_eq!(sandbox.lintr("check").exits(1).lines(), expected);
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
fn the_same_rule_built_in() {
    use lintr_interface::{Files, Rule};
    use plugin_core::{Handle, Printable, Result, block_on};

    struct Project(Sandbox);

    impl Files for Project {
        fn read(&self, path: &str) -> Result<String> {
            Ok(self.0.read(path))
        }
    }

    let rule =
        plugin_registry::Registry::builder("lintr").build().load::<dyn Rule>("todo").unwrap();
    let findings =
        block_on(rule.check("src/a.rs", Handle::new(std::sync::Arc::new(Project(project())))))
            .unwrap();
    let shown = findings
        .into_iter()
        .map(Result::unwrap)
        .map(|it| format!("src/a.rs:{}: {}", it.line, Printable(it.message)));
    assert_eq!(shown.collect::<Vec<_>>(), FINDINGS);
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

#[test]
fn one_file_holds_the_settings_and_the_declarations() {
    let sandbox = project();
    sandbox.link(binary("lintr-todo"), "lintr-todo");
    sandbox.lintr("plugin index publish index lintr-todo").ok();
    sandbox.lintr("plugin index add main index").ok();
    let own = "# Our rules\r\n[rules.long-lines]\r\nmax   = 12 # short\n";
    sandbox.write("lintr.toml", own);
    sandbox.lintr("check src").exits(1).prints("and the most is 12");
    assert!(!sandbox.path("lintr.lock").exists());

    sandbox.lintr("plugin add --project todo").ok();
    assert!(
        sandbox.read("lintr.toml").starts_with(own) && sandbox.read("lintr.lock").contains("todo")
    );
    assert!(sandbox.read("lintr.toml").ends_with("[plugins]\r\ntodo = \"^1.0.0\"\r\n"));
    sandbox.lintr("check src").exits(1).prints("TODO one").prints("and the most is 12");
    sandbox.lintr("plugin remove --project todo").ok();
    assert!(
        sandbox.read("lintr.toml").starts_with(own) && !sandbox.read("lintr.toml").contains("todo")
    );

    sandbox.write("lintr.toml", "[rules.long-lines]\nmax = 'short'");
    sandbox.lintr("check src").exits(1).says("example.io/long-lines").says("`max`: invalid type");
    sandbox.write("lintr.toml", "[rules.long-line]");
    sandbox.lintr("check src").exits(1).says("`long-line`, which is not a rule");
}

#[test]
fn it_checks_again_when_a_file_a_rule_or_a_setting_changes() {
    let sandbox = project();
    sandbox.copy(library("todo"), "plugins/libtodo.so");
    let mut watch = sandbox.command(binary("lintr"));
    watch.env("LINTR_PLUGIN_PATH", sandbox.path("plugins")).args(["check", "--watch", "src"]);
    let log = std::fs::File::create(sandbox.path("log")).unwrap();
    let mut child = watch.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    let await_line = |text: &str| eventually(text, || sandbox.read("log").contains(text));
    await_line("waiting for changes");
    sandbox.write("src/clean.rs", "TODO two");
    await_line("src/clean.rs:1: TODO two");
    let mut build = std::fs::read(library("todo")).unwrap();
    let passes = || sandbox.read("log").matches("TODO two").count();
    build.push(0);
    sandbox.write("plugins/libtodo.so", build);
    eventually("the new rule runs", || passes() > 1);
    sandbox.write("lintr.toml", "rules.long-lines.max = 3");
    sandbox.write("src/clean.rs", "four");
    await_line("4 characters, and the most is 3");
    signal("INT", child.id());
    assert_eq!(child.wait().unwrap().code(), Some(130));
}
