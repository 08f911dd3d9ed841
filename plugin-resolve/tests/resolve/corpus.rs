//! Real Velero plugin lists, compiled from public repositories. Which container provides which name
//! is model-labelled.

use std::collections::BTreeMap;

use plugin_core::{Metadata, PluginInfo};
use plugin_resolve::{Artifact, Outcome};

#[derive(serde::Deserialize)]
struct Case {
    id: String,
    plugins: Vec<PluginInfo>,
    artifacts: Vec<Artifact>,
    providers: BTreeMap<String, Vec<String>>,
}

/// The shares of names that are matched, and that are matched or offered. Panics on a wrong match.
fn score(with_commands: bool) -> (f64, f64) {
    let cases: Vec<Case> = serde_json::from_str(include_str!("data/velero.json")).unwrap();
    let (mut asked, mut matched, mut offered, mut wrong) = (0.0, 0.0, 0.0, Vec::new());
    for Case { id, mut plugins, artifacts, providers } in cases {
        if !with_commands {
            plugins = plugins.into_iter().map(|plugin| plugin.with_command("")).collect();
        }
        let resolve =
            |query: &str, artifacts: &[Artifact]| crate::resolve(query, &plugins, artifacts);
        for builtin in plugins.iter().filter(|plugin| plugin.is_builtin()) {
            assert_eq!(resolve(builtin.name(), &artifacts).outcome(), Outcome::Builtin);
        }
        for (query, providers) in providers {
            let provides =
                |artifact: &Artifact| providers.iter().any(|name| name == artifact.name());
            let others: Vec<_> =
                artifacts.iter().filter(|artifact| !provides(artifact)).cloned().collect();
            let present = resolve(&query, &artifacts);
            for answer in [&present, &resolve(&query, &others)] {
                if answer.outcome() == Outcome::Matched && !provides(&answer.artifacts()[0]) {
                    wrong.push(format!("{id}: {query} -> {}", answer.artifacts()[0].name()));
                }
            }
            if providers.len() == 1 {
                let is_right = matches!(present.artifacts(), [only] if provides(only));
                asked += 1.0;
                offered += f64::from(is_right);
                matched += f64::from(is_right && present.outcome() == Outcome::Matched);
                if !is_right || with_commands && present.outcome() != Outcome::Matched {
                    println!("{id}: {query} is {}: {}", present.outcome(), present.explanation());
                }
            }
        }
    }
    println!("{asked} names: {matched} matched, {offered} offered");
    assert_eq!(wrong, [""; 0]);
    (matched / asked, offered / asked)
}

#[test]
fn with_commands_nearly_every_name_is_matched() {
    let (matched, _) = score(true);
    assert!(matched >= 0.95, "{matched}");
}

#[test]
fn from_names_alone_half_are_matched_and_most_are_offered() {
    let (matched, offered) = score(false);
    assert!(matched >= 0.50 && offered >= 0.85, "{matched}, {offered}");
}

/// With the server down, or in a file, only the built-ins are listed.
#[test]
fn with_no_list_of_plugins_no_match_is_wrong() {
    let cases: Vec<Case> = serde_json::from_str(include_str!("data/velero.json")).unwrap();
    let (mut matched, mut offered, mut wrong) = (0, 0, Vec::new());
    for Case { id, mut plugins, artifacts, providers } in cases {
        plugins.retain(PluginInfo::is_builtin);
        for (query, providers) in providers {
            let provides =
                |artifact: &Artifact| providers.iter().any(|name| name == artifact.name());
            let others: Vec<_> =
                artifacts.iter().filter(|artifact| !provides(artifact)).cloned().collect();
            for answer in
                [&artifacts, &others].map(|artifacts| crate::resolve(&query, &plugins, artifacts))
            {
                let (is_right, is_sure) = (
                    matches!(answer.artifacts(), [only] if provides(only)),
                    answer.outcome() == Outcome::Matched,
                );
                wrong.extend(
                    (is_sure && !is_right)
                        .then(|| format!("{id}: {query} -> {}", answer.artifacts()[0].name())),
                );
                offered += usize::from(is_right && providers.len() == 1);
                matched += usize::from(is_right && is_sure && providers.len() == 1);
            }
        }
    }
    println!("with no list: {matched} matched, {offered} offered");
    assert!(wrong.is_empty() && matched > 50, "{matched}, {wrong:#?}");
}
