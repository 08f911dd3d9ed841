//! A user's own project, with the features that the workspace leaves off.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};

use e2e::{Run, Sandbox, cargo, root, target};

#[test]
#[ignore = "builds a project of its own, which takes a minute"]
fn async_calls_tokio_and_tracing_in_every_delivery_and_under_every_executor() {
    let (sandbox, built) = (Sandbox::new(), target().join("outside"));
    let manifest = format!(
        r#"package = {{ name = "outside", edition = "2024" }}
        example = [{{ name = "library", crate-type = ["cdylib"] }}]
        [dependencies]
        plugin-core = {{ path = {:?}, features = ["tokio", "tracing"] }}
        plugin-registry = {{ path = {:?} }}
        tokio = {{ version = "1", features = ["rt-multi-thread", "time"] }}
        tracing = {{ version = "0.1", default-features = false, features = ["std"] }}
        tracing-subscriber = {{ version = "0.3", default-features = false, features = ["fmt"] }}"#,
        root().join("plugin-core"),
        root().join("plugin-registry"),
    );
    sandbox.write("Cargo.toml", manifest);
    sandbox.copy(root().join("Cargo.lock"), "Cargo.lock");
    for file in ["main.rs", "rule.rs"] {
        sandbox.copy(
            root().join("tests/fixtures/examples/outside").join(file),
            &format!("src/{file}"),
        );
    }
    for name in ["library", "executable"] {
        let line = format!("plugin_core::export_{name}!(rule::Todo as rule::Rule);");
        sandbox.write(
            format!("examples/{name}.rs"),
            format!("#[path = \"../src/rule.rs\"] mod rule; {line}"),
        );
    }
    let build = ["build", "--offline", "--bins", "--examples", "--target-dir"];
    cargo().current_dir(sandbox.path("")).args(build).arg(&built).run().ok();

    sandbox.write("a.rs", "// TODO one\nfn main() {}\n");
    let files = [format!("{DLL_PREFIX}library{DLL_SUFFIX}"), "executable".into()];
    let [library, executable] = files.map(|file| Some(built.join("debug/examples").join(file)));
    for file in [None, library, executable] {
        for executor in ["current-thread", "multi-thread", "block-on"] {
            let ran = sandbox.command(built.join("debug/outside")).arg(executor).args(&file).run();
            let host_has_tokio = executor != "block-on";
            let suffix = if host_has_tokio || file.is_some() { " (in tokio)" } else { "" };
            let expected = format!(
                "the callback has tokio: {host_has_tokio}\n WARN checking bytes=25 path=\"a.rs\"\n\
                 // TODO one{suffix}\n1 2\n"
            );
            assert_eq!(ran.ok().quiet().stdout, expected, "{executor}, {file:?}");
        }
    }
}
