//! The `kubectl` Host, against the real kubectl.

use std::collections::BTreeSet;
use std::path::Path;

use e2e::{Ran, Run, Sandbox, binary};

const FILES: &str = "a/foo a/foo-bar a/foo_bar a/foo-bar-baz a/foo_bar-baz a/x_y_z a/UPPER a/dot.sh a/é a/123 a/who-am-i \
                     a/trailing_ a/version a/config-mine a/cluster_info a/alpha-x a/help a/create a/create-widget \
                     a/create-cm a/create-deployment a/create-my_thing a/both b/both b/foo-long b/inert b/only_b";

/// None of these reaches for a cluster when kubectl takes it for its own.
const TYPED: &str = "foo; foo bar; foo-bar; foo_bar; foo bar baz qux; foo-bar baz; foo --flag bar; foo bar --x=y baz; \
                     foo long; foo other; x-y-z; x_y-z; UPPER; upper; dot.sh; dot; é; 123; who am i; who am; who-am-i; \
                     trailing-; both; inert; never; folder; only-b; cluster_info; absent; version --client; config mine; \
                     cluster-info --help; alpha x; create --help; create widget a; create cm --help; \
                     create deployment --help; create my-thing";

#[test]
#[ignore = "needs kubectl"]
fn it_lists_and_runs_what_kubectl_does() {
    let sandbox = Sandbox::new();
    for (dir, name) in FILES.split_whitespace().filter_map(|file| file.split_once('/')) {
        sandbox.script(format!("{dir}/kubectl-{name}"), r#"echo ran "$0" "$@""#);
    }
    sandbox.write("a/kubectl-inert", "");
    sandbox.write("a/kubectl-never", "");
    sandbox.write("a/kubectl-folder/file", "");
    let real = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .map(|dir| dir.join("kubectl"))
        .find(|file| file.is_file());
    let kubectl = sandbox.link(real.expect("kubectl is on PATH"), "bin/kubectl");
    let path = std::env::join_paths(["a", "b", "a", "bin"].map(|dir| sandbox.path(dir))).unwrap();
    let run = |program: &Path, line: &str| {
        sandbox.command(program).env("PATH", &path).args(line.split_whitespace()).run()
    };
    let plugctl = |line: &str| run(&binary("plugctl"), &format!("--host kubectl {line}"));

    let plugin_run = |ran: Ran| Some(ran.stdout).filter(|stdout| stdout.starts_with("ran "));
    for typed in TYPED.split(';') {
        assert_eq!(plugin_run(plugctl(typed)), plugin_run(run(&kubectl, typed)), "kubectl {typed}");
    }

    // Each file that kubectl lists is either a row that runs that very file, or has a warning.
    let listed = plugctl("get -o json").ok();
    let rows = listed.json();
    let (builtins, plugins): (Vec<_>, Vec<_>) =
        rows.as_array().unwrap().iter().partition(|row| row["builtIn"] == true);
    assert!(builtins.iter().any(|row| row["name"] == "apply") && plugins.len() >= 17);
    let mut files = BTreeSet::new();
    for row in plugins {
        let (name, file) = (row["name"].as_str().unwrap(), row["command"].as_str().unwrap());
        assert_eq!(run(&kubectl, name).stdout, format!("ran {file}\n"));
        files.insert(file);
    }
    files.extend(listed.stderr.lines().filter_map(|line| line.split(": ").nth(1)));
    let theirs = run(&kubectl, "plugin list");
    assert_eq!(files, theirs.lines().into_iter().filter(|line| line.starts_with('/')).collect());
}
