//! How well a plugin's words fit an artifact whose contents are unknown, and what speaks against it.

use std::fmt;

use super::fillers::Fillers;
use super::profile::{Profile, Subject};
use super::words::{Mask, cover};

/// Weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Grade {
    /// Some word is shared.
    Partial,
    /// The name's domain is what the artifact is called.
    Domain,
    /// The artifact has every word of the name, or domain and name have every word of the artifact.
    Whole,
    /// Command and domain together account for the artifact's name.
    FileAndDomain,
    /// The artifact has every word of the command's file.
    FileWords,
    /// The artifact is called exactly what the command's file is.
    FileName,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Doubt<'a> {
    SomeWords,
    NoPlugin,
    Command,
    Domain,
    Rival(&'a str),
}

impl fmt::Display for Doubt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SomeWords => f.write_str("it has only some of the name's words"),
            Self::NoPlugin => f.write_str("it has the words, but does not look like a plugin"),
            Self::Command => {
                f.write_str("it has the name's words, but not those of the plugin's command")
            }
            Self::Domain => f.write_str("it has the name's words, but not its domain"),
            Self::Rival(name) => write!(f, "it may belong to `{name}` instead"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Claim<'a> {
    pub(super) grade: Grade,
    pub(super) doubt: Option<Doubt<'a>>,
    /// Ranks weak claims, to pick the one worth asking about.
    pub(super) score: u32,
    /// The artifact's telling words that the plugin accounts for.
    explains: Mask,
    /// Whether the evidence is in the image. People copy a container's name and change only its image.
    in_image: bool,
    /// Whether the name's domain is in the artifact.
    by_domain: bool,
    /// Whether a word of the name itself is.
    by_word: bool,
    /// Whether the image's namespace is the name's domain, fillers included.
    same_owner: bool,
}

impl<'a> Claim<'a> {
    pub(super) fn new(
        subject: &Subject<'a>,
        artifact: &Profile,
        fillers: &Fillers<'_>,
    ) -> Option<Self> {
        let find = |wanted| cover(wanted, artifact.words());
        let (words, domain, file) =
            (find(subject.words()), find(subject.domain()), find(subject.file_words()));
        let is_file = !subject.file().is_empty()
            && (subject.file() == artifact.image() || subject.file() == artifact.full_name());
        let exact = (words.at | domain.at | file.at) & artifact.telling;
        if exact == 0 && !is_file {
            return None;
        }

        let owner = find(subject.owner());
        // `acme` is in `acmelabs`.
        let kin = artifact.words().mask(|word| subject.owner().iter().any(|it| is_kin(it, word)));
        let kin = kin & artifact.telling;
        let explains = exact | kin;
        // A container may be called anything, so it is enough to account for its image.
        let in_image = artifact.telling & artifact.image().all();
        let image =
            if in_image == 0 { artifact.telling & artifact.namespace_mask() } else { in_image };
        let is_image = image != 0 && image & !explains == 0 && (in_image != 0 || kin != 0);
        let unexplained = artifact.identity & !explains != 0 && !is_image;
        let names_it = |at: Mask| at & artifact.identity != 0;
        let agrees = domain.at | kin != 0;
        let is_project = subject.full_domain() == artifact.image() && subject.names_project();
        let file_allows = subject.file_words().is_empty() || file.found != 0;

        let grade = if is_file && (!subject.file_words().is_empty() || agrees) {
            Grade::FileName
        } else if file.whole && names_it(file.at) {
            Grade::FileWords
        } else if subject.command.is_some()
            && (agrees && !unexplained || owner.whole && names_it(owner.at) && file_allows)
        {
            Grade::FileAndDomain
        } else if words.whole && names_it(words.at)
            || !subject.owner().is_empty() && is_project
            || agrees
                && !unexplained
                && (subject.words().is_empty()
                    || names_it(domain.at | kin | words.at) && artifact.has_own_name())
        {
            Grade::Whole
        } else if owner.whole && names_it(owner.at) {
            Grade::Domain
        } else {
            Grade::Partial
        };

        let is_whole = grade == Grade::Whole;
        // A mirror or a fork changes the namespace, so there it outweighs only a name of one word.
        let is_owned = unexplained || !artifact.namespace().is_empty() && subject.words().len() < 2;
        let is_plugin =
            !fillers.knows_markers() || artifact.has_marker || agrees && artifact.names_host;
        let doubt = if grade < Grade::Whole {
            Some(Doubt::SomeWords)
        } else if is_whole && !subject.domain().is_empty() && !agrees && is_owned {
            Some(Doubt::Domain)
        } else if is_whole && !subject.file_words().is_empty() && !file.whole && !owner.whole {
            Some(Doubt::Command)
        } else if grade < Grade::FileName && unexplained && !is_plugin {
            Some(Doubt::NoPlugin)
        } else {
            None
        };

        // Who made it tells most, then how much of the artifact's name is accounted for, then the
        // number of words. A name's first word tends to be its family.
        let score = 8 * u32::from(agrees)
            + 4 * u32::from(names_it(domain.at | kin))
            + 4 * u32::from(!unexplained)
            + 2 * (words.found.count_ones() + file.found.count_ones())
            + u32::from(words.found & 1 != 0);
        Some(Self {
            grade,
            doubt,
            score,
            explains,
            by_domain: agrees,
            by_word: words.found != 0,
            in_image: explains & in_image != 0 || in_image == 0,
            same_owner: (subject.full_domain().iter().next_back())
                .is_some_and(|last| artifact.namespace().iter().any(|word| word == last)),
        })
    }

    /// Whether `theirs`, another plugin's claim on the same artifact, is reason to doubt this one.
    pub(super) fn yields_to(&self, ours: &Subject<'_>, theirs: &Self, rival: &Subject<'_>) -> bool {
        let same_domain = ours.full_domain() == rival.full_domain();
        let commands = ours.command.zip(rival.command);
        let same_file = commands.is_some_and(|(a, b)| a == b);
        let is_stranger = self.by_domain && theirs.doubt == Some(Doubt::Domain);
        if theirs.grade < Grade::Domain || is_stranger || same_domain && same_file {
            return false;
        }
        if self.in_image != theirs.in_image {
            return theirs.in_image;
        }
        let they_add = theirs.explains & !self.explains != 0;
        let we_add = self.explains & !theirs.explains != 0;
        if same_file {
            // Two plugins made from one template keep its binary's name.
            return they_add && !we_add
                || theirs.grade == self.grade && theirs.score > self.score + 4;
        }
        if self.grade == Grade::FileName {
            return theirs.grade == Grade::FileName && !we_add;
        }
        if theirs.grade > self.grade && theirs.grade >= Grade::FileAndDomain || they_add {
            return true;
        }
        if we_add || theirs.grade < self.grade.min(Grade::FileAndDomain) {
            return false;
        }
        // Each accounts for the artifact as well as the other. With two commands, only one is in it.
        // Two names of one domain are most likely one binary, unless they are named in different ways.
        commands.is_some()
            || if same_domain {
                self.by_word != theirs.by_word
            } else {
                theirs.same_owner || !self.same_owner
            }
    }
}

fn is_kin(owner: &str, word: &str) -> bool {
    let (short, long) = if owner.len() < word.len() { (owner, word) } else { (word, owner) };
    short.len() >= 3 && long.as_bytes()[0] == short.as_bytes()[0] && long.starts_with(short)
}
