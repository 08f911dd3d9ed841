//! From a chain, or from a whole kind, to the order in which plugins run.

use std::collections::HashMap;
use std::ops::Range;

use plugin_core::{Error, Result, code};

use super::graph::Graph;
use super::{Chain, Link};
use crate::index::allows;
use crate::{Candidate, Key, KeyIndex};

/// Plugins in the order in which they run, beside those that can't.
#[derive(Debug)]
pub struct Order<'a, T> {
    steps: Vec<Step<'a, T>>,
    failed: Vec<(&'a T, Error)>,
    warnings: Vec<String>,
}

impl<'a, T> Order<'a, T> {
    /// The plugins, with bundles expanded.
    pub fn steps(&self) -> &[Step<'a, T>] {
        &self.steps
    }

    /// The plugins whose `needs` can't be met. Only [`KeyIndex::all`] has any.
    pub fn failed(&self) -> &[(&'a T, Error)] {
        &self.failed
    }

    /// Deprecated plugins and bundles, absent optional links, and wishes that could not be met.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// One plugin of an [`Order`].
#[derive(Debug)]
pub struct Step<'a, T> {
    plugin: &'a T,
    link: Option<&'a Link>,
}

impl<'a, T> Step<'a, T> {
    /// The plugin.
    pub fn plugin(&self) -> &'a T {
        self.plugin
    }

    /// The link that brought it in, itself or through a bundle. [`KeyIndex::all`] has none.
    pub fn link(&self) -> Option<&'a Link> {
        self.link
    }
}

fn invalid(message: String) -> Error {
    Error::coded(code::INVALID, message)
}

impl<T: Candidate> KeyIndex<T> {
    /// Resolves a chain among the plugins that `accept` lets in.
    ///
    /// # Errors
    /// If a link is missing, ambiguous or repeated, or `needs` is unmet, misplaced or cyclic.
    pub fn chain<'a>(
        &'a self,
        chain: &'a Chain,
        accept: impl Fn(&T) -> bool,
    ) -> Result<Order<'a, T>> {
        let mut draft = Draft::new(self);
        let mut placed = Vec::new();
        for link in &chain.links {
            match self.position(&link.key, &accept) {
                Err(error) if link.optional && error.code() == Some(code::NOT_FOUND) => {
                    draft
                        .warnings
                        .push(format!("`{}` is optional and absent, so it is left out", link.key));
                }
                found => placed.push((link, draft.expand(found?, link, &accept, &mut Vec::new())?)),
            }
        }
        let mut graph = draft.needs(chain.ordered).map_err(|(_, error)| error)?;
        for (link, nodes) in placed {
            nodes.for_each(|node| draft.follow_caller(&mut graph, node, link));
        }
        Ok(draft.finish(graph, chain.ordered, Vec::new()))
    }

    /// Orders every plugin that `accept` lets in and that nothing shadows, as an unordered chain would.
    /// One whose `needs` can't be met fails alone.
    pub fn all(&self, accept: impl Fn(&T) -> bool) -> Order<'_, T> {
        let plugins = self.plugins();
        let wins = |&at: &usize| {
            let same = |other: &T| accept(other) && other.kind() == plugins[at].kind();
            let winner = self.position(&Key::any(plugins[at].name()), &same);
            plugins[at].members().is_none() && winner.is_ok_and(|winner| winner == at)
        };
        let mut left: Vec<usize> =
            (0..plugins.len()).filter(|&at| accept(&plugins[at])).filter(wins).collect();
        left.sort_by_key(|&at| (plugins[at].name(), plugins[at].kind()));
        let mut failed = Vec::new();
        loop {
            let mut draft = Draft::new(self);
            left.iter().for_each(|&at| draft.push(at, None));
            match draft.needs(false) {
                Ok(graph) => return draft.finish(graph, false, failed),
                Err((node, error)) => failed.push((&plugins[left.remove(node)], error)),
            }
        }
    }
}

/// A chain with its bundles expanded, not yet ordered. A node is a position in `steps`.
struct Draft<'a, T> {
    index: &'a KeyIndex<T>,
    steps: Vec<Step<'a, T>>,
    /// The nodes that each plugin or bundle of the index became.
    nodes: HashMap<usize, Range<usize>>,
    warnings: Vec<String>,
}

impl<'a, T: Candidate> Draft<'a, T> {
    fn new(index: &'a KeyIndex<T>) -> Self {
        Self { index, steps: Vec::new(), nodes: HashMap::new(), warnings: Vec::new() }
    }

    fn warn_if_deprecated(&mut self, plugin: &T) {
        if let Some(reason) = plugin.spec().deprecated() {
            self.warnings.push(format!("`{}` is deprecated: {reason}", plugin.name()));
        }
    }

    fn push(&mut self, at: usize, link: Option<&'a Link>) {
        let plugin = &self.index.plugins()[at];
        self.warn_if_deprecated(plugin);
        self.nodes.insert(at, self.steps.len()..self.steps.len() + 1);
        self.steps.push(Step { plugin, link });
    }

