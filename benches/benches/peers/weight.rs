//! What a minimal plugin and a minimal host cost, built from nothing outside the workspace.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::time::Instant;

use e2e::{Run, Sandbox, root};

use crate::report::Report;

const INTERFACE: &str = r#"
#[plugin_core::interface(kind = "Greeter", version = "1.0.0")]
trait Greeter { fn greet(&self) -> plugin_core::Result<String>; }
"#;

const PLUGIN: &str = r#"
#[derive(Default, plugin_core::Plugin)]
#[plugin(name = "english")]
struct English;
impl Greeter for English { fn greet(&self) -> plugin_core::Result<String> { Ok("hello".into()) } }
plugin_core::export_executable!(English as Greeter);
"#;

const HOST: &str = r#"
fn main() -> plugin_core::Result<()> {
    let registry = plugin_registry::Registry::builder("myapp").standard_dirs().build();
    Ok(println!("{}", registry.load::<dyn Greeter>("english")?.greet()?))
}
"#;

pub fn minimal(report: &mut Report) {
    report.notes += "| program | third-party crates | cold release build | stripped size |\n|---|---|---|---|\n";
    for (what, crates, code) in [
        ("an empty `main`", &[][..], "fn main() {}".into()),
        ("a minimal plugin", &["plugin-core"], format!("{INTERFACE}{PLUGIN}")),
        ("a minimal host", &["plugin-core", "plugin-registry"], format!("{INTERFACE}{HOST}")),
    ] {
        let sandbox = Sandbox::new();
        let paths = crates.iter().map(|name| format!("{name}.path = {:?}\n", root().join(name)));
        let head = "package = { name = 'it', edition = '2024' }\nprofile.release.strip = true\n[dependencies]";
        sandbox.write("Cargo.toml", format!("{head}\n{}", paths.collect::<String>()));
        sandbox.write("src/main.rs", code);
        sandbox.copy(root().join("Cargo.lock"), "Cargo.lock");
        let cargo = |line: &str| {
            e2e::cargo()
                .current_dir(sandbox.path(""))
                .env_remove("CARGO_TARGET_DIR")
                .args(line.split(' '))
                .run()
                .ok()
        };
        let tree = cargo("tree --offline -e normal,build --prefix none");
        let others = tree.lines().into_iter().filter(|line| !line.contains("(/"));
        let others: BTreeSet<_> = others.map(|line| line.trim_end_matches(" (*)")).collect();
        let started = Instant::now();
        cargo("build --offline --release");
        let (time, size) =
            (started.elapsed(), sandbox.path("target/release/it").metadata().unwrap().len());
        let _ = writeln!(
            report.notes,
            "| {what} | {} | {:.1} s | {} KiB |",
            others.len(),
            time.as_secs_f64(),
            size >> 10
        );
    }
}
