//! Judging from names alone whether a plugin is inside an artifact.
//!
//! Both are split into words. Take the plugin `velero.io/aws`, whose command is `velero-plugin-for-aws`, and the
//! image `velero/velero-plugin-for-aws`. The words `velero`, `plugin` and `for` are fillers, since any plugin of
//! that host may have them. The other words are *significant*, and only they are evidence: here that is `aws`.
//!
//! A [`Claim`] is the evidence for one plugin and one artifact. Its [`Grade`] says how strong the evidence is. Its
//! [`Doubt`], if it has one, is a reason to ask the user before removing the artifact.

use std::fmt;

use super::fillers::Fillers;
use super::profile::{Profile, Subject};
use super::words::{Mask, cover};

/// How strong the evidence is, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Grade {
    /// They share at least one significant word.
    Partial,
    /// The artifact is named after the owner of the plugin's domain, as `acme-plugin` is for `acme.io/disk`.
    Domain,
    /// The artifact has every word of the plugin's name. Or the plugin's domain and name together have every
    /// word of the artifact.
    Whole,
    /// The plugin's command and domain together have every word of the artifact.
    FileAndDomain,
    /// The artifact has every word of the command's file.
    FileWords,
    /// The artifact is called exactly what the command's file is.
    FileName,
}

/// Why a claim is not certain. Its text is shown to the user.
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

/// The evidence that one plugin is inside one artifact.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim<'a> {
    pub(super) grade: Grade,
    pub(super) doubt: Option<Doubt<'a>>,
    /// Ranks the claims that are in doubt, so that the user is asked about the likeliest.
    pub(super) score: u32,
    /// Which of the artifact's significant words the plugin has too.
    explains: Mask,
    /// Whether the shared words are in the image, and not only in the container's name. The image counts for more,
    /// since people copy a container and change only its image.
    in_image: bool,
    /// Whether the artifact has a word of the plugin's domain.
    by_domain: bool,
    /// Whether the artifact has a word of the plugin's name, apart from its domain.
    by_word: bool,
    /// Whether the image's namespace has the last word of the plugin's domain, even if that is a filler.
    same_owner: bool,
}

impl<'a> Claim<'a> {
    /// Nothing if they share no significant word, and the artifact is not named exactly like the command.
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
        let exact = (words.at | domain.at | file.at) & artifact.significant;
        if exact == 0 && !is_file {
            return None;
        }

        let owner = find(subject.owner());
        // An owner's name is often lengthened in a registry, as when `acme.io` publishes under `acmelabs`.
        let like_owner = artifact
            .words()
            .mask(|word| subject.owner().iter().any(|it| is_prefix_of_other(it, word)));
        let like_owner = like_owner & artifact.significant;
        let explains = exact | like_owner;
        // A container may have any name. So a word that only its name has does not count against the plugin, as long
        // as the plugin has all the words of the image.
        let in_image = artifact.significant & artifact.image().all();
        let image =
            if in_image == 0 { artifact.significant & artifact.namespace_mask() } else { in_image };
        let is_image = image != 0 && image & !explains == 0 && (in_image != 0 || like_owner != 0);
        let unexplained = artifact.identity & !explains != 0 && !is_image;
        let is_in_identity = |at: Mask| at & artifact.identity != 0;
        let has_domain = domain.at | like_owner != 0;
        let is_project = subject.full_domain() == artifact.image() && subject.names_project();
        let file_allows = subject.file_words().is_empty() || file.found != 0;

        let grade = if is_file && (!subject.file_words().is_empty() || has_domain) {
            Grade::FileName
        } else if file.whole && is_in_identity(file.at) {
            Grade::FileWords
        } else if subject.command.is_some()
            && (has_domain && !unexplained
                || owner.whole && is_in_identity(owner.at) && file_allows)
        {
            Grade::FileAndDomain
        } else if words.whole && is_in_identity(words.at)
            || !subject.owner().is_empty() && is_project
            || has_domain
                && !unexplained
                && (subject.words().is_empty()
                    || is_in_identity(domain.at | like_owner | words.at) && artifact.has_own_name())
        {
            Grade::Whole
        } else if owner.whole && is_in_identity(owner.at) {
            Grade::Domain
        } else {
            Grade::Partial
        };

        let is_whole = grade == Grade::Whole;
        // A mirror or a fork has another namespace. So a namespace that differs from the domain raises a doubt only
        // if the plugin's name is a single word.
        let names_another_owner =
            unexplained || !artifact.namespace().is_empty() && subject.words().len() < 2;
        let is_plugin =
            !fillers.knows_markers() || artifact.has_marker || has_domain && artifact.names_host;
        let doubt = if grade < Grade::Whole {
            Some(Doubt::SomeWords)
        } else if is_whole && !subject.domain().is_empty() && !has_domain && names_another_owner {
            Some(Doubt::Domain)
        } else if is_whole && !subject.file_words().is_empty() && !file.whole && !owner.whole {
            Some(Doubt::Command)
        } else if grade < Grade::FileName && unexplained && !is_plugin {
            Some(Doubt::NoPlugin)
        } else {
            None
        };

        // The domain counts most, then having all the artifact's words, then the number of shared words. The first
        // word of a name breaks a tie, since it tends to name a family of plugins, as `csi` does.
        let score = 8 * u32::from(has_domain)
            + 4 * u32::from(is_in_identity(domain.at | like_owner))
            + 4 * u32::from(!unexplained)
            + 2 * (words.found.count_ones() + file.found.count_ones())
            + u32::from(words.found & 1 != 0);
        Some(Self {
            grade,
            doubt,
            score,
            explains,
            by_domain: has_domain,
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
        let is_of_another_domain = self.by_domain && theirs.doubt == Some(Doubt::Domain);
        if theirs.grade < Grade::Domain || is_of_another_domain || same_domain && same_file {
            return false;
        }
        if self.in_image != theirs.in_image {
            return theirs.in_image;
        }
        let they_add = theirs.explains & !self.explains != 0;
        let we_add = self.explains & !theirs.explains != 0;
        if same_file {
            // Plugins that are made from one template keep its binary's name, so the command does not tell them apart.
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
        // The two claims are equally good. If the plugins have different commands, only one can be in the artifact.
        // Two plugins of one domain are most likely in one binary, unless just one has its name in the artifact.
        commands.is_some()
            || if same_domain {
                self.by_word != theirs.by_word
            } else {
                theirs.same_owner || !self.same_owner
            }
    }
}

fn is_prefix_of_other(owner: &str, word: &str) -> bool {
    let (short, long) = if owner.len() < word.len() { (owner, word) } else { (word, owner) };
    short.len() >= 3 && long.as_bytes()[0] == short.as_bytes()[0] && long.starts_with(short)
}
