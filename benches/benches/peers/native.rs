//! The fastest peers of a library, abi_stable and stabby: the program in `benches/native`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use criterion::Bencher;
use e2e::{Run, cargo, target};

use crate::report::{Report, Target, Times};

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let line = "build --locked --release --manifest-path benches/native/Cargo.toml --target-dir";
    cargo().args(line.split(' ')).arg(target()).run().ok();
    target().join("release")
});

/// The program times itself, so that its start is left out.
pub fn peer(name: &'static str, work: &'static str) -> impl FnMut(&mut Bencher<'_>) {
    let library = FOLDER.join(libloading::library_filename("native_peers"));
    move |bencher| {
        bencher.iter_custom(|count| {
            let mut host = Command::new(FOLDER.join("native-host"));
            let ran = host.arg(&library).args([name, work, &count.to_string()]).run().ok();
            Duration::from_nanos(ran.stdout.trim().parse().unwrap())
        });
    }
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
