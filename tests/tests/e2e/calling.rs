//! `plugin call`, with streams and Ctrl-C.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use e2e::{Run, Sandbox, binary, example, library, signal};

/// `plugctl call`, on the plugins in one file.
fn caller(file: &Path) -> impl Fn(&[&str]) -> Command + use<> {
    let sandbox = Sandbox::new();
    sandbox.link(file, &format!("plugins/{}", file.file_name().unwrap().display()));
    move |words| {
        let mut command = sandbox.command(binary("plugctl"));
        command.args(["--dir", "plugins", "call"]).args(words);
        command
    }
}

fn callers() -> [impl Fn(&[&str]) -> Command; 2] {
    [caller(&library("relay")), caller(&example("relay_executable"))]
}

/// Starts an endless stream, and reads its first item.
fn endless(call: impl Fn(&[&str]) -> Command) -> Child {
    let args = format!(r#"{{"maker": "Iterator", "count": {}}}"#, u64::MAX);
    let mut child = call(&["relay", "numbers", &args]).stdout(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(child.stdout.as_mut().unwrap()).lines().next();
    assert_eq!(first.unwrap().unwrap(), "0");
    child
}

#[test]
fn a_stream_is_printed_one_item_to_a_line() {
    for call in callers() {
        let shout = |args, format| call(&["relay", "shout", args, "-o", format]).run();
        let printed = shout(r#"{"lines": ["a\nb", "\u009b"]}"#, "json").ok().quiet();
        assert_eq!(printed.lines(), [r#""A\nB""#, r#""\u009b""#]);
        assert_eq!(shout(r#"{"lines": ["a"]}"#, "yaml").ok().stdout, "- \"A\"\n");
        assert_eq!(shout(r#"{"lines": []}"#, "json").ok().stdout, "");
        let failed = shout(r#"{"lines": ["a", "fail", "b"]}"#, "json").exits(1);
        assert_eq!(failed.says("asked to fail [bad-line]").lines(), [r#""A""#, r#""B""#]);
    }
}

#[test]
fn a_stream_ends_when_its_reader_goes_away() {
    for call in callers() {
        let mut child = endless(&call);
        child.stdout = None;
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn ctrl_c_cancels_a_stream() {
    for call in callers() {
        let child = endless(&call);
        signal("INT", child.id());
        assert_eq!(child.wait_with_output().unwrap().status.code(), Some(130));
    }
}

#[test]
fn ctrl_c_ends_a_call_that_ignores_it() {
    for file in [library("probe"), example("probe_executable")] {
        let call = caller(&file);
        let mut sleep = call(&["probe", "sleep", r#"{"millis": 600000}"#]);
        let mut child = sleep.stderr(Stdio::piped()).spawn().unwrap();
        let first = BufReader::new(child.stderr.as_mut().unwrap()).lines().next();
        assert_eq!(first.unwrap().unwrap(), "sleeping");
        signal("INT", child.id());
        assert_eq!(child.wait().unwrap().code(), Some(130));
    }
}

#[test]
fn a_deep_value_is_printed() {
    let tree = format!("{}{}", r#"{"children":["#.repeat(200), "]}".repeat(200));
    for call in callers() {
        let ran = call(&["values", "tree", &format!(r#"{{"tree": {tree}}}"#)]).run().ok();
        assert_eq!(ran.stdout.split_whitespace().collect::<String>(), tree);
    }
}
