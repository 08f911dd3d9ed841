//! The README's example, built as a user would: in a folder of its own, outside the workspace.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};

use e2e::{Run, Sandbox, cargo, root, target};

#[test]
fn the_example_works_as_written_in_each_delivery_and_warns_of_nothing() {
    let readme = std::fs::read_to_string(root().join("README.md")).unwrap();
    let example = readme.split("```rust\n").nth(1).unwrap().split("```").next().unwrap();
    let (shared, rest) = example.split_once("// Its delivery").unwrap();
    let (deliveries, host) = rest.split_once("// The host.").unwrap();
    let deliveries: Vec<_> = deliveries.lines().filter(|line| line.contains('!')).collect();
    let [builtin, library, executable] = deliveries[..] else { panic!("{deliveries:?}") };

    let sandbox = Sandbox::new();
    let dependency = |name: &str| format!("{name}.path = {:?}\n", root().join(name));
    let package = "[package]\nname = 'readme'\nversion = '1.2.3'\nedition = '2021'\n";
    let example = "[[example]]\nname = 'library'\ncrate-type = ['cdylib']\n";
    let dependencies = dependency("plugin-core") + &dependency("plugin-registry");
    // The workspace's profile and lock let the build reuse what is already compiled.
    let workspace = std::fs::read_to_string(root().join("Cargo.toml")).unwrap();
    let profiles = &workspace[workspace.find("[profile.dev]").unwrap()..];
    sandbox
        .write("Cargo.toml", format!("{package}{example}[dependencies]\n{dependencies}{profiles}"));
    sandbox.copy(root().join("Cargo.lock"), "Cargo.lock");
    let strict = "#![forbid(unsafe_code)]\n#![deny(warnings, unused_qualifications)]\n";
    let main = format!(
        "fn main() -> plugin_core::Result<()> {{ {host} println!(\"{{:?}}\", store.list(\"\")?); Ok(()) }}"
    );
    sandbox.write("src/lib.rs", format!("{strict}{shared}"));
    for (file, code) in [
        ("readme_builtin", format!("use readme::*;\n{builtin}\n{main}")),
        ("readme_host", format!("use readme::*;\n{main}")),
        ("library", format!("use readme::*;\n{library}")),
        ("executable", format!("use readme::*;\n{executable}")),
    ] {
        sandbox.write(format!("examples/{file}.rs"), format!("{strict}{code}"));
    }
    cargo()
        .current_dir(sandbox.path(""))
        .args(["build", "--examples", "--offline", "--target-dir"])
        .arg(target())
        .run()
        .ok();

    let built = |name: &str| target().join("debug/examples").join(name);
    sandbox.command(built("readme_builtin")).run().ok().prints(r#"["a"]"#);
    sandbox.command(built("readme_host")).run().exits(1).says("no plugin fits `memory`");
    for name in [&format!("{DLL_PREFIX}library{DLL_SUFFIX}"), "executable"] {
        let plugin = sandbox.link(built(name), &format!("plugins/{name}"));
        sandbox.command(built("readme_host")).run().ok().prints(r#"["a"]"#);
        sandbox.plugctl("--dir plugins get memory").ok().prints("1.2.3");
        std::fs::remove_file(plugin).unwrap();
    }
}