    fn expand(
        &mut self,
        at: usize,
        link: &'a Link,
        accept: &impl Fn(&T) -> bool,
        within: &mut Vec<usize>,
    ) -> Result<Range<usize>> {
        let (index, start) = (self.index, self.steps.len());
        let (plugin, name) = (&index.plugins()[at], index.plugins()[at].name());
        if within.contains(&at) {
            return Err(invalid(format!(
                "the bundle `{name}` contains itself; take it out of its members"
            )));
        }
        let is_placed = |other: &usize| {
            self.nodes.contains_key(other) && index.plugins()[*other].name() == name
        };
        if index.named(name).any(|(other, _)| is_placed(&other)) {
            return Err(invalid(format!(
                "`{name}` is in the chain twice, counting bundles; drop one"
            )));
        }
        let Some(members) = plugin.members() else {
            self.push(at, Some(link));
            return Ok(start..start + 1);
        };
        self.warn_if_deprecated(plugin);
        within.push(at);
        for member in members {
            let found = index.position(member, accept);
            let found =
                found.map_err(|error| error.at(format!("the bundle `{name}` is not whole")))?;
            self.expand(found, link, accept, within)?;
        }
        within.pop();
        self.nodes.insert(at, start..self.steps.len());
        Ok(start..self.steps.len())
    }

    /// The nodes that `key` names, less `node` itself.
    fn others(&self, key: &Key, node: usize) -> Vec<usize> {
        let named = self.index.named(key.name());
        let placed: Vec<_> = named
            .filter(|(at, _)| allows(key, &self.index.plugins()[*at]))
            .filter_map(|(at, fit)| Some((fit, self.nodes.get(&at)?.clone())))
            .collect();
        let best = placed.iter().map(|(fit, _)| *fit).min();
        let nodes =
            placed.into_iter().filter(|(fit, _)| Some(*fit) == best).flat_map(|(_, nodes)| nodes);
        let mut nodes: Vec<_> = nodes.filter(|&other| other != node).collect();
        nodes.sort_unstable();
        nodes
    }

    fn name(&self, node: usize) -> &'a str {
        self.steps[node].plugin.name()
    }

    /// The hard constraints, or the node that breaks one.
    fn needs(&self, ordered: bool) -> Result<Graph, (usize, Error)> {
        let mut graph = Graph::new(self.steps.len());
        let mut misplaced = None;
        for (node, step) in self.steps.iter().enumerate() {
            let name = self.name(node);
            for need in step.plugin.spec().needs() {
                let unreadable =
                    |error: Error| (node, error.at(format!("`{name}` has a bad `needs`")));
                let earlier = self.others(&need.parse().map_err(unreadable)?, node);
                if earlier.is_empty() {
                    let message =
                        format!("`{name}` needs `{need}`, which is not in the chain; add it first");
                    return Err((node, invalid(message)));
                }
                for other in earlier {
                    if !graph.order(other, node) {
                        let other = self.name(other);
                        let message = format!(
                            "`{name}` and `{other}` need each other, so neither can run first"
                        );
                        return Err((node, invalid(message)));
                    }
                    if ordered && other > node {
                        let message =
                            format!("`{name}` needs `{need}`, which comes later; move that first");
                        misplaced.get_or_insert((node, invalid(message)));
                    }
                }
            }
        }
        misplaced.map_or(Ok(graph), Err)
    }

    /// Each `(first, second)` that these keys ask for.
    fn wishes(&self, node: usize, before: &[Key], after: &[Key]) -> Vec<(usize, usize)> {
        let before =
            before.iter().flat_map(|key| self.others(key, node)).map(|other| (node, other));
        let after = after.iter().flat_map(|key| self.others(key, node)).map(|other| (other, node));
        before.chain(after).collect()
    }

    fn refuse(&mut self, (first, second): (usize, usize), because: &str) {
        let (first, second) = (self.name(first), self.name(second));
        self.warnings.push(format!("`{first}` should run before `{second}`, but {because}"));
    }

    fn follow_caller(&mut self, graph: &mut Graph, node: usize, link: &Link) {
        for key in link.before.iter().chain(&link.after) {
            if self.others(key, node).is_empty() {
                self.warnings.push(format!(
                    "`{}` is placed by `{key}`, which is not in the chain",
                    link.key
                ));
            }
        }
        for (first, second) in self.wishes(node, &link.before, &link.after) {
            if !graph.order(first, second) {
                self.refuse((first, second), "that would make a cycle");
            }
        }
    }

    fn finish(
        mut self,
        mut graph: Graph,
        ordered: bool,
        failed: Vec<(&'a T, Error)>,
    ) -> Order<'a, T> {
        let mut by_name: Vec<usize> = (0..self.steps.len()).collect();
        by_name.sort_by_key(|&node| self.name(node));
        let because = if ordered {
            graph.sort(|node| node).windows(2).for_each(|pair| _ = graph.order(pair[0], pair[1]));
            "the chain puts it later"
        } else {
            // A bundle's members keep their order.
            let mut pairs: Vec<_> =
                self.nodes.values().flat_map(|nodes| nodes.clone().skip(1)).collect();
            pairs.sort_by_key(|&node| self.name(node));
            pairs.into_iter().for_each(|node| _ = graph.order(node - 1, node));
            "that would make a cycle"
        };
        for node in by_name {
            let spec = self.steps[node].plugin.spec();
            let before: Vec<Key> = spec.before().filter_map(|key| key.parse().ok()).collect();
            let after: Vec<Key> = spec.after().filter_map(|key| key.parse().ok()).collect();
            for (first, second) in self.wishes(node, &before, &after) {
                if !graph.order(first, second) {
                    self.refuse((first, second), because);
                }
            }
        }
        let sorted =
            graph.sort(|node| (self.steps[node].link.map(|link| link.key.name()), self.name(node)));
        let steps = sorted.into_iter().map(|node| Step { ..self.steps[node] }).collect();
        Order { steps, failed, warnings: self.warnings }
    }
}
