//! The resolver's tests.

mod chains;
mod contents;
mod corpus;
mod keys;
mod laws;
mod rules;

use plugin_core::{Metadata, Spec};
use plugin_resolve::{Artifact, Candidate, Key, Resolution, Resolver};
use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config {
        cases: 400,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

fn resolve(query: &str, plugins: &[impl Metadata], artifacts: &[Artifact]) -> Resolution {
    Resolver::new(plugins, artifacts).with_ignored_words(["plugin", "for"]).resolve(query).unwrap()
}

/// Source 0 is the built-ins.
#[derive(Clone, Debug)]
struct Plugin {
    spec: Spec,
    source: usize,
    members: Option<Vec<Key>>,
}

/// Reads `NAME [VERSION] [SOURCE] [needs=A] [before=A] [after=A] [is=A+B]`.
fn plugin(text: &str) -> Plugin {
    let mut words = text.split_whitespace();
    let spec = Spec::new(words.next().unwrap().parse().unwrap(), "K".parse().unwrap());
    words.fold(Plugin { spec, source: 1, members: None }, |plugin, word| {
        match word.split_once('=') {
            Some(("needs", key)) => Plugin { spec: plugin.spec.with_needs([key]), ..plugin },
            Some(("before", key)) => Plugin { spec: plugin.spec.with_before([key]), ..plugin },
            Some(("after", key)) => Plugin { spec: plugin.spec.with_after([key]), ..plugin },
            Some((_, keys)) => Plugin {
                members: Some(keys.split('+').map(|key| key.parse().unwrap()).collect()),
                ..plugin
            },
            None if word.contains('.') => {
                Plugin { spec: plugin.spec.with_version(word.parse().unwrap()), ..plugin }
            }
            None => Plugin { source: word.parse().unwrap(), ..plugin },
        }
    })
}

impl Metadata for Plugin {
    fn name(&self) -> &str {
        self.spec.name().as_str()
    }

    fn kind(&self) -> &str {
        self.spec.kind().as_str()
    }

    fn command(&self) -> Option<&str> {
        None
    }

    fn is_builtin(&self) -> bool {
        self.source == 0
    }

    fn version(&self) -> Option<&str> {
        self.spec.version_text()
    }
}

impl Candidate for Plugin {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn rank(&self) -> usize {
        self.source
    }

    fn members(&self) -> Option<&[Key]> {
        self.members.as_deref()
    }
}
