//! Decides which links change. It reads and writes nothing.

use std::collections::HashSet;

use plugin_core::{Error, Metadata, Result};

use super::state::{Linked, State};
use crate::checks::is_namesake;
use crate::store::Link;
use crate::{Action, Package, PackageChange, Report};

#[derive(Default)]
pub(super) struct Rules {
    /// The names of the packages that stay linked, if all others go.
    pub(super) keeps: Option<HashSet<String>>,
    /// A project's declaration says which index owns a name. Among the user's, the first owner keeps it.
    pub(super) is_project: bool,
    /// The packages have yet to be fetched, and may fail. So they are not held against each other.
    pub(super) is_draft: bool,
}

#[derive(Debug)]
pub(super) struct Plan {
    /// These go first.
    pub(super) unlinks: Vec<Linked>,
    /// One for each package that was asked for.
    pub(super) steps: Vec<Result<Step>>,
}

#[derive(Debug)]
pub(super) struct Step {
    pub(super) change: PackageChange,
    /// The links that its seat has now.
    pub(super) replaces: Vec<Link>,
}

/// Each package has the path of its link, unless that is not known yet.
pub(super) fn plan(state: &State, packages: Vec<Result<Package>>, rules: &Rules) -> Plan {
    let is_dropped = |linked: &&Linked| {
        rules.keeps.as_ref().is_some_and(|keeps| !keeps.contains(&linked.link.name))
    };
    let (unlinks, mut state): (Vec<_>, _) =
        (state.all().filter(is_dropped).cloned().collect(), state.clone());
    unlinks.iter().for_each(|linked| state.remove(&linked.link.path));
    let mut step = |package: Package| {
        check_neighbours(&state, &package, rules)?;
        let seat = package.seat();
        let replaces: Vec<_> = state
            .near(package.name())
            .map(|linked| linked.link.clone())
            .filter(|link| link.seat() == seat)
            .collect();
        let change = PackageChange::new(package.clone(), state.current(&seat));
        if let Some(path) = package.link.clone().filter(|_| !rules.is_draft) {
            replaces.iter().for_each(|link| state.remove(&link.path));
            state.insert(Linked {
                link: Link { path, name: package.name().into(), id: package.id.clone() },
                package: Some(package),
            });
        }
        Ok(Step { change, replaces })
    };
    Plan {
        unlinks,
        steps: packages.into_iter().map(|package| package.and_then(&mut step)).collect(),
    }
}

/// No two packages may have one name, one plugin or one link.
fn check_neighbours(state: &State, package: &Package, rules: &Rules) -> Result<()> {
    let (name, origin) = (package.name(), &package.receipt.origin);
    let names = [name].into_iter().chain(package.plugins().iter().map(Metadata::name));
    for Linked { link, package: other } in names
        .flat_map(|name| state.near(name))
        .chain(package.link().and_then(|path| state.at(path)))
    {
        let theirs = other.as_ref().map_or(&[][..], Package::plugins);
        let shared = theirs
            .iter()
            .find(|theirs| package.plugins().iter().any(|ours| is_namesake(ours, *theirs)));
        let is_other_command = |theirs: &&plugin_core::PluginInfo| {
            package.plugins().iter().any(|ours| is_spelt_alike(ours, theirs))
        };
        let owner = match (other, shared, theirs.iter().find(is_other_command)) {
            _ if link.name == name && rules.is_project => continue,
            (Some(other), ..) if link.name == name && other.receipt.origin != *origin => {
                format!("`{name}` is installed from {}", other.receipt.origin)
            }
            (_, None, Some(command)) if link.name == name => {
                format!("the package `{name}` is the command `{}`", command.name())
            }
            _ if link.name == name => continue,
            (_, Some(plugin), _) => {
                format!("the package `{}` already provides `{}`", link.name, plugin.name())
            }
            _ if Some(&*link.path) == package.link() => {
                format!("the package `{}` already has the link {}", link.name, link.path.display())
            }
            _ => continue,
        };
        return Err(Error::new(format!(
            "{owner}; remove that first, to install `{name}` from {origin}"
        )));
    }
    Ok(())
}

/// `foo bar` and `foo-bar` are two commands, whose packages get one name.
fn is_spelt_alike(one: &plugin_core::PluginInfo, other: &plugin_core::PluginInfo) -> bool {
    one.name() != other.name() && one.name().replace(' ', "-") == other.name().replace(' ', "-")
}

impl Linked {
    pub(super) fn into_removal(self) -> Option<PackageChange> {
        Some(PackageChange { action: Action::Removed, package: self.package?, previous: None })
    }
}

