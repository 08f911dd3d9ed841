//! Hosts and plugins of different interface versions.

use e2e::{example, library};
use fixtures::greeter::{v1_0, v1_1};
use plugin_core::{Metadata, code};
use plugin_registry::Registry;

use crate::{assert_fails, external};

fn registries() -> [Registry; 3] {
    let files = [library("greeter"), example("greeter_executable")]
        .map(|file| external().file(file).build());
    let [library, executable] = files;
    [library, executable, Registry::builder("myapp").build()]
}

#[test]
fn a_new_host_runs_an_old_plugin() {
    for registry in registries() {
        let old = registry.load::<dyn v1_1::Greeter>("old").unwrap();
        let ada = v1_1::Person { name: "Ada".into(), title: Some("Dr".into()) };
        assert_eq!(
            old.greet(ada, Some("glad".into())).unwrap(),
            v1_1::Person { name: "old Ada".into(), title: None }
        );
        assert_eq!(old.wave("Ada".into(), 2).unwrap(), "by default, old Ada");
    }
}

#[test]
fn an_old_host_runs_a_new_plugin() {
    for registry in registries() {
        let new = registry.load::<dyn v1_0::Greeter>("new").unwrap();
        assert_eq!(new.greet(v1_0::Person { name: "Ada".into() }).unwrap().name, "new Ada");
    }
}

#[test]
fn a_plugin_that_has_the_new_method_runs_its_own() {
    for registry in registries() {
        assert_eq!(
            registry.load::<dyn v1_1::Greeter>("new").unwrap().wave("Ada".into(), 2).unwrap(),
            "2 waves to Ada"
        );
    }
}

#[test]
fn another_major_is_refused_and_hides_no_other() {
    for registry in &registries()[..2] {
        assert_fails(
            registry.load::<dyn v1_0::Greeter>("future"),
            code::INCOMPATIBLE,
            &["2.0.0", "1.0.0", "greeter_"],
        );
        let all = registry.load_all::<dyn v1_0::Greeter>();
        assert_eq!((all.instances().len(), all.failed()[0].0.name()), (2, "future"));
    }
}
