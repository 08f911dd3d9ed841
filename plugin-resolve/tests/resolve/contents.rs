//! Evidence from inside the artifacts, and from what is left over.

use plugin_core::PluginInfo;
use plugin_resolve::{Artifact, Executable, Outcome, Rule};

fn image(name: &str, file: &str, names: &[&str]) -> Artifact {
    Artifact::new(name)
        .with_image(format!("corp/{name}"))
        .with_executables([Executable::new(file, names.iter().copied())])
}

fn ask(plugins: &[PluginInfo], artifacts: &[Artifact]) -> (Outcome, Option<Rule>, Vec<String>) {
    let found = crate::resolve("one.io/kiwi", plugins, artifacts);
    (found.outcome(), found.rule(), found.artifacts().iter().map(|it| it.name().into()).collect())
}

#[test]
fn a_name_in_one_artifact_is_a_match_and_in_two_a_question() {
    let plugins = ["one.io/kiwi", "two.io/lime"].map(|name| PluginInfo::new(name, "K"));
    let (red, blue) =
        (image("red", "/a", &["one.io/kiwi", "two.io/lime"]), image("blue", "/b", &[]));
    assert_eq!(
        ask(&plugins, &[red.clone(), blue.clone()]),
        (Outcome::Matched, Some(Rule::Contents), vec!["red".into()])
    );
    assert_eq!(
        crate::resolve("kiwi", &plugins, &[red.clone(), blue]).companions(),
        ["two.io/lime"]
    );
    assert_eq!(
        ask(&plugins, &[red.clone(), image("blue", "/b", &["one.io/kiwi"])]).0,
        Outcome::Ambiguous
    );
    // The one that was not read may hold it too.
    assert_eq!(ask(&plugins, &[red, Artifact::new("blue")]).0, Outcome::None);
}

#[test]
fn a_command_is_settled_by_its_file_unless_that_is_another_plugins() {
    let plugins = [
        PluginInfo::new("one.io/kiwi", "K").with_command("/plugins/tool"),
        PluginInfo::new("two.io/lime", "K"),
    ];
    let (other, twin) =
        (image("blue", "/bin/b", &["one.io/kiwi"]), image("green", "/tool", &["two.io/lime"]));
    assert_eq!(
        ask(&plugins, &[image("red", "/bin/tool", &[]), other, twin.clone()]),
        (Outcome::Matched, Some(Rule::Command), vec!["red".into()])
    );
    assert_eq!(ask(&plugins, &[twin]).0, Outcome::None);
}

#[test]
fn the_one_artifact_that_is_left_is_offered_for_a_listed_plugin() {
    let plugins = ["one.io/kiwi", "two.io/lime"].map(|name| PluginInfo::new(name, "K"));
    let artifacts = [
        Artifact::new("red"),
        Artifact::new("lime"),
        Artifact::new("setup").with_commands([""; 0]),
        Artifact::new("blue"),
    ];
    assert_eq!(
        ask(&plugins, &artifacts[..3]),
        (Outcome::Uncertain, Some(Rule::Elimination), vec!["red".into()])
    );
    assert_eq!(ask(&plugins, &artifacts).0, Outcome::None);
    assert_eq!(ask(&plugins[1..], &artifacts[..3]).0, Outcome::None);
}
