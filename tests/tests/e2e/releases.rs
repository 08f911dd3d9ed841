//! Plugins and stores from every release still work. See `tests/fixtures/releases`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use e2e::{Run, Sandbox, binary, root};
use lintr_interface::{Files, Finding, Rule};
use object_store::ObjectStore;
use plugin_core::{Handle, block_on};
use plugin_registry::{Home, Registry};
use plugin_registry_input::layout::project_links;
use serde_json::Value;

use crate::{engine, external};

/// The folder of each release that has this file.
fn releases(file: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(root().join("tests/fixtures/releases")).unwrap();
    let all: Vec<_> =
        all.map(|entry| entry.unwrap().path()).filter(|it| it.join(file).exists()).collect();
    assert!(!all.is_empty());
    all
}

fn side(transcript: &Path, mark: &str) -> Vec<String> {
    let transcript = fs::read_to_string(transcript).unwrap();
    transcript.lines().filter_map(|line| Some(line.strip_prefix(mark)?.into())).collect()
}

/// Whether `new` has all that `old` has. Either side may add fields, and instances have any number.
pub(crate) fn covers(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (_, Value::Object(old)) => {
            old.iter().all(|(key, old)| key == "instance" || covers(&new[key], old))
        }
        (Value::Array(new), Value::Array(old)) => {
            old.iter().all(|old| new.iter().any(|new| covers(new, old)))
        }
        _ => new == old,
    }
}

/// The lines may come in another order, since an answer and a release race. So do a stream's last item and its end.
#[track_caller]
fn assert_covers(new: &[String], old: &[String]) {
    let read =
        |line: &str| line.replace(r#","done":true"#, "").parse().unwrap_or(Value::from(line));
    assert_eq!(new.len(), old.len(), "{new:#?}");
    for old in old {
        assert!(new.iter().any(|new| covers(&read(new), &read(old))), "{old}\n{new:#?}");
    }
}

/// Has `host` use a plugin that plays its part of each such transcript, and checks what the host sent.
fn replay(transcript: &'static str, sidecar: &str, host: impl Fn(&Registry)) {
    for release in releases(transcript) {
        let heard = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&heard);
        let builder = external()
            .stderr(move |_, line| sink.lock().unwrap().push(line.to_owned()))
            .prepare_process(move |_, command| _ = command.env("TRANSCRIPT", transcript));
        host(&builder.file(release.join(sidecar)).build());
        assert_covers(&heard.lock().unwrap(), &side(&release.join(transcript), "> "));
    }
}

struct OneFile;

impl Files for OneFile {
    fn read(&self, path: &str) -> plugin_core::Result<String> {
        assert_eq!(path, "a.rs");
        Ok("TODO".into())
    }
}

fn check_rule(registry: &Registry) {
    let rule = registry.load::<dyn Rule>("todo").unwrap();
    let findings = block_on(rule.check("a.rs", Handle::new(Arc::new(OneFile)))).unwrap();
    let findings: Vec<_> = findings.into_iter().map(Result::unwrap).collect();
    assert_eq!(findings, [Finding { line: 1, message: "TODO".into() }]);
}

#[test]
fn an_old_executable_serves_todays_host() {
    replay("transcript.txt", "memory.sh", |registry| {
        let store = registry.load::<dyn ObjectStore>("memory").unwrap();
        store.put("a", b"hi").unwrap();
        assert_eq!(store.get("a").unwrap(), b"hi");
        assert_eq!(store.get("b").unwrap_err().code(), Some("not-found"));
        assert_eq!(store.list("").unwrap(), ["a"]);
    });
    replay("attachments.txt", "memory.sh", |registry| {
        let store = registry.load::<dyn ObjectStore>("memory").unwrap();
        let large = "a".repeat(8191) + "\n";
        store.put("a", large.as_bytes()).unwrap();
        assert_eq!(store.get("a").unwrap(), large.as_bytes());
    });
    replay("two-way.txt", "todo.plugin.toml", check_rule);
}

