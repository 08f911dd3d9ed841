//! `builtin!`, the built-in test, and what the macros accept and refuse.

use std::fs;

use plugin_builtin_marker::{HostBinary, builtin, builtins};
use plugin_core::{Metadata, PluginInfo};

/// As a crate that re-exports `plugin_core` for its plugins' authors.
mod sdk {
    pub(crate) use plugin_core as core;
}

#[sdk::core::interface(kind = "A", version = "1.2.0", crate = sdk::core)]
trait A {}

#[sdk::core::interface(kind = "B", version = "0.1.0", local, crate = "sdk::core")]
trait B {}

#[derive(Default, sdk::core::Plugin)]
#[plugin(name = "example.io/both", crate = sdk::core)]
struct Both;

impl A for Both {}
impl B for Both {}

builtin!(Both as A, Both as B,);

#[test]
fn a_list_leaves_a_record_for_each_with_the_crates_version() {
    let mut specs: Vec<_> = builtins().map(|builtin| builtin.spec()).collect();
    specs.sort_by(|a, b| a.kind().cmp(b.kind()));
    let kinds: Vec<_> =
        specs.iter().map(|spec| format!("{} {}", spec.kind(), spec.interface().unwrap())).collect();
    assert_eq!(kinds, ["A 1.2.0", "B 0.1.0"]);
    assert_eq!(
        (specs[0].version_text(), specs[0].description()),
        (Some(env!("CARGO_PKG_VERSION")), env!("CARGO_PKG_DESCRIPTION"))
    );
}

#[test]
fn built_in_is_decided_by_file_identity() {
    let dir = tempfile::tempdir().unwrap();
    let [host, link, copy] = ["host", "link", "copy"].map(|name| dir.path().join(name));
    fs::write(&host, "program").unwrap();
    fs::hard_link(&host, &link).unwrap();
    fs::copy(&host, &copy).unwrap();
    let binary = HostBinary::at(&host).unwrap();
    assert!(binary.is(&link) && binary.is(dir.path().join("./host")));
    assert!(!binary.is(&copy) && !binary.is(dir.path()) && !binary.is("") && !binary.is("host"));

    let info = |command: &std::path::Path| {
        PluginInfo::new("a", "K").with_command(command.to_string_lossy())
    };
    assert!(binary.mark(&info(&link)).is_builtin());
    assert!(!binary.mark(&info(&copy).with_builtin(true)).is_builtin());
}

#[test]
fn misuse_of_the_macros_names_the_alternative() {
    trybuild::TestCases::new().compile_fail("tests/marker/ui/*.rs");
}
