//! Name to artifact. `docs/reference/resolution.md` has the rules in prose.

mod claim;
mod contents;
mod fillers;
mod finding;
mod profile;
mod search;
mod words;

use plugin_core::{Metadata, Name, Result};

use self::finding::Finding;
use self::search::Search;
use crate::key::Fit;
use crate::{Artifact, ImageRef, Key, Outcome, Resolution, Rule, suggest};

/// Finds the [`Artifact`] that a name removes. It would rather be [`Outcome::Uncertain`] than wrong.
///
/// The order of either list makes no difference.
#[derive(Debug)]
pub struct Resolver<'a, P> {
    plugins: &'a [P],
    artifacts: &'a [Artifact],
    ignored: Vec<String>,
    kind: Option<&'a str>,
    max_len: usize,
}

impl<'a, P: Metadata> Resolver<'a, P> {
    /// A resolver over what a host lists and what it can remove.
    pub fn new(plugins: &'a [P], artifacts: &'a [Artifact]) -> Self {
        Self { plugins, artifacts, ignored: Vec::new(), kind: None, max_len: Name::MAX_LEN }
    }

    /// Adds words that tell no plugin from another, such as `plugin` and `for`. The host's own name is
    /// learnt from its built-ins.
    #[must_use]
    pub fn with_ignored_words(
        mut self,
        words: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.ignored.extend(words.into_iter().map(Into::into));
        self
    }

