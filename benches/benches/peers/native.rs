//! The fastest peers of a library, abi_stable and stabby: the program in `benches/native`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use criterion::Bencher;

use crate::build;
use crate::report::{Report, Target, Times, self_timed};

static FOLDER: LazyLock<PathBuf> =
    LazyLock::new(|| build("--manifest-path benches/native/Cargo.toml"));

pub fn peer(name: &'static str, work: &'static str) -> impl FnMut(&mut Bencher<'_>) {
    let library = FOLDER.join(libloading::library_filename("native_peers"));
    self_timed(move || {
        let mut peer = Command::new(FOLDER.join("native-host"));
        peer.arg(&library).args([name, work]);
        peer
    })
}

/// Adds a row for each. The target is against abi_stable.
pub fn add(
    report: &mut Report,
    work: &str,
    [ours, abi_stable, stabby]: [Times; 3],
    target: Target,
) {
    report.add(work, "abi_stable", [ours, abi_stable], target);
    report.add(work, "stabby", [ours, stabby], None);
}
