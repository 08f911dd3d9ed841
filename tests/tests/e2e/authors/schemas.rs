//! `plugin schema`.

use std::process::Command;
use std::sync::Arc;

use e2e::{Run, Sandbox, root};
use fixtures::probe::Probe;
use fixtures::relay::{Ball, Bouncer, Relay};
use plugin_cli_kit::{Api, python_bindings, without_rust};
use plugin_core::InterfaceSchema;
use serde_json::json;

use super::zoo::Zoo;
use crate::external;

#[test]
fn it_has_types_docs_streams_and_what_handles_lead_to() {
    let sandbox = Sandbox::new();
    let document = sandbox.lintr("plugin schema").ok().quiet().json();
    assert_eq!(document, sandbox.lintr("plugin schema rule").ok().json());
    assert_eq!(
        document["info"],
        json!({"title": "Rule", "version": "1.0.0", "description": "One check on a file's text."})
    );
    let check = &document["methods"][0];
    assert_eq!(
        check["params"][0],
        json!({"name": "path", "required": true, "schema": {"type": "string"}})
    );
    assert_eq!(
        (&check["params"][1]["schema"]["x-handle"], &check["result"]["schema"]["x-stream"]),
        (&json!("Files"), &json!(true))
    );
    assert_eq!(
        document["x-interfaces"]["Files"]["methods"][0]["description"],
        "The text of one file."
    );
    assert_eq!(
        document["components"]["schemas"]["Finding"]["required"],
        json!(["line", "message"])
    );
    sandbox.lintr("plugin schema Nothing").exits(4).says("it has: Rule");
    sandbox.plugctl("--host cargo schema").exits(4).says("declared no interface");

    let zoo = InterfaceSchema::of::<dyn Zoo>().to_openrpc();
    assert_eq!(zoo["methods"][1]["x-error"]["schema"]["$ref"], "#/components/schemas/Refusal");
    assert_eq!([0, 2].map(|at| zoo["methods"][at]["x-default"].clone()), [false, true]);
}

#[test]
fn without_the_option_it_has_names_and_values_of_any_type() {
    let document = InterfaceSchema::of::<dyn Probe>().to_openrpc();
    assert_eq!(
        document["methods"][2]["params"][1],
        json!({"name": "glue", "required": false, "schema": {}})
    );
    assert!(
        python_bindings(&Api::read(&document).unwrap())
            .contains("def reverse(self, body: Any) -> Any:")
    );
}

#[test]
fn it_has_the_hosts_services_whichever_is_declared_first() {
    let ball = || Arc::new(Bouncer);
    for host in [
        external().interface::<dyn Zoo>().provide::<dyn Ball>(ball()),
        external().provide::<dyn Ball>(ball()).interface::<dyn Zoo>(),
    ] {
        let document = host.host_settings().interfaces()[0].to_openrpc();
        assert_eq!(
            (&document["x-services"], &document["x-interfaces"]["Ball"]["methods"][0]["name"]),
            (&json!(["Ball"]), &json!("bounce"))
        );
    }
}

#[test]
#[ignore = "needs node, and OpenRPC's validator on NODE_PATH"]
fn it_is_valid_openrpc() {
    let script = "const verdict = require('@open-rpc/schema-utils-js').validateOpenRPCDocument(require(process.argv[1]));
                  console.log(verdict === true ? 'valid' : verdict.message)";
    let sandbox = Sandbox::new();
    let validate = |document: serde_json::Value| {
        Command::new("node")
            .args(["-e", script])
            .arg(sandbox.write("it.json", document.to_string()))
            .run()
            .ok()
    };
    for schema in [
        InterfaceSchema::of::<dyn Zoo>(),
        InterfaceSchema::of::<dyn Relay>(),
        InterfaceSchema::of::<dyn Probe>(),
    ] {
        let mut document = without_rust(schema.to_openrpc());
        assert_eq!(validate(document.clone()).stdout, "valid\n");
        document["methods"][0]["params"] = 1.into();
        assert_ne!(validate(document).stdout, "valid\n");
    }
}

#[test]
fn check_fails_on_a_break_within_one_major_version() {
    let sandbox = Sandbox::new();
    let today = sandbox.lintr("plugin schema").ok().stdout;
    let check = |old: &str| {
        sandbox.write("old.json", old);
        sandbox.lintr("plugin schema Rule --check old.json")
    };
    check(&format!("\u{feff}{}", today.replace('\n', "\r\n"))).ok().says("work with 1.0.0");
    let older = today.replace("\"message\"", "\"text\"");
    check(&older)
        .exits(1)
        .says("Finding: the field `text` is gone")
        .says("the new field `message` is required");
    check(&older.replace("1.0.0", "0.9.0")).ok().says("another major version");
    for wrong in ["", "{}", "[1]", &today.replace("\"Rule\"", "\"Other\"")] {
        check(wrong).exits(2).says("old.json");
    }
    let circle = today
        .replace("\"type\": \"object\"", "\"$ref\": \"#/components/schemas/Finding\"")
        .replace("\"properties\"", "\"x\"");
    check(&circle).exits(1).says("a shape of its own");
}

#[test]
fn the_examples_bindings_are_todays() {
    for (language, file) in [("python", "python/bindings.py"), ("go", "go/bindings.go")] {
        let printed = Sandbox::new().myapp(&format!("plugin schema --lang {language}")).ok();
        assert_eq!(
            printed.stdout,
            std::fs::read_to_string(root().join("examples").join(file)).unwrap()
        );
    }
}

#[test]
fn describe_shows_a_configuration() {
    let sandbox = Sandbox::new();
    sandbox
        .lintr("plugin describe long-lines")
        .ok()
        .prints("max (integer, 100 by default): The most characters in a line.");
    let line =
        format!("plugin --dir {} describe memory-python", root().join("examples/python").display());
    sandbox.myapp(&line).ok().prints("capacity (integer): The most objects");
}

#[test]
fn a_command_plugin_keeps_its_name() {
    let sandbox = Sandbox::new();
    sandbox.script("bin/myapp-schema", "echo theirs \"$@\"");
    sandbox.myapp("plugin schema --lang x").ok().prints("theirs --lang x");
    sandbox.plugctl("--host myapp schema").ok().prints("theirs");
    sandbox.myapp("plugin --own schema").ok().prints("openrpc");
    sandbox.myapp("plugin get schema").ok().prints("Command");
}
