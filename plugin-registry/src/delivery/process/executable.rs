//! Starts a plugin's process, and shakes hands with it.

use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use plugin_core::{Error, Manifest, Result, Spec, code};
use plugin_core_runtime::lock;
use plugin_core_wire::setup::{Features, Hello, PROTOCOL};
use serde_json::Value;

use super::connection::Process;
use crate::delivery::loader::Creation;
use crate::discover::ExecutableFile;

/// Why a program did not start. "No such file" of a file that exists is about its `#!` line.
pub(crate) fn start_failure(program: &Path, error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound if program.is_file() => {
            "the interpreter or loader that it names is missing; check its `#!` line, and that its lines do not end in CRLF".into()
        }
        _ => format!("{error}; check that it is installed, executable, and built for this machine"),
    }
}

/// An executable that has been listed, and is started at its first load.
pub(super) struct Executable {
    file: ExecutableFile,
    running: Mutex<Option<Arc<Process>>>,
}

impl Executable {
    pub(super) fn new(file: ExecutableFile) -> Self {
        Self { file, running: Mutex::new(None) }
    }

    /// The process that runs, or else a new one.
    pub(super) fn process(&self, creation: &Creation) -> Result<Arc<Process>> {
        let mut running = lock(&self.running);
        match running.as_ref().filter(|process| process.is_alive()) {
            Some(process) => Ok(Arc::clone(process)),
            None => Ok(Arc::clone(running.insert(self.start(creation)?))),
        }
    }

    fn start(&self, creation: &Creation) -> Result<Arc<Process>> {
        let ExecutableFile { program, args, manifest } = &self.file;
        let (settings, name) = (&creation.settings, creation.spec.name().as_str());
        let mut command = Command::new(program);
        command.args(args);
        settings.prepare(name, &mut command);
        let bind = manifest.binds_itself();
        #[cfg(any(target_os = "linux", target_os = "android"))]
        if !bind {
            super::abi::bind_to_host(&mut command);
        }
        let hello = Hello {
            protocol: PROTOCOL,
            host: creation.host(),
            bind,
            features: Features::ALL,
            limits: settings.limits().calls,
        };
        let (process, answer) =
            Process::start(command, name, settings, &hello).map_err(|error| {
                let cause = start_failure(program, &error);
                Error::coded(code::LOAD, format!("can't start {}: {cause}", program.display()))
            })?;
        let answer = answer.map_err(|failure| match failure.is_delivery() {
            true => Error::from(failure).at("starting it"),
            false => Error::from(failure).at("it refused to start").with_code(code::LOAD),
        });
        let features =
            answer.and_then(|answer| self.agree(&answer.bytes, settings.limits().nesting));
        process.session.agree(features.inspect_err(|error| process.abandon(error))?);
        Ok(process)
    }

    /// Checks that the process holds what was listed, and returns what it can do.
    fn agree(&self, hello: &[u8], nesting: usize) -> Result<Features> {
        let mut answer: Value = serde_json::from_slice(hello).unwrap_or_default();
        let Some(fields) = answer.as_object_mut().filter(|fields| fields.contains_key("protocol"))
        else {
            let message = r#"its answer to `$hello` has no "protocol"; it should be its manifest"#;
            return Err(Error::coded(code::PROTOCOL, message));
        };
        fields.entry("manifest").or_insert(1.into());
        let manifest = Manifest::from_value(&answer, nesting)
            .map_err(|error| error.at("its answer to `$hello`"))?;
        let is_there = |listed: &&Spec| {
            manifest.plugins().iter().any(|said| {
                (said.name(), said.kind(), said.interface())
                    == (listed.name(), listed.kind(), listed.interface())
                    && said
                        .version()
                        .zip(listed.version())
                        .is_none_or(|(said, listed)| said == listed)
            })
        };
        let Some(missing) = self.file.manifest.plugins().iter().find(|listed| !is_there(listed))
        else {
            return Ok(Features {
                cancel: manifest.has_feature("cancel"),
                handles: manifest.has_feature("handles"),
            });
        };
        let label = |spec: &Spec| {
            let interface = spec.interface().map(ToString::to_string).unwrap_or_default();
            format!(
                "`{}` {} ({} {interface})",
                spec.name(),
                spec.version_text().unwrap_or("with no version"),
                spec.kind()
            )
        };
        let said = manifest.plugins().iter().map(label).collect::<Vec<_>>().join(", ");
        let message = format!(
            "it was listed as {}, but says that it holds {said}; build the registry again, or correct its sidecar",
            label(missing),
        );
        Err(Error::coded(code::CHANGED, message))
    }
}
