//! `env`, `doctor` beside other copies, and moving from krew.

use std::env;

use e2e::{Answer, Ran, Run, Sandbox, Server, binary};
use serde_json::json;

use super::packages::with_kubectl;

const EVAL: &str = r#"eval "$(plugctl --host kubectl --own env)""#;

/// The user has `ctx` 2.0.0. The project has locked `ctx` 1.0.0 and `ns`, and `clone` is a copy that was never synced.
fn set_up() -> Sandbox {
    let sandbox = with_kubectl();
    sandbox.link(binary("plugctl"), "bin/plugctl");
    [("ctx", "1.0.0"), ("ctx", "2.0.0"), ("ns", "1.0.0")]
        .iter()
        .for_each(|(name, version)| _ = sandbox.publish_command(name, version, |_| {}));
    sandbox.place("it's a project/deep/_");
    sandbox.sh("plugctl --host kubectl add ctx; cd it*; plugctl --host kubectl add --project ctx@1 ns; cp -R . ../clone");
    sandbox
}

fn shell(sandbox: &Sandbox, lines: &str) -> Ran {
    sandbox.command("sh").args(["-c", &format!("{EVAL}; {lines}")]).run()
}

#[test]
fn a_command_runs_in_the_version_of_the_project_round_it() {
    let sandbox = set_up();
    sandbox.link("it's a project/deep", "shortcut");
    let ran = shell(
        &sandbox,
        "kubectl-ctx; cd it*/deep; kubectl-ctx; kubectl-ns; cd ../../shortcut; kubectl-ctx",
    )
    .ok()
    .quiet();
    assert_eq!(ran.lines(), ["ctx 2.0.0", "ctx 1.0.0", "ns 1.0.0", "ctx 1.0.0"]);
    shell(&sandbox, "kubectl-ns").exits(4).says("only another project has it");
    sandbox.script("bin/kubectl-ns", r#"printf '[%s]' "$@""#);
    shell(&sandbox, "kubectl-ns 'a b' -- --help").ok().prints("[a b][--][--help]");

    assert_eq!(
        shell(&sandbox, "cd clone; kubectl-ctx")
            .exits(1)
            .says("run `plugctl --host kubectl sync`")
            .stdout,
        ""
    );
    shell(&sandbox, "cd clone; plugctl sync; kubectl-ctx").ok().prints("ctx 1.0.0\n");
    shell(&sandbox, "cd clone; rm -r ../home/kubectl/plugin-store/packages; kubectl-ctx")
        .ok()
        .prints("ctx 1.0.0");
    assert_eq!(
        shell(&sandbox, "cd clone; echo '[' >> plugins.lock; kubectl-ctx")
            .exits(1)
            .says("plugins.lock")
            .stdout,
        ""
    );
}

#[test]
fn shims_follow_what_is_installed_and_are_no_plugins() {
    let sandbox = set_up();
    sandbox.publish_command("new", "1.0.0", |_| {});
    shell(
        &sandbox,
        "plugctl --host kubectl add new && kubectl-new && plugctl --host kubectl doctor",
    )
    .ok()
    .quiet()
    .prints("no problems");
    shell(&sandbox, "plugctl --host kubectl remove new; ls home/kubectl/shims")
        .ok()
        .prints("kubectl-ctx\nkubectl-ns\n");
    let once = shell(&sandbox, "echo $PATH").stdout;
    assert_eq!(shell(&sandbox, &format!("{EVAL}; echo $PATH")).stdout, once);
}

#[test]
fn a_host_with_the_subcommand_has_it_too() {
    let sandbox = super::with_commands(&["a"]);
    sandbox.myapp("plugin add a").ok();
    sandbox
        .sh(&format!(r#"eval "$({} plugin env)"; myapp-a"#, binary("myapp").display()))
        .prints("a 1.0.0");
}

#[test]
#[ignore = "needs bash, zsh, fish and pwsh"]
fn each_shell_learns_of_a_projects_commands_on_entering_it() {
    let sandbox = set_up();
    sandbox.write("fresh/plugins.toml", "[plugins]\nlater = '1'");
    for (shell, line) in [
        (
            "bash",
            r#"eval "$(ENV)"; kubectl-ctx; cd fresh; eval "$PROMPT_COMMAND"; command -v kubectl-later"#,
        ),
        ("zsh", r#"eval "$(ENV)"; kubectl-ctx; cd fresh; rehash; command -v kubectl-later"#),
        ("fish", "ENV | source; kubectl-ctx; cd fresh; command -v kubectl-later"),
        (
            "pwsh",
            "ENV | Out-String | Invoke-Expression; kubectl-ctx; cd fresh; (Get-Command kubectl-later).Source",
        ),
    ] {
        let mut command = sandbox.command(shell);
        command
            .env("PATH", format!("{}:{}", sandbox.path("bin").display(), env::var("PATH").unwrap()))
            .env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
        command
            .envs(env::var_os("DOTNET_ROOT").map(|root| ("DOTNET_ROOT", root)))
            .env("POWERSHELL_TELEMETRY_OPTOUT", "1");
        let line =
            line.replace("ENV", &format!("plugctl --host kubectl --own env --shell {shell}"));
        command
            .args(["-c", &line])
            .run()
            .ok()
            .quiet()
            .prints("ctx 2.0.0")
            .prints("shims/kubectl-later");
    }
}

#[test]
fn doctor_goes_by_the_real_path() {
    let sandbox = set_up();
    sandbox.plugctl("--host kubectl doctor").ok().prints("is not on PATH");
    sandbox.script("bin/kubectl-ctx", "");
    let behind =
        sandbox.sh("PATH=$PATH:$PWD/home/kubectl/bin plugctl --host kubectl doctor -o json").json();
    assert_eq!(behind.as_array().unwrap().len(), 1, "{behind}");
    assert!(
        behind[0]["cause"]
            .as_str()
            .unwrap()
            .contains(&format!("kubectl runs {}", sandbox.path("bin/kubectl-ctx").display()))
    );
    let remedy = behind[0]["remedy"].as_str().unwrap().split('`').nth(1).unwrap();
    sandbox.sh(&format!("{remedy}; kubectl-ctx")).prints("ctx 2.0.0");
}

#[test]
#[ignore = "needs krew, kubectl and git"]
fn from_krew_to_a_lock_to_an_empty_home() {
    let (sandbox, server) = (Sandbox::new(), Server::start());
    let publish = |name: &str, version: &str| {
        let url = server.serve(&format!("/{name}{version}"), []);
        let archive = sandbox
            .publish_command(name, version, |it| it["spec"]["platforms"][0]["uri"] = json!(url));
        server.serve(&format!("/{name}{version}"), [Answer::Body(archive)]);
        sandbox.sh("rm -r index/versions");
        sandbox.commit_index("");
    };
    sandbox.link(binary("plugctl"), "bin/plugctl");
    let path = format!(
        "{}:{}:{}",
        sandbox.path(".krew/bin").display(),
        sandbox.path("bin").display(),
        env::var("PATH").unwrap()
    );
    let run = |lines: &str| {
        let mut sh = sandbox.command("sh");
        sh.envs([("PATH", &*path), ("KREW_NO_UPGRADE_CHECK", "1")]).args(["-ec", lines]).run().ok()
    };
    publish("ctx", "0.9.5");
    publish("view-all", "1.0.0");
    run(
        "export KREW_DEFAULT_INDEX_URI=file://$PWD/index; krew install ctx; krew index add team file://$PWD/index; krew install team/view-all",
    );
    publish("ctx", "0.10.0");

    let (requests, krews) = (server.requests(), sandbox.tree(".krew"));
    assert_eq!(
        run("plugctl --host kubectl --own import").lines(),
        ["installed ctx 0.9.5", "installed view-all 1.0.0"]
    );
    assert_eq!((server.requests(), sandbox.tree(".krew")), (requests, krews));
    run("plugctl --host kubectl index list").prints("team");
    run("plugctl --host kubectl doctor").prints(".krew/bin/kubectl-ctx in its place");

    run(
        "mkdir project; cd project; plugctl --host kubectl add --project ctx@=0.9.5 team/view-all; plugctl --host kubectl upgrade",
    );
    assert_eq!(
        run(&format!("{EVAL}; kubectl ctx; cd project; kubectl ctx")).lines(),
        ["ctx 0.10.0", "ctx 0.9.5"]
    );
    run("cd project; plugctl vendor ../mirror; cd ..; rm -rf home .krew index");
    let requests = server.requests();
    run(&format!("cd project; plugctl sync --locked --mirror ../mirror; {EVAL}; kubectl ctx; kubectl view-all")).prints("ctx 0.9.5\nview-all 1.0.0");
    assert_eq!(server.requests(), requests);
}
