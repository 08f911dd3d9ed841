//! The `main` of an executable plugin.
//!
//! One thread at a time reads the input, and routes each message in order. When a message is a call, that
//! thread hands the input to another and runs the call itself, which is quicker than handing the call over.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use plugin_core_runtime::pool::{self, Lane};
use plugin_core_runtime::session::{Pipe, Session, Work};
use plugin_core_runtime::{Object, Payload, events, lock};
use plugin_core_wire::message::Log;
use plugin_core_wire::peer::Side;
use plugin_core_wire::setup::{Create, Hello};
use plugin_core_wire::{Attachment, Failure, Result, code};

use super::record::{self, Export};
use crate::abi::{parent, stdio};

/// How long calls may go on after the end of input, and then how long they and the destructors have once the
/// calls are cancelled.
const WIND_DOWN: [Duration; 2] = [Duration::from_millis(400), Duration::from_millis(100)];

struct Stdout {
    exports: &'static [Export],
    manifest: &'static [u8],
    file: Mutex<File>,
}

/// Answers requests until the input ends.
pub fn serve(exports: &'static [Export], manifest: &'static [u8]) -> ExitCode {
    let args: Vec<_> =
        std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    let asked = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--help" | "-h"] => Some(introduction(exports)),
        ["--version" | "-V"] => Some(versions(exports, "")),
        _ => None,
    };
    if let Some(text) = asked {
        let _ = write!(io::stdout(), "{text}");
        return ExitCode::SUCCESS;
    } else if io::stdin().is_terminal() {
        eprint!("{}", introduction(exports));
        return ExitCode::from(2);
    }
    let (input, output) = match stdio::take() {
        Ok(files) => files,
        Err(error) => {
            eprintln!("can't take over standard input and output: {error}");
            return ExitCode::FAILURE;
        }
    };
    let session = Session::new(Stdout { exports, manifest, file: Mutex::new(output) }, None);
    let mut input = BufReader::with_capacity(64 << 10, input);
    // A host always says hello, so with no input at all, something else has started it.
    if input.fill_buf().is_ok_and(<[u8]>::is_empty) {
        let _ = write!(io::stderr(), "{}", introduction(exports));
    }
    read(session, input);
    // `$hello` was read here, and what it asked of Linux holds only while this thread lives.
    loop {
        thread::park();
    }
}

fn introduction(exports: &[Export]) -> String {
    let plugins = versions(exports, "  ");
    format!(
        "This program is a plugin, which its host starts. It holds:\n{plugins}Install it with the host's `plugin add FILE`.\n"
    )
}

/// A line for each plugin.
fn versions(exports: &[Export], indent: &str) -> String {
    let line = |Export { plugin, kind, interface, .. }: &Export| {
        format!("{indent}{} {} ({kind} {interface})\n", plugin.name, plugin.version)
    };
    exports.iter().map(line).collect()
}

fn read(session: Arc<Session<Stdout>>, mut input: BufReader<File>) {
    loop {
        let (mut line, mut work) = (Vec::new(), Work::default());
        if !matches!(input.read_until(b'\n', &mut line), Ok(1..))
            || receive(&session, &line, &mut input, &mut work).is_err()
        {
            exit(&session);
        }
        drop(line);
        // With more input at hand, it is quicker to go on reading.
        let job = input.buffer().is_empty().then(|| work.take_job()).flatten();
        session.perform(work);
        if let Some(job) = job {
            pool::spawn(Lane::UNLIMITED, || read(session, input));
            return job.run();
        }
    }
}

/// Routes a line, and reads the attachment that it announces.
fn receive(
    session: &Arc<Session<Stdout>>,
    line: &[u8],
    input: &mut impl Read,
    work: &mut Work,
) -> Result<()> {
    let Some(length) = session.receive(line, work)? else { return Ok(()) };
    let mut bytes = Attachment::buffer(length);
    // A read that fails leaves it short, which the session refuses.
    let _ = input.take(length as u64).read_to_end(&mut bytes);
    session.receive_attachment(bytes.into())
}

fn exit(session: &Arc<Session<Stdout>>) -> ! {
    let gone = Failure::coded(code::LOST, "the host is gone");
    session.close(&gone, gone.clone());
    for time in WIND_DOWN {
        let started = Instant::now();
        while session.is_busy() && started.elapsed() < time {
            thread::sleep(Duration::from_millis(1));
        }
        session.cancel_served();
    }
    Stdout::flush(session);
    std::process::exit(0)
}

impl Pipe for Stdout {
    const SIDE: Side = Side::Plugin;

    /// The host always reads, so this blocks only for a moment. A write fails when the host is gone, which the
    /// reader then sees too.
    fn flush(session: &Arc<Session<Self>>) {
        let mut file = lock(&session.pipe.file);
        let mut output = session.take_output();
        while !output.is_empty() && file.write_all(output.piece()).is_ok() {
            output.advance(output.piece().len());
        }
    }

    fn log(session: &Arc<Session<Self>>, log: Log) {
        session.send_log(&log);
    }

    fn hello(&self, hello: &Hello) -> &[u8] {
        if hello.bind {
            parent::bind();
        }
        self.manifest
    }

    fn create(session: &Arc<Session<Self>>, request: Payload) -> Result<Arc<dyn Object>> {
        let create: Create<'_> = serde_json::from_slice(&request.bytes).map_err(|error| {
            Failure::coded(code::ENCODING, format_args!("bad `params`: {error}"))
        })?;
        let (instance, logs, events) = (create.instance, Arc::clone(session), Arc::clone(session));
        events::forward(create.tracing.as_deref(), move |log| events.send_log(&log));
        Ok(record::create(session.pipe.exports, &create, request.refs, move |level, message| {
            logs.send_log(&Log {
                instance,
                level: level.wire_name().into(),
                message: message.into(),
                ..Log::default()
            });
        })?)
    }
}
