//! The main flows on Windows, under Wine. `.ci/windows DIR` builds the programs and sets Wine up.

use std::path::{Path, PathBuf};
use std::process::Command;

use e2e::{Item, Ran, Run, Sandbox, gzip, root, tar};
use serde_json::json;

fn windows_dir() -> PathBuf {
    std::env::var_os("WINDOWS_DIR").expect("WINDOWS_DIR is set").into()
}

/// Wine shows the whole file system as the drive Z.
fn on_z(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', "\\")
}

fn wine(sandbox: &Sandbox, folder: &str, program: &Path, line: &str) -> Ran {
    let mut wine = Command::new("wine");
    wine.current_dir(sandbox.path(folder))
        .env("WINEPREFIX", windows_dir().join("prefix"))
        .env("WINEDEBUG", "-all")
        .env_remove("SHELL");
    wine.env("PLUGCTL_HOME", on_z(&sandbox.path("home")))
        .env("WINEPATH", on_z(&windows_dir().join("python")));
    let ran = wine.arg(program).args(line.split_whitespace()).run();
    assert!(!format!("{}{}", ran.stdout, ran.stderr).contains(r"\\?\"), "{ran:?}");
    ran
}

fn plugctl(sandbox: &Sandbox, folder: &str, line: &str) -> Ran {
    wine(sandbox, folder, &windows_dir().join("bin/plugctl.exe"), &format!("--host myapp {line}"))
}

fn publish(sandbox: &Sandbox, name: &str, version: &str) {
    let archive =
        gzip(&tar(&[Item::File("Run.CMD", format!("@echo {name} {version} %1\r\n").as_bytes())]));
    sandbox.write(format!("index/{name}{version}"), &archive);
    sandbox.publish(name, version, &archive, |it| {
        let build = &mut it["spec"]["platforms"][0];
        (build["uri"], build["bin"], build["selector"]) = (
            json!(format!("{name}{version}")),
            json!("run.cmd"),
            json!({"matchLabels": {"os": "windows"}}),
        );
    });
}

#[test]
#[ignore = "needs Wine, and WINDOWS_DIR"]
fn a_library_and_a_process_call_back_and_stream() {
    for file in ["relay_library.dll", "relay_executable.exe"] {
        let sandbox = Sandbox::new();
        sandbox.copy(windows_dir().join("bin/examples").join(file), &file.to_uppercase());
        plugctl(&sandbox, "", &format!("add ./{}", file.to_uppercase())).ok();
        plugctl(&sandbox, "", "describe relay").ok().prints("SHA-256");
        let host = wine(&sandbox, "", &windows_dir().join("bin/examples/installed_host.exe"), "");
        assert_eq!(host.ok().lines(), ["TODO in a.rs", "TODO again"]);
        plugctl(&sandbox, "", "doctor --load --verify").ok().prints("no problems");
        plugctl(&sandbox, "", "remove relay --yes").ok();
        assert_eq!(sandbox.tree("home/myapp/plugin-store/packages"), [""; 0]);
    }
}

#[test]
#[ignore = "needs Wine, and WINDOWS_DIR"]
fn a_command_is_upgraded_rolled_back_and_locked_by_a_project() {
    let sandbox = Sandbox::new();
    publish(&sandbox, "a", "1.0.0");
    sandbox.place("my project/_");
    plugctl(&sandbox, "", "index add main index").ok();
    plugctl(&sandbox, "", "add a").ok();
    plugctl(&sandbox, "my project", "add --project a").ok();
    publish(&sandbox, "a", "2.0.0");
    plugctl(&sandbox, "", "upgrade").ok();
    plugctl(&sandbox, "", "A word").ok().prints("a 2.0.0 word");
    plugctl(&sandbox, "my project", "a").ok().prints("a 1.0.0");
    plugctl(&sandbox, "", "env").ok().prints("$env:PATH");
    let shim = format!("/c {} word", on_z(&sandbox.path("home/myapp/shims/myapp-a.cmd")));
    wine(&sandbox, "my project", "cmd".as_ref(), &shim).prints("a 1.0.0 word");
    plugctl(&sandbox, "", "rollback a").ok();
    plugctl(&sandbox, "", "a").ok().prints("a 1.0.0");
    plugctl(&sandbox, "", "index list").ok();
    sandbox.sh("rm -r 'my project'");
    plugctl(&sandbox, "", "gc").ok().prints("my project");
    assert!(sandbox.tree("home").iter().all(|file| !file.contains(" -> ")));
}

#[test]
#[ignore = "needs Wine, and WINDOWS_DIR"]
fn python_plugins_install_and_run() {
    let sandbox = Sandbox::new();
    for (file, name) in [
        ("memory.py", "Memory.PY"),
        ("memory.plugin.toml", "memory.plugin.toml"),
        ("bindings.py", "bindings.py"),
        ("plugin_sdk.py", "plugin_sdk.py"),
    ] {
        sandbox.copy(root().join("examples/python").join(file), &format!("memory/{name}"));
    }
    sandbox.write("MYAPP-Hello.py", "print('hello from Python')");
    plugctl(&sandbox, "", "add ./memory ./MYAPP-Hello.py").ok();
    plugctl(&sandbox, "", r#"call memory-python list {"prefix":""}"#).ok().prints("[]");
    plugctl(&sandbox, "", "hello").ok().prints("hello from Python");
}
