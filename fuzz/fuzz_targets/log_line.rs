//! What is read from a line of Velero's log reads the same in logrus's JSON.
#![no_main]

#[path = "../../integrations/velero/src/log/line.rs"]
mod line;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(it) = line::parse(text) {
        let json = serde_json::json!({"msg": line::MESSAGE, "name": it.name, "kind": it.kind, "command": it.command});
        assert_eq!(line::parse(&json.to_string()), Some(it));
    }
});
