//! A bad library is a problem or an error, and the good one beside it still works.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::sync::{Arc, Mutex};

use e2e::{Run, Sandbox, binary, library};
use fixtures::probe::Probe;
use plugin_core::{Metadata, code};
use plugin_registry::{Limits, Registry};
use serde_json::{Value, json};

use crate::{assert_fails, external, manifest};

/// The registry of the sandbox, after checking that a good library in it works.
fn beside_a_good_one(sandbox: &Sandbox) -> Registry {
    sandbox.c_library("libzgood.so", Some(manifest("good")), &[]);
    let registry = external().dir(sandbox.path("")).build();
    assert_eq!(registry.load::<dyn Probe>("good").unwrap().count().unwrap(), 1);
    registry
}

#[track_caller]
fn assert_problem(sandbox: &Sandbox, file: &str, cause: &str) -> Registry {
    let registry = beside_a_good_one(sandbox);
    let [problem] = registry.problems() else { panic!("{:#?}", registry.problems()) };
    assert_eq!(problem.path(), Some(&*sandbox.path(file)));
    assert!(problem.cause().contains(cause) && !problem.remedy().is_empty(), "{problem:#}");
    registry
}

fn edited(pointer: &str, key: &str, value: Value) -> Option<Value> {
    let mut manifest = manifest("bad");
    manifest.pointer_mut(pointer).unwrap()[key] = value;
    Some(manifest)
}

