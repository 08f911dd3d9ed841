//! Scripts, and the files that describe them.

use e2e::{Sandbox, example};
use fixtures::greeter::v1_1::Greeter;
use plugin_core::{Metadata, code};

use crate::{assert_fails, external};

const SIDECAR: &str =
    "name = \"old\"\nkind = \"Greeter\"\ninterface = \"1.0.0\"\ndescription = \"café\"\n";

fn script(sandbox: &Sandbox, name: &str) {
    sandbox.script(name, &format!("exec '{}'", example("greeter_executable").display()));
}

#[track_caller]
fn assert_works(sandbox: &Sandbox, script: &str) {
    let registry = external().dir(sandbox.path("dir")).build();
    assert_eq!(registry.problems(), []);
    let [entry] = registry.entries() else { panic!("{registry:?}") };
    assert_eq!(
        (entry.command(), entry.spec().description()),
        (sandbox.path(script).to_str(), "café")
    );
    // With no list of methods, the host asks before it runs the default body.
    assert_eq!(
        entry.load::<dyn Greeter>().unwrap().wave("Ada".into(), 1).unwrap(),
        "by default, old Ada"
    );
}

#[test]
fn a_sidecar_as_people_save_it() {
    let wide = |text: &str| {
        [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
    };
    let crlf = format!("\u{feff}# A comment\n\n\t{SIDECAR}").replace('\n', "\r\n");
    for bytes in [
        SIDECAR.into(),
        crlf.into_bytes(),
        wide(SIDECAR),
        SIDECAR.replace("1.0.0", "v1.0").into_bytes(),
    ] {
        let sandbox = Sandbox::new();
        script(&sandbox, "dir/myapp-old.sh");
        sandbox.write("dir/myapp-old.md", "notes");
        sandbox.write("dir/myapp-old.plugin.toml", bytes);
        assert_works(&sandbox, "dir/myapp-old.sh");
    }
}

#[test]
fn a_command_finds_files_beside_its_sidecar() {
    for command in [r#"["sh", "main script.sh"]"#, r#"["./main script.sh"]"#] {
        let sandbox = Sandbox::new();
        script(&sandbox, "dir/main script.sh");
        sandbox.write("dir/old.plugin.toml", format!("{SIDECAR}command = {command}"));
        assert_works(&sandbox, "dir/main script.sh");
    }
}

#[test]
fn a_linked_sidecar_finds_the_script_beside_its_target() {
    let sandbox = Sandbox::new();
    script(&sandbox, "store/old");
    sandbox.link(sandbox.write("store/old.plugin.toml", SIDECAR), "dir/linked.plugin.toml");
    assert_works(&sandbox, "store/old");
}

#[test]
fn bad_sidecars_name_the_cause() {
    for (bytes, cause) in [
        (b"name = \"a\"\nkind = Greeter".to_vec(), "line 2"),
        (b"name = \"a\"\nkind = \"K\"".to_vec(), "missing field `interface`"),
        (b"name = \"a\"\n# caf\xe9".to_vec(), "line 2 is not UTF-8"),
        (format!("{SIDECAR}command = 3").into(), "`command` is not a list"),
        (format!("{SIDECAR}manifest = 2").into(), "format version 2"),
        (format!("{SIDECAR}statless = true").into(), "did you mean `stateless`"),
        (format!("{SIDECAR}deprecated = true").into(), "`deprecated`: invalid type: boolean"),
        (format!("{SIDECAR}needs = ['a', 2]").into(), "`needs[1]`: invalid type"),
        (format!("{SIDECAR}methods = [{{name = 'a', arg = []}}]").into(), "did you mean `args`"),
        (format!("{SIDECAR}serial = 'yes'").into(), "`serial` is not true or false"),
        (format!("[[plugins]]\n{SIDECAR}statless = true").into(), "did you mean `stateless`"),
        (format!("[[plugins]]\n{SIDECAR}command = 'sh'").into(), "above the first `[[plugins]]`"),
        (format!("stateless = true\n[[plugins]]\n{SIDECAR}").into(), "under `[[plugins]]`"),
        (format!("{SIDECAR}#{}", "x".repeat(1 << 20)).into(), "limit of 1 MiB"),
        (format!("{SIDECAR}a = {}", "[".repeat(100_000)).into(), "line 5"),
    ] {
        let sandbox = Sandbox::new();
        script(&sandbox, "old.sh");
        sandbox.write("old.plugin.toml", bytes);
        sandbox.plugctl("--dir . get").ok().says("old.plugin.toml").says(cause);
    }
}

#[test]
fn bad_scripts_name_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("old.plugin.toml", SIDECAR);
    sandbox.plugctl("--dir . get").ok().says("no script");
    sandbox.write("old.sh", "#!/bin/sh\r\n");
    sandbox.plugctl("--dir . get").ok().says("old.sh is not executable");
    let registry = external().file(sandbox.chmod("old.sh", 0o755)).build();
    assert_fails(registry.load::<dyn Greeter>("old"), code::LOAD, &["old.sh", "CRLF"]);
}

#[test]
fn removing_a_script_takes_its_sidecar() {
    let sandbox = Sandbox::new();
    script(&sandbox, "dir/old.sh");
    sandbox.write("dir/old.plugin.toml", SIDECAR);
    sandbox.plugctl("--dir dir remove old").ok();
    assert_eq!(std::fs::read_dir(sandbox.path("dir")).unwrap().count(), 0);
}

#[test]
fn a_script_that_two_sidecars_run_outlives_either() {
    let sandbox = Sandbox::new();
    script(&sandbox, "dir/old.sh");
    sandbox.write("dir/old.plugin.toml", SIDECAR);
    sandbox.write(
        "dir/new.plugin.toml",
        "name = 'new'\nkind = 'Greeter'\ninterface = '1.1.0'\ncommand = './old.sh'",
    );
    sandbox.plugctl("--dir dir remove old").ok().quiet();
    sandbox.plugctl(r#"--dir dir call new wave {"name":"Ada","times":2}"#).ok().prints("2 waves");
}
