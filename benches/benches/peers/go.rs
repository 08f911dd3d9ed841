//! The peer of a process: the program in `benches/go-plugin`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use criterion::Bencher;
use e2e::{Run, root};

use crate::report::{Report, Times, folder, median, self_timed};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let (program, mut go) = (folder().join("go-plugin"), Command::new("go"));
    go.current_dir(root().join("benches/go-plugin")).args(["build", "-o"]).arg(&program).run().ok();
    program
});

pub fn peer(what: &'static str, transport: &'static str) -> impl FnMut(&mut Bencher<'_>) {
    let program = &*PROGRAM;
    self_timed(move || {
        let mut peer = Command::new(program);
        peer.args([what, transport]);
        peer
    })
}

/// Adds a row for each transport. The target is against the faster one.
pub fn add(report: &mut Report, work: &str, [ours, rpc, grpc]: [Times; 3], target: f64) {
    let is_rpc_faster = median(rpc) <= median(grpc);
    report.add(work, "go-plugin, net/rpc", [ours, rpc], is_rpc_faster.then_some(target));
    report.add(work, "go-plugin, gRPC", [ours, grpc], (!is_rpc_faster).then_some(target));
}
