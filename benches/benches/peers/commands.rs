//! Whole commands, under hyperfine.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use e2e::{Run, Sandbox};
use serde_json::Value;

use crate::program;
use crate::report::{ROUNDS, Report, Times};

/// The program with this name that the user would run, in the sandbox's home and with its `bin` first.
pub fn command(sandbox: &Sandbox, program: &str) -> Command {
    let mut command = Command::new(program);
    let path = format!("{}:{}", sandbox.path("bin").display(), env::var("PATH").unwrap());
    command
        .env_clear()
        .env("PATH", path)
        .env("HOME", sandbox.path(""))
        .current_dir(sandbox.path(""));
    command.env("KREW_NO_UPGRADE_CHECK", "1");
    command
}

/// hyperfine's median for each line, in each round.
pub fn hyperfine<const N: usize>(
    sandbox: &Sandbox,
    options: &str,
    lines: [String; N],
) -> [Times; N] {
    let rounds: [Value; ROUNDS] = std::array::from_fn(|_| {
        let flags = ["--shell=none", "--warmup=1", "--export-json=times.json"];
        command(sandbox, "hyperfine").args(flags).args(options.split(' ')).args(&lines).run().ok();
        serde_json::from_str(&sandbox.read("times.json")).unwrap()
    });
    std::array::from_fn(|at| {
        rounds.each_ref().map(|it| it["results"][at]["median"].as_f64().unwrap())
    })
}

pub fn run(report: &mut Report) {
    let sandbox = Sandbox::new();
    let nothing = sandbox.copy("/bin/true", "true");
    for name in ["myapp", "git", "cargo", "kubectl"]
        .iter()
        .flat_map(|host| (0..1000).map(move |at| format!("{host}-p{at}")))
    {
        fs::hard_link(&nothing, sandbox.place(format!("bin/{name}"))).unwrap();
    }
    // `CARGO` is the real one, without rustup's proxy.
    let hosts = [
        program("myapp").display().to_string(),
        "git".into(),
        env!("CARGO").into(),
        "kubectl".into(),
    ];
    let [ours, git, cargo, kubectl] =
        hyperfine(&sandbox, "--runs=10", hosts.map(|host| format!("'{host}' p500")));
    let work = "Running one of 1,000 commands";
    report.add(work, "git", [ours, git], Some(0.9));
    report.add(work, "cargo", [ours, cargo], None);
    report.add(work, "kubectl", [ours, kubectl], None);
}

pub fn search(report: &mut Report) {
    let data =
        PathBuf::from(env::var_os("KREW_DATA").expect("KREW_DATA is a folder with krew-index/"));
    let (sandbox, plugctl) = (Sandbox::new(), program("plugctl").display().to_string());
    let set_up = r#"
        mkdir -p .krew/index; cp -R "$0" .krew/index/default; cd .krew/index/default
        git init -q; git remote add origin "$PWD"
        "$1" --host kubectl index add default "$PWD/."
    "#;
    command(&sandbox, "sh")
        .args(["-ec", set_up])
        .arg(data.join("krew-index"))
        .arg(&plugctl)
        .run()
        .ok();
    let lines = [format!("'{plugctl}' --host kubectl search secret"), "krew search secret".into()];
    for line in &lines {
        command(&sandbox, "sh").args(["-c", line]).run().ok().prints("view-secret");
    }
    let times = hyperfine(&sandbox, "--runs=3", lines.clone());
    report.add("`search` over the krew index", "`krew search`", times, Some(0.1));
    let forget = sandbox.script("forget", "rm -f .local/share/kubectl/plugin-store/search.json");
    let times = hyperfine(&sandbox, &format!("--runs=1 --prepare={}", forget.display()), lines);
    report.add("The first `search` of that index", "`krew search`", times, None);
}
