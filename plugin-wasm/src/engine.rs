//! The one Wasmtime engine of the process, and the thread that interrupts modules.
//!
//! Compiled code looks at a counter in every loop and call. The thread raises that while any module runs, which
//! has each of them stop for a moment, so that its time and its cancellation can be checked.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

use plugin_core::{Error, Result, code};
use wasmtime::{Config, Engine};

/// How much of a thread's stack a module's calls may take, with those of the host in between.
pub(crate) const STACK_BYTES: usize = 1 << 20;

pub(crate) const TICK: Duration = Duration::from_millis(10);

static ENGINE: OnceLock<Result<(Engine, Thread)>> = OnceLock::new();
static RUNNING: AtomicUsize = AtomicUsize::new(0);
static IS_ASLEEP: AtomicBool = AtomicBool::new(false);

pub(crate) fn engine() -> Result<&'static Engine> {
    let start = || -> wasmtime::Result<_> {
        let mut config = Config::new();
        config.epoch_interruption(true).max_wasm_stack(STACK_BYTES).wasm_backtrace_max_frames(None);
        // One memory of 32 bits is all that the limit on memory has to count.
        config.wasm_multi_memory(false).wasm_memory64(false);
        let engine = Engine::new(&config)?;
        let ticked = engine.clone();
        let ticker =
            thread::Builder::new().name("plugin-epoch".into()).spawn(move || tick(&ticked))?;
        Ok((engine, ticker.thread().clone()))
    };
    let started = ENGINE.get_or_init(|| {
        start().map_err(|error| {
            Error::coded(code::LOAD, format!("the sandbox can't start: {error:#}"))
        })
    });
    started.as_ref().map(|(engine, _)| engine).map_err(Clone::clone)
}

fn tick(engine: &Engine) {
    loop {
        thread::sleep(TICK);
        engine.increment_epoch();
        IS_ASLEEP.store(true, SeqCst);
        if RUNNING.load(SeqCst) == 0 {
            thread::park();
        }
        IS_ASLEEP.store(false, SeqCst);
    }
}

/// Keeps the counter going for as long as it lives.
pub(crate) struct Ticking(());

impl Ticking {
    pub(crate) fn new() -> Self {
        RUNNING.fetch_add(1, SeqCst);
        if IS_ASLEEP.load(SeqCst)
            && let Some(Ok((_, ticker))) = ENGINE.get()
        {
            ticker.unpark();
        }
        Self(())
    }
}

impl Drop for Ticking {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, SeqCst);
    }
}
