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

/// Cargo, building a release for `wasm32-wasip1` into `target/wasi`. The toolchain in `WASI_RUST` has no standard
/// library for that target, and builds one from source.
pub fn cargo_for_wasi() -> Command {
    let mut cargo = cargo();
    if let Some(bin) = std::env::var_os("WASI_RUST").map(PathBuf::from) {
        cargo.env("RUSTC", bin.join("rustc")).env("RUSTC_BOOTSTRAP", "1");
        cargo.env(
            "CARGO_TARGET_WASM32_WASIP1_RUSTFLAGS",
            "-Clink-self-contained=no -L/usr/lib/wasm32-wasi",
        );
        // Otherwise that compiler would load the libraries of the one that runs the tests.
        cargo.env_remove("LD_LIBRARY_PATH").arg("-Zbuild-std=std,panic_abort");
    }
    cargo.env("CARGO_TARGET_DIR", target().join("wasi"));
    cargo.args("build --locked --release --target wasm32-wasip1".split(' '));
    cargo
}

/// The same crate as [`library`] gives, built as a WebAssembly module.
pub fn module(name: &str) -> PathBuf {
    static BUILT: OnceLock<()> = OnceLock::new();
    BUILT.get_or_init(|| {
        let examples = ["edition", "explorer", "probe", "relay"]
            .map(|name| format!("--example={name}_library"));
        cargo_for_wasi()
            .args("-p fixtures -p memory-library -p lintr-todo --lib".split(' '))
            .args(examples)
            .run()
            .ok();
    });
    let folder = if ["memory", "todo"].contains(&name) { "" } else { "examples" };
    target().join("wasi/wasm32-wasip1/release").join(folder).join(format!("{name}_library.wasm"))
}

/// Builds the library `probe` at `file`, with `panic = "abort"`. Cargo would build its dependencies again.
pub fn build_aborting_library(file: &Path) {
    let line = "--edition 2024 --crate-type cdylib -C panic=abort -L deps \
                --extern fixtures=libfixtures.rlib --extern plugin_core=libplugin_core.rlib";
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.current_dir(built()).args(line.split_whitespace()).arg("-o").arg(file);
    rustc.arg(root().join("tests/fixtures/examples/probe_library.rs")).run().ok();
}
