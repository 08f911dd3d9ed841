//! `docs/guides/tutorial.md`, followed from top to bottom.

use std::fs;
use std::path::Path;

use e2e::{Run, Sandbox, cargo, cargo_for_wasi, root, target};
use serde_json::{Value, json};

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
        sandbox.write("app/crates/same-features/Cargo.toml", same_features());
        sandbox.write("app/crates/same-features/src/lib.rs", "");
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
            let line = "build --offline --lib --bins --examples --target-dir";
            cargo.current_dir(app).args(line.split(' ')).arg(target());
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

/// A package that has the workspace's packages, and all that their tests need, as its dev-dependencies. They are not
/// built, but each shared crate then has the features that it has in the workspace. Otherwise Wasmtime would be built again.
fn same_features() -> String {
    let metadata = cargo().args(["metadata", "--no-deps", "--format-version=1"]).run().ok().json();
    let mut all = json!({});
    for package in metadata["packages"].as_array().unwrap() {
        let folder = Path::new(package["manifest_path"].as_str().unwrap()).parent();
        all[package["name"].as_str().unwrap()] = json!({"path": folder});
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        for it in dependencies.filter(|it| it["kind"] == "dev" && it["path"].is_null()) {
            let entry = &mut all[it["name"].as_str().unwrap()];
            let lists = [&entry["features"], &it["features"]].map(Value::as_array);
            let features: Vec<_> = lists.into_iter().flatten().flatten().collect();
            let has_default =
                entry["default-features"] == true || it["uses_default_features"] == true;
            *entry = json!({"version": it["req"], "features": features, "default-features": has_default});
        }
    }
    let inline = |(key, value): (&String, &Value)| format!("{key} = {value}\n");
    let table = |(name, entry): (&String, &Value)| {
        let fields: String = entry.as_object().unwrap().iter().map(inline).collect();
        format!("[dev-dependencies.{name}]\n{fields}")
    };
    let tables: String = all.as_object().unwrap().iter().map(table).collect();
    format!("[package]\nname = 'same-features'\nedition = '2024'\n{tables}")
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
