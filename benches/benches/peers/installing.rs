//! The plugin manager: how it grows, many downloads beside krew, and a command through a shim.

use std::time::Duration;

use e2e::{Answer, Run, Sandbox, Server};
use serde_json::json;

use crate::commands::{command, hyperfine};
use crate::program;
use crate::report::Report;

/// A folder with an index of `count` commands, a project that declares them all, and `run`, which is `plugctl`
/// there with few open files allowed.
fn set_up(count: usize) -> Sandbox {
    let (sandbox, names) =
        (Sandbox::new(), (0..count).map(|at| format!("p{at}")).collect::<Vec<_>>());
    names.iter().for_each(|name| _ = sandbox.publish_command(name, "1.0.0", |_| {}));
    sandbox.write(
        "project/plugins.toml",
        names.iter().fold(String::from("[plugins]\n"), |all, name| all + name + " = '1'\n"),
    );
    let (here, plugctl) =
        (sandbox.path("").display().to_string(), program("plugctl").display().to_string());
    sandbox.script("run", &format!("ulimit -n 256; cd '{here}/project'; PLUGCTL_HOME='{here}/home' exec '{plugctl}' --host myapp \"$@\""));
    sandbox.script("add", &format!("exec '{here}/run' add {}", names.join(" ")));
    // ext4 is slow to make files just after many have been deleted, which a user's first `sync` does not follow.
    sandbox.script(
        "reset",
        &format!(
            "cd '{here}'; mkdir -p home; mv home \"$(mktemp -d old.XXXXXX)\"; rm -f project/plugins.lock; exec ./run index add main ../index"
        ),
    );
    sandbox
}

pub fn growth(report: &mut Report) {
    let sandboxes = [500, 50].map(set_up);
    let both =
        |line: &str| sandboxes.each_ref().map(|it| format!("{}/{line}", it.path("").display()));
    let [large, small] = both("reset");
    for (work, line) in [("`add` of 500", "add"), ("First `sync` of 500", "run sync")] {
        let options = format!("--runs=1 --prepare={large} --prepare={small}");
        report.add(work, "of 50", hyperfine(&sandboxes[0], &options, both(line)), Some(12.0));
    }
    both("add").iter().for_each(|line| _ = command(&sandboxes[0], line).run().ok());
    for line in ["sync", "upgrade", "doctor", "gc"] {
        let times = hyperfine(&sandboxes[0], "--runs=2", both(&format!("run {line}")));
        report.add(format!("`{line}` of 500, with nothing to do"), "of 50", times, Some(12.0));
    }
}

pub fn beside_peers(report: &mut Report) {
    let (sandbox, server, plugctl) =
        (Sandbox::new(), Server::start(), program("plugctl").display().to_string());
    let names: Vec<_> = (0..20).map(|at| format!("p{at}")).collect();
    for name in &names {
        let url = server.serve(&format!("/{name}"), []);
        let archive = sandbox
            .publish_command(name, "1.0.0", |it| it["spec"]["platforms"][0]["uri"] = json!(url));
        server.serve(&format!("/{name}"), [Answer::Late(Duration::from_millis(50), archive)]);
    }
    sandbox.commit_index("");
    let sh = |lines: &str| command(&sandbox, "sh").args(["-ec", lines, &plugctl]).run().ok();
    sh(
        r#"KREW_DEFAULT_INDEX_URI=file://$PWD/index krew update; "$0" --host kubectl index add default file://$PWD/index"#,
    );
    let reset = sandbox.script("reset", "rm -rf .krew/bin/* .krew/receipts/* .krew/store/* .local/share/kubectl/bin .local/share/kubectl/plugin-store/packages");
    let lines =
        [format!("'{plugctl}' --host kubectl add"), "krew install --no-update-index".into()]
            .map(|it| format!("{it} {}", names.join(" ")));
    report.add(
        "Installing 20 plugins",
        "krew",
        hyperfine(&sandbox, &format!("--runs=1 --prepare={}", reset.display()), lines),
        Some(0.25),
    );

    for name in ["bin/git-nothing", "kubectl-nothing"] {
        sandbox.copy("/bin/true", name);
    }
    sh(
        r#""$0" --host kubectl index publish shelf kubectl-nothing --package @1.0.0 --summary Nothing
          "$0" --host kubectl index add shelf shelf; "$0" --host kubectl add nothing; "$0" --host kubectl env"#,
    );
    let shim = sandbox.path(".local/share/kubectl/shims/kubectl-nothing").display().to_string();
    for (work, set_up) in [
        ("A command through `env`", ":"),
        (
            "A command through `env`, in a project",
            r#""$0" --host kubectl add --project nothing p1 p2 p3 p4"#,
        ),
    ] {
        sh(set_up);
        report.add(
            work,
            "git",
            hyperfine(&sandbox, "--runs=10", [shim.clone(), "git nothing".into()]),
            Some(1.5),
        );
    }
}
