//! The program, spoken to as Kubebuilder does.

use std::io::Write;
use std::process::Stdio;

use e2e::{Run, Sandbox};
use plugin_core::Result;
use plugin_kubebuilder::{Request, Response, Scaffolder, Subcommand, Usage, scaffold_dir};
use serde_json::{Value, json};

use crate::{CONTROLLER, KEY, MAIN, PROGRAM, SAMPLE};

fn send(sandbox: &Sandbox, request: impl ToString) -> (Value, String) {
    sandbox.write("request", request.to_string());
    let ran = sandbox.sh(&format!("'{PROGRAM}' <request"));
    (ran.json(), ran.stderr)
}

fn universe() -> Value {
    SAMPLE.into_iter().collect()
}

#[test]
fn it_describes_each_subcommand() {
    let ask = |command, arg| {
        send(&Sandbox::new(), json!({"command": command, "args": [arg], "universe": {}})).0
    };
    assert_eq!(ask("flags", "--init")["flags"][0]["Default"], "kubeconfig");
    assert_eq!(ask("flags", "--edit")["flags"][1]["Type"], "bool");
    for arg in ["--init", "--api", "--webhook", "--edit"] {
        assert!(
            ask("metadata", arg)["metadata"]["Examples"].as_str().unwrap().contains("kubebuilder ")
        );
    }
}

