//! The plugin manager as a team uses it: locks, mirrors, shims, repairs, and leaving krew.

mod growth;
mod mirrors;
mod packages;
mod repairs;
mod shims;

use std::process::Command;

use e2e::{Ran, Run, Sandbox, binary};

/// `myapp` with the words of `line`, in a folder of the sandbox.
fn myapp_in(sandbox: &Sandbox, folder: &str, line: &str) -> Command {
    let mut command = sandbox.command(binary("myapp"));
    command
        .current_dir(sandbox.place(format!("{folder}/_")).parent().unwrap())
        .args(line.split(' '));
    command
}

fn plugin_in(sandbox: &Sandbox, folder: &str, line: &str) -> Ran {
    myapp_in(sandbox, folder, &format!("plugin {line}")).run()
}

/// A sandbox whose index has these commands, each at 1.0.0.
fn with_commands(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with_index();
    names.iter().for_each(|name| _ = sandbox.publish_command(name, "1.0.0", |_| {}));
    sandbox
}
