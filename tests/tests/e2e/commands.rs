//! `myapp foo` runs `myapp-foo`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;

use e2e::{Run, Sandbox, binary};
use plugin_registry::CommandStyle;

use crate::external;

const ECHO: &str = r#"printf '%s' "${0##*/}"; for word; do printf ' [%s]' "$word"; done"#;

#[test]
fn arguments_and_exit_status_pass_through() {
    let sandbox = Sandbox::new();
    sandbox.script("bin/myapp-foo", &format!("{ECHO}; exit 42"));
    let args = ["foo", "--help", "a b", "", "--", "-x"].map(OsStr::new);
    let output = sandbox
        .command(binary("myapp"))
        .args(args)
        .arg(OsStr::from_bytes(b"\xff"))
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), &*output.stdout),
        (Some(42), &b"myapp-foo [--help] [a b] [] [--] [-x] [\xff]"[..])
    );
    sandbox
        .plugctl("--host myapp foo --host other --dir x")
        .exits(42)
        .prints("[--host] [other] [--dir] [x]");
}

#[test]
fn signals_are_the_commands_own() {
    let sandbox = Sandbox::new();
    sandbox.script("bin/myapp-die", "echo $$; kill -PIPE $$");
    let child = sandbox
        .command(binary("myapp"))
        .arg("die")
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let (pid, output) = (child.id(), child.wait_with_output().unwrap());
    assert_eq!(
        (output.status.signal(), output.stdout),
        (Some(13), format!("{pid}\n").into_bytes())
    );
}

#[test]
fn a_builtin_always_wins() {
    let sandbox = Sandbox::new();
    sandbox.script("bin/myapp-put", "echo impostor");
    assert_eq!(sandbox.myapp("put").ok().stdout, "");
    assert!(
        !sandbox
            .myapp("plugin get")
            .ok()
            .says("shadowed by the built-in `put`")
            .stdout
            .contains("myapp-put")
    );
    sandbox.myapp("plugin remove put").exits(3);
}

#[test]
fn a_mistyped_command_gets_a_suggestion() {
    let sandbox = Sandbox::new();
    sandbox.script("bin/myapp-deploy", "");
    sandbox.write("bin/myapp-inert", "");
    sandbox.link(binary("myapp-memory"), "bin/myapp-memory");
    sandbox.myapp("depoly").exits(2).says("did you mean `deploy`");
    sandbox.myapp("ptu").exits(2).says("did you mean `put`");
    sandbox.myapp("inert").exits(2).says("chmod +x");
    sandbox.chmod(sandbox.write("bin/myapp-inert", "#!/bin/sh\r\n"), 0o755);
    sandbox.myapp("inert").exits(1).says("CRLF");
    sandbox.myapp("plugin doctor").exits(1).prints("CRLF");
    sandbox.myapp("memory").exits(2).says("not a command");
}

#[test]
fn installed_commands_show_in_help_and_completions() {
    let sandbox = Sandbox::new();
    sandbox.script("bin/myapp-deploy", "");
    sandbox.script("bin/myapp-$(touch pwned)'", "");
    sandbox.myapp("--help").ok().prints("deploy").prints("plugin");
    sandbox.myapp("help plugin").ok().prints("describe");
    sandbox.plugctl("--host myapp --help").ok().prints("deploy");
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = sandbox
            .myapp(&format!("plugin completions {shell}"))
            .ok()
            .prints("deploy")
            .prints("describe")
            .prints("put");
        assert!(!script.stdout.contains("pwned"));
    }
    sandbox.write("myapp.bash", sandbox.myapp("plugin completions bash").stdout);
    let complete = ". ./myapp.bash; COMP_WORDS=(myapp dep); COMP_CWORD=1; _myapp myapp dep myapp; echo ${COMPREPLY[*]}";
    assert_eq!(sandbox.command("bash").args(["-c", complete]).run().ok().lines(), ["deploy"]);
}

#[test]
fn relative_path_entries_and_paths_as_names_are_passed_over() {
    let sandbox = Sandbox::new();
    sandbox.script("myapp-here", "");
    sandbox.script("bin/myapp-x/escape", "");
    sandbox.command(binary("myapp")).env("PATH", ".::bin/..").arg("here").run().exits(2);
    sandbox.myapp("x/escape").exits(2);
}

#[test]
fn programs_with_a_protocol_of_their_own_become_plugins() {
    use fixtures::greeter::v1_0::{Greeter, Person};

    struct Wrapper(std::path::PathBuf);

    impl Greeter for Wrapper {
        fn greet(&self, person: Person) -> plugin_core::Result<Person> {
            Ok(Person { name: std::process::Command::new(&self.0).arg(person.name).run().stdout })
        }
    }

    let sandbox = Sandbox::new();
    sandbox.script("myapp-legacy", ECHO);
    let builder = external()
        .dir(sandbox.path(""))
        .commands_as::<dyn Greeter>(|path, _| Ok(Box::new(Wrapper(path.into()))));
    let legacy = builder.build().load::<dyn Greeter>("legacy").unwrap();
    assert_eq!(legacy.greet(Person { name: "Ada".into() }).unwrap().name, "myapp-legacy [Ada]");
    assert!(builder.find_command(&["legacy".into()]).is_none());
}

#[test]
fn each_style_names_and_calls_commands_its_own_way() {
    let sandbox = Sandbox::new();
    for name in ["foo", "foo-bar", "foo_bar"] {
        sandbox.script(format!("myapp-{name}"), &format!(r#"{ECHO}; printf ' %s' "$ADDED""#));
    }
    for (style, typed, expected) in [
        (CommandStyle::Git, "foo bar", "myapp-foo [bar] foo"),
        (CommandStyle::Git, "foo-bar", "myapp-foo-bar foo-bar"),
        (CommandStyle::Cargo, "foo bar", "myapp-foo [foo] [bar] foo"),
        (CommandStyle::Kubectl, "foo bar baz", "myapp-foo-bar [baz] foo bar"),
        (CommandStyle::Kubectl, "foo -x bar", "myapp-foo [-x] [bar] foo"),
        (CommandStyle::Kubectl, "foo-bar", "myapp-foo_bar foo-bar"),
    ] {
        let builder = external()
            .dir(sandbox.path(""))
            .command_style(style)
            .prepare_process(|name, command| _ = command.env("ADDED", name));
        let words: Vec<OsString> = typed.split(' ').map(Into::into).collect();
        assert_eq!(builder.find_command(&words).unwrap().into_command().run().stdout, expected);
    }
    assert!(
        external().dir(sandbox.path("")).disable("foo").find_command(&["foo".into()]).is_none()
    );
}
