//! The words of a plugin and of an artifact, read once.

use super::fillers::{Fillers, Word, domain_and_word, file_stem};
use super::words::{Lists, Mask, Words};
use crate::Artifact;
use crate::image::Parts;

/// A plugin whose artifact is looked for.
pub(super) struct Subject<'a> {
    pub(super) name: &'a str,
    pub(super) command: Option<&'a str>,
    lists: Lists<6>,
}

impl<'a> Subject<'a> {
    pub(super) fn new(name: &'a str, command: Option<&'a str>, fillers: &Fillers<'_>) -> Self {
        let significant = |text| fillers.significant(fillers.words(text));
        let (labels, word) = domain_and_word(name);
        let owner = labels.rsplit('.').map(significant).find(|words| !words.is_empty());
        let domain = fillers.words(labels);
        let file = fillers.words(command.map(file_stem).unwrap_or_default());
        let lists = Lists::new([
            &significant(word),
            &fillers.significant(domain.clone()),
            &owner.unwrap_or_default(),
            &domain,
            &file,
            &fillers.significant(file.clone()),
        ]);
        Self { name, command, lists }
    }

    /// The significant words after the `/`.
    pub(super) fn words(&self) -> Words<'_> {
        self.lists.list(0)
    }

    /// The significant words of the domain.
    pub(super) fn domain(&self) -> Words<'_> {
        self.lists.list(1)
    }

    /// The significant words of the label that names the domain's owner.
    pub(super) fn owner(&self) -> Words<'_> {
        self.lists.list(2)
    }

    /// Every word of the domain, without its top level.
    pub(super) fn full_domain(&self) -> Words<'_> {
        self.lists.list(3)
    }

    /// Every word of the command's file.
    pub(super) fn file(&self) -> Words<'_> {
        self.lists.list(4)
    }

    /// The significant words of the command's file.
    pub(super) fn file_words(&self) -> Words<'_> {
        self.lists.list(5)
    }

    /// Whether the part before the `/` is a project's name rather than a domain.
    pub(super) fn names_project(&self) -> bool {
        self.name.split_once('/').is_some_and(|(prefix, _)| !prefix.contains('.'))
    }
}

/// An artifact's words. Its registry host and its tag are not among them.
pub(super) struct Profile {
    lists: Lists<4>,
    /// The words that are not fillers.
    pub(super) significant: Mask,
    /// The words that say what it is: its own significant ones, or else its namespace's.
    pub(super) identity: Mask,
    pub(super) has_marker: bool,
    pub(super) names_host: bool,
}

impl Profile {
    pub(super) fn new(artifact: &Artifact, fillers: &Fillers<'_>) -> Self {
        let (namespace, last) = match (artifact.image(), artifact.path()) {
            (Some(image), _) if !image.starts_with('/') => {
                let repository = Parts::split(image).repository;
                let repository = repository.strip_prefix("library/").unwrap_or(repository);
                repository.rsplit_once('/').unwrap_or(("", repository))
            }
            (image, path) => ("", image.or(path).map(file_stem).unwrap_or_default()),
        };
        let (image, namespace) = (fillers.words(last), fillers.words(namespace));
        let full_name = fillers.words(file_stem(artifact.name()));
        let name = own_name(&full_name, artifact.name().len(), &namespace, &image);
        let lists = Lists::new([&image, &name, &namespace, &full_name]);

        let (words, own) = (lists.joined(0..3), lists.joined(0..2));
        let significant = words.mask(|word| !fillers.contains(word));
        Self {
            has_marker: words.mask(|word| fillers.is_marker(word)) != 0,
            names_host: own.mask(|word| fillers.is_host(word)) != 0,
            identity: if significant & own.all() == 0 {
                significant
            } else {
                significant & own.all()
            },
            significant,
            lists,
        }
    }

    /// The words of the repository's last segment, then of the name, then of the namespace. The masks
    /// are positions in these.
    pub(super) fn words(&self) -> Words<'_> {
        self.lists.joined(0..3)
    }

    pub(super) fn image(&self) -> Words<'_> {
        self.lists.list(0)
    }

    pub(super) fn namespace(&self) -> Words<'_> {
        self.lists.list(2)
    }

    /// The name's words before anything was taken off.
    pub(super) fn full_name(&self) -> Words<'_> {
        self.lists.list(3)
    }

    pub(super) fn namespace_mask(&self) -> Mask {
        !self.lists.joined(0..2).all()
    }

    /// Whether it has a significant word outside its namespace.
    pub(super) fn has_own_name(&self) -> bool {
        self.identity & !self.namespace_mask() != 0
    }
}

/// Kubernetes allows a container 63 bytes of name, so one about this long may have been cut.
const TRUNCATED_LENGTH: usize = 57;

/// The words of a name that were not copied from its image.
///
/// Tools name a container after its image, registry host included. Two or more words in front of the
/// repository may be such a host, whichever one the image is on now, so they are not evidence.
fn own_name<'a>(
    name: &[Word<'a>],
    length: usize,
    namespace: &[Word<'a>],
    image: &[Word<'a>],
) -> Vec<Word<'a>> {
    let repository = [namespace, image].concat();
    let is_copy = |rest: &[Word<'a>], of: &[Word<'a>]| {
        let whole = rest.split_last().map_or(rest, |(_, whole)| whole);
        !of.is_empty()
            && (rest.starts_with(of)
                || length >= TRUNCATED_LENGTH && !whole.is_empty() && of.starts_with(whole))
    };
    if let Some(at) = (0..name.len()).rfind(|&at| at != 1 && is_copy(&name[at..], &repository)) {
        return name.get(at + repository.len()..).unwrap_or_default().to_vec();
    }
    let Some(at) = (0..name.len()).find(|&at| is_copy(&name[at..], image)) else {
        return name.to_vec();
    };
    let before = name[..at].iter().filter(|word| !namespace.contains(word));
    before.chain(name.get(at + image.len()..).unwrap_or_default()).cloned().collect()
}
