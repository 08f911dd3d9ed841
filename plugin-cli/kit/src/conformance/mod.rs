//! `plugin test`: tries a plugin against the rules of the protocol and against its interface.
//!
//! Calls go through the registry, as a host's would, so they are the same for every delivery. A process is also
//! spoken to directly, for what the registry would smooth over.

mod calls;
mod process;
mod rules;
mod stand_in;

use std::process::Command;
use std::sync::{Arc, Mutex};

use plugin_core::{Metadata, code};
use plugin_core_runtime::lock;
use plugin_registry::{Builder, Entry};
use serde_json::Value;

use self::calls::Caller;
pub use self::rules::{Check, Verdict};
use self::rules::{
    Finding, HANDSHAKE, MANIFEST, PASSED, Rule, SHUTDOWN, UNKNOWN_METHOD, failed, skipped,
};
use crate::model::Api;

/// Tests the plugins in a file.
#[derive(Debug)]
pub struct Tester {
    builder: Builder,
    apis: Vec<Arc<Api>>,
    config: Value,
    /// How the registry last started a process.
    command: Arc<Mutex<Option<Command>>>,
}

impl Tester {
    /// `builder` is the host's, and `apis` are its interfaces. Each instance gets `config`.
    pub fn new(builder: Builder, apis: Vec<Api>, config: Value) -> Self {
        let command = Arc::new(Mutex::new(None));
        let noted = Arc::clone(&command);
        let builder = builder
            .without_dirs()
            .without_builtins()
            .prepare_process(move |_, command| *lock(&noted) = Some(process::copy(command)));
        Self { builder, apis: apis.into_iter().map(Arc::new).collect(), config, command }
    }

    /// Runs the code of each plugin in `file`.
    pub fn test(&self, file: &std::path::Path) -> Vec<Check> {
        let (registry, mut checks) = (self.builder.clone().file(file).build(), Vec::new());
        for entry in registry.entries().iter().filter(|entry| entry.path().is_some()) {
            let mut record = |(check, rule): Rule, method: &str, (verdict, details): Finding| {
                checks.push(Check {
                    plugin: entry.name().into(),
                    check,
                    method: method.into(),
                    verdict,
                    rule,
                    details,
                });
            };
            let major = entry
                .spec()
                .interface()
                .map(|version| format!("{}.", version.major))
                .unwrap_or_default();
            let api = self
                .apis
                .iter()
                .find(|api| api.kind() == entry.kind() && api.version().starts_with(&major));
            let misfits: Vec<_> = registry
                .misfits(entry)
                .iter()
                .filter(|it| !it.is_warning())
                .map(|it| format!("{}; {}", it.cause(), it.remedy()))
                .collect();
            let manifest = match api {
                _ if !misfits.is_empty() => failed(misfits),
                Some(_) => PASSED,
                None if self.apis.is_empty() => skipped("the host has declared no interface"),
                None if self.apis.iter().any(|api| api.kind() == entry.kind()) => {
                    skipped("the host loads another version from this file")
                }
                None => failed([format!(
                    "its kind is `{}`, which the host has not declared",
                    entry.kind()
                )]),
            };
            record(MANIFEST, "", manifest);
            self.run(entry, api, &mut record);
        }
        checks
    }

    fn run(
        &self,
        entry: &Entry,
        api: Option<&Arc<Api>>,
        record: &mut dyn FnMut(Rule, &str, Finding),
    ) {
        let caller = Caller {
            entry: entry.clone(),
            config: self.config.clone(),
            limits: self.builder.host_settings().limits(),
        };
        let (instance, refusal) = caller
            .open()
            .map_or_else(|error| (None, Some(error)), |instance| (Some(instance), None));
        if let Some(error) = refusal {
            let hint = (!error.is_delivery() || error.code() == Some(code::CONFIG))
                .then(|| "if it needs a configuration, give one with --config".into());
            return record(HANDSHAKE, "", failed([format!("{error:#}")].into_iter().chain(hint)));
        }
        record(HANDSHAKE, "", PASSED);
        record(UNKNOWN_METHOD, "", caller.unknown_method());
        for (api, at) in api
            .into_iter()
            .flat_map(|api| (0..api.interfaces[0].methods.len()).map(move |at| (api, at)))
        {
            caller.method(api, at, &mut |rule, finding| {
                record(rule, &api.interfaces[0].methods[at].name, finding)
            });
        }
        let (dropped, command) = (caller.drop_in_time(instance), lock(&self.command).take());
        match command.filter(|_| dropped.0 == Verdict::Passed) {
            Some(command) => process::test(command, &caller, api.map(|api| &**api), record),
            None => record(SHUTDOWN, "", dropped),
        }
    }
}
