//! `--inspect-images`, on a real registry whose images hold real Go programs.
#![cfg(unix)]

use std::process::Command;

use e2e::{Auth, Item, OciRegistry, Ran, Run, Sandbox, gzip, tar};
use serde_json::{Value, json};

/// Each way in which a program can hand over a name: as an argument, in a global list, and in a local one.
const PROGRAM: &str = r#"package main

type server interface{ Register(name string, start func()) server }
type printer struct{}

func (p printer) Register(name string, start func()) server { println(name); start(); return p }

var current server = printer{}
var global = []string{"$2"}

func main() {
	current.Register("$1", func() {})
	for _, name := range append([]string{"first", "$3", "last"}, global...) {
		current.Register(name, func() {})
	}
}
"#;

struct Yard {
    sandbox: Sandbox,
    registry: OciRegistry,
}

impl Yard {
    fn new() -> Self {
        let yard = Self { sandbox: Sandbox::new(), registry: OciRegistry::start(Auth::Basic) };
        yard.sandbox.link(env!("CARGO_BIN_EXE_plugctl-velero"), "bin/plugctl-velero");
        yard.oras(&format!("login -u me -p secret {}", yard.registry.host));
        yard
    }

    fn oras(&self, line: &str) {
        self.sandbox
            .command("oras")
            .env("PATH", std::env::var("PATH").unwrap())
            .args(line.split(' '))
            .arg("--plain-http")
            .run()
            .ok();
    }

    fn program(&self, names: [&str; 3], architecture: &str, linker_flags: &str) -> Vec<u8> {
        let source = names
            .iter()
            .zip(["$1", "$2", "$3"])
            .fold(PROGRAM.to_owned(), |text, (name, place)| text.replace(place, name));
        let (source, program) =
            (self.sandbox.write("main.go", source), self.sandbox.path("program"));
        let mut go = Command::new("go");
        go.env_remove("GOFLAGS").env("GOARCH", architecture).env("CGO_ENABLED", "0");
        go.args(["build", "-ldflags", linker_flags, "-o"]).args([&program, &source]).run().ok();
        std::fs::read(program).unwrap()
    }

    fn push(&self, name: &str, layers: &[&[Item<'_>]]) {
        let layer = |(at, items): (usize, &&[Item<'_>])| {
            self.sandbox.write(at.to_string(), gzip(&tar(items)));
            format!(" {at}:application/vnd.oci.image.layer.v1.tar+gzip")
        };
        self.oras(&format!(
            "push {}/corp/{name}:v1{}",
            self.registry.host,
            layers.iter().enumerate().map(layer).collect::<String>()
        ));
    }

    fn run(&self, containers: &[&str], more: Value, line: &str) -> Ran {
        let container = |name| json!({"name": name, "image": format!("{}/corp/{name}:v1", self.registry.host), "volumeMounts": [{"name": "plugins"}]});
        let values = json!({"initContainers": containers.iter().map(container).collect::<Vec<_>>(), "configuration": more});
        self.sandbox.write("v.yaml", values.to_string());
        self.sandbox.plugctl(&format!("--host velero --file v.yaml --inspect-images {line}"))
    }

    fn resolve(&self, containers: &[&str], name: &str) -> String {
        let found = self.run(containers, Value::Null, &format!("resolve {name} -o json")).json();
        let names =
            found["artifacts"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap());
        found["outcome"].as_str().into_iter().chain(names).collect::<Vec<_>>().join(" ")
    }
}

#[test]
#[ignore = "needs Go, docker-registry and oras"]
fn a_name_is_found_in_its_own_program_and_in_no_other() {
    let yard = Yard::new();
    for (architecture, flags) in [("amd64", ""), ("amd64", "-s -w"), ("arm64", "-s -w")] {
        let red = ["velero.io/tardigrade", "one.io/kiwi", "one.io/lime-tree"];
        // Each of these has the bytes of one of the others.
        let blue = ["velero.io/tardigrade-v2", "someone.io/kiwi", "one.io/lime-tree failed"];
        yard.push("red", &[&[Item::File("plugins/a", &yard.program(red, architecture, flags))]]);
        yard.push(
            "blue",
            &[&[Item::File("./plugins/b", &yard.program(blue, architecture, flags))]],
        );
        for name in red {
            assert_eq!(
                yard.resolve(&["blue", "red"], name),
                "matched red",
                "{name} {architecture} {flags}"
            );
            assert_eq!(yard.resolve(&["blue"], name), "none", "{name} {architecture} {flags}");
        }
        assert_eq!(yard.resolve(&["blue", "red"], "tardigrade-v2"), "matched blue");
    }
}

#[test]
#[ignore = "needs Go, docker-registry and oras"]
fn doubt_stays_a_question_and_what_was_read_is_cached() {
    let yard = Yard::new();
    let (name, program) =
        ("velero.io/tardigrade", yard.program(["velero.io/tardigrade", "a", "b"], "amd64", "-s"));
    let layer = [Item::File("plugins/a", &program)];
    yard.push("red", &[&layer]);
    yard.push("copy", &[&layer]);
    yard.push("emptied", &[&layer, &[Item::File("plugins/.wh..wh..opq", b"")]]);
    yard.push("deleted", &[&layer, &[Item::File(".wh.plugins", b"")]]);
    assert_eq!(yard.resolve(&["red", "copy"], name), "ambiguous copy red");
    std::fs::remove_file(yard.registry.blob(&e2e::sha256(&gzip(&tar(&layer))))).unwrap();
    assert_eq!(yard.resolve(&["red", "emptied", "deleted"], name), "matched red");
    yard.run(&["red"], Value::Null, &format!("resolve {name}"))
        .ok()
        .prints("its program `/plugins/a` holds the name");
    yard.run(&["red", "absent"], Value::Null, &format!("remove {name}"))
        .exits(4)
        .says("corp/absent:v1 can't be read")
        .says("from names alone");

    let location = json!({"backupStorageLocation": [{"provider": "tardigrade"}]});
    yard.run(&["red", "deleted"], location.clone(), "remove --container red")
        .exits(1)
        .says("BackupStorageLocation");
    yard.run(&["red", "deleted"], location, "remove --container deleted").ok();
    yard.run(&["red", "deleted"], Value::Null, &format!("remove {name}"))
        .ok()
        .prints("removed red");
}