#[test]
fn todays_executable_serves_an_old_host() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    for (name, program) in [
        ("transcript.txt", "myapp-memory"),
        ("attachments.txt", "myapp-memory"),
        ("two-way.txt", "lintr-todo"),
    ] {
        for transcript in releases(name).iter().map(|release| release.join(name)) {
            let mut plugin = Command::new(binary(program));
            let mut plugin = plugin.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            let (mut lines, mut answers) =
                (BufReader::new(plugin.stdout.take().unwrap()).lines(), Vec::new());
            for line in fs::read_to_string(&transcript).unwrap().lines() {
                match line.strip_prefix("> ") {
                    Some(request) => writeln!(plugin.stdin.as_ref().unwrap(), "{request}").unwrap(),
                    None => answers.push(lines.next().unwrap().unwrap()),
                }
            }
            assert!(plugin.wait().unwrap().success() && lines.next().is_none());
            assert_covers(&answers, &side(&transcript, "< "));
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_old_library_calls_todays_host() {
    for release in releases("rule.c") {
        let (sandbox, source) = (Sandbox::new(), release.join("rule.c"));
        Command::new("cc")
            .args(["-shared", "-fPIC", "-o"])
            .arg(sandbox.path("librule.so"))
            .arg(source)
            .run()
            .ok();
        check_rule(&external().file(sandbox.path("librule.so")).build());
    }
}

#[test]
fn an_old_module_calls_todays_host() {
    for release in releases("rule.wat") {
        let sandbox = Sandbox::new();
        let module = sandbox.write("rule.wasm", wat::parse_file(release.join("rule.wat")).unwrap());
        check_rule(&external().file(module).sandbox(engine()).build());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_old_library_serves_todays_host() {
    for release in releases("library.c") {
        let (sandbox, manifest) =
            (Sandbox::new(), fs::read_to_string(release.join("manifest.json")).unwrap());
        let (file, manifest) =
            (sandbox.path("libold.so"), format!("-DMANIFEST={}", Value::from(manifest)));
        Command::new("cc")
            .args(["-shared", "-fPIC", &manifest, "-o"])
            .arg(&file)
            .arg(release.join("library.c"))
            .run()
            .ok();
        let store = external().file(file).build().load::<dyn ObjectStore>("memory").unwrap();
        assert_eq!(store.get("k").unwrap(), b"hi");
        assert_eq!(format!("{:?}", store.list("").unwrap_err()), "no: why [refused]");
    }
}

#[test]
fn an_old_store_and_lock_open_whole() {
    for release in releases("user") {
        let sandbox = Sandbox::new();
        sandbox.sh(&format!("cp -R '{}/user/.' .; chmod -R go-w .", release.display()));
        // A project's folder in the store is named for its path, and a few files hold paths.
        let home = Home::at(sandbox.path("home/myapp"));
        let project = project_links(home.root(), &sandbox.path("project"));
        fs::rename(project_links(home.root(), "/example/project".as_ref()), &project).unwrap();
        let indexes = sandbox.path("home/myapp/plugin-store/indexes.json");
        let files = [project.join(".synced.json"), project.join(".project.json"), indexes];
        for file in files.into_iter().filter(|file| file.exists()) {
            let here = format!("{}/", sandbox.path("index").parent().unwrap().display());
            sandbox.write(&file, sandbox.read(&file).replace("/example/", &here));
        }
        let in_project = |line: &str| {
            sandbox
                .command(binary("myapp"))
                .current_dir(sandbox.path("project"))
                .args(line.split(' '))
                .run()
                .ok()
        };

        let before = sandbox.tree("project");
        in_project("lint").quiet().prints("lint 1.2.0");
        in_project("hello").quiet().prints("hello 1.1.0");
        in_project("plugin get hello").prints("1.1.0");
        in_project("plugin search lint").prints("1.2.0");
        in_project("plugin doctor");
        fs::remove_file(sandbox.path("index/lint-1.2.0")).unwrap();
        in_project("plugin sync --locked --offline");
        assert_eq!(sandbox.tree("project"), before);
        if sandbox.path("home/myapp/plugin-store/pins.json").exists() {
            sandbox.myapp("plugin doctor --verify").ok();
            sandbox.myapp("plugin upgrade").ok().says("pinned");
        }
        sandbox.myapp("plugin rollback hello").ok();
        sandbox.myapp("hello").ok().prints("hello 1.0.0");
        sandbox.myapp("plugin remove hello").ok();
        in_project("lint").prints("lint 1.2.0");
    }
}
