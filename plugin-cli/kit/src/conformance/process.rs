//! The checks that speak to a process directly.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use plugin_core::{Metadata, code};
use plugin_core_wire::RefKind;
use serde_json::{Value, json};

use super::calls::Caller;
use super::rules::{
    CANCELLATION, Finding, NOTIFICATION, PASSED, PATIENCE, Rule, SHUTDOWN, failed, skipped,
};
use super::stand_in::kind_of;
use crate::model::{Api, Method};
use crate::values::Sampler;

/// The most that is read from a plugin in these checks.
const MOST_BYTES: u64 = 256 << 20;

pub(super) fn copy(command: &Command) -> Command {
    let mut copy = Command::new(command.get_program());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => copy.env(name, value),
            None => copy.env_remove(name),
        };
    }
    command.get_current_dir().into_iter().for_each(|folder| _ = copy.current_dir(folder));
    copy.args(command.get_args())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    copy
}

struct Process {
    child: Child,
    messages: Receiver<Value>,
    /// The last id of a request, and the last number of an object.
    last: (u64, u64),
    /// What has been said since the check began.
    transcript: Vec<String>,
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub(super) fn test(
    mut command: Command,
    caller: &Caller,
    api: Option<&Api>,
    record: &mut dyn FnMut(Rule, &str, Finding),
) {
    let (grace, spec) = (caller.limits.grace_period(), caller.entry.spec());
    let Ok(mut child) = command.spawn() else {
        return record(SHUTDOWN, "", failed(["it can't be started a second time".into()]));
    };
    let ((sender, messages), stdout) = (mpsc::sync_channel(16), child.stdout.take());
    thread::spawn(move || {
        let lines = stdout.into_iter().flat_map(|stdout| {
            BufReader::new(stdout.take(MOST_BYTES)).lines().map_while(Result::ok)
        });
        lines
            .filter_map(|line| serde_json::from_str(&line).ok())
            .try_for_each(|message| sender.send(message))
    });
    let mut process = Process { child, messages, last: (0, 1), transcript: Vec::new() };

    let host = json!({"name": "plugin-test"});
    let hello = process.request(
        "$hello",
        json!({"protocol": 1, "host": host, "features": ["cancel", "handles"]}),
        json!([]),
    );
    let hello = process.answer(hello, caller.limits.start_timeout(), false).unwrap_or_default();
    let interface = spec.interface().map(ToString::to_string);
    let create = json!({"instance": 1, "name": spec.name().as_str(), "kind": caller.entry.kind(), "interface": interface, "config": caller.config, "host": host});
    let create = process.request("$create", create, json!([]));
    let has_instance =
        process.answer(create, PATIENCE, false).is_some_and(|answer| answer.get("error").is_none());

    record(NOTIFICATION, "", process.unknown_notification());
    if !hello["result"]["features"]
        .as_array()
        .is_some_and(|features| features.contains(&json!("cancel")))
    {
        record(
            CANCELLATION,
            "",
            skipped("it lacks the feature `cancel`, so a time-out ends its process"),
        );
    } else if !has_instance {
        record(CANCELLATION, "", skipped("it makes no instance without the host's services"));
    } else if let Some(api) = api {
        api.interfaces[0].methods.iter().for_each(|method| {
            record(CANCELLATION, &method.name, process.cancellation(api, method, grace))
        });
    }
    record(SHUTDOWN, "", process.shutdown(grace));
}

impl Process {
    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.transcript.push(format!("sent: {message}"));
        self.child
            .stdin
            .iter_mut()
            .for_each(|stdin| _ = stdin.write_all(format!("{message}\n").as_bytes()));
    }

    fn request(&mut self, method: &str, params: Value, refs: Value) -> u64 {
        self.last.0 += 1;
        let mut request = json!({"id": self.last.0, "method": method, "params": params});
        if refs != json!([]) {
            request["refs"] = refs;
        }
        self.send(request);
        self.last.0
    }

    /// Waits for the answer to one request, or with `takes_any` for any answer. Each callback is told that it is cancelled.
    fn answer(&mut self, id: u64, time: Duration, takes_any: bool) -> Option<Value> {
        let started = Instant::now();
        // One that calls back without end would fill its input, which it may not be reading.
        while self.transcript.len() < 200 {
            let message = self.messages.recv_timeout(time.checked_sub(started.elapsed())?).ok()?;
            if message.get("method").is_none() && (takes_any || message["id"] == id) {
                self.transcript.push(format!("got: {message}"));
                return Some(message);
            } else if message.get("method").and(message.get("id")).is_some() {
                self.transcript.push(format!("got: {message}"));
                self.send(json!({"id": message["id"], "error": {"code": -32000, "message": "cancelled", "data": {"code": code::CANCELLED}}}));
            }
        }
        None
    }

    fn fails(&mut self, cause: String) -> Finding {
        failed(self.transcript.drain(..).take(8).chain([cause]))
    }

    fn unknown_notification(&mut self) -> Finding {
        self.transcript.clear();
        self.send(json!({"method": "$later", "params": {}}));
        let id = self.request(
            "method_of_a_later_version",
            json!({"instance": 1, "args": {}}),
            json!([]),
        );
        match self.answer(id, PATIENCE, true) {
            Some(answer) if answer["id"] == id => PASSED,
            Some(_) => self.fails("that answers the notification".into()),
            None => self.fails("after that it answered nothing".into()),
        }
    }

    fn cancellation(&mut self, api: &Api, method: &Method, grace: Duration) -> Finding {
        self.transcript.clear();
        let mut sampler = Sampler::new(api);
        let args = sampler.fields(&method.args, false).unwrap_or(json!({}));
        let refs = sampler.refs.iter().map(|ty| {
            self.last.1 += 2;
            json!({if kind_of(ty) == RefKind::Stream { "stream" } else { "handle" }: self.last.1})
        });
        let refs = refs.collect();
        let id = self.request(&method.name, json!({"instance": 1, "args": args}), refs);
        self.send(json!({"method": "$cancel", "params": {"id": id}}));
        self.answer(id, grace, false)
            .map_or_else(|| self.fails(format!("it did not answer within {grace:?}")), |_| PASSED)
    }

    fn shutdown(&mut self, grace: Duration) -> Finding {
        self.transcript.clear();
        let id = self.request("$destroy", json!({"instance": 1}), json!([]));
        if self.answer(id, PATIENCE, false).is_none() {
            return self.fails("it did not answer".into());
        }
        self.child.stdin = None;
        self.transcript.push("sent: the end of its input".into());
        let started = Instant::now();
        while started.elapsed() < grace {
            match self.child.try_wait() {
                Ok(Some(status)) if status.success() => return PASSED,
                Ok(Some(status)) => return self.fails(format!("it ended with {status}")),
                _ => {
                    _ = self
                        .messages
                        .recv_timeout(Duration::from_millis(5))
                        .inspect_err(|_| thread::sleep(Duration::from_millis(1)))
                }
            }
        }
        self.fails(format!("it was still running after {grace:?}"))
    }
}
