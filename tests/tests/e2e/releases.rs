//! Plugins and stores from every release still work. See `tests/fixtures/releases`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use e2e::{Run, Sandbox, binary, root};
use object_store::ObjectStore;
use plugin_registry::Home;
use plugin_registry_input::layout::project_links;
use serde_json::Value;

use crate::external;

fn releases() -> Vec<PathBuf> {
    let all = fs::read_dir(root().join("tests/fixtures/releases")).unwrap();
    let all: Vec<_> = all.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!all.is_empty());
    all
}

fn side(release: &Path, mark: &str) -> Vec<String> {
    let transcript = fs::read_to_string(release.join("transcript.txt")).unwrap();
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

#[track_caller]
fn assert_covers(new: &[impl AsRef<str>], old: &[String]) {
    assert_eq!(new.len(), old.len());
    for (new, old) in new.iter().map(AsRef::as_ref).zip(old) {
        assert!(covers(&new.parse().unwrap(), &old.parse().unwrap()), "{new}\n{old}");
    }
}

#[test]
fn an_old_executable_serves_todays_host() {
    for release in releases() {
        let heard = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&heard);
        let builder = external().stderr(move |_, line| sink.lock().unwrap().push(line.to_owned()));
        let registry = builder.file(release.join("memory.sh")).build();
        let store = registry.load::<dyn ObjectStore>("memory").unwrap();
        store.put("a", b"hi").unwrap();
        assert_eq!(store.get("a").unwrap(), b"hi");
        assert_eq!(store.get("b").unwrap_err().code(), Some("not-found"));
        assert_eq!(store.list("").unwrap(), ["a"]);
        drop((store, registry));
        assert_covers(&heard.lock().unwrap(), &side(&release, "> "));
    }
}

#[test]
fn todays_executable_serves_an_old_host() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    for release in releases() {
        let mut plugin = Command::new(binary("myapp-memory"));
        let mut plugin = plugin.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut lines, mut answers) =
            (BufReader::new(plugin.stdout.take().unwrap()).lines(), Vec::new());
        for request in side(&release, "> ") {
            writeln!(plugin.stdin.as_ref().unwrap(), "{request}").unwrap();
            answers.push(lines.next().unwrap().unwrap());
            while answers.last().unwrap().contains(r#""method":"$log""#) {
                answers.push(lines.next().unwrap().unwrap());
            }
        }
        assert!(plugin.wait().unwrap().success());
        assert_covers(&answers, &side(&release, "< "));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_old_library_serves_todays_host() {
    for release in releases() {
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
    for release in releases() {
        let sandbox = Sandbox::new();
        sandbox.sh(&format!("cp -R '{}/user/.' .; chmod -R go-w .", release.display()));
        // A project's folder in the store is named for its path, and two files hold paths.
        let home = Home::at(sandbox.path("home/myapp"));
        let project = project_links(home.root(), &sandbox.path("project"));
        fs::rename(project_links(home.root(), "/example/project".as_ref()), &project).unwrap();
        for file in
            [project.join(".synced.json"), sandbox.path("home/myapp/plugin-store/indexes.json")]
        {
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
        sandbox.myapp("plugin rollback hello").ok();
        sandbox.myapp("hello").ok().prints("hello 1.0.0");
        sandbox.myapp("plugin remove hello").ok();
        in_project("lint").prints("lint 1.2.0");
    }
}
