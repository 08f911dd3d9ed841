//! Each piece of work beside its peer, in one run. Arguments pick sections: `-- lookup calls`.
//!
//! `docs/performance.md` says what it needs, and has the last results.

mod abi;
mod calls;
mod commands;
mod go;
mod installing;
mod listing;
mod lookup;
mod native;
mod report;
mod resolving;
mod sandbox;
mod scale;
mod staying_up;
mod two_way;
mod weight;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use e2e::{Run, cargo, target};

use crate::report::Report;

type Section = fn(&mut Report);

const SECTIONS: [(&str, Section); 17] = [
    ("lookup", lookup::by_name),
    ("builtins", lookup::first_of_builtins),
    ("listing", listing::libraries),
    ("calls", calls::in_process),
    ("bytes", calls::large_bytes_to_a_library),
    ("pipes", calls::large_bytes_to_a_process),
    ("process", calls::across_processes),
    ("two-way", two_way::with_a_process),
    ("staying-up", staying_up::run),
    ("sandbox", sandbox::run),
    ("commands", commands::run),
    ("scale", scale::run),
    ("growth", installing::growth),
    ("installing", installing::beside_peers),
    ("search", commands::search),
    ("resolving", resolving::scale),
    ("weight", weight::minimal),
];

/// Names the one section that a child process runs.
const SECTION: &str = "BENCH_SECTION";

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names = SECTIONS.map(|(name, _)| name);
    assert!(wanted.iter().all(|word| names.contains(&&**word)), "the sections are {names:?}");
    let (mut report, part) = (Report::new(), report::folder().join("section.json"));
    if let Ok(name) = std::env::var(SECTION) {
        SECTIONS
            .iter()
            .filter(|(own, _)| *own == name)
            .for_each(|(_, section)| section(&mut report));
        return report.save(&part);
    }
    // What one section has allocated changes how the allocator treats the next, so each has a fresh process.
    let mut failed = Vec::new();
    for name in
        names.into_iter().filter(|name| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        let mut section = Command::new(std::env::current_exe().unwrap());
        match section.env(SECTION, name).status().unwrap().success() {
            true => report.append(&part),
            false => failed.push(name),
        }
    }
    report.finish();
    assert!(failed.is_empty(), "these sections failed: {failed:?}");
}

/// Builds in release mode, with the rest of `line` as cargo's arguments, and gives the folder that the result is in.
fn build(line: &str) -> PathBuf {
    cargo()
        .args(["build", "--locked", "--release", "--target-dir"])
        .arg(target())
        .args(line.split(' '))
        .run()
        .ok();
    target().join("release")
}

/// `myapp` or `plugctl`.
fn program(name: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| build("-p myapp -p plugctl"));
    FOLDER.join(name)
}

/// One of this package's examples. Built on their own, they share every dependency's build with the benchmark.
fn example(name: impl AsRef<Path>) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| build("-p benches --examples"));
    FOLDER.join("examples").join(name)
}

fn library(name: &str) -> PathBuf {
    example(libloading::library_filename(name))
}
