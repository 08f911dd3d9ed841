//! Help, completions and messages, in a host's own command line.

use e2e::{Run, Sandbox, binary, example};
use plugin_cli::Plugins;
use plugin_cli::clap::{Arg, ArgAction, Command};

use crate::external;

#[test]
fn help_reaches_the_plugin_commands_and_names_the_hosts_files() {
    let sandbox = Sandbox::new();
    for line in ["help plugin add", "plugin help add", "plugin add --help"] {
        let help = sandbox
            .lintr(line)
            .ok()
            .prints("Usage: lintr plugin add")
            .prints("Declare it in lintr.toml");
        assert!(!help.stdout.contains("plugins.toml"));
    }
    sandbox.lintr("help plugin").ok().prints("lintr.toml and lintr.lock");
    sandbox.lintr("help plugin index publish").ok().prints("--base-url");
}

#[test]
fn global_flags_are_offered_where_they_are_accepted() {
    let sandbox = Sandbox::new();
    sandbox.script("myapp-deploy", "");
    let global =
        |name: &'static str| Arg::new(name).long(name).global(true).action(ArgAction::SetTrue);
    let host =
        Command::new("myapp").args([global("verbose"), global("force").conflicts_with("verbose")]);
    let host = host.subcommand(Command::new("remote").subcommand(Command::new("show")));
    let mut whole = Plugins::new(external().dir(sandbox.path(""))).command(host);
    whole.build();
    let flags = |path: &str| {
        let command =
            path.split(' ').fold(&whole, |command, word| command.find_subcommand(word).unwrap());
        let longs = command.get_arguments().filter_map(Arg::get_long);
        longs.filter(|long| ["verbose", "force"].contains(long)).collect::<Vec<_>>().join(" ")
    };
    let expected = ["verbose force", "verbose force", "force verbose", "force", ""];
    assert_eq!(["remote", "remote show", "plugin", "plugin get", "deploy"].map(flags), expected);
}

#[test]
fn completions_offer_every_word_of_every_command() {
    let sandbox = Sandbox::new();
    sandbox.script("bin/kubectl", "");
    for name in ["aa", "ab", "ac-one", "ac-two", "ad-one", "ad-two"] {
        sandbox.script(format!("bin/kubectl-{name}"), "");
    }
    sandbox.write("script", sandbox.plugctl("--host kubectl completions bash").ok().stdout);
    let complete = |words: &[&str]| {
        let (count, [.., previous, last]) = (words.len() - 1, words) else { unreachable!() };
        let line = format!(
            ". ./script; COMP_WORDS=({}); COMP_CWORD={count}; _plugctl plugctl {last} {previous}; echo ${{COMPREPLY[*]}}",
            words.join(" ")
        );
        sandbox.command("bash").args(["-c", &line]).run().ok().stdout
    };
    assert_eq!(complete(&["plugctl", "a"]), "add aa ab ac ad\n");
    assert_eq!(complete(&["plugctl", "ad", "t"]), "two\n");
    assert_eq!(complete(&["plugctl", "get", "--ho"]), "--host\n");
    assert_eq!(complete(&["plugctl", "ab", "--ho"]), "\n");
}

#[test]
fn other_peoples_text_stays_text_in_every_format() {
    let sandbox = Sandbox::with_index();
    let text = "a\u{202e}b\u{200f}\x1b[2J\nerror: forged";
    sandbox.publish_command("lint", "1.0.0", |manifest| {
        manifest["spec"]["shortDescription"] = text.into();
        manifest["spec"]["caveats"] = text.into();
    });
    sandbox.write(format!("index/plugins/{text}.yaml"), "x");
    sandbox.write(format!("home/myapp/plugins/{text}.so"), "x");
    let mut runs = vec![sandbox.myapp("plugin add lint").ok()];
    for format in ["table", "json", "yaml", "name"] {
        runs.extend(
            ["search", "describe lint", "doctor", "get"]
                .map(|line| sandbox.myapp(&format!("plugin {line} -o {format}"))),
        );
    }
    for words in [
        &["plugin", "get", "-o", text][..],
        &["plugin", "add", text],
        &[text],
        &["put", &format!("--{text}")],
    ] {
        runs.push(sandbox.command(binary("myapp")).args(words).run());
    }
    for ran in runs {
        let all = format!("{}\n{}", ran.stdout, ran.stderr);
        assert!(
            !all.contains(['\u{202e}', '\u{200f}', '\x1b']) && !all.contains("\nerror: forged"),
            "{ran:?}"
        );
    }
    let hits: serde_json::Value =
        serde_saphyr::from_str(&sandbox.myapp("plugin search -o yaml").stdout).unwrap();
    assert_eq!(hits[0]["shortDescription"], text);
}

#[test]
fn an_executable_plugin_says_what_it_is() {
    let run = |args: &[&str]| {
        std::process::Command::new(example("probe_executable")).args(args).run().ok()
    };
    run(&["--help"]).quiet().prints("is a plugin").prints("example.io/probe 1.0.0 (Probe 1.0.0)");
    assert_eq!(run(&["--version"]).quiet().lines()[0], "example.io/probe 1.0.0 (Probe 1.0.0)");
    run(&[]).says("is a plugin");
}
