//! The peer of a process: the program in `benches/go-plugin`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use criterion::Bencher;
use e2e::{Run, root};

use crate::report::{Report, Times, folder, median};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let (program, mut go) = (folder().join("go-plugin"), Command::new("go"));
    go.current_dir(root().join("benches/go-plugin")).args(["build", "-o"]).arg(&program).run().ok();
    program
});

/// The program times itself, so that its start is left out.
pub fn peer(what: &'static str, transport: &'static str) -> impl FnMut(&mut Bencher<'_>) {
    let program = &*PROGRAM;
    move |bencher| {
        bencher.iter_custom(|count| {
            let ran = Command::new(program).args([what, transport, &count.to_string()]).run().ok();
            Duration::from_nanos(ran.stdout.trim().parse().unwrap())
        });
    }
}

/// Adds a row for each transport. The target is against the faster one.
pub fn add(report: &mut Report, work: &str, [ours, rpc, grpc]: [Times; 3], target: f64) {
    let is_rpc_faster = median(rpc) <= median(grpc);
    report.add(work, "go-plugin, net/rpc", [ours, rpc], is_rpc_faster.then_some(target));
    report.add(work, "go-plugin, gRPC", [ours, grpc], (!is_rpc_faster).then_some(target));
}