    /// Lets a query name only plugins of this kind.
    #[must_use]
    pub fn with_kind(self, kind: &'a str) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// Sets the longest query, in place of [`Name::MAX_LEN`].
    #[must_use]
    pub fn with_key_bytes(self, bytes: usize) -> Self {
        Self { max_len: bytes, ..self }
    }

    /// Applies every rule to a plugin's name or key, or an artifact's name, image or path.
    ///
    /// # Errors
    /// If the query is empty, too long, or has a control character.
    pub fn resolve(&self, query: &str) -> Result<Resolution> {
        Name::check(query, self.max_len)?;
        let search = Search::new(self.plugins, self.artifacts, &self.ignored);
        let (named, fit) = self.named(query);
        let is_full_name = fit == Some(Fit::Exact);

        // A plugin's name is not read as an image, or a change of registry could change its match.
        let exact = self.by_name(query).or_else(|| self.by_image(query).filter(|_| !is_full_name));
        let is_builtin = named.iter().any(|plugin| plugin.is_builtin());
        if is_builtin && (is_full_name || exact.is_none()) {
            let plugins = distinct(named.iter().filter(|p| p.is_builtin()).map(|p| p.name()));
            let explanation = format!("`{}` is built in", plugins.join("`, `"));
            return Ok(Resolution { plugins, ..Resolution::new(Outcome::Builtin, explanation) });
        }

        let named: Vec<&P> = named.into_iter().filter(|plugin| !plugin.is_builtin()).collect();
        let finding = match (exact, self.by_plugin(&search, &named)) {
            (Some(mut exact), Some(other)) if other.certain => {
                let is_same = other.found.iter().any(|at| exact.found.contains(at));
                let is_held = |at: &usize| self.artifacts[*at].commands().is_some();
                let others = other.found.iter().filter(|at| !exact.found.contains(at));
                let others: Vec<_> = others.filter(|at| !is_same || is_held(at)).collect();
                if !others.is_empty() {
                    exact.explanation =
                        format!("`{query}` is the name of one, and a plugin in another");
                    exact.found.extend(others);
                }
                Some(exact)
            }
            (exact, by_plugin) => exact.or(by_plugin),
        };
        let unlisted = || named.is_empty().then(|| search.find(&search.subject(query, None)))?;
        let finding = finding.or_else(unlisted).or_else(|| search.substring(query));
        let finding = finding.or_else(|| (!named.is_empty()).then(|| search.by_elimination())?);
        let has_kind = |at: usize, kind: &str| {
            let inside = search.contents(at, &[]);
            self.plugins
                .iter()
                .any(|plugin| plugin.kind() == kind && inside.contains(&plugin.name()))
        };
        // With a kind, only what holds a plugin of that kind is meant.
        let finding = finding.filter(|finding| {
            self.kind
                .filter(|_| named.is_empty())
                .is_none_or(|kind| finding.found.iter().any(|&at| has_kind(at, kind)))
        });
        Ok(self.conclude(&search, query, &named, finding))
    }

    /// Applies `exact-name` alone, as `--container` does. Built-ins are not looked at.
    ///
    /// # Errors
    /// As [`resolve`](Self::resolve).
    pub fn resolve_name(&self, name: &str) -> Result<Resolution> {
        Name::check(name, self.max_len)?;
        let search = Search::new(self.plugins, self.artifacts, &self.ignored);
        Ok(self.conclude(&search, name, &[], self.by_name(name)))
    }

    /// Applies `exact-image` alone, as `--image` does. Built-ins are not looked at.
    ///
    /// # Errors
    /// As [`resolve`](Self::resolve).
    pub fn resolve_image(&self, image: &str) -> Result<Resolution> {
        Name::check(image, self.max_len.max(4096))?;
        let search = Search::new(self.plugins, self.artifacts, &self.ignored);
        // This is the way out of an ambiguity, so the very same text comes first.
        let finding = self.exactly(Rule::ExactImage, |artifact| artifact.location() == Some(image));
        Ok(self.conclude(&search, image, &[], finding.or_else(|| self.by_image(image))))
    }

    /// The plugins that a query names, and how.
    fn named(&self, query: &str) -> (Vec<&'a P>, Option<Fit>) {
        let listed =
            self.plugins.iter().filter(|plugin| self.kind.is_none_or(|kind| plugin.kind() == kind));
        let key = match listed.clone().any(|plugin| plugin.name() == query) {
            true => Key::any(query),
            false => Key::parse(query, self.max_len).unwrap_or_else(|_| Key::any(query)),
        };
        let fitting: Vec<_> =
            listed.filter_map(|plugin| Some((key.fit(plugin)?, plugin))).collect();
        let best = fitting.iter().map(|(fit, _)| *fit).min();
        (
            fitting
                .into_iter()
                .filter(|(fit, _)| Some(*fit) == best)
                .map(|(_, plugin)| plugin)
                .collect(),
            best,
        )
    }

    fn exactly(&self, rule: Rule, is_it: impl Fn(&Artifact) -> bool) -> Option<Finding> {
        let found: Vec<_> =
            (0..self.artifacts.len()).filter(|&at| is_it(&self.artifacts[at])).collect();
        let what = if rule == Rule::ExactName { "name" } else { "image or path" };
        let explanation = format!("that is its {what}");
        (!found.is_empty()).then_some(Finding { rule, found, certain: true, explanation })
    }

    fn by_name(&self, name: &str) -> Option<Finding> {
        self.exactly(Rule::ExactName, |artifact| artifact.name() == name)
    }

    fn by_image(&self, text: &str) -> Option<Finding> {
        let query = ImageRef::lenient(text);
        let selects = |image: &str| {
            image.contains(query.repository()) && query.selects(&ImageRef::lenient(image))
        };
        self.exactly(Rule::ExactImage, |artifact| {
            artifact.path() == Some(text) || artifact.image().is_some_and(selects)
        })
    }

    /// One name may stand for several plugins, each with an artifact of its own.
    fn by_plugin<'s>(&self, search: &Search<'s, P>, named: &[&'s P]) -> Option<Finding> {
        let mut pairs: Vec<_> =
            named.iter().map(|&plugin| (plugin.name(), plugin.command())).collect();
        pairs.sort_unstable();
        pairs.dedup();
        let findings: Vec<_> = pairs
            .iter()
            .map(|(name, command)| search.subject(name, *command))
            .map(|subject| search.find(&subject).or_else(|| search.by_siblings(&subject)))
            .collect();
        let is_one_name = pairs.iter().all(|(name, _)| *name == pairs[0].0);
        let all_found = findings.iter().all(|finding| finding.as_ref().is_some_and(|f| f.certain));
        let mut findings: Vec<_> = findings.into_iter().flatten().collect();
        if is_one_name && findings.iter().any(|finding| finding.certain) {
            findings.retain(|finding| finding.certain);
        }
        findings.sort_by_key(|finding| (!finding.certain, finding.rule));
        let mut found: Vec<_> = findings.iter().flat_map(|finding| finding.found.clone()).collect();
        found.sort_unstable();
        found.dedup();
        let mut merged = Finding { found, ..findings.into_iter().next()? };
        if !is_one_name && !all_found {
            merged.certain = false;
            merged.explanation = format!(
                "the name is short for `{}`",
                distinct(pairs.iter().map(|p| p.0)).join("`, `")
            );
        }
        Some(merged)
    }

    fn conclude(
        &self,
        search: &Search<'_, P>,
        query: &str,
        named: &[&'a P],
        finding: Option<Finding>,
    ) -> Resolution {
        let plugins = distinct(named.iter().map(|plugin| plugin.name()));
        let Some(Finding { rule, found, certain, explanation }) = finding else {
            let listed =
                self.plugins.iter().map(P::name).filter(|name| !plugins.iter().any(|p| p == name));
            let names = listed.chain(self.artifacts.iter().map(Artifact::name));
            let close = suggest(query, names.filter(|name| *name != query));
            let explanation = match plugins.is_empty() {
                true => match self.kind {
                    Some(kind) => format!("no {kind} is called `{query}`"),
                    None => format!("nothing is called `{query}`"),
                },
                false => format!(
                    "`{}` is listed, but nothing that can be removed holds it",
                    plugins.join("`, `")
                ),
            };
            // A listed plugin is in some artifact, perhaps one whose name gives nothing away.
            let unclaimed = if plugins.is_empty() { Vec::new() } else { search.unclaimed() };
            let mut unclaimed: Vec<_> =
                unclaimed.into_iter().map(|at| self.artifacts[at].name()).collect();
            unclaimed.retain(|name| !close.contains(name));
            unclaimed.sort_unstable();
            let suggestions = close.into_iter().chain(unclaimed).map(Into::into).collect();
            return Resolution {
                plugins,
                suggestions,
                ..Resolution::new(Outcome::None, explanation)
            };
        };
        let mut artifacts: Vec<_> = found.iter().map(|&at| self.artifacts[at].clone()).collect();
        artifacts.sort();
        let (outcome, mut companions) = match found[..] {
            [at] => {
                let commands: Vec<_> = named.iter().filter_map(|plugin| plugin.command()).collect();
                let outcome = if certain { Outcome::Matched } else { Outcome::Uncertain };
                (outcome, distinct(search.contents(at, &commands)))
            }
            _ => (Outcome::Ambiguous, Vec::new()),
        };
        companions.retain(|name| !plugins.contains(name));
        Resolution {
            rule: Some(rule),
            artifacts,
            companions,
            plugins,
            ..Resolution::new(outcome, explanation)
        }
    }
}

fn distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let names: std::collections::BTreeSet<_> = names.into_iter().collect();
    names.into_iter().map(Into::into).collect()
}
