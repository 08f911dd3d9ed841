//! The life of a well-behaved executable plugin.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use e2e::{Sandbox, eventually, example, is_running, signal};
use fixtures::probe::Probe;
use plugin_core::code;
use plugin_registry::{Builder, Limits};
use serde_json::{Value, json};

use crate::{assert_fails, external};

fn probes() -> Builder {
    external().file(example("probe_executable"))
}

/// A builder, and the lines that its plugins write to stderr or to the log.
fn overheard() -> (Builder, Arc<Mutex<Vec<String>>>) {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let (stderr, log) = (Arc::clone(&lines), Arc::clone(&lines));
    let builder = probes()
        .stderr(move |name, line| stderr.lock().unwrap().push(format!("{name}: {line}")))
        .log(move |_, _, line| log.lock().unwrap().push(line.into()));
    (builder, lines)
}

#[test]
fn one_process_serves_a_file_until_its_last_user_is_dropped() {
    let sandbox = Sandbox::new();
    let registry = probes().build();
    let probe = registry
        .load_with::<dyn Probe>("probe", &json!({"epitaph": sandbox.path("epitaph")}))
        .unwrap();
    let (pid, child) = (probe.pid().unwrap(), probe.spawn(false).unwrap());
    assert_eq!(registry.load::<dyn Probe>("stateless").unwrap().pid().unwrap(), pid);
    drop(registry);
    assert!(is_running(pid));
    drop(probe);
    assert!(!is_running(pid));
    assert_eq!(sandbox.read("epitaph"), "dropped");
    eventually("its group is killed", || !is_running(child));
}

#[test]
fn the_host_sets_folder_environment_and_arguments() {
    let sandbox = Sandbox::new();
    let dir = sandbox.path("");
    let registry = probes()
        .prepare_process(move |name, command| {
            _ = command.current_dir(&dir).env("PROBE", name).arg("-v")
        })
        .build();
    let seen = registry.load::<dyn Probe>("probe").unwrap().surroundings().unwrap();
    assert_eq!(seen, (sandbox.path(""), "example.io/probe".into(), vec!["-v".into()]));
}

#[test]
#[cfg(target_os = "linux")]
fn a_host_can_share_its_terminal() {
    let group = |pid: u32| {
        std::fs::read_to_string(format!("/proc/{pid}/stat"))
            .unwrap()
            .split(' ')
            .nth(4)
            .map(String::from)
    };
    for (builder, is_shared) in [(probes(), false), (probes().share_terminal(), true)] {
        let probe = builder.build().load::<dyn Probe>("probe").unwrap();
        assert_eq!(group(probe.pid().unwrap()) == group(std::process::id()), is_shared);
    }
}

