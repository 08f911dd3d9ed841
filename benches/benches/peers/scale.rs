//! How whole commands grow with the number of plugins: 10,000 beside 1,000.

use std::fs;

use e2e::Sandbox;

use crate::commands::hyperfine;
use crate::program;
use crate::report::Report;

/// A folder of this many plugins. Half are scripts with sidecars, and half are commands. A tenth of the scripts are
/// broken, and a tenth shadowed.
fn folder(sandbox: &Sandbox, count: usize) -> String {
    let nothing = sandbox.copy("/bin/true", &format!("true{count}"));
    for at in 0..count / 2 {
        let (name, interface) =
            (at - usize::from(at % 10 == 1), if at % 10 == 5 { "one" } else { "1.0.0" });
        let sidecar = format!(
            "name = 's{name}'\nkind = 'Rule'\ninterface = '{interface}'\nversion = '1.0.{at}'"
        );
        sandbox.write(format!("{count}/s{at}.plugin.toml"), sidecar);
        for file in [format!("s{at}.sh"), format!("myapp-c{at}")] {
            fs::hard_link(&nothing, sandbox.path(format!("{count}/{file}"))).unwrap();
        }
    }
    format!("'{}' plugin --dir {count}", program("myapp").display())
}

pub fn run(report: &mut Report) {
    let sandbox = Sandbox::new();
    let hosts = [10_000, 1_000].map(|count| folder(&sandbox, count));
    for command in ["get", "doctor", "completions bash", "completions zsh", "completions fish"] {
        let times = hyperfine(
            &sandbox,
            "--runs=1 --ignore-failure",
            hosts.each_ref().map(|host| format!("{host} {command}")),
        );
        report.add(format!("`{command}` among 10,000"), "among 1,000", times, Some(12.0));
    }
}
