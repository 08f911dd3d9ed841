//! The `main` of an executable plugin.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::rpc::{self, Log, Message};
use crate::abi::{parent, stdio};
use crate::export::{self, Export, Object, guard};
use crate::{Error, Result, code};

/// How long calls and destructors may go on after the end of input.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// The stack of a main thread, which is what a built-in would most likely run on.
const STACK: usize = 8 << 20;

struct Server {
    exports: &'static [Export],
    manifest: &'static [u8],
    input: Mutex<BufReader<File>>,
    output: Mutex<File>,
    instances: Mutex<HashMap<u64, Arc<dyn Object>>>,
    /// Threads that are reading the input or waiting to.
    idle: AtomicUsize,
    /// Requests that were read and are not answered yet.
    busy: AtomicUsize,
}

#[derive(Deserialize)]
struct Hello {
    #[serde(default)]
    bind: bool,
}

#[derive(Deserialize)]
struct Target<'a> {
    instance: u64,
    #[serde(default, borrow)]
    args: Option<&'a RawValue>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Answers requests until the input ends.
pub fn serve(exports: &'static [Export], manifest: &'static [u8]) -> ExitCode {
    if io::stdin().is_terminal() {
        eprintln!("This program is a plugin, which its host starts. It holds:");
        for export in exports {
            eprintln!("  {} {} ({})", export.plugin.name, export.plugin.version, export.kind);
        }
        return ExitCode::from(2);
    }
    let (input, output) = match stdio::take() {
        Ok(files) => files,
        Err(error) => {
            eprintln!("can't take over standard input and output: {error}");
            return ExitCode::FAILURE;
        }
    };
    let server = Box::leak(Box::new(Server {
        exports,
        manifest,
        input: Mutex::new(BufReader::with_capacity(64 << 10, input)),
        output: Mutex::new(output),
        instances: Mutex::default(),
        idle: AtomicUsize::new(1),
        busy: AtomicUsize::new(0),
    }));
    server.work()
}

impl Server {
    /// The thread that reads a request also answers it, which saves a hand-over. Another thread
    /// always takes its place, so the end of input is seen even in mid-call.
    fn work(&'static self) -> ! {
        loop {
            let mut line = Vec::new();
            let mut input = lock(&self.input);
            if !matches!(input.read_until(b'\n', &mut line), Ok(1..)) {
                self.exit();
            }
            self.busy.fetch_add(1, SeqCst);
            drop(input);
            if self.idle.fetch_sub(1, SeqCst) == 1 {
                self.idle.fetch_add(1, SeqCst);
                if thread::Builder::new().stack_size(STACK).spawn(|| self.work()).is_err() {
                    self.idle.fetch_sub(1, SeqCst);
                }
            }
            let response = self.respond(&line);
            self.idle.fetch_add(1, SeqCst);
            if let Some(response) = response {
                self.send(&response);
            }
            self.busy.fetch_sub(1, SeqCst);
        }
    }

    fn exit(&'static self) -> ! {
        let deadline = Instant::now() + LAST_WORDS;
        let wait = || {
            while self.busy.load(SeqCst) > 0 && Instant::now() < deadline {
                thread::sleep(Duration::from_millis(1));
            }
        };
        wait();
        let instances = std::mem::take(&mut *lock(&self.instances));
        if !instances.is_empty() {
            self.busy.fetch_add(1, SeqCst);
            let _ = thread::Builder::new().stack_size(STACK).spawn(|| {
                instances.into_values().for_each(|instance| drop(destroy(instance)));
                self.busy.fetch_sub(1, SeqCst);
            });
            wait();
        }
        std::process::exit(0)
    }

    /// A write fails when the host is gone, which the reader then sees too.
    fn send(&self, line: &[u8]) {
        let _ = lock(&self.output).write_all(line);
    }

    fn respond(&'static self, line: &[u8]) -> Option<Vec<u8>> {
        let message = match Message::parse(line) {
            Ok(message) => message?,
            Err(error) => {
                return Some(rpc::response(None, Err(&Error::coded(code::PROTOCOL, error))));
            }
        };
        let result = guard(|| self.run(message.method.as_deref().unwrap_or_default(), &message));
        let id = message.id.filter(|_| message.method.is_some())?;
        Some(rpc::response(Some(id), result.as_deref()))
    }

    fn run(&'static self, method: &str, message: &Message<'_>) -> Result<Vec<u8>> {
        match method {
            "$hello" => {
                if message.params::<Hello>().is_ok_and(|hello| hello.bind) {
                    parent::bind();
                }
                Ok(self.manifest.to_vec())
            }
            "$create" => {
                let request: super::Create<'_> = message.params()?;
                let instance = request.instance;
                let object = export::create(self.exports, &request, move |level, text| {
                    let log = Log { instance, level, message: text.into() };
                    self.send(&rpc::notification("$log", &log));
                })?;
                let _replaced = lock(&self.instances).insert(instance, object.into());
                Ok(b"null".to_vec())
            }
            "$destroy" => {
                let target: Target<'_> = message.params()?;
                let instance = lock(&self.instances).remove(&target.instance);
                instance.map_or(Ok(()), destroy).map(|()| b"null".to_vec())
            }
            _ if method.is_empty() || method.starts_with('$') => {
                Err(Error::coded(code::UNKNOWN_METHOD, format!("no method `{method}`")))
            }
            _ => {
                let Target { instance, args } = message.params()?;
                let object = lock(&self.instances).get(&instance).cloned().ok_or_else(|| {
                    Error::coded(
                        code::ENCODING,
                        format!("no instance {instance}; `$create` it first"),
                    )
                })?;
                let args = args.map_or("{}", RawValue::get).as_bytes();
                export::dispatch_json(&*object, method, args)
            }
        }
    }
}

fn destroy(instance: Arc<dyn Object>) -> Result<()> {
    guard(|| {
        drop(instance);
        Ok(())
    })
}
