//! Key to plugin.

use plugin_core::{Metadata, Version, code};
use plugin_resolve::{Key, KeyIndex};
use proptest::prelude::*;

use crate::{plugin, seeded};

#[test]
fn a_lookup_allocates_nothing() {
    let index = KeyIndex::new(["a.io/x 1.0.0", "a.io/x 2.0.0", "y 1.0.0"].map(plugin).into());
    let key = "x@^1".parse().unwrap();
    // The first short name builds a table.
    index.get("x");
    let lookups = || {
        assert!(
            [index.get("y"), index.get("a.io/x"), index.get("x"), index.get_key(&key)]
                .iter()
                .all(Option::is_some)
        )
    };
    assert_eq!(allocation_counter::measure(lookups).count_total, 0);
}

#[test]
fn a_listed_version_may_be_short() {
    let listed = plugin_core::PluginInfo::new("x", "K").with_version("v1.2");
    assert!("x@^1".parse::<Key>().unwrap().fits(&listed));
}

#[test]
fn forms() {
    for (typed, printed) in [
        ("foo/", "foo"),
        ("foo/1", "foo/v1"),
        ("foo/v01", "foo/v1"),
        ("foo/v1-", "foo/v1"),
        ("a.io/foo/v2-beta", "a.io/foo/v2-beta"),
        (" foo@1.2 ", "foo@^1.2"),
        ("foo@v1.2.3", "foo@=1.2.3"),
        ("foo@1.2.3+build.1", "foo@=1.2.3+build.1"),
        ("foo@= 1.2.3+build.1", "foo@=1.2.3+build.1"),
        ("foo@>=1,<2", "foo@>=1, <2"),
    ] {
        assert_eq!(typed.parse::<Key>().unwrap().to_string(), printed);
    }
    for bad in [
        "",
        "@1",
        "/v1",
        "foo@",
        "foo@x.y",
        "foo/v1@1",
        "foo/v1/v2",
        "foo/v99999999999999999999",
        "a\n",
    ] {
        assert!(bad.parse::<Key>().is_err(), "{bad:?}");
    }
}

#[test]
fn choices() {
    // The key, the plugins, and the position of the winner or the error's code.
    for (key, plugins, expected) in [
        ("foo/v1", "foobar 1.0.0", Err(code::NOT_FOUND)),
        ("foo/v1", "foobar 1.0.0, foo 1.0.0, foo-bar 1.0.0", Ok(1)),
        ("foo", "foo-bar", Err(code::NOT_FOUND)),
        ("go", "base.go.k.io, go.k.io", Ok(1)),
        ("base.go", "base.go.k.io, go.k.io", Ok(0)),
        ("a", "a.io/b", Err(code::NOT_FOUND)),
        ("aws", "a.io/aws, b.io/aws", Err(code::AMBIGUOUS)),
        ("aws", "a.io/aws 2, b.io/aws 1", Ok(1)),
        ("aws", "a.io/aws 1, aws 2", Ok(1)),
        ("aws", "aws 9.0.0, a.io/aws 1.0.0 0", Ok(1)),
        ("aws@^9", "aws 9.0.0, a.io/aws 1.0.0 0", Ok(0)),
        ("x", "x 1.0.0 1, x 2.0.0 2", Ok(0)),
        ("x@2", "x 1.0.0 1, x 2.0.0 2", Ok(1)),
        ("x", "x 1.9.0, x 1.10.0, x 2.0.0-beta", Ok(1)),
        ("x/v1", "x 1.0.0-alpha", Err(code::NOT_FOUND)),
        ("x/v1-alpha", "x 1.0.0, x 1.2.0-alpha.3, x 1.3.0-beta", Ok(1)),
    ] {
        let index = KeyIndex::new(plugins.split(',').map(plugin).collect());
        let position = |found: &crate::Plugin| {
            index.plugins().iter().position(|plugin| std::ptr::eq(plugin, found)).unwrap()
        };
        let found = index.find(&key.parse().unwrap(), |_| true);
        assert_eq!(
            found.as_ref().map(|found| position(found)).map_err(|error| error.code().unwrap()),
            expected,
            "{key}: {plugins}"
        );
        assert_eq!(index.get(key).map(position), expected.ok(), "{key}: {plugins}");
    }
}

fn version() -> impl Strategy<Value = Version> {
    "[0-2]\\.(0|2|10)\\.[01](-alpha|-beta|-alpha\\.2)?".prop_map(|text| text.parse().unwrap())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_key_round_trips(text in "[a-c. ]{1,3}(/[a-cv0-9]{0,2})?(/v?[0-9]{1,2}(-|-alpha|-beta)?|@(\\^|~|>=|=|v)?[0-9](\\.[0-9*]){0,2}(,<4)?)?|.{0,8}") {
        if let Ok(key) = text.parse::<Key>() {
            prop_assert_eq!(key.to_string().parse::<Key>().unwrap(), key);
        }
    }

    #[test]
    fn the_newest_wins_and_stable_comes_first(versions in prop::collection::vec(version(), 1..6)) {
        let index = KeyIndex::new(versions.iter().map(|version| plugin(&format!("x {version}"))).collect());
        let stable = versions.iter().filter(|version| version.pre.is_empty()).max();
        prop_assert_eq!(index.get("x").unwrap().spec.version(), stable.or(versions.iter().max()));
        prop_assert_eq!(index.plugins().iter().filter(|plugin| index.shadowed_by(plugin).is_none()).count(), 1);
    }

    #[test]
    fn no_file_displaces_a_builtin(files in prop::collection::vec(("(a\\.io/|b\\.io/)?x", version()), 0..5), key in "(a\\.io/)?x(/v1|@\\^1)?") {
        let files = files.iter().map(|(name, version)| plugin(&format!("{name} {version}")));
        let index = KeyIndex::new(files.chain([plugin("a.io/x 1.0.0 0")]).collect());
        prop_assert!(index.get(&key).unwrap().is_builtin());
    }
}
