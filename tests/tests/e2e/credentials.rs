//! Passwords and tokens reach their own server, and nothing else.

use e2e::{Answer, Ran, Run, Sandbox, Server, binary, sha256};

use crate::downloads::{SCRIPT, listed_at};

/// The header for `me:s3cret`.
const BASIC: &str = "Basic bWU6czNjcmV0";

fn private() -> [Answer; 1] {
    [Answer::Private(BASIC.into(), SCRIPT.into())]
}

fn with_password(url: &str) -> String {
    url.replace("//", "//me:s3cret@")
}

#[track_caller]
pub fn discreet(ran: Ran) -> Ran {
    assert!(!ran.stdout.contains("s3cret") && !ran.stderr.contains("s3cret"), "{ran:?}");
    ran
}

/// The files under `dirs` that hold the secret, each with its mode.
pub fn holders(sandbox: &Sandbox, dirs: &str) -> Vec<String> {
    let ran = sandbox.sh(&format!("for file in $(grep -rl s3cret {dirs}); do echo $(ls -l $file | cut -c1-10) ${{file##*/}}; done | sort"));
    ran.lines().into_iter().map(Into::into).collect()
}

#[test]
fn netrc_is_read_as_people_save_it() {
    let url = Server::start().serve("/x", private());
    for netrc in [
        "machine 127.0.0.1 login me password s3cret",
        "\u{feff}# mine\r\nmachine other login a password b\r\nmachine 127.0.0.1\r\n\tlogin me\r\n\tpassword \"s3cret\"\r\n",
        "default login me password s3cret\n",
    ] {
        let sandbox = listed_at(&url);
        sandbox.write(".netrc", netrc);
        discreet(sandbox.myapp("plugin add x")).ok();
    }
    let sandbox = listed_at(&url);
    sandbox.assert_refused(
        "add x",
        1,
        "put `machine 127.0.0.1 login USER password TOKEN` in ~/.netrc",
    );
    sandbox.write(".netrc", "machine 127.0.0.1 login me password wrong");
    sandbox.assert_refused("add x", 1, "refused the credentials");
    let file = sandbox.write("other", "machine 127.0.0.1 login me password s3cret");
    sandbox.command(binary("myapp")).env("NETRC", file).args(["plugin", "add", "x"]).run().ok();
}

#[test]
fn credentials_follow_a_redirect_only_within_their_server() {
    let (first, other) = (Server::start(), Server::start());
    let elsewhere = other.serve("/x", [Answer::Body(SCRIPT.into())]);
    first.serve("/next", [Answer::Redirect(elsewhere)]);
    let sandbox = listed_at(&with_password(&first.serve("/x", [Answer::Redirect("next".into())])));
    sandbox.write(".netrc", "default login anyone password other");
    sandbox.myapp("plugin add x").ok();
    assert_eq!(
        (first.header("authorization"), other.header("authorization")),
        (vec![BASIC.into(); 2], vec![])
    );
}

#[test]
fn a_typed_secret_is_in_no_output_and_no_file() {
    let (server, sandbox) = (Server::start(), Sandbox::with_index());
    let url = with_password(&server.serve("/myapp-x?v=1&access_token=s3cret", private()));
    let moved = server.serve("/moved", [Answer::Redirect("/gone?state=s3cret".into())]);
    let sum = format!("--sha256 {}", sha256(SCRIPT));
    for (line, code) in [
        (format!("add {url} {sum} --dry-run"), 0),
        (format!("add {url} --sha256 {}", sha256(b"")), 1),
        (format!("add {} {sum}", url.replace("myapp-x", "gone")), 1),
        (format!("add {} {sum}", url.replace("s3cret@", "a/s3cret@")), 1),
        (format!("add {moved} {sum}"), 1),
        (format!("add {url} {sum} -o json"), 0),
        (format!("rollback x {url}"), 2),
        ("describe x".into(), 0),
        ("upgrade x".into(), 1),
    ] {
        discreet(sandbox.myapp(&format!("plugin {line}"))).exits(code);
    }
    sandbox.myapp("plugin describe x").prints("/myapp-x?v=1&access_token=***");
    assert_eq!(holders(&sandbox, "home"), [""; 0]);
}

#[test]
fn a_lock_leaves_an_indexs_secret_in_the_index() {
    let url = Server::start().serve("/x?token=s3cret", private());
    let (public, url) = (url.replace("s3cret", "***"), with_password(&url));
    let sandbox = listed_at(&url);
    discreet(sandbox.myapp("plugin add x --project -o json")).ok();
    assert_eq!(holders(&sandbox, "home plugins.lock"), [""; 0]);

    // The second lock is as release 0.1 wrote it.
    let lock = sandbox.read("plugins.lock");
    for lock in [lock.clone(), lock.replace(&public, &url)] {
        let teammate = listed_at(&url);
        teammate.write("plugins.toml", sandbox.read("plugins.toml"));
        teammate.write("plugins.lock", &lock);
        discreet(teammate.myapp("x")).exits(1).says(&public);
        discreet(teammate.myapp("plugin sync --locked")).ok();
        teammate.myapp("x").ok().prints("works");
    }
}

#[test]
fn publishing_takes_no_secret_into_an_index() {
    let sandbox = Sandbox::new();
    sandbox.script("myapp-x", "");
    let line = "plugin index publish out myapp-x --package x@1.0.0 --summary x --base-url https://me:s3cret@files.test";
    discreet(sandbox.myapp(line)).says("has a password or a token");
}
