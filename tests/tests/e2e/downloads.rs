//! HTTP and HTTPS, against servers on loopback.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use e2e::{Answer, Run, Sandbox, Server, binary, sha256};
use serde_json::json;

pub const SCRIPT: &[u8] = b"#!/bin/sh\necho works\n";

pub fn listed_at(url: &str) -> Sandbox {
    let sandbox = Sandbox::with_index();
    sandbox.publish("x", "1.0.0", SCRIPT, |manifest| {
        manifest["spec"]["platforms"][0]["uri"] = json!(url)
    });
    sandbox
}

#[test]
fn redirects_are_followed_and_passing_faults_retried() {
    let server = Server::start();
    server.serve("/real", [Answer::Status(503), Answer::CutOff(99), Answer::Body(SCRIPT.into())]);
    let sandbox = listed_at(&server.serve("/x", [Answer::Redirect("/real".into())]));
    sandbox.myapp("plugin add x").ok();
    sandbox.myapp("x").ok().prints("works");
}

#[test]
fn a_url_needs_its_checksum() {
    let (server, sandbox) = (Server::start(), Sandbox::with_index());
    let url = server.serve("/myapp-web?token=1", [Answer::Body(SCRIPT.into())]);
    sandbox.assert_refused(&format!("add {url}"), 2, "--sha256");
    sandbox.assert_refused(&format!("add {url} --sha256 abc"), 2, "64 hexadecimal");
    sandbox.myapp(&format!("plugin add {url} --sha256 {} --dry-run", sha256(SCRIPT))).ok();
    assert_eq!(server.requests(), [""; 0]);
    sandbox.myapp(&format!("plugin add {url} --sha256 {}", sha256(SCRIPT).to_uppercase())).ok();
    sandbox.myapp("web").ok().prints("works");
}

#[test]
fn failed_downloads_are_refused_and_change_nothing() {
    for (answer, cause, attempts) in [
        (Answer::Status(404), "answered 404", 1),
        (Answer::Status(500), "answered 500", 3),
        (Answer::CutOff(99), "cut off", 3),
        (Answer::CutOff(5 << 30), "limit of 4 GiB", 1),
        (Answer::Body(b"other".into()), "checksum", 1),
        (Answer::Redirect("/x".into()), "redirects", 11),
        (Answer::Status(401), "wants credentials", 1),
        (Answer::Header(429, "Retry-After: 3600".into()), "try again in 3600 s", 1),
        (Answer::Redirect("file:///etc/passwd".into()), "no web address", 1),
        (Answer::Trickle, "timed out", 2),
        (Answer::Stall(""), "timed out", 2),
        (Answer::Stall("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\na few"), "timed out", 2),
    ] {
        let server = Server::start();
        let url = server.serve("/x", [answer]);
        let sandbox = listed_at(&url);
        let before = sandbox.tree("home");
        let seconds = if cause == "timed out" { "1" } else { "30" };
        sandbox
            .command(binary("myapp"))
            .env("PLUGCTL_TIMEOUT", seconds)
            .args(["plugin", "add", "x"])
            .run()
            .exits(1)
            .says(&url)
            .says(cause);
        assert_eq!((sandbox.tree("home"), server.requests().len()), (before, attempts), "{cause}");
    }
}

#[test]
fn retry_after_is_waited_out() {
    let date = "Date: Sun, 06 Nov 1994 08:49:37 GMT\r\nRetry-After: Sun, 06 Nov 1994 08:49:38 GMT";
    for (status, header) in [(429, "Retry-After: 1"), (503, date)] {
        let answers = [Answer::Header(status, header.into()), Answer::Body(SCRIPT.into())];
        let sandbox = listed_at(&Server::start().serve("/x", answers));
        let started = std::time::Instant::now();
        sandbox.myapp("plugin add x").ok().says("waiting 1 s");
        assert!(started.elapsed().as_secs() >= 1);
    }
}

#[test]
fn a_sign_in_page_is_called_a_web_page() {
    let (server, page) = (Server::start(), "\u{feff}\n<!DOCTYPE HTML><p>Who are you?");
    let session = server.serve("/session?next=x", [Answer::Body(page.into())]);
    let sandbox = listed_at(&server.serve("/x", [Answer::Redirect(session.clone())]));
    sandbox.assert_refused(
        "add x",
        1,
        &format!("a web page from {},", session.replace("?next=x", "")),
    );
    sandbox.write("myapp-saved.tar.gz", page);
    sandbox.assert_refused("add myapp-saved.tar.gz", 1, "it is a web page");
}

#[test]
#[ignore = "needs openssl"]
fn https_trusts_the_systems_certificates_and_no_other() {
    let site = Sandbox::new();
    site.write("x", SCRIPT);
    site.sh("key='-newkey rsa:2048 -nodes -days 2'
        openssl req -x509 $key -subj /CN=test-ca -keyout ca.key -out ca.pem
        openssl req -x509 $key -subj /CN=test -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
        openssl req -x509 $key -subj /CN=other-ca -keyout other.key -out other.pem");
    let serve = "s_server -accept 127.0.0.1:0 -cert site.pem -key site.key -WWW -naccept 2";
    let mut server = site
        .command("openssl")
        .args(serve.split(' '))
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    let address = lines.find_map(|line| line.strip_prefix("ACCEPT ").map(String::from)).unwrap();

    let sandbox = listed_at(&format!("https://{address}/x"));
    let add = |ca: &str| {
        sandbox
            .command(binary("myapp"))
            .env("SSL_CERT_FILE", site.path(ca))
            .args(["plugin", "add", "x"])
            .run()
    };
    let (untrusted, trusted) = (add("other.pem"), add("ca.pem"));
    server.kill().and_then(|()| server.wait()).unwrap();
    untrusted.exits(1).says("certificate");
    trusted.ok();
}

#[test]
#[ignore = "needs util-linux's script for a terminal"]
fn a_progress_bar_shows_only_on_a_terminal() {
    let sandbox = Sandbox::with_index();
    for name in ["loud", "quiet"] {
        sandbox.publish(name, "1.0.0", &[SCRIPT, &[b'#'; 1 << 20]].concat(), |_| {});
    }
    sandbox.on_terminal("", "myapp", "plugin add loud").ok().prints("/1.00 MiB");
    assert!(!sandbox.myapp("plugin add quiet").ok().stderr.contains("MiB"));
}
