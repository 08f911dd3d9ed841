//! OCI registries and signatures.

mod faults;
mod real;
mod signatures;

use e2e::{Ran, Run, Sandbox, binary};

/// A sandbox with `myapp` and `oras` on its `PATH`, and the key pairs `a` and `b`, which have no password.
fn with_tools() -> Sandbox {
    let sandbox = Sandbox::new();
    let path = std::env::var_os("PATH").unwrap();
    let oras = std::env::split_paths(&path).map(|dir| dir.join("oras")).find(|it| it.exists());
    sandbox.link(oras.expect("oras is on PATH"), "bin/oras");
    sandbox.link(binary("myapp"), "bin/myapp");
    sandbox.sh("mkdir project; for key in a b; do minisign -G -W -p $key.pub -s $key.key; done");
    sandbox
}

/// The line of a public key's file that is the key.
fn key(sandbox: &Sandbox, name: &str) -> String {
    sandbox.read(format!("{name}.pub")).lines().last().unwrap().into()
}

/// Runs `COMMAND myapp-hello FLAGS` on a script that prints this version.
fn release(sandbox: &Sandbox, command: &str, version: &str, flags: &str) -> Ran {
    sandbox.script("myapp-hello", &format!("echo hello {version}"));
    sandbox.myapp(&format!(
        "plugin {command} myapp-hello --package @{version} --summary Greets {flags}"
    ))
}

fn in_project(sandbox: &Sandbox, line: &str) -> Ran {
    sandbox
        .command(binary("myapp"))
        .current_dir(sandbox.path("project"))
        .args(line.split_whitespace())
        .run()
}
