//! From one plugin to its artifact, by command and by words.

use std::cell::OnceCell;
use std::cmp::Reverse;

use plugin_core::Metadata;

use super::claim::{Claim, Doubt, Grade};
use super::contents;
use super::fillers::Fillers;
use super::finding::Finding;
use super::profile::{Profile, Subject};
use crate::{Artifact, Rule};

/// With more candidates than this the answer is "ambiguous" anyway, so no rivals are looked for. That
/// keeps a search linear.
const MOST_CANDIDATES: usize = 32;

/// A companion is another plugin in the same artifact. Checking one is a search of its own, so in a huge list
/// only the likeliest are checked.
const MOST_COMPANIONS: usize = 256;

/// How many artifacts are looked at, in all, for companions whose claim is in doubt. Without commands,
/// that is every plugin of the same domain.
const MOST_DOUBTFUL_CHECKS: usize = 1 << 16;

pub(super) struct Search<'a, P> {
    plugins: &'a [P],
    artifacts: &'a [Artifact],
    fillers: Fillers<'a>,
    knows_contents: bool,
    subjects: OnceCell<Vec<Subject<'a>>>,
    profiles: OnceCell<Vec<Profile>>,
}

impl<'a, P: Metadata> Search<'a, P> {
    pub(super) fn new(plugins: &'a [P], artifacts: &'a [Artifact], ignored: &'a [String]) -> Self {
        let fillers = Fillers::new(plugins, ignored);
        Self {
            plugins,
            artifacts,
            fillers,
            knows_contents: contents::are_known(artifacts),
            subjects: OnceCell::new(),
            profiles: OnceCell::new(),
        }
    }

