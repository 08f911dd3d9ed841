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

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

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

/// A program of the workspace, or one of this package's examples, in a release build.
fn built(name: &str) -> PathBuf {
    static BUILT: OnceLock<()> = OnceLock::new();
    BUILT.get_or_init(|| {
        let line = "build --locked --release --bins --examples -p benches -p lintr -p lintr-todo -p myapp -p plugctl";
        cargo().args(line.split(' ')).run().ok();
    });
    target().join("release").join(name)
}

fn library(name: &str) -> PathBuf {
    built("examples").join(libloading::library_filename(name))
}
