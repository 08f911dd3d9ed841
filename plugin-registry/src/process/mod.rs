//! Executable plugins: one process a file, shared by its instances. See `docs/protocol.md`.

mod child;
mod connection;
mod lines;
#[cfg_attr(unix, path = "system_unix.rs")]
#[cfg_attr(not(unix), path = "system_portable.rs")]
mod system;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use plugin_core::__private::{Create, HostId, rpc};
use plugin_core::{Context, Error, Level, Manifest, Result, Spec, Transport, code};
use serde_json::{Value, json};

use self::connection::{Patience, Process};
use crate::Setup;
use crate::settings::{Settings, lock, next_instance};

/// Why a program did not start. "No such file" of a file that exists is about its `#!` line.
pub(crate) fn start_failure(program: &Path, error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound if program.is_file() => {
            "the interpreter or loader that it names is missing; check its `#!` line, and that its lines do not end in CRLF".into()
        }
        _ => format!("{error}; check that it is installed, executable, and built for this machine"),
    }
}

/// An executable that has been listed, and may be started.
pub(crate) struct Executable {
    program: PathBuf,
    args: Vec<OsString>,
    listed: Vec<Spec>,
    binds_itself: bool,
    running: Mutex<Option<Arc<Process>>>,
}

impl Executable {
    pub(crate) fn new(program: PathBuf, args: Vec<OsString>, manifest: &Manifest) -> Self {
        let (listed, binds_itself) = (manifest.plugins().to_vec(), manifest.__binds());
        Self { program, args, listed, binds_itself, running: Mutex::new(None) }
    }

    pub(crate) fn create(
        self: &Arc<Self>,
        spec: &Spec,
        setup: &Setup<'_>,
        settings: &Arc<Settings>,
    ) -> Result<Box<dyn Transport>> {
        let number = next_instance();
        let recipe = Recipe {
            executable: Arc::clone(self),
            settings: Arc::clone(settings),
            name: spec.name().to_string(),
            context: setup.context.clone(),
            request: Create::json(number, spec, setup.config, setup.context),
            number,
        };
        let process = Mutex::new(recipe.make()?);
        let head = format!(r#"{{"instance":{number},"args":"#);
        Ok(Box::new(ProcessInstance { recipe, stateless: spec.is_stateless(), head, process }))
    }

    fn process(&self, recipe: &Recipe) -> Result<Arc<Process>> {
        let mut running = lock(&self.running);
        if let Some(process) = running.as_ref().filter(|process| process.is_alive()) {
            return Ok(Arc::clone(process));
        }
        let Recipe { settings, name, context, .. } = recipe;
        let mut command = Command::new(&self.program);
        command.args(&self.args);
        settings.prepare(name, &mut command);
        let mut hello = json!({"protocol": rpc::PROTOCOL, "host": HostId::of(context)});
        if self.binds_itself {
            hello["bind"] = true.into();
        } else {
            #[cfg(any(target_os = "linux", target_os = "android"))]
            crate::abi::posix::bind_to_host(&mut command);
        }
        let process = Process::start(command, name, settings).map_err(|error| {
            let cause = start_failure(&self.program, &error);
            Error::coded(code::LOAD, format!("can't start {}: {cause}", self.program.display()))
        })?;
        let answer = process.call("$hello", &[hello.to_string().as_bytes()], Patience::Start);
        let answer = answer.map_err(|error| match error.is_delivery() {
            true => error.__at("starting it"),
            false => error.__at("it refused to start").with_code(code::LOAD),
        });
        answer
            .and_then(|answer| self.agree(&answer, settings.limits.nesting))
            .inspect_err(|error| process.abandon(error))?;
        Ok(Arc::clone(running.insert(Arc::new(process))))
    }

    /// Checks that the process holds what was listed.
    fn agree(&self, hello: &[u8], nesting: usize) -> Result<()> {
        let mut answer: Value = serde_json::from_slice(hello).unwrap_or_default();
        let Some(fields) = answer.as_object_mut().filter(|fields| fields.contains_key("protocol"))
        else {
            let message = r#"its answer to `$hello` has no "protocol"; it should be its manifest"#;
            return Err(Error::coded(code::PROTOCOL, message));
        };
        fields.entry("manifest").or_insert(1.into());
        let manifest = Manifest::__from_value(&answer, nesting)
            .map_err(|error| error.__at("its answer to `$hello`"))?;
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
        let Some(missing) = self.listed.iter().find(|listed| !is_there(listed)) else {
            return Ok(());
        };
        let label = |spec: &Spec| {
            let interface = spec.interface().map(ToString::to_string).unwrap_or_default();
            format!(
                "`{}` {} ({} {interface})",
                spec.name(),
                spec.__version_text().unwrap_or("with no version"),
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

/// All that it takes to make an instance, kept so that a stateless one can be made again.
struct Recipe {
    executable: Arc<Executable>,
    settings: Arc<Settings>,
    name: String,
    context: Context,
    request: Vec<u8>,
    number: u64,
}

impl Recipe {
    fn make(&self) -> Result<Arc<Process>> {
        let process = self.executable.process(self)?;
        process.set_log(self.number, Some(self.context.clone()));
        let made = process.call("$create", &[&self.request], Patience::Call);
        made.inspect_err(|_| process.set_log(self.number, None))?;
        Ok(process)
    }
}

struct ProcessInstance {
    recipe: Recipe,
    stateless: bool,
    /// The start of each call's `params`.
    head: String,
    process: Mutex<Arc<Process>>,
}

impl Transport for ProcessInstance {
    fn call(&self, method: &str, args: &[u8]) -> Result<Vec<u8>> {
        if method.starts_with('$') {
            return Err(Error::coded(
                code::UNKNOWN_METHOD,
                "names that start with `$` are reserved",
            ));
        }
        let mut current = lock(&self.process);
        if self.stateless && !current.is_alive() {
            *current = self.recipe.make()?;
        }
        let process = Arc::clone(&current);
        drop(current);
        process.call(method, &[self.head.as_bytes(), args, b"}"], Patience::Call)
    }
}

impl Drop for ProcessInstance {
    fn drop(&mut self) {
        let process = lock(&self.process);
        if process.is_alive() {
            let params = json!({"instance": self.recipe.number}).to_string();
            if let Err(error) = process.call("$destroy", &[params.as_bytes()], Patience::Farewell)
                && error.code() != Some(code::UNKNOWN_METHOD)
            {
                self.recipe
                    .context
                    .log(Level::Error, format_args!("dropping an instance: {error:#}"));
            }
        }
        process.set_log(self.recipe.number, None);
    }
}