    pub(super) fn subject(&self, name: &'a str, command: Option<&'a str>) -> Subject<'a> {
        Subject::new(name, command, &self.fillers)
    }

    /// Every plugin that is not built in.
    fn subjects(&self) -> &[Subject<'a>] {
        self.subjects.get_or_init(|| {
            let external = self.plugins.iter().filter(|plugin| !plugin.is_builtin());
            let mut pairs: Vec<_> =
                external.map(|plugin| (plugin.name(), plugin.command())).collect();
            pairs.sort_unstable();
            pairs.dedup();
            pairs.into_iter().map(|(name, command)| self.subject(name, command)).collect()
        })
    }

    fn claim(&self, subject: &Subject<'a>, at: usize) -> Option<Claim<'a>> {
        let read = || {
            self.artifacts.iter().map(|artifact| Profile::new(artifact, &self.fillers)).collect()
        };
        Claim::new(subject, &self.profiles.get_or_init(read)[at], &self.fillers)
    }

    pub(super) fn find(&self, subject: &Subject<'a>) -> Option<Finding> {
        let positions = 0..self.artifacts.len();
        if let Some(command) = subject.command {
            let found: Vec<_> =
                positions.clone().filter(|&at| self.artifacts[at].holds(command)).collect();
            if !found.is_empty() {
                let explanation = format!("it holds `{command}`");
                return Some(Finding { rule: Rule::Command, found, certain: true, explanation });
            }
        }
        if let Some(finding) = self.by_contents(subject) {
            return Some(finding);
        }
        let unknown = positions.filter(|&at| self.artifacts[at].commands().is_none());
        let mut claims: Vec<_> =
            unknown.filter_map(|at| Some((at, self.claim(subject, at)?))).collect();
        let mut pick = |grade: Grade, keep: fn(Option<Doubt<'_>>) -> bool| {
            let mut graded: Vec<_> =
                claims.iter_mut().filter(|(_, claim)| claim.grade == grade).collect();
            if graded.len() <= MOST_CANDIDATES {
                graded.iter_mut().for_each(|(at, claim)| self.check_rivals(subject, *at, claim));
            }
            let kept: Vec<_> =
                graded.into_iter().filter(|(_, claim)| keep(claim.doubt)).map(|c| *c).collect();
            (!kept.is_empty()).then_some(kept)
        };
        let by_command = [Grade::FileName, Grade::FileWords, Grade::FileAndDomain]
            .into_iter()
            .find_map(|grade| pick(grade, |doubt| doubt.is_none()));
        let by_name =
            || pick(Grade::Whole, |doubt| !matches!(doubt, Some(Doubt::Rival(_) | Doubt::Domain)));
        let best = by_command.or_else(by_name).unwrap_or_else(|| self.best_guess(subject, claims));

        let (_, first) = best.iter().max_by_key(|(_, claim)| claim.grade)?;
        let (rule, evidence) = match subject.command.filter(|_| first.grade > Grade::Whole) {
            Some(command) => (Rule::Command, format!("it is named like `{command}`")),
            None => (Rule::SanitizedName, format!("it has the words of `{}`", subject.name)),
        };
        let doubt = first.doubt.filter(|_| best.len() == 1);
        Some(Finding {
            rule,
            certain: doubt.is_none(),
            explanation: doubt.map_or(evidence, |doubt| doubt.to_string()),
            found: best.into_iter().map(|(at, _)| at).collect(),
        })
    }

    fn by_contents(&self, subject: &Subject<'a>) -> Option<Finding> {
        self.knows_contents
            .then(|| contents::find(self.artifacts, subject.name, subject.command))?
    }

    /// The likeliest of claims that are all in doubt.
    fn best_guess(
        &self,
        subject: &Subject<'a>,
        mut claims: Vec<(usize, Claim<'a>)>,
    ) -> Vec<(usize, Claim<'a>)> {
        if claims.len() <= MOST_CANDIDATES {
            let weak = claims.iter_mut().filter(|(_, claim)| claim.grade < Grade::Whole);
            weak.for_each(|(at, claim)| self.check_rivals(subject, *at, claim));
        }
        let rank = |claim: &Claim<'_>| (!matches!(claim.doubt, Some(Doubt::Rival(_))), claim.score);
        let most = claims.iter().map(|(_, claim)| rank(claim)).max();
        claims.retain(|(_, claim)| Some(rank(claim)) == most);
        claims
    }

    /// Puts a claim in doubt if another plugin has an equally good claim on the same artifact.
    fn check_rivals(&self, subject: &Subject<'a>, at: usize, claim: &mut Claim<'a>) {
        let mut others = self.subjects().iter().filter(|other| other.name != subject.name);
        let rival = others.find(|other| {
            self.claim(other, at).is_some_and(|theirs| claim.yields_to(subject, &theirs, other))
        });
        if let Some(rival) = rival {
            claim.doubt = Some(Doubt::Rival(rival.name));
        }
    }

    /// For a plugin whose own words match nothing, the artifact of another plugin of the same domain.
    pub(super) fn by_siblings(&self, subject: &Subject<'a>) -> Option<Finding> {
        let is_sibling = |other: &&Subject<'_>| {
            !other.owner().is_empty() && other.full_domain() == subject.full_domain()
        };
        let shares_file = |other: &&Subject<'_>| other.command == subject.command;
        let mut siblings =
            self.subjects().iter().filter(is_sibling).filter(shares_file).take(MOST_CANDIDATES);
        siblings.find_map(|sibling| {
            let finding = self.find(sibling).filter(|finding| finding.found.len() == 1)?;
            let explanation =
                format!("it has only the words of `{}`, from the same domain", sibling.name);
            Some(Finding { certain: false, explanation, ..finding })
        })
    }

    /// The positions of the artifacts that no listed plugin leads to.
    pub(super) fn unclaimed(&self) -> Vec<usize> {
        if self.artifacts.len() > MOST_CANDIDATES {
            return Vec::new();
        }
        let mut free: Vec<_> = (0..self.artifacts.len())
            .filter(|&at| self.artifacts[at].commands().is_none())
            .collect();
        for subject in self.subjects() {
            // A full search compares with every other plugin. In a long list, any shared word counts instead.
            if self.subjects().len() > MOST_COMPANIONS {
                free.retain(|&at| self.claim(subject, at).is_none());
            } else if let Some(finding) = self.find(subject) {
                free.retain(|at| !finding.found.contains(at));
            }
        }
        free
    }

    /// A listed plugin is in some artifact, so the one that is left over is worth a question.
    pub(super) fn by_elimination(&self) -> Option<Finding> {
        let found = Some(self.unclaimed()).filter(|found| found.len() == 1)?;
        let explanation = "the only evidence is that no other plugin accounts for it".into();
        Some(Finding { rule: Rule::Elimination, found, certain: false, explanation })
    }

    /// The last rule: the query, or the significant end of it, anywhere in a name or an image.
    pub(super) fn substring(&self, query: &str) -> Option<Finding> {
        let whole = query.to_lowercase();
        let end = whole.split_once('/').map(|(_, word)| word);
        let end = end.filter(|word| !self.fillers.significant(self.fillers.words(word)).is_empty());
        let owner =
            Subject::new(query, None, &self.fillers).owner().iter().collect::<Vec<_>>().join("-");
        let owner = Some(&*owner).filter(|owner| owner.len() > 3);
        [&*whole].into_iter().chain(end).chain(owner).find_map(|needle| {
            let has = |artifact: &Artifact| {
                let mut texts = [artifact.name()].into_iter().chain(artifact.image());
                artifact.commands().is_none()
                    && texts.any(|text| text.to_lowercase().contains(needle))
            };
            let found: Vec<_> =
                (0..self.artifacts.len()).filter(|&at| has(&self.artifacts[at])).collect();
            let explanation = format!("`{needle}` is only a part of its name or image");
            (!found.is_empty()).then_some(Finding {
                rule: Rule::Substring,
                found,
                certain: false,
                explanation,
            })
        })
    }

    /// The plugins that go with an artifact, given the commands that are taken to be in it.
    pub(super) fn contents(&self, at: usize, commands: &[&str]) -> Vec<&'a str> {
        let artifact = &self.artifacts[at];
        let external = self.plugins.iter().filter(|plugin| !plugin.is_builtin());
        let mut commands = commands.to_vec();
        let mut names = Vec::new();
        if artifact.commands().is_none() {
            let is_inside = |subject: &&Subject<'a>| {
                self.by_contents(subject).is_some_and(|it| it.found == [at])
            };
            for subject in self.subjects().iter().filter(is_inside) {
                names.push(subject.name);
                commands.extend(subject.command);
            }
            let claims = self.subjects().iter().filter_map(|it| Some((it, self.claim(it, at)?)));
            // With a command only a certain finding counts, and a claim in doubt gives none.
            let mut claims: Vec<_> = claims
                .filter(|(subject, claim)| claim.doubt.is_none() || subject.command.is_none())
                .collect();
            claims.sort_by_key(|(_, claim)| (claim.doubt.is_some(), Reverse(claim.score)));
            let sure = claims.partition_point(|(_, claim)| claim.doubt.is_none());
            let most = (sure + MOST_DOUBTFUL_CHECKS / self.artifacts.len()).min(MOST_COMPANIONS);
            for (subject, _) in claims.into_iter().take(most) {
                let finding = self.find(subject).filter(|finding| finding.found == [at]);
                if finding.is_some_and(|finding| finding.certain || subject.command.is_none()) {
                    names.push(subject.name);
                    commands.extend(subject.command);
                }
            }
        } else {
            commands.clear();
        }
        let is_inside = |command: &str| artifact.holds(command) || commands.contains(&command);
        names
            .extend(external.filter(|plugin| plugin.command().is_some_and(is_inside)).map(P::name));
        names.sort_unstable();
        names.dedup();
        names
    }
}
