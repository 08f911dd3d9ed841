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

/// Cargo, in the workspace's folder. It lacks what cargo tells a test of its package: ring's build script
/// watches those variables, so all that needs ring would be built again, here and on the next run.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    let is_inherited = |name: &str| {
        ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"].iter().any(|start| name.starts_with(start))
    };
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited))
    {
        cargo.env_remove(name);
    }
    cargo.current_dir(root());
    cargo
}

/// `cargo test` builds neither another package's binaries nor any `cdylib`, so they are built here.
fn built() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        // These are the features and profiles that the tests were built with, so little is left to do.
        let line =
            "build --locked --lib --bins --examples --workspace --exclude plugin-core-macros";
        cargo().env("CARGO_TARGET_DIR", target()).args(line.split(' ')).run().ok();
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
    if ["memory", "todo"].contains(&name) { binary(&file) } else { example(&file) }
}

/// Builds the library `probe` at `file`, with `panic = "abort"`. Cargo would build its dependencies again.
pub fn build_aborting_library(file: &Path) {
    let line = "--edition 2024 --crate-type cdylib -C panic=abort -L deps \
                --extern fixtures=libfixtures.rlib --extern plugin_core=libplugin_core.rlib";
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.current_dir(built()).args(line.split_whitespace()).arg("-o").arg(file);
    rustc.arg(root().join("tests/fixtures/examples/probe_library.rs")).run().ok();
}
