//! Registries of built-ins and of the host's own sources. Files are tested in the workspace's `tests/`.

mod local;

use std::sync::{Arc, Mutex};

use plugin_core::{Error, Metadata, Result, Spec, Version, code};
use plugin_registry::{Builder, Chain, Found, Instance, Link, Registry, Setup};

#[plugin_core::interface(kind = "Step", version = "1.0.0")]
trait Step {
    fn say(&self) -> Result<String>;
}

#[derive(Default, plugin_core::Plugin)]
#[plugin(name = "base.go.example.io", version = "4.0.0")]
struct Base;

#[derive(Default, plugin_core::Plugin)]
#[plugin(name = "extra.example.io", version = "1.0.0-alpha", needs = ["go/v4"], deprecated = "use more")]
struct Extra;

struct Says(String);

macro_rules! step {
    ($($plugin:ty => |$this:ident| $text:expr),*) => {$(
        impl Step for $plugin {
            fn say(&self) -> Result<String> {
                let $this = self;
                Ok($text.into())
            }
        }
    )*};
}

step!(Base => |_this| "base", Extra => |_this| "extra", Says => |this| &this.0);

plugin_registry::builtin!(Base as Step, Extra as Step);

fn spec(name: &str) -> Spec {
    Spec::of::<dyn Step>(name.parse().unwrap())
}

fn says(text: &'static str) -> impl Fn(&Setup<'_>) -> Result<Box<dyn Step>> {
    move |setup| Ok(Box::new(Says(setup.config::<Option<String>>()?.unwrap_or(text.into()))))
}

fn said(steps: impl IntoIterator<Item = Instance<dyn Step>>) -> Vec<String> {
    steps.into_iter().map(|step| step.say().unwrap()).collect()
}

fn with_bundle() -> Builder {
    let go = spec("go.example.io").with_version(Version::new(4, 0, 0));
    Registry::builder("myapp")
        .register("kustomize", says("kustomize"))
        .bundle(go, "kustomize,base.go/v4")
}

#[test]
fn a_registry_crosses_threads() {
    fn check<T: Clone + Send + Sync + 'static>() {}
    check::<(Registry, Builder, Instance<dyn Step>)>();
    check::<plugin_registry::Reloading<dyn Step>>();
    check::<(plugin_registry::HostSettings, plugin_registry::InterfaceSpec)>();
}

#[test]
fn inspecting_a_file_reports_no_mistake_of_the_builders() {
    let builder = Registry::builder("myapp").disable("a@not a version");
    assert!(!builder.build().problems().is_empty());
    assert!(builder.inspect(std::env::current_exe().unwrap()).unwrap().is_empty());
}

#[test]
fn the_host_chooses_what_is_in_it() {
    let names = |builder: Builder| {
        builder.build().infos().iter().map(|info| info.name().to_owned()).collect::<Vec<_>>()
    };
    assert!(names(Registry::builder("myapp")).contains(&"extra.example.io".into()));
    assert!(
        !names(Registry::builder("myapp").disable("extra")).contains(&"extra.example.io".into())
    );
    assert_eq!(
        names(Registry::builder("myapp").without_builtins().register("mine", says(""))),
        ["mine"]
    );
    assert_eq!(Registry::builder("myapp").dirs(), []);
}

#[test]
fn a_registered_double_wins_and_a_source_is_never_built_in() {
    let source = |found: &mut Found| found.plugin(spec("wrapped"), "/old/program", says("wrapped"));
    let registry = Registry::builder("myapp")
        .source(source)
        .register("base.go.example.io", says("double"))
        .build();
    assert_eq!(registry.load::<dyn Step>("base").unwrap().say().unwrap(), "double");
    let wrapped = registry.load::<dyn Step>("wrapped").unwrap();
    assert_eq!(
        (Instance::info(&wrapped).is_builtin(), Instance::info(&wrapped).command()),
        (false, Some("/old/program"))
    );
}

#[test]
fn the_hosts_own_mistakes_are_problems() {
    let registry =
        Registry::builder("myapp").register("bell\u{7}", says("")).disable("a@@").build();
    assert_eq!(registry.problems().len(), 2);
}

#[test]
fn a_miss_says_what_is_there() {
    let registry = Registry::builder("myapp").build();
    let miss = |key| registry.load::<dyn Step>(key).unwrap_err().to_string();
    assert_eq!(miss("bsae"), "no plugin fits `bsae`; did you mean `base.go.example.io`?");
    assert_eq!(miss("base/v5"), "no plugin fits `base/v5`; there is `base.go.example.io` 4.0.0");
    assert!(miss("ticker").contains("its kind is Task, not Step"));
}

#[test]
fn a_chain_expands_bundles_and_warns_of_deprecation() {
    let log = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&log);
    let registry =
        with_bundle().log(move |_, _, line| sink.lock().unwrap().push(line.to_owned())).build();
    assert_eq!(
        said(registry.chain("go/v4,extra/v1-alpha").unwrap()),
        ["kustomize", "base", "extra"]
    );
    assert_eq!(*log.lock().unwrap(), ["`extra.example.io` is deprecated: use more"]);
    assert!(registry.load::<dyn Step>("go").unwrap_err().to_string().contains("bundle"));
}

#[test]
fn a_bad_chain_makes_no_instance() {
    let registry = with_bundle().register::<dyn Step>("first", |_| panic!("it was made")).build();
    for (chain, code) in [
        ("first,extra,go", code::INVALID),
        ("first,absent", code::NOT_FOUND),
        ("first,go,base", code::INVALID),
    ] {
        assert_eq!(registry.chain::<dyn Step>(chain).unwrap_err().code(), Some(code));
    }
}

#[test]
fn a_link_has_its_own_configuration_and_may_be_absent() -> Result<()> {
    let links = [
        "kustomize".parse::<Link>()?.with_config(&"configured")?,
        "absent".parse::<Link>()?.with_optional(true),
        "base".parse()?,
    ];
    let registry = with_bundle().log(|_, _, _| {}).build();
    assert_eq!(said(registry.chain_with(&Chain::ordered(links.clone()))?), ["configured", "base"]);
    let unordered = Chain::unordered(links);
    let steps = registry.steps::<dyn Step>(&unordered)?;
    assert_eq!(
        (steps[0].link().key().name(), steps[0].entry().name()),
        ("base", "base.go.example.io")
    );
    assert_eq!(steps[1].load()?.say()?, "configured");
    Ok(())
}

#[test]
fn load_all_keeps_the_sound_plugins_beside_the_failed() {
    let loaded = Registry::builder("myapp")
        .without_builtins()
        .register("b", says("b"))
        .register("a", says("a"))
        .register_spec(spec("z").with_before(["b"]), says("z"))
        .register::<dyn Step>("broken", |_| Err(Error::new("no disk")))
        .register_spec(spec("dependent").with_needs(["broken"]), says("dependent"))
        .build()
        .load_all::<dyn Step>();
    let failed: Vec<_> =
        loaded.failed().iter().map(|(info, error)| format!("{}: {error}", info.name())).collect();
    assert!(
        failed[0] == "broken: no disk"
            && failed[1].starts_with("dependent: `dependent` needs `broken`"),
        "{failed:?}"
    );
    assert_eq!(said(loaded), ["a", "z", "b"]);
}
