//! `docs/guides/tutorial.md`, followed from top to bottom.

use std::fs;

use e2e::{Run, Sandbox, cargo, cargo_for_wasi, root, target};

struct Reader {
    sandbox: Sandbox,
    /// The `export` lines so far, which each later command runs after.
    exports: String,
}

impl Reader {
    /// The builds go to the workspace's target folder, with its lock, to reuse what is compiled there.
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.copy(root().join("Cargo.lock"), "app/Cargo.lock");
        sandbox.link(target().join("debug"), "app/target/debug");
        sandbox.link(target().join("wasi/wasm32-wasip1"), "app/target/wasm32-wasip1");
        Self { sandbox, exports: String::new() }
    }

    fn write(&self, listing: &str, is_diff: bool) {
        let (first, body) = listing.split_once('\n').unwrap();
        let path = format!("app/{}", first.trim_start_matches(['#', '/', ' ']));
        let mut text = body.replace("../plugin-registry", &root().to_string_lossy());
        if is_diff {
            let side = |other: char| -> String {
                let lines = body.split_inclusive('\n').filter(|line| !line.starts_with(other));
                lines.map(|line| &line[1..]).collect()
            };
            let old = self.sandbox.read(&path);
            assert!(old.contains(&side('+')), "{listing}\ndoes not fit\n{old}");
            text = old.replacen(&side('+'), &side('-'), 1);
        } else if path == "app/Cargo.toml" {
            let workspace = fs::read_to_string(root().join("Cargo.toml")).unwrap();
            text += &workspace[workspace.find("[profile.dev]").unwrap()..];
        }
        self.sandbox.write(path, text);
    }

    fn run(&mut self, line: &str, expected: &str) {
        let app = self.sandbox.path("app");
        if line.starts_with("export ") {
            self.exports += &format!("{line}\n");
        } else if let Some(rest) =
            line.strip_prefix("cargo build --release --target wasm32-wasip1 ")
        {
            cargo_for_wasi().current_dir(app).args(rest.split(' ')).run().ok();
        } else if line == "cargo build" {
            let mut cargo = cargo();
            cargo.current_dir(app).args(["build", "--offline", "--target-dir"]).arg(target());
            let ran = cargo.run().ok();
            assert!(!ran.stderr.contains("generated"), "it has warnings: {ran:?}");
        } else if !line.starts_with("rustup ") {
            let script = format!("{}{line} 2>&1", self.exports);
            let ran = self.sandbox.command("sh").current_dir(app).args(["-c", &script]).run();
            let ran = if expected.starts_with("error: ") { ran } else { ran.ok() };
            assert!(fits(&ran.stdout, expected), "$ {line}\n{}\nis not\n{expected}", ran.stdout);
        }
    }
}

/// Whether `text` is `pattern`, in which `…` stands for anything.
fn fits(text: &str, pattern: &str) -> bool {
    match pattern.split_once('…') {
        None => text == pattern,
        Some((start, rest)) => text
            .strip_prefix(start)
            .is_some_and(|text| text.char_indices().any(|(at, _)| fits(&text[at..], rest))),
    }
}

#[test]
#[ignore = "builds a project of its own with the sandbox, and needs the WASI target, python3 and minisign"]
fn its_files_build_and_its_commands_print_what_it_shows() {
    let page = fs::read_to_string(root().join("docs/guides/tutorial.md")).unwrap();
    let mut reader = Reader::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("console", session) => {
                for step in session.split("$ ").skip(1) {
                    let (line, expected) = step.split_once('\n').unwrap();
                    reader.run(line, expected);
                }
            }
            (language, listing) => reader.write(listing, language == "diff"),
        }
    }
    assert!(reader.sandbox.path("app/user/hello/plugins").is_dir(), "it has come to its end");
}
