//! A host that has declared its interfaces, which `lintr` has.

use std::sync::{Arc, Mutex};

use e2e::{Sandbox, example, library};
use fixtures::greeter::v1_0::Greeter;
use plugin_core::Metadata;

use crate::external;

/// A script in `folder` with one plugin for each of these kinds and interface versions.
fn script(sandbox: &Sandbox, folder: &str, version: &str, interfaces: &[(&str, &str)], more: &str) {
    let plugin = |(kind, interface): &(&str, &str)| {
        format!(
            "[[plugins]]\nname = 'it'\nversion = '{version}'\nkind = '{kind}'\ninterface = '{interface}'\n{more}\n"
        )
    };
    sandbox.script(format!("{folder}/it.sh"), "");
    sandbox.write(
        format!("{folder}/it.plugin.toml"),
        interfaces.iter().map(plugin).collect::<String>(),
    );
}

#[test]
fn get_describe_and_doctor_show_what_does_not_fit() {
    for (interface, more, cause) in [
        (("Rule", "2.0.0"), "", "is made for Rule 2.0.0, and this host has Rule 1.0.0"),
        (("Rule", "1.0.0"), "methods = ['lint']", "lacks the required method `check(path, files)`"),
        (
            ("Rule", "1.0.0"),
            "methods = [{name = 'check', args = ['path']}]",
            "lacks the required argument `files`",
        ),
        (("rule", "1.0.0"), "", "has the kind `rule`, and this host loads `Rule`"),
    ] {
        let sandbox = Sandbox::new();
        script(&sandbox, "dir", "1.0.0", &[interface], more);
        sandbox.lintr("plugin --dir dir get").ok().says("it.plugin.toml").says(cause);
        sandbox.lintr("plugin --dir dir describe it").ok().prints(cause);
        sandbox.lintr("plugin --dir dir doctor").exits(1).prints(cause);
        sandbox.lintr("plugin --dir dir remove it").ok();
    }
}

#[test]
fn a_rust_plugin_says_which_arguments_it_requires() {
    let registry = external().file(library("greeter")).interface::<dyn Greeter>().build();
    let causes: Vec<_> = registry.problems().iter().map(|it| it.cause()).collect();
    // `new` has one more argument, which is optional.
    assert_eq!(causes, ["`future` is made for Greeter 2.0.0, and this host has Greeter 1.0.0"]);
    let greet = &registry.get("new").unwrap().spec().methods().unwrap()[0];
    assert_eq!((greet.requires("person"), greet.requires("mood")), (Some(true), Some(false)));
}

#[test]
fn every_kind_in_a_package_is_recorded_and_checked() {
    let sandbox = Sandbox::new();
    let publish = |version, rule| {
        script(&sandbox, "built", version, &[("Formatter", "3.0.0"), ("Rule", rule)], "");
        sandbox.lintr("plugin index publish index built/it.sh --summary x").ok()
    };
    publish("1.0.0", "1.0.0").quiet();
    publish("2.0.0", "2.0.0").says("`add` will refuse it");
    assert!(sandbox.read("index/plugins/it.yaml").contains("Formatter 3.0.0, Rule 2.0.0"));
    sandbox.lintr("plugin index add main index").ok();
    sandbox.lintr("plugin search --kind rule -o name").ok().prints("it");
    sandbox.lintr("plugin add built/it.sh").exits(1).says("made for Rule 2.0.0").says("--force");
    sandbox.lintr("plugin add it").ok().prints("installed it 1.0.0");
    sandbox.lintr("plugin upgrade").ok().prints("it 1.0.0 is already installed");
    sandbox.lintr("plugin add it@2 --force").ok().prints("installed it 2.0.0");
    // The host has left its interfaces in the store.
    sandbox.plugctl("--host lintr doctor").exits(1).prints("made for Rule 2.0.0");
}

#[test]
fn add_warns_of_a_missing_method() {
    let sandbox = Sandbox::new();
    script(&sandbox, "built", "1.0.0", &[("Rule", "1.0.0")], "methods = []");
    sandbox.lintr("plugin add built/it.sh").ok().says("lacks the required method");
}

#[test]
fn another_minor_before_1_0_loads_with_a_warning() {
    #[plugin_core::interface(kind = "Draft", version = "0.9.0")]
    trait Draft {}

    struct Empty;

    impl Draft for Empty {}

    let lines = Arc::new(Mutex::new(Vec::new()));
    let (log, spec) =
        (Arc::clone(&lines), plugin_core::Spec::of::<dyn Draft>("it".parse().unwrap()));
    let builder = external()
        .register_spec::<dyn Draft>(spec.with_interface("0.1.0".parse().unwrap()), |_| {
            Ok(Box::new(Empty))
        });
    builder
        .log(move |_, _, line| log.lock().unwrap().push(line.to_owned()))
        .build()
        .load::<dyn Draft>("it")
        .unwrap();
    assert!(
        lines.lock().unwrap()[0].contains("made for Draft 0.1.0, and this host has Draft 0.9.0")
    );
}

#[test]
fn each_plugin_gets_its_own_configuration_and_an_error_names_the_key() {
    use fixtures::probe::Probe;

    let registry = external().file(example("probe_executable")).build();
    let all = registry.load_all_with::<dyn Probe>(|entry| match entry.name() {
        "example.io/probe" => serde_json::json!({"start": "ten"}),
        _ => serde_json::json!({"start": 10}),
    });
    assert_eq!(all.instances()[0].count().unwrap(), 11);
    assert!(
        all.failed()[0]
            .1
            .to_string()
            .ends_with(r#"`start`: invalid type: string "ten", expected u64"#)
    );
}
