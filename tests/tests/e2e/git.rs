//! A git index is fetched alike whatever the user's settings for git are.

use e2e::{Answer, Run, Sandbox, Server, binary, eventually, is_running};
use serde_json::json;

use crate::credentials::{discreet, holders};
use crate::downloads::SCRIPT;

/// A sandbox with the repository `index`, which holds the script of its one package.
fn with_repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("index/script", SCRIPT);
    sandbox.write("index/.gitattributes", "* text=auto\n");
    sandbox.publish("x", "1.0.0", SCRIPT, |manifest| {
        manifest["spec"]["platforms"][0]["uri"] = json!("script")
    });
    sandbox.commit_index("");
    sandbox
}

/// Serves the repository as a plain web server does, and returns its URL.
fn serve(sandbox: &Sandbox, answer: impl Fn(Vec<u8>) -> Answer) -> String {
    let server = Server::start();
    for file in sandbox.sh("cd index/.git; git update-server-info; find . -type f").lines() {
        let contents = std::fs::read(sandbox.path("index/.git").join(file)).unwrap();
        let query = if file == "./info/refs" { "?service=git-upload-pack" } else { "" };
        server.serve(&format!("{}{query}", &file[1..]), [answer(contents)]);
    }
    server.serve("/", [Answer::Status(404)])
}

#[test]
#[ignore = "needs git, with its translations"]
fn the_users_language_changes_nothing() {
    let sandbox = with_repository();
    let url = serve(&sandbox, Answer::Body);
    let french = [("LC_ALL", "C.UTF-8"), ("LANGUAGE", "fr")];
    sandbox
        .command("git")
        .envs(french)
        .args(["clone", "--depth=1", &url, "copy"])
        .run()
        .says("superficiel");
    sandbox
        .command(binary("myapp"))
        .envs(french)
        .args(["plugin", "index", "add", "t", &url])
        .run()
        .ok();
    sandbox.myapp("plugin add x").ok();
}

#[test]
#[ignore = "needs git"]
fn settings_and_variables_for_another_repository_change_nothing() {
    let sandbox = with_repository();
    let (root, index) = (sandbox.path("").display().to_string(), sandbox.path("index"));
    sandbox.script("hooks/post-checkout", "echo changed >> script");
    sandbox.write("attributes", "* eol=crlf\n");
    sandbox.write(".gitconfig", format!("[core]\nautocrlf=true\neol=crlf\nhooksPath={root}/hooks\nattributesFile={root}/attributes\n"));
    sandbox.sh("git init -q own");
    let before = sandbox.tree("own");
    let variables = [
        ("GIT_DIR", format!("{root}/own/.git")),
        ("GIT_WORK_TREE", format!("{root}/own")),
        ("GIT_INDEX_FILE", format!("{root}/own/.git/index")),
        ("GIT_OBJECT_DIRECTORY", format!("{root}/own/.git/objects")),
        ("GIT_COMMON_DIR", format!("{root}/own/.git")),
        ("GIT_NAMESPACE", "other".into()),
        // This is how CI systems pass credentials and mirrors, so it has to keep working.
        ("GIT_CONFIG_COUNT", "1".into()),
        ("GIT_CONFIG_KEY_0", format!("url.file://{}.insteadOf", index.display())),
        ("GIT_CONFIG_VALUE_0", "mirror:index".into()),
    ];
    let line = ["plugin", "index", "add", "t", "mirror:index"];
    sandbox.command(binary("myapp")).envs(variables).args(line).run().ok();
    sandbox.myapp("plugin add x").ok();
    assert_eq!(sandbox.tree("own"), before);
}

#[test]
#[ignore = "needs git"]
fn a_password_is_kept_for_its_owner_alone() {
    let sandbox = with_repository();
    let url = serve(&sandbox, |file| Answer::Private("Basic bWU6czNjcmV0".into(), file));
    let myapp = |line: &str| discreet(sandbox.myapp(&format!("plugin {line}")));
    myapp(&format!("index add t {}", url.replace("//", "//s3cret@"))).exits(1);
    myapp(&format!("index add t {}", url.replace("//", "//me:s3cret@"))).ok();
    myapp("index add t index").exits(1).says(&url);
    for line in ["index list", "index update -o json", "add x", "doctor"] {
        myapp(line).ok();
    }
    assert_eq!(holders(&sandbox, "home"), ["-rw------- indexes.json"]);
}

#[test]
#[ignore = "needs git"]
fn a_time_out_leaves_no_helper_behind() {
    let sandbox = Sandbox::new();
    let ssh = sandbox.script("ssh", r#"sleep 600 & echo $$ $! >> "$HOME/helpers"; wait"#);
    let mut myapp = sandbox.command(binary("myapp"));
    myapp.env("GIT_SSH", ssh).env("PLUGCTL_TIMEOUT", "1");
    myapp
        .args(["plugin", "index", "add", "t", "ssh://git.test/index"])
        .run()
        .exits(1)
        .says("within 8s");
    for pid in sandbox.read("helpers").split_whitespace() {
        eventually("the helper ends", || !is_running(pid.parse().unwrap()));
    }
}
