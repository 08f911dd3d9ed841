//! The example library, really linked for Windows and for macOS.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use plugin_core::Manifest;

use super::section;

/// There is no SDK here, so the system's libraries are empty and their symbols stay unresolved.
fn link(target: &str, linker: &str, flags: &[&str], file: &str) -> PathBuf {
    let bin = PathBuf::from(env::var_os("CROSS_RUST").expect("CROSS_RUST is set"));
    let built = env::current_exe().unwrap().ancestors().nth(3).unwrap().join("cross-rust");
    let stubs = built.join("stubs");
    fs::create_dir_all(&stubs).unwrap();
    let windows = [
        "kernel32",
        "ntdll",
        "userenv",
        "ws2_32",
        "dbghelp",
        "msvcrt",
        "advapi32",
        "legacy_stdio_definitions",
    ];
    let apple = ["System", "c", "m", "iconv"].map(|name| format!("lib{name}.a"));
    for name in windows.map(|name| format!("{name}.lib")).into_iter().chain(apple) {
        fs::write(stubs.join(name), "!<arch>\n").unwrap();
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.env("RUSTC", bin.join("rustc")).env("RUSTFLAGS", "-D warnings").env("SDKROOT", &stubs);
    cargo
        .args(["rustc", "--locked", "-p", "memory-library", "--target", target, "--target-dir"])
        .arg(&built);
    cargo
        .args([
            "--",
            "-Clinker=rust-lld",
            &format!("-Clinker-flavor={linker}"),
            "-Cstrip=none",
            "-L",
        ])
        .arg(&stubs);
    let output =
        cargo.args(flags.iter().map(|flag| format!("-Clink-arg={flag}"))).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    built.join(target).join("debug").join(file)
}

fn read(path: &Path) -> Option<section::Binary> {
    section::read(path, path.metadata().unwrap().len(), 1 << 20).ok().flatten()
}

#[test]
#[ignore = "needs the bin folder of a Rust with the Windows and macOS targets in CROSS_RUST"]
fn manifests_are_read_from_pe_and_mach_o_files() {
    // lld crashes unless the C runtime's two symbols for thread-locals are somewhere.
    let flags = [
        "/force:unresolved",
        "/noentry",
        "/debug:none",
        "/alternatename:_tls_used=plugin_entry",
        "/alternatename:_tls_index=plugin_entry",
    ];
    let pe = link("x86_64-pc-windows-msvc", "lld-link", &flags, "memory_library.dll");
    let mach_o = link(
        "aarch64-apple-darwin",
        "ld64.lld",
        &["-undefined", "dynamic_lookup"],
        "libmemory_library.dylib",
    );
    // A universal binary with that one slice: magic, count, then CPU, subtype, offset, size and alignment.
    let (slice, fat) = (fs::read(&mach_o).unwrap(), mach_o.with_extension("fat"));
    let header =
        [0xcafe_babe, 1, 0x0100_000c, 0, 1 << 14, slice.len() as u32, 14].map(u32::to_be_bytes);
    let mut bytes = header.concat();
    bytes.resize(1 << 14, 0);
    fs::write(&fat, [bytes, slice].concat()).unwrap();

    for (path, format) in [(pe, "PE"), (mach_o, "Mach-O"), (fat, "Mach-O")] {
        let binary = read(&path).unwrap();
        let manifest = Manifest::parse(binary.manifest.as_ref().unwrap()).unwrap();
        assert_eq!(manifest.plugins()[0].name().as_str(), "example.io/memory");
        assert!(binary.check_system().unwrap_err().cause().contains(format));

        let (whole, cut) = (fs::read(&path).unwrap(), path.with_extension("cut"));
        fs::write(&cut, &whole[..whole.len() / 4]).unwrap();
        assert!(read(&cut).is_none(), "{format}");
    }
}