#[test]
fn println_goes_to_stderr() {
    let (builder, lines) = overheard();
    let probe = builder.build().load::<dyn Probe>("probe").unwrap();
    probe.print(r#"{"id":1}"#).unwrap();
    eventually("the sink gets it", || *lines.lock().unwrap() == [r#"example.io/probe: {"id":1}"#]);

    let sandbox = Sandbox::new();
    sandbox.link(example("probe_executable"), "probe");
    assert_eq!(
        sandbox.plugctl(r#"--dir . call probe print {"text":"live"}"#).ok().says("live").stdout,
        "null\n"
    );
}

#[test]
fn the_log_arrives_between_calls() {
    let (builder, lines) = overheard();
    let probe = builder.build().load::<dyn Probe>("probe").unwrap();
    probe.log_later("x".repeat(1000), 500).unwrap();
    eventually("more than a pipe holds is read", || lines.lock().unwrap().len() == 500);
}

#[test]
fn a_slow_call_holds_up_no_other_and_a_crash_fails_both() {
    let (builder, lines) = overheard();
    let registry = builder.build();
    let probe = registry.load::<dyn Probe>("probe").unwrap();
    thread::scope(|scope| {
        let sleeper = scope.spawn(|| probe.sleep(60_000));
        eventually("it sleeps", || !lines.lock().unwrap().is_empty());
        assert_eq!(probe.count().unwrap(), 1);
        assert_fails(probe.exit(42), code::LOST, &["exit status: 42", "last words"]);
        assert_fails(sleeper.join().unwrap(), code::LOST, &["exit status: 42"]);
    });
    let fresh = registry.load::<dyn Probe>("probe").unwrap();
    assert_eq!(fresh.count().unwrap(), 1);
    assert_fails(probe.count(), code::LOST, &["state", "load the plugin again", "exit status: 42"]);
}

#[test]
fn a_stateless_plugin_restarts_in_place_and_retries_nothing() {
    let probe =
        probes().build().load_with::<dyn Probe>("stateless", &json!({"start": 10})).unwrap();
    assert_fails(probe.exit(1), code::LOST, &[]);
    assert_eq!(probe.count().unwrap(), 11);
}

#[test]
fn a_crash_is_seen_while_a_grandchild_holds_the_pipes() {
    let probe = probes().build().load::<dyn Probe>("probe").unwrap();
    let grandchild = probe.spawn(true).unwrap();
    assert_fails(probe.exit(3), code::LOST, &["exit status: 3", "last words"]);
    assert!(is_running(grandchild));
    signal("TERM", grandchild);
}

#[test]
fn a_time_out_kills_the_whole_group() {
    let limits = Limits::default().with_call_timeout(Duration::from_secs(2));
    let probe = probes().limits(limits).build().load::<dyn Probe>("probe").unwrap();
    let (pid, child) = (probe.pid().unwrap(), probe.spawn(false).unwrap());
    assert_fails(probe.sleep(60_000), code::TIMEOUT, &["`sleep`", "2s"]);
    assert!(!is_running(pid));
    eventually("its child dies", || !is_running(child));
    assert_fails(probe.count(), code::LOST, &["time-out"]);
}

#[test]
fn it_outlives_the_thread_that_started_it() {
    let registry = probes().build();
    let probe = thread::spawn(move || registry.load::<dyn Probe>("probe").unwrap()).join().unwrap();
    probe.sleep(200).unwrap();
    assert_eq!(probe.count().unwrap(), 1);
}

#[test]
fn the_rust_side_exits_at_end_of_input_in_mid_call() {
    let mut plugin = Command::new(example("probe_executable"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (mut stdin, mut stdout) =
        (plugin.stdin.take().unwrap(), BufReader::new(plugin.stdout.take().unwrap()).lines());
    writeln!(stdin, "nonsense").unwrap();
    assert!(stdout.next().unwrap().unwrap().contains("-32700"));
    let params = json!({"instance": 1, "name": "example.io/probe", "kind": "Probe"});
    writeln!(stdin, "{}", json!({"id": "a", "method": "$create", "params": params})).unwrap();
    assert_eq!(stdout.next().unwrap().unwrap(), r#"{"jsonrpc":"2.0","id":"a","result":null}"#);
    writeln!(
        stdin,
        "{}",
        json!({"id": 2, "method": "sleep", "params": {"instance": 1, "args": {"millis": 600_000}}})
    )
    .unwrap();
    drop(stdin);
    eventually("it exits", || plugin.try_wait().unwrap().is_some());
    assert!(plugin.wait().unwrap().success());
}

#[test]
fn its_children_and_its_private_copy_end_with_the_host() {
    for name in ["INT", "TERM", "KILL"] {
        let sandbox = Sandbox::new();
        let (file, temp) =
            (sandbox.copy(example("probe_executable"), "dir/probe"), sandbox.place("temp/_"));
        let mut host = sandbox.command(example("driver"));
        host.env("TMPDIR", temp.parent().unwrap()).arg("parent").arg(file).stdout(Stdio::piped());
        let mut host = host.spawn().unwrap();
        let child = BufReader::new(host.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap()
            .parse()
            .unwrap();
        assert!(is_running(child) && sandbox.tree("temp").len() == 1);
        signal(name, host.id());
        host.wait().unwrap();
        eventually("the plugin's child ends", || !is_running(child));
        assert_eq!(sandbox.tree("temp"), [""; 0]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn one_that_a_debugger_stops_is_left_alone() {
    let probe = probes().build().load::<dyn Probe>("probe").unwrap();
    let pid = probe.pid().unwrap();
    signal("STOP", pid);
    eventually("it stops", || {
        std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") T ")
    });
    signal("CONT", pid);
    assert_eq!(probe.count().unwrap(), 1);
}

#[test]
#[ignore = "needs util-linux's script for a terminal"]
fn one_that_reads_the_terminal_fails_with_the_way_out() {
    let sandbox = Sandbox::new();
    sandbox.link(example("probe_executable"), "dir/probe");
    sandbox.write("args", r#"{"file": "/dev/tty"}"#);
    let ran = sandbox.on_terminal("word", "plugctl", "--dir dir call probe read - <args");
    ran.exits(1).prints("it tried to use the terminal").prints("share_terminal");
}

#[test]
fn malformed_json_rpc_is_answered_as_its_specification_says() {
    let sandbox = Sandbox::new();
    for (line, expected) in [
        (&br#"{"jsonrpc":"2.0","method":"foobar, "params":"bar","baz]"#[..], json!([null, -32700])),
        (b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"\xff\"}", json!([null, -32700])),
        (br#"[{"jsonrpc":"2.0","method":"$hello","id":1},{"jsonrpc""#, json!([null, -32700])),
        (br#"{"jsonrpc":"2.0","method":"$x","id":"1"}"#, json!(["1", -32601])),
        (br#"{"jsonrpc":"2.0","method":"foobar","id":null}"#, json!([null, -32601])),
        (br#"{"jsonrpc":"2.0","method":1,"params":"bar"}"#, json!([null, -32600])),
        (br#"{"jsonrpc":"2.0","method":"$hello","params":"bar","id":1}"#, json!([1, -32600])),
        (br#"{"jsonrpc":"1.0","method":"$hello","id":1}"#, json!([1, -32600])),
        (br#"{"jsonrpc":"2.0","id":1}"#, json!([1, -32600])),
        (br#"{"jsonrpc":"2.0","method":"$create","params":[],"id":1}"#, json!([1, -32602])),
        (b"[]", json!([null, -32600])),
        (
            br#"[1,{"jsonrpc":"2.0","method":"$x"},{"jsonrpc":"2.0","method":"$x","id":2}]"#,
            json!([[null, -32600], [2, -32601]]),
        ),
        (br#"[{"jsonrpc":"2.0","method":"$x"}]"#, json!(null)),
    ] {
        sandbox.write("line", [line, b"\n"].concat());
        let answer =
            sandbox.sh(&format!("'{}' <line", example("probe_executable").display())).stdout;
        let brief = |one: &Value| json!([one["id"], one["error"]["code"]]);
        let found = match serde_json::from_str(&answer).unwrap_or_default() {
            Value::Array(all) => all.iter().map(brief).collect(),
            Value::Null => Value::Null,
            one => brief(&one),
        };
        assert_eq!(found, expected, "{}: {answer}", line.escape_ascii());
    }
}
