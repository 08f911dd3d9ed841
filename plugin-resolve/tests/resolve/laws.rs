//! What holds for every list. The vocabulary is small, so that words collide often.

use plugin_core::{Metadata, PluginInfo};
use plugin_resolve::{Artifact, ImageRef, Outcome, Resolution, Resolver};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::{resolve, seeded};

const WORDS: &[&str] = &["aws", "azure", "csi", "acme", "disk", "velero", "plugin"];
const STRANGERS: &[&str] = &["quartz", "jinx", "fjord"];
const HOSTS: &[&str] =
    &["", "docker.io/", "aws.io/", "acme.azurecr.io/", "csi.disk.com:5000/", "velero.io/"];
const TAGS: &[&str] = &["", ":v1", ":aws", ":acme-csi"];

fn phrase(words: &'static [&'static str]) -> impl Strategy<Value = String> {
    vec(select(words), 1..4).prop_map(|words| words.join("-"))
}

fn plugins() -> impl Strategy<Value = Vec<PluginInfo>> {
    let plugin = (
        select(&["velero.io/", "acme.io/", "acme-disk/", ""][..]),
        phrase(WORDS),
        prop::option::of(phrase(WORDS)),
    );
    let plugin = plugin.prop_map(|(domain, word, binary)| {
        PluginInfo::new(format!("{domain}{word}"), "K")
            .with_command(binary.map(|binary| format!("/plugins/{binary}")).unwrap_or_default())
    });
    vec(plugin, 1..4).prop_map(|mut plugins| {
        plugins
            .push(PluginInfo::new("velero.io/pod", "K").with_command("/velero").with_builtin(true));
        plugins
    })
}

/// A name, or none for one made from the image; a namespace; and a repository.
type Sketch = (Option<String>, Option<String>, String);

fn sketch(words: &'static [&'static str]) -> impl Strategy<Value = Sketch> {
    (prop::option::of(phrase(words)), prop::option::of(phrase(words)), phrase(words))
}

/// With no name of its own it is named as Velero does it: the host stays in when there is one slash.
fn artifact((name, namespace, last): &Sketch, host: &str, tag: &str) -> Artifact {
    let repository =
        namespace.as_ref().map_or(last.clone(), |namespace| format!("{namespace}/{last}"));
    let derived = format!("{}{repository}", if namespace.is_none() { host } else { "" })
        .replace(['/', '.', ':'], "-");
    Artifact::new(name.clone().unwrap_or(derived)).with_image(format!("{host}{repository}{tag}"))
}

fn artifacts() -> impl Strategy<Value = Vec<Artifact>> {
    vec(
        (sketch(WORDS), select(HOSTS), select(TAGS))
            .prop_map(|(sketch, host, tag)| artifact(&sketch, host, tag)),
        0..5,
    )
}

fn matched(resolution: &Resolution, among: &[Artifact]) -> Option<usize> {
    among.iter().position(|artifact| {
        resolution.outcome() == Outcome::Matched && resolution.artifacts()[0] == *artifact
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, ..seeded() })]

    #[test]
    fn order_never_matters(mut plugins in plugins(), (there, shuffled) in artifacts().prop_flat_map(|list| (Just(list.clone()), Just(list).prop_shuffle())), typed in phrase(WORDS)) {
        for query in [plugins[0].name().to_owned(), typed] {
            let expected = resolve(&query, &plugins, &there);
            plugins.reverse();
            prop_assert_eq!(resolve(&query, &plugins, &shuffled), expected);
        }
    }

    #[test]
    fn a_builtins_name_is_refused(plugins in plugins(), mut there in artifacts()) {
        there.push(Artifact::new("velero.io/pod").with_image("velero.io/pod"));
        prop_assert_eq!(resolve("velero.io/pod", &plugins, &there).outcome(), Outcome::Builtin);
    }

    #[test]
    fn any_other_exact_name_wins_or_is_ambiguous(plugins in plugins(), mut there in artifacts(), pick: Index) {
        there.push(Artifact::new("pod"));
        let wanted = pick.get(&there);
        let found = resolve(wanted.name(), &plugins, &there);
        prop_assert!(matches!(found.outcome(), Outcome::Matched | Outcome::Ambiguous) && found.artifacts().contains(wanted));
    }

    #[test]
    fn a_new_host_or_tag_never_makes_or_changes_a_match(plugins in plugins(), sketches in vec(sketch(WORDS), 1..4), hosts in [select(HOSTS), select(HOSTS)], tags in [select(TAGS), select(TAGS)]) {
        let query = plugins[0].name();
        let [before, renamed] = [0, 1].map(|at| sketches.iter().map(|sketch| artifact(sketch, hosts[at], tags[at])).collect::<Vec<_>>());
        let mirrored: Vec<_> = before.iter().zip(&renamed).map(|(old, new)| old.clone().with_image(new.image().unwrap())).collect();
        let expected = matched(&resolve(query, &plugins, &before), &before);
        prop_assert_eq!(matched(&resolve(query, &plugins, &mirrored), &mirrored), expected);
        // A container that is named anew may gain or lose the query as its very name.
        if before.iter().chain(&renamed).all(|artifact| artifact.name() != query) {
            prop_assert_eq!(matched(&resolve(query, &plugins, &renamed), &renamed), expected);
        }
    }

    #[test]
    fn an_unrelated_artifact_never_makes_or_changes_a_match(plugins in plugins(), mut there in artifacts(), stranger in sketch(STRANGERS), host in select(HOSTS)) {
        let expected = matched(&resolve(plugins[0].name(), &plugins, &there), &there);
        there.push(artifact(&stranger, host, ""));
        prop_assert_eq!(matched(&resolve(plugins[0].name(), &plugins, &there), &there), expected);
    }

    #[test]
    fn no_input_panics(texts in vec("(?s).{0,12}|[a-c/@:.İ-]{0,12}|(a-){0,90}", 5)) {
        let plugins = [PluginInfo::new(&texts[0], "K").with_command(&texts[1]), PluginInfo::new(&texts[4], "K").with_builtin(true)];
        let there = [Artifact::new(&texts[2]).with_image(&texts[3]), Artifact::new(&texts[1]).with_path(&texts[3])];
        let resolver = Resolver::new(&plugins, &there).with_ignored_words([&texts[4]]);
        for found in texts.iter().flat_map(|text| [resolver.resolve(text), resolver.resolve_image(text)]).flatten() {
            prop_assert_eq!(found.artifacts().len() == 1, matches!(found.outcome(), Outcome::Matched | Outcome::Uncertain));
        }
    }

    #[test]
    fn an_image_reference_round_trips(text in "([a-cA.]{1,4}(:50)?/)?[a-cA_.-]{1,3}(/[a-c]{1,3}){0,2}(:[a-c.]{0,3})?") {
        if let Ok(image) = text.parse::<ImageRef>() {
            prop_assert_eq!(image.to_string().parse::<ImageRef>().unwrap(), image);
        }
    }
}
