//! Chains, bundles and order.

use plugin_core::Metadata;
use plugin_resolve::{Chain, KeyIndex, Link, Order};
use proptest::prelude::*;

use crate::{Plugin, plugin, seeded};

fn index(plugins: &str) -> KeyIndex<Plugin> {
    KeyIndex::new(plugins.split(',').map(plugin).collect())
}

fn names<'a>(order: &Order<'a, Plugin>) -> Vec<&'a str> {
    order.steps().iter().map(|step| step.plugin().name()).collect()
}

#[test]
fn written_chains() {
    // The chain, the plugins, and the order or a part of the error.
    for (chain, plugins, expected) in [
        ("b, a", "a, b", Ok("b a")),
        ("a@>=1,<2,b", "a 1.0.0, a 2.0.0, b", Ok("a b")),
        ("z,all,y", "all is=go+c, go is=b+a, a, b, c, y needs=go, z", Ok("z b a c y")),
        ("a,,b", "a, b", Err("empty link")),
        ("a,c", "a, b", Err("no plugin fits `c`")),
        ("a,a", "a", Err("twice")),
        ("a/v1,a/v2", "a 1.0.0, a 2.0.0", Err("twice")),
        ("go,a", "go is=a, a", Err("twice")),
        ("x", "x is=y, y is=x", Err("contains itself")),
        ("go", "go is=absent", Err("not whole")),
        ("a", "a needs=b, b", Err("not in the chain")),
        ("b,a", "a needs=b/v2, b 1.0.0", Err("not in the chain")),
        ("a,b", "a needs=b, b", Err("comes later")),
        ("a,b", "a needs=b, b needs=a", Err("need each other")),
    ] {
        let index = index(plugins);
        let order = chain
            .parse()
            .and_then(|chain| index.chain(&chain, |_| true).map(|order| names(&order).join(" ")));
        match (order, expected) {
            (Ok(order), Ok(expected)) => assert_eq!(order, expected),
            (Err(error), Err(part)) => {
                assert!(error.to_string().contains(part), "{chain}: {error}")
            }
            other => panic!("{chain}: {other:?}"),
        }
    }
}

#[test]
fn wishes_are_soft() {
    let index = index("a after=b, b, c before=absent");
    let written = "a,b,c".parse().unwrap();
    let order = index.chain(&written, |_| true).unwrap();
    assert_eq!((names(&order), order.warnings().len()), (vec!["a", "b", "c"], 1));

    let link = |key: &str| key.parse::<Link>().unwrap();
    let links = [link("a"), link("b"), link("c").with_before(["b".parse().unwrap()])];
    assert_eq!(
        names(&index.chain(&Chain::unordered(links.clone()), |_| true).unwrap()),
        ["c", "b", "a"]
    );
    assert_eq!(names(&index.chain(&Chain::ordered(links), |_| true).unwrap()), ["a", "c", "b"]);
}

#[test]
fn a_cycle_of_wishes_warns_and_a_cycle_of_needs_fails_alone() {
    let index = index("a after=b, b after=a, x needs=y, y needs=x, z");
    let order = index.all(|_| true);
    assert_eq!(
        (names(&order), order.warnings().len(), order.failed().len()),
        (vec!["b", "a", "z"], 1, 2)
    );
}

/// Plugins that each may point at one earlier in a hidden order, so that there is no cycle.
fn acyclic() -> impl Strategy<Value = Vec<String>> {
    let names = Just(["a", "b", "c", "d", "e", "f"].to_vec()).prop_shuffle();
    (names, prop::collection::vec((0..6_usize, any::<bool>()), 6)).prop_map(|(names, edges)| {
        let describe = |(at, (other, hard)): (usize, (usize, bool))| match other.cmp(&at) {
            std::cmp::Ordering::Less => {
                format!("{} {}={}", names[at], if hard { "needs" } else { "after" }, names[other])
            }
            std::cmp::Ordering::Greater if hard => format!("{} before={}", names[at], names[other]),
            _ => names[at].to_owned(),
        };
        edges.into_iter().enumerate().map(describe).collect()
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_order_keeps_every_constraint_whatever_the_input_order(mut plugins in acyclic()) {
        let first = index(&plugins.join(","));
        let order = first.all(|_| true);
        let sorted = names(&order);
        prop_assert!(order.warnings().is_empty() && sorted.len() == 6);
        let at = |name: &str| sorted.iter().position(|other| *other == name);
        for Plugin { spec, .. } in first.plugins() {
            prop_assert!(spec.needs().chain(spec.after()).all(|other| at(other) < at(spec.name().as_str())));
            prop_assert!(spec.before().all(|other| at(other) > at(spec.name().as_str())));
        }

        plugins.reverse();
        let second = index(&plugins.join(","));
        let unordered = Chain::unordered(second.plugins().iter().map(|plugin| plugin.name().parse().unwrap()));
        prop_assert_eq!(&names(&second.chain(&unordered, |_| true).unwrap()), &sorted);
        let written = sorted.join(",").parse().unwrap();
        prop_assert_eq!(names(&second.chain(&written, |_| true).unwrap()), sorted);
    }
}
