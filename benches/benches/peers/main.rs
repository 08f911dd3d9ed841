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
mod report;
mod resolving;
mod sandbox;
mod scale;
mod staying_up;
mod two_way;
mod weight;

use std::path::PathBuf;
use std::sync::OnceLock;

use e2e::{Run, cargo, target};

use crate::report::Report;

type Section = fn(&mut Report);

const SECTIONS: [(&str, Section); 15] = [
    ("lookup", lookup::by_name),
    ("builtins", lookup::first_of_builtins),
    ("listing", listing::libraries),
    ("calls", calls::in_process),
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

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names = SECTIONS.map(|(name, _)| name);
    assert!(wanted.iter().all(|word| names.contains(&&**word)), "the sections are {names:?}");
    let mut report = Report::new();
    for (name, section) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            section(&mut report);
        }
    }
    report.finish();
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