impl Plan {
    pub(super) fn into_report(self) -> Report {
        let mut report = Report {
            changes: self.unlinks.into_iter().filter_map(Linked::into_removal).collect(),
            errors: Vec::new(),
        };
        self.steps.into_iter().for_each(|step| report.push(step.map(|step| step.change)));
        report
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    /// Reads `NAME VERSION INDEX PLUGIN LINK`.
    fn package(words: &str) -> Package {
        let [name, version, index, plugin, link] = words.split(' ').collect::<Vec<_>>()[..] else {
            unreachable!()
        };
        let receipt = json!({
            "name": name, "version": format!("{version}.0.0"), "origin": {"index": index}, "uri": "", "sha256": "", "file": "run",
            "delivery": "command", "plugins": [{"name": plugin.replace('+', " "), "kind": "Command"}], "interfaces": [], "caveats": "",
        });
        Package {
            receipt: serde_json::from_value(receipt).unwrap(),
            id: format!("{version}-{index}-{plugin}"),
            dir: PathBuf::new(),
            link: Some(link.into()),
        }
    }

    /// The state that committing the plan leaves.
    fn after(mut state: State, plan: &Plan) -> State {
        plan.unlinks.iter().for_each(|linked| state.remove(&linked.link.path));
        for Step { change: PackageChange { package, .. }, replaces } in plan.steps.iter().flatten()
        {
            replaces.iter().for_each(|link| state.remove(&link.path));
            let link = Link {
                path: package.link.clone().unwrap(),
                name: package.name().into(),
                id: package.id.clone(),
            };
            state.insert(Linked { link, package: Some(package.clone()) });
        }
        state
    }

    fn state_of(packages: &[Package]) -> State {
        after(
            State::default(),
            &plan(&State::default(), packages.iter().cloned().map(Ok).collect(), &Rules::default()),
        )
    }

    #[test]
    fn each_package_is_judged_against_what_is_linked() {
        let state = state_of(&[package("a-b 1 main a-b /a")]);
        for (wanted, is_project, expected) in [
            ("a-b 1 main a-b /a", false, "Unchanged"),
            ("a-b 2 main a-b /a", false, "Replaced"),
            ("a-b 2 main other /elsewhere", false, "Replaced"),
            ("c 1 main c /c", false, "Installed"),
            ("a-b 1 team a-b /a", false, "is installed from the index `main`"),
            ("a-b 1 team a-b /a", true, "Replaced"),
            ("a-b 2 main a+b /a+b", false, "is the command `a-b`"),
            ("c 1 main a-b /c", true, "already provides `a-b`"),
            ("c 1 main c /a", false, "already has the link /a"),
        ] {
            let step =
                plan(&state, vec![Ok(package(wanted))], &Rules { is_project, ..Rules::default() })
                    .steps
                    .remove(0);
            let outcome = step
                .map_or_else(|error| error.to_string(), |step| format!("{:?}", step.change.action));
            assert!(outcome.contains(expected), "{wanted}: {outcome}");
        }
    }

    #[test]
    fn what_is_dropped_makes_room() {
        let rules = Rules { keeps: Some(["new".into()].into()), is_project: true, is_draft: false };
        let report = plan(
            &state_of(&[package("old 1 main x /x")]),
            vec![Ok(package("new 1 main x /x"))],
            &rules,
        )
        .into_report();
        assert_eq!(
            report.changes.iter().map(|it| it.action).collect::<Vec<_>>(),
            [Action::Removed, Action::Installed]
        );
    }

    fn packages() -> impl Strategy<Value = Vec<Package>> {
        prop::collection::vec(
            "[a-d] [12] [mt] [w-z] /[w-z]".prop_map(|words| package(&words)),
            0..8,
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(18), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_plan_leaves_a_clash_or_touches_another_package(old in packages(), new in packages(), is_project: bool) {
            let (before, rules) = (state_of(&old), Rules { is_project, ..Rules::default() });
            let planned = plan(&before, new.iter().cloned().map(Ok).collect(), &rules);
            let state = after(before.clone(), &planned);
            let packages: Vec<_> = state.all().flat_map(|linked| &linked.package).collect();
            prop_assert_eq!(packages.iter().map(|it| it.name()).collect::<HashSet<_>>().len(), packages.len());
            prop_assert_eq!(packages.iter().map(|it| it.plugins()[0].name()).collect::<HashSet<_>>().len(), packages.len());
            let succeeded: HashSet<_> = planned.steps.iter().flatten().map(|step| step.change.package.name()).collect();
            for linked in before.all().filter(|linked| !succeeded.contains(&*linked.link.name)) {
                prop_assert_eq!(state.at(&linked.link.path), Some(linked));
            }
            let again = plan(&state, packages.into_iter().cloned().map(Ok).collect(), &rules).into_report();
            prop_assert!(again.errors.is_empty() && again.changes.iter().all(|change| change.action == Action::Unchanged));
        }
    }
}
