//! `doctor --load`.

use e2e::{Run, Sandbox, binary, example};

use crate::manifest;

fn rogue(sandbox: &Sandbox, file: &str, fault: &str) {
    // Each file needs a version of its own, or all but one would be duplicates.
    let version = format!("1.0.0-{file}");
    let sidecar =
        format!("name = 'rogue'\nkind = 'Probe'\ninterface = '1.0.0'\nversion = '{version}'");
    sandbox.write(
        format!("dir/{file}.plugin.toml"),
        format!("{sidecar}\ncommand = [{:?}, '{fault}']", example("rogue")),
    );
}

/// The files of the problems that are no warnings, each with its cause.
fn problems(sandbox: &Sandbox) -> Vec<String> {
    let line = format!(
        "ulimit -n 40; exec '{}' --dir dir doctor --load -o json",
        binary("plugctl").display()
    );
    let found = sandbox.command("sh").args(["-c", &line]).run().exits(1).json();
    let show = |it: &serde_json::Value| {
        format!("{}: {}", it["path"].as_str().unwrap().rsplit('/').next().unwrap(), it["cause"])
    };
    found.as_array().unwrap().iter().filter(|it| it["warning"] == false).map(show).collect()
}

#[test]
fn the_process_that_hangs_is_named_among_many() {
    let sandbox = Sandbox::new();
    (0..100).for_each(|number| rogue(&sandbox, &format!("sound{number}"), "none"));
    rogue(&sandbox, "a", "stuck");
    rogue(&sandbox, "b", "silent");
    let found = problems(&sandbox);
    let [stuck, silent] = &found[..] else { panic!("{found:#?}") };
    assert!(stuck.starts_with("a.plugin.toml") && stuck.contains("hangs"), "{stuck}");
    assert!(silent.starts_with("b.plugin.toml") && silent.contains("time-out of 10s"), "{silent}");
}

#[test]
fn a_library_that_hangs_or_crashes_hides_no_other() {
    let sandbox = Sandbox::new();
    for (name, flag) in [
        ("a", "-DON_OPEN=extern int pause(void); pause()"),
        ("b", "-DON_OPEN=__builtin_trap()"),
        ("c", r#"-DON_OPEN=printf("chatter"); fflush(stdout)"#),
        ("d", "-DNO_ENTRY"),
    ] {
        sandbox.c_library(&format!("dir/lib{name}.so"), Some(manifest(name)), &[flag]);
    }
    let found = problems(&sandbox);
    let [hangs, crashes, lacks] = &found[..] else { panic!("{found:#?}") };
    assert!(hangs.contains("`a` hangs"), "{hangs}");
    assert!(crashes.contains("loading `b` ends the host (signal"), "{crashes}");
    assert!(lacks.starts_with("libd.so") && lacks.contains("plugin_entry"), "{lacks}");
}