#[test]
fn only_changed_files_come_back_and_a_host_writes_the_same() {
    let (sandbox, mut universe) = (Sandbox::new(), universe());
    for path in [".git/a.go", "bin/tool", "README.md", "vendor/x/y.go", "pkg/same.go"] {
        universe[path] = "package same\n".into();
    }
    // The fields come in any order, and Go sends `null` for no arguments.
    let (response, notes) =
        send(&sandbox, format!(r#"{{"universe": {universe}, "args": null, "command": "edit"}}"#));
    let files = response["universe"].as_object().unwrap();
    assert_eq!(
        files.keys().collect::<Vec<_>>(),
        [
            MAIN,
            "go.mod",
            CONTROLLER,
            "internal/multicluster/multicluster.go",
            "internal/multicluster/options.go"
        ]
    );
    assert!(notes.contains(&format!("\n- {KEY}\n")) && notes.contains("go mod tidy"), "{notes}");

    SAMPLE.iter().for_each(|(path, text)| drop(sandbox.write(path, text)));
    let chain =
        plugin_registry::Registry::builder("myapp").build().chain::<dyn Scaffolder>(KEY).unwrap();
    let written =
        scaffold_dir(&*chain[0], sandbox.path(""), Request::new(Subcommand::Edit, [""; 0]))
            .unwrap();
    assert_eq!(
        (json!(written.files), written.notes.join("\n") + "\n"),
        (response["universe"].clone(), notes)
    );
    assert_eq!(sandbox.read(MAIN), files[MAIN]);
}

#[test]
fn a_bad_request_gets_a_message_and_no_files() {
    let sandbox = Sandbox::new();
    let mut lossy = universe();
    lossy[MAIN] = format!("// \u{fffd}\n{}", lossy[MAIN].as_str().unwrap()).into();
    sandbox.write(MAIN, b"// \xe9\n");
    for (request, cause) in [
        (String::new(), "does not hold a request"),
        (r#"{"command": "edit", "universe": {"a": "#.into(), "does not hold a request"),
        (json!({"command": "delete\u{1b}[2J"}).to_string(), r"`delete\u{1b}[2J` is not a request"),
        (json!({"command": "init", "universe": null}).to_string(), "not a go/v4 project"),
        (json!({"command": "edit", "universe": lossy}).to_string(), "cmd/main.go is not UTF-8"),
    ] {
        let (response, _) = send(&sandbox, request);
        assert_eq!((&response["error"], &response["universe"]), (&json!(true), &Value::Null));
        assert!(response["errorMsgs"][0].as_str().unwrap().contains(cause), "{response}");
    }
    sandbox.command(PROGRAM).arg("--help").run().exits(2).says("Kubebuilder plugin");
}

/// `ulimit -d` counts the heap.
#[test]
fn a_huge_file_is_skipped_in_little_memory_or_refused_at_the_limit() {
    let stream = |path: &str, kib: u32| {
        let mut command = Sandbox::new().command("sh");
        command.current_dir("/").args(["-c", &format!("ulimit -d {kib}; exec '{PROGRAM}'")]);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (mut stdin, chunk) = (child.stdin.take().unwrap(), r"\ufffd\u0000abcd".repeat(1 << 16));
        let head = format!(r#"{{"command": "edit", "universe": {{"{path}": ""#);
        let tail = format!("\", {}}}", &universe().to_string()[1..]);
        let mut parts = [&head].into_iter().chain([&chunk; 300]).chain([&tail]);
        // Past the limit it stops reading.
        let _ = parts.try_for_each(|part| stdin.write_all(part.as_bytes()));
        drop(stdin);
        serde_json::from_slice::<Value>(&child.wait_with_output().unwrap().stdout).unwrap()
    };
    assert!(stream("bin/tool", 32 << 10)["universe"][MAIN].is_string());
    assert!(
        stream("huge.go", 512 << 10)["errorMsgs"][0].as_str().unwrap().contains("limit of 256 MiB")
    );
}

#[test]
fn a_scaffolder_writes_only_what_it_asks_for_inside_the_project() {
    struct Writes(&'static str);

    impl Scaffolder for Writes {
        fn usage(&self, _: Subcommand) -> Result<Usage> {
            Ok(Usage::default())
        }

        fn files(&self) -> Result<Vec<String>> {
            Ok(vec!["**".into(), "!bin/**".into()])
        }

        fn scaffold(&self, _: &Request) -> Result<Response> {
            Ok(Response::new().with_file("a", "").with_file(self.0, ""))
        }
    }

    let sandbox = Sandbox::new();
    sandbox.write("project/b", "");
    for path in ["../out", "x/../../out", "", ".git/config", "x/.GIT/y", "bin/tool"] {
        let request = Request::new(Subcommand::Init, [""; 0]);
        let error = scaffold_dir(&Writes(path), sandbox.path("project"), request).unwrap_err();
        assert!(error.to_string().contains("not among the files"), "{error}");
        assert_eq!(sandbox.tree("").len(), 1);
    }
}

#[test]
fn bytes_that_are_not_utf_8_are_never_altered() {
    /// Copies each file that it gets, and writes one more.
    struct Copies(&'static str);

    impl Scaffolder for Copies {
        fn usage(&self, _: Subcommand) -> Result<Usage> {
            Ok(Usage::default())
        }

        fn files(&self) -> Result<Vec<String>> {
            Ok(vec!["**".into()])
        }

        fn scaffold(&self, request: &Request) -> Result<Response> {
            let copy =
                |response: Response, (path, text)| response.with_file(format!("{path}.copy"), text);
            Ok(request.files().fold(Response::new().with_file(self.0, "new"), copy))
        }
    }

    let sandbox = Sandbox::new();
    sandbox.write("latin", b"caf\xe9");
    sandbox.write("text", "café \u{fffd}");
    let run = |path| {
        scaffold_dir(&Copies(path), sandbox.path(""), Request::new(Subcommand::Edit, [""; 0]))
    };
    let before = sandbox.tree("");
    assert!(
        run("latin")
            .unwrap_err()
            .to_string()
            .contains("latin is not UTF-8, so nothing was written")
    );
    assert_eq!(sandbox.tree(""), before);

    let response = run("other").unwrap();
    assert_eq!(Vec::from_iter(response.files.keys()), ["other", "text.copy"]);
    assert!(response.notes[0].starts_with("latin is not UTF-8"), "{response:?}");
    assert_eq!(sandbox.read("text.copy"), "café \u{fffd}");
}
