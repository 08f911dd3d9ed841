//! Plugins from another compiler, and the C boundary under valgrind.

use std::path::PathBuf;
use std::process::Command;

use e2e::{Run, cargo, example, library, target};

#[test]
#[ignore = "needs the bin folder of Rust 1.85 in OLD_RUST"]
fn plugins_from_rust_1_85_with_fat_lto_and_strip() {
    let bin = PathBuf::from(std::env::var_os("OLD_RUST").expect("OLD_RUST is set"));
    Command::new(bin.join("rustc")).arg("--version").run().ok().prints("rustc 1.85");
    let built = target().join("old-rust");
    cargo()
        .env("RUSTC", bin.join("rustc"))
        .envs([("CARGO_PROFILE_RELEASE_LTO", "fat"), ("CARGO_PROFILE_RELEASE_STRIP", "true")])
        .args([
            "build",
            "--locked",
            "--release",
            "-p",
            "memory-library",
            "-p",
            "memory-executable",
            "--target-dir",
        ])
        .arg(&built)
        .run()
        .ok();
    for file in ["libmemory_library.so", "myapp-memory"] {
        Command::new(example("driver"))
            .arg("store")
            .arg(built.join("release").join(file))
            .arg("1000")
            .run()
            .ok()
            .prints("done");
    }
}

#[test]
#[ignore = "needs valgrind"]
fn valgrind_finds_no_error_and_no_leak_that_grows() {
    let in_use_after = |job: &str, plugin: &str, calls: &str| {
        let mut valgrind = Command::new("valgrind");
        valgrind.args([
            "--error-exitcode=9",
            "--leak-check=full",
            "--errors-for-leak-kinds=definite,indirect",
        ]);
        let ran = valgrind
            .arg(example("driver"))
            .arg(job)
            .arg(library(plugin))
            .arg(calls)
            .run()
            .ok()
            .says("0 errors");
        ran.stderr
            .lines()
            .find_map(|line| Some(line.split_once("in use at exit:")?.1.to_owned()))
            .unwrap()
    };
    for (job, plugin) in [("store", "memory"), ("relay", "relay")] {
        let [few, many] = ["200", "10000"].map(|calls| in_use_after(job, plugin, calls));
        println!("{job}: in use at exit: {few} after 200 calls, and {many} after 10,000");
        assert_eq!(few, many);
    }
}
