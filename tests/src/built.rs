use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::Run;

/// The workspace's folder.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The target folder that the tests run from.
pub fn target() -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(3).unwrap().into()
}

/// `cargo test` builds neither another package's binaries nor any `cdylib`, so they are built here.
fn built() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        let cargo = |args: &str| {
            let mut cargo = Command::new(env!("CARGO"));
            cargo.current_dir(root()).env("CARGO_TARGET_DIR", target()).args(args.split_whitespace()).run().ok();
        };
        cargo("build --locked --lib --bins --examples -p fixtures -p plugctl -p myapp -p memory-library -p memory-executable");
        cargo("rustc --locked -p fixtures --example aborting_library -- -C panic=abort");
        target().join("debug")
    })
}

/// One of the workspace's programs.
pub fn binary(name: &str) -> PathBuf {
    built().join(name)
}

/// A program in `tests/fixtures/examples`.
pub fn example(name: &str) -> PathBuf {
    built().join("examples").join(name)
}

/// The library `NAME_library`, from `examples` or from `tests/fixtures/examples`.
pub fn library(name: &str) -> PathBuf {
    let file = format!("{DLL_PREFIX}{name}_library{DLL_SUFFIX}");
    if name == "memory" { binary(&file) } else { example(&file) }
}
