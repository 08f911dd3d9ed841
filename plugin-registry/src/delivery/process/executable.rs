//! Starts a plugin's process, and shakes hands with it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use plugin_core::{Error, Manifest, Result, Spec, code};
use plugin_core_runtime::bridge::ManifestDetails;
use plugin_core_runtime::lock;
use plugin_core_wire::setup::{Features, Hello, PROTOCOL};
use serde_json::Value;

use super::connection::Process;
use super::queue::{Activity, Queue};
use crate::delivery::copy::PrivateCopy;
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
    /// A place for each process that it may have. Most plugins use only the first.
    running: Box<[Mutex<Option<Arc<Process>>>]>,
    /// What is run in place of the program. It is dropped after the processes.
    copy: Option<PrivateCopy>,
    pub(super) queue: Arc<Queue>,
}

impl Executable {
    /// It gets up to `processes` of them, if any of its plugins is stateless.
    pub(super) fn new(file: ExecutableFile, processes: usize) -> Self {
        let most =
            if file.manifest.plugins().iter().any(Spec::is_stateless) { processes } else { 1 };
        let running = (0..most).map(|_| Mutex::new(None)).collect();
        Self { file, copy: None, running, queue: Arc::new(Queue::new(most)) }
    }

    /// The same, to be run from a private copy. A script stays where it is, since it can be written to while it
    /// runs. So does an interpreter.
    pub(super) fn with_private_copy(&self) -> Result<Self> {
        let (mut copied, mut start) = (Self::new(self.file.clone(), self.running.len()), [0; 2]);
        File::open(&self.file.program).and_then(|mut file| file.read_exact(&mut start)).ok();
        if self.file.is_own_program && start != *b"#!" {
            copied.copy = Some(PrivateCopy::of(&self.file.program)?);
        }
        Ok(copied)
    }

    /// How many processes may serve an instance, if its calls have to take turns.
    pub(super) fn turn_width(&self, plugin: &Spec, process: &Process) -> Option<usize> {
        let width = if plugin.is_stateless() { self.running.len() } else { 1 };
        // To act on `$cancel`, a plugin has to go on reading during a call. One that can't most likely answers one
        // call at a time, and more processes do it no harm if it does not.
        let guess = || width > 1 && !process.session.features().cancel;
        self.file
            .manifest
            .is_serial()
            .or(process.is_serial.get().copied())
            .unwrap_or_else(guess)
            .then_some(width)
    }

    /// What the process in this place is doing. It never blocks.
    pub(super) fn activity(&self, place: usize) -> Activity {
        let Ok(running) = self.running[place].try_lock() else { return Activity::Working };
        match running.as_ref().filter(|it| it.is_alive()).map(|it| it.session.unanswered()) {
            None => Activity::Absent,
            Some((0, _)) => Activity::Idle,
            Some((calls, callbacks)) if callbacks >= calls => Activity::WaitingForHost,
            Some(_) => Activity::Working,
        }
    }

    /// The process that runs in this place, or else a new one.
    pub(super) fn process(&self, place: usize, creation: &Creation) -> Result<Arc<Process>> {
        let mut running = lock(&self.running[place]);
        match running.as_ref().filter(|process| process.is_alive()) {
            Some(process) => Ok(Arc::clone(process)),
            None => Ok(Arc::clone(running.insert(self.start(creation)?))),
        }
    }

    fn start(&self, creation: &Creation) -> Result<Arc<Process>> {
        let ExecutableFile { program, args, manifest, .. } = &self.file;
        let program = self.copy.as_ref().map_or(program, |copy| &copy.file);
        let scratch = self.copy.as_ref().map(|copy| &*copy.folder);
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
            Process::start(command, scratch, name, settings, &hello).map_err(|error| {
                let cause = start_failure(program, &error);
                Error::coded(code::LOAD, format!("can't start {}: {cause}", program.display()))
            })?;
        let answer = answer.map_err(|failure| match failure.is_delivery() {
            true => Error::from(failure).at("starting it"),
            false => Error::from(failure).at("it refused to start").with_code(code::LOAD),
        });
        let said = answer.and_then(|answer| self.agree(&answer.bytes, settings.limits().nesting));
        let said = said.inspect_err(|error| process.abandon(error))?;
        process.session.agree(Features {
            cancel: said.has_feature("cancel"),
            handles: said.has_feature("handles"),
            attachments: said.has_feature("attachments"),
        });
        said.is_serial().map(|is_serial| process.is_serial.set(is_serial));
        Ok(process)
    }

    /// Checks that the process holds what was listed, and returns its own manifest.
    fn agree(&self, hello: &[u8], nesting: usize) -> Result<Manifest> {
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
            return Ok(manifest);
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
