//! Reloading, and several processes for one plugin.

use std::fmt::Write;
use std::process::Command;
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};
use std::{fs, thread};

use benches::Echo;
use e2e::{Run, Sandbox};
use plugin_registry::Registry;

use crate::report::{Report, median};
use crate::{example, library};

const SLOW_PLUGIN: &str = r#"
import json, sys, time
for line in sys.stdin:
    request = json.loads(line)
    result = {"protocol": 1, "plugins": [{"name": "slow", "kind": "Echo", "interface": "1.0.0"}]}
    if request["method"] == "next":
        result = time.sleep(0.3) or 0
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"#;

pub fn run(report: &mut Report) {
    let (sandbox, mut rows) = (Sandbox::new(), String::new());
    for (what, build, name) in [
        ("library", library("echo_library"), "libecho.so"),
        ("process", example("echo_executable"), "echo"),
    ] {
        let file = sandbox.copy(&build, &format!("{what}/{name}"));
        let builder = Registry::builder("bench").without_builtins().dir(sandbox.path(what));
        let echo = builder.reloading::<dyn Echo>("mirror-0000").unwrap();
        if what == "library" {
            let by_hand = RwLock::new(Arc::new(0));
            let times = report.race(
                "current",
                [&mut |it| it.iter(|| echo.current()), &mut |it| {
                    it.iter(|| by_hand.read().unwrap().clone())
                }],
            );
            report.add("`Reloading::current`", "an `Arc` from an `RwLock`", times, None);
            let _ = writeln!(
                rows,
                "| `current()` with an unchanged file | {:.0} ns | 100 ns |",
                median(times[0]) * 1e9
            );
        }
        let times = std::array::from_fn(|_| {
            let reloads = echo.reloads();
            fs::copy(&build, &file).unwrap();
            let written = Instant::now();
            while echo.reloads() == reloads {
                thread::sleep(Duration::from_millis(1));
            }
            written.elapsed().as_secs_f64() * 1e3
        });
        let (usual, worst) = (median(times), times.into_iter().fold(0.0, f64::max));
        let _ = writeln!(
            rows,
            "| From a rewritten file to its code, {what}: median, worst | {usual:.0} ms, {worst:.0} ms | 1 s |"
        );
        drop(echo);
        rows += &Command::new(example("reloading_host")).arg(what).arg(file).run().ok().stdout;
    }

    sandbox.write("slow.py", SLOW_PLUGIN);
    let sidecar = "name = 'slow'\nkind = 'Echo'\ninterface = '1.0.0'\nstateless = true\nserial = true\ncommand = ['/usr/bin/python3', 'slow.py']";
    let builder = Registry::builder("bench").file(sandbox.write("slow.plugin.toml", sidecar));
    let [four, one] = [4, 1].map(|processes| {
        let echo = builder.clone().processes(processes).build().load::<dyn Echo>("slow").unwrap();
        let started = Instant::now();
        thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(|| echo.next(0).unwrap())));
        started.elapsed().as_secs_f64()
    });
    let _ = writeln!(
        rows,
        "| Eight 300 ms calls to Python: four processes, one process | {four:.2} s, {one:.2} s | about 0.6 s |"
    );
    report.notes += &format!("| work | measured | target |\n|---|---|---|\n{rows}\n");
}
