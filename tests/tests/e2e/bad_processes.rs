//! A process that breaks the protocol gives a clear error, and leaves nothing behind.

use std::path::PathBuf;
use std::time::Duration;

use e2e::{Sandbox, example, is_running};
use fixtures::probe::Probe;
use plugin_core::{Result, code};
use plugin_registry::{Instance, Limits};

use crate::{assert_fails, external};

fn sidecar(sandbox: &Sandbox, fault: &str) -> PathBuf {
    let command = serde_json::json!([example("rogue"), fault]);
    sandbox.write(
        "rogue.plugin.toml",
        format!("name = 'rogue'\nkind = 'Probe'\ninterface = '1.0.0'\ncommand = {command}"),
    )
}

fn rogue(fault: &str) -> Result<Instance<dyn Probe>> {
    let time = Duration::from_secs(4);
    let limits = Limits::default()
        .with_start_timeout(time)
        .with_call_timeout(time)
        .with_message_bytes(8 << 20);
    let sandbox = Sandbox::new();
    external()
        .file(sidecar(&sandbox, fault))
        .limits(limits.with_grace_period(time / 10))
        .build()
        .load("rogue")
}

#[test]
fn faults_at_start() {
    assert_fails(
        rogue("exit-at-once"),
        code::LOST,
        &["rogue.plugin.toml", "exit status: 7", "no licence"],
    );
    assert_fails(rogue("silent"), code::TIMEOUT, &["start time-out of 4s"]);
    assert_fails(rogue("banner"), code::PROTOCOL, &["Welcome to rogue!", "stderr"]);
    assert_fails(rogue("prompt"), code::PROTOCOL, &["Password:"]);
    assert_fails(rogue("impostor"), code::CHANGED, &["`rogue`", "`other`"]);
    assert_fails(rogue("future"), code::INCOMPATIBLE, &["protocol version 2"]);
}

#[test]
fn faults_in_a_call() {
    for (fault, code, cause) in [
        ("segfault", code::LOST, "SIGABRT"),
        ("garbage", code::PROTOCOL, r"{not json \u{1b}[2J"),
        ("wrong-id", code::PROTOCOL, "no request"),
        ("oversized", code::LIMIT, "8 MiB"),
        ("attaches-too-much", code::LIMIT, "8 MiB"),
        ("attaches-too-little", code::TIMEOUT, "did not answer"),
        ("chatter", code::TIMEOUT, "did not answer"),
    ] {
        let probe = rogue(fault).unwrap();
        let pid = probe.pid().unwrap();
        assert_fails(probe.count(), code, &["`count` of `rogue`", cause]);
        assert!(
            !is_running(pid) && !std::path::Path::new(&format!("/proc/{pid}")).exists(),
            "{fault} left a zombie"
        );
        assert_fails(probe.pid(), code::LOST, &[cause]);
    }
}

#[test]
fn a_process_that_never_reads() {
    assert_fails(
        rogue("deaf").unwrap().reverse(vec![0; 4 << 20]),
        code::TIMEOUT,
        &["did not read its input"],
    );
}

#[test]
fn a_result_of_the_wrong_type_fails_that_call_alone() {
    let probe = rogue("wrong-type").unwrap();
    assert_fails(probe.count(), code::ENCODING, &["does not fit", "expected u64"]);
    assert!(probe.pid().is_ok());
}

#[test]
fn a_request_from_the_plugin_is_answered() {
    assert_eq!(rogue("asks").unwrap().count().unwrap(), 32601);
}

#[test]
fn a_process_that_ignores_the_end_of_input_is_killed() {
    let probe = rogue("lingers").unwrap();
    let pid = probe.pid().unwrap();
    drop(probe);
    assert!(!is_running(pid));
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    use e2e::{Run, eventually};

    use super::*;

    #[test]
    fn floods_take_bounded_memory() {
        for (fault, most_mib, cause) in
            [("stderr-flood", 32, "exit status: 3"), ("oversized", 300, "256 MiB")]
        {
            let sandbox = Sandbox::new();
            let ran = Command::new(example("driver"))
                .arg("fail")
                .arg(sidecar(&sandbox, fault))
                .run()
                .ok()
                .prints(cause);
            assert!(
                ran.lines()[0].parse::<u64>().unwrap() < most_mib << 10 && ran.stdout.len() < 4096,
                "{ran:?}"
            );
        }
    }

    #[test]
    fn a_thousand_crashes_leak_no_descriptor_or_thread() {
        let mut driver = Command::new(example("driver"));
        driver
            .arg("crash")
            .arg(example("probe_executable"))
            .arg("1000")
            .run()
            .ok()
            .prints("leaked [0, 0]");
    }

    #[test]
    fn a_plugin_dies_with_a_killed_host() {
        let sandbox = Sandbox::new();
        let mut host = Command::new(example("driver"))
            .arg("hold")
            .arg(sidecar(&sandbox, "lingers"))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let pid = BufReader::new(host.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap()
            .parse()
            .unwrap();
        assert!(is_running(pid));
        host.kill().and_then(|()| host.wait()).unwrap();
        eventually("the plugin dies", || !is_running(pid));
    }
}