#[test]
fn empty_or_no_library_at_all() {
    for contents in ["", "<html>404 Not Found</html>"] {
        let sandbox = Sandbox::new();
        sandbox.write("libbad.so", contents);
        assert_problem(&sandbox, "libbad.so", "not a shared library");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn truncated_anywhere() {
    let sandbox = Sandbox::new();
    let whole = fs::read(sandbox.c_library("whole/libbad.so", Some(manifest("bad")), &[])).unwrap();
    for cut in 1..100 {
        sandbox.write(format!("lib{cut}.so"), &whole[..whole.len() * cut / 100]);
    }
    let registry = beside_a_good_one(&sandbox);
    assert_eq!((registry.entries().len(), registry.problems().len()), (1, 99));
    assert!(registry.problems().iter().all(|problem| problem.cause().contains("truncated")));
}

#[test]
#[cfg(target_os = "linux")]
fn another_architecture() {
    let sandbox = Sandbox::new();
    let mut bytes = fs::read(sandbox.c_library("libbad.so", Some(manifest("bad")), &[])).unwrap();
    // `e_machine` becomes `EM_S390`.
    bytes[18..20].copy_from_slice(&22_u16.to_ne_bytes());
    sandbox.write("libbad.so", bytes);
    assert_problem(&sandbox, "libbad.so", "architecture is s390x");
}

#[test]
fn unusable_manifests() {
    let deep = (0..70).fold(json!(1), |inner, _| json!([inner]));
    for (manifest, cause) in [
        (None, "no plugin manifest"),
        (edited("", "abi", json!(2)), "ABI version 2"),
        (edited("", "manifest", json!(9)), "format version 9"),
        (edited("", "requires", json!(["async"])), "requires \"async\""),
        (edited("", "plugins", json!([])), "lists no plugin"),
        (edited("", "extra", deep), "limit of 64"),
        (edited("/plugins/0", "name", json!("../../etc")), "a plugin's name is"),
        (edited("/plugins/0", "name", json!("a\u{1b}[2J")), "control character"),
        (edited("/plugins/0", "version", json!("latest")), "not a version"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.c_library("libbad.so", manifest, &[]);
        let registry = assert_problem(&sandbox, "libbad.so", cause);
        assert_fails(registry.load::<dyn Probe>("bad"), code::NOT_FOUND, &["libbad.so", cause]);
    }
}

#[test]
fn a_manifest_past_the_limit() {
    let registry = external()
        .file(library("probe"))
        .limits(Limits::default().with_manifest_bytes(100))
        .build();
    assert!(registry.problems()[0].cause().contains("limit of 100 bytes"), "{registry:?}");

    let (sandbox, mut deep) = (Sandbox::new(), manifest("deep"));
    deep["extra"] = (0..100).fold(json!(0), |inner, _| json!([inner]));
    let file = external().file(sandbox.c_library("libdeep.so", Some(deep), &[]));
    assert_eq!(file.build().entries().len(), 0);
    assert_eq!(file.limits(Limits::default().with_nesting(101)).build().entries().len(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn faults_that_show_at_load() {
    let other = format!("-DTABLE_MANIFEST={}", Value::from(manifest("other").to_string()));
    for (flag, code, cause) in [
        ("-DCALLS_HELPER", code::LOAD, "absent_helper"),
        ("-DNO_ENTRY", code::PROTOCOL, "plugin_entry"),
        ("-DTABLE_ABI=2", code::INCOMPATIBLE, "ABI version 2"),
        (&other, code::CHANGED, "another manifest"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.c_library("libbad.so", Some(manifest("bad")), &[flag]);
        let registry = beside_a_good_one(&sandbox);
        assert_fails(registry.load::<dyn Probe>("bad"), code, &["libbad.so", cause]);
        let all = registry.load_all::<dyn Probe>();
        assert_eq!((all.instances().len(), all.failed()[0].0.name()), (1, "bad"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_missing_dependency() {
    let sandbox = Sandbox::new();
    let helper = sandbox.c_library("deps/libhelper.so", None, &["-DDEFINES_HELPER"]);
    let search = format!("-L{}", sandbox.path("deps").display());
    sandbox.c_library("libbad.so", Some(manifest("bad")), &["-DCALLS_HELPER", &search, "-lhelper"]);
    fs::remove_file(helper).unwrap();
    assert_fails(
        beside_a_good_one(&sandbox).load::<dyn Probe>("bad"),
        code::LOAD,
        &["libbad.so", "libhelper.so"],
    );
    sandbox.plugctl("--dir . doctor").ok().prints("no problems");
    sandbox.plugctl("--dir . doctor --load").exits(1).prints("libhelper.so");
}

#[test]
fn built_to_abort_on_panic() {
    let sandbox = Sandbox::new();
    e2e::build_aborting_library(&sandbox.path("libbad.so"));
    let registry = assert_problem(&sandbox, "libbad.so", "panic = \"abort\"");
    assert_fails(registry.load::<dyn Probe>("probe"), code::REFUSED, &["abort", "unwind"]);
    let allowed = external().dir(sandbox.path("")).allow_panic_abort().build();
    assert_eq!(
        (allowed.load::<dyn Probe>("probe").unwrap().count().unwrap(), allowed.problems().len()),
        (1, 0)
    );
}

#[test]
fn a_duplicate_identity() {
    let sandbox = Sandbox::new();
    sandbox.c_library("liba.so", Some(manifest("twin")), &[]);
    sandbox.c_library("libb.so", Some(manifest("twin")), &["-DANSWER=\"2\""]);
    sandbox.link("liba.so", "liba.so.1");
    let registry = assert_problem(&sandbox, "libb.so", "duplicate");
    assert_eq!(registry.load::<dyn Probe>("twin").unwrap().count().unwrap(), 1);
    assert_eq!(registry.infos().len(), 2);
}

#[test]
fn a_claim_to_be_built_in() {
    let sandbox = Sandbox::new();
    sandbox.c_library("libbad.so", edited("/plugins/0", "builtIn", json!(true)), &[]);
    assert!(
        !assert_problem(&sandbox, "libbad.so", "claims to be built in")
            .get("bad")
            .unwrap()
            .is_builtin()
    );
}

#[test]
fn no_file_displaces_a_builtin() {
    let sandbox = Sandbox::new();
    let mut newer = manifest("example.io/probe");
    newer["plugins"][0]["version"] = json!("9.0.0");
    sandbox.c_library("libnewer.so", Some(newer), &[]);
    sandbox.c_library("libexact.so", Some(manifest("probe")), &[]);
    let registry = Registry::builder("myapp").dir(sandbox.path("")).build();
    for key in ["probe", "example.io/probe", "probe/v1"] {
        assert!(
            registry.get(key).unwrap().is_builtin()
                && registry.find::<dyn Probe>(key).unwrap().is_builtin()
        );
    }
    let mut files = registry.entries().iter().filter(|entry| !entry.is_builtin());
    assert!(files.all(|entry| registry.shadowed_by(entry).is_some_and(Metadata::is_builtin)));
    assert_eq!(registry.get("probe@^9").unwrap().version(), Some("9.0.0"));
}

#[test]
fn symlink_loops() {
    let sandbox = Sandbox::new();
    sandbox.link("libloop.so", "libloop.so");
    assert_problem(&sandbox, "libloop.so", "symbolic links");
    let registry =
        external().dir(sandbox.link("folder", "in/folder")).file(library("probe")).build();
    assert_eq!((registry.problems().len(), registry.entries().len()), (1, 2));
}

#[test]
fn an_unreadable_folder() {
    let sandbox = Sandbox::new();
    sandbox.c_library("open/libgood.so", Some(manifest("good")), &[]);
    sandbox.c_library("shut/libhidden.so", Some(manifest("hidden")), &[]);
    let mut plugctl = sandbox.command(sandbox.copy(binary("plugctl"), "plugctl"));
    // Root reads everything.
    if fs::metadata(sandbox.chmod("", 0o755)).unwrap().uid() == 0 {
        plugctl.uid(65534).gid(65534);
    }
    sandbox.chmod("shut", 0);
    let ran = plugctl.args(["--dir", "shut", "--dir", "open", "get"]).run();
    sandbox.chmod("shut", 0o755);
    ran.ok().prints("good").says("shut: the folder can't be read: Permission denied");
}

#[test]
fn stray_files_are_no_problem() {
    let sandbox = Sandbox::new();
    for name in [
        "README",
        "README.md",
        ".DS_Store",
        "libx.d",
        "libx.rlib",
        "myapp-foo.d",
        "._libx.so",
        "sub/libx.so",
    ] {
        sandbox.write(name, "stray");
    }
    sandbox.script("install.sh", "exit 1");
    sandbox.command("mkfifo").arg("libfifo.so").run().ok();
    let registry = beside_a_good_one(&sandbox);
    assert_eq!((registry.entries().len(), registry.problems()), (1, &[][..]));
}

#[test]
fn world_writable_is_a_warning_or_a_refusal() {
    for (open, mode) in [("dir/libgood.so", 0o666), ("dir", 0o777)] {
        let sandbox = Sandbox::new();
        sandbox.c_library("dir/libgood.so", Some(manifest("good")), &[]);
        let path = sandbox.chmod(open, mode);
        let builder = external().dir(sandbox.path("dir"));
        for (registry, allowed) in
            [(builder.build(), true), (builder.refuse_world_writable().build(), false)]
        {
            let [problem] = registry.problems() else { panic!("{registry:?}") };
            assert_eq!(
                (problem.path(), problem.is_warning(), registry.get("good").is_some()),
                (Some(&*path), allowed, allowed)
            );
        }
    }
}

#[test]
fn panics_in_creation_call_and_drop() {
    for file in [library("probe"), e2e::example("probe_executable")] {
        let log = Arc::new(Mutex::new(String::new()));
        let sink = Arc::clone(&log);
        let registry = external()
            .file(file)
            .log(move |_, _, text| sink.lock().unwrap().push_str(text))
            .build();
        let load = |panic_in: &str| {
            registry.load_with::<dyn Probe>("probe", &json!({"panic_in": panic_in}))
        };
        assert_fails(
            load("create"),
            code::PANIC,
            &["example.io/probe", "asked to panic in create"],
        );
        let probe = load("drop").unwrap();
        assert_fails(probe.panic(), code::PANIC, &["`panic`", "asked to panic in a call"]);
        assert_eq!(probe.count().unwrap(), 1);
        drop(probe);
        assert!(log.lock().unwrap().contains("asked to panic in drop"));
        assert_eq!(load("").unwrap().count().unwrap(), 1);
    }
}

#[test]
fn a_replaced_library_is_never_the_old_code_in_silence() {
    let sandbox = Sandbox::new();
    let replace = |answer: &str| {
        let new = sandbox.c_library(
            "new/libx.so",
            Some(manifest("x")),
            &[&format!("-DANSWER=\"{answer}\"")],
        );
        fs::rename(new, sandbox.path("libx.so")).unwrap();
    };
    let build = || external().dir(sandbox.path("")).build();
    replace("1");
    let stale = build();
    replace("2");
    assert_fails(stale.load::<dyn Probe>("x"), code::CHANGED, &["after it was listed"]);

    let registry = build();
    let loaded = registry.load::<dyn Probe>("x").unwrap();
    replace("3");
    for registry in [registry, build()] {
        assert_fails(
            registry.load::<dyn Probe>("x"),
            code::CHANGED,
            &["after it was loaded", "restart"],
        );
    }
    assert_eq!(loaded.count().unwrap(), 2);
}
