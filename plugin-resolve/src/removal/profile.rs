//! The words of a plugin and of an artifact, read once.

use super::words::{Fillers, Mask, domain_and_word, file_stem};
use crate::Artifact;
use crate::image::Parts;

/// A plugin whose artifact is looked for.
pub(super) struct Subject<'a> {
    pub(super) name: &'a str,
    pub(super) command: Option<&'a str>,
    /// The telling words after the `/`.
    pub(super) words: Vec<String>,
    /// The telling words of the domain.
    pub(super) domain: Vec<String>,
    /// The telling words of the label that names the domain's owner.
    pub(super) owner: Vec<String>,
    /// Every word of the domain, without its top level.
    pub(super) full_domain: Vec<String>,
    /// Every word of the command's file.
    pub(super) file: Vec<String>,
    /// The telling words of the command's file.
    pub(super) file_words: Vec<String>,
}

impl<'a> Subject<'a> {
    pub(super) fn new(name: &'a str, command: Option<&'a str>, fillers: &Fillers) -> Self {
        let (labels, word) = domain_and_word(name);
        let stem = command.map(file_stem).unwrap_or_default();
        let mut owners = labels.iter().rev().map(|label| fillers.telling(label));
        Self {
            name,
            command,
            words: fillers.telling(word),
            domain: fillers.telling(&labels.join(".")),
            owner: owners.find(|words| !words.is_empty()).unwrap_or_default(),
            full_domain: fillers.words(&labels.join(".")),
            file: fillers.words(stem),
            file_words: fillers.telling(stem),
        }
    }

    /// Whether the part before the `/` is a project's name rather than a domain.
    pub(super) fn names_project(&self) -> bool {
        self.name.split_once('/').is_some_and(|(prefix, _)| !prefix.contains('.'))
    }
}

/// An artifact's words. Its registry host and its tag are not among them.
pub(super) struct Profile {
    /// The words of the repository's last segment, then of the name, then of the namespace.
    pub(super) words: Vec<String>,
    image_end: usize,
    name_end: usize,
    /// The name's words before anything was taken off.
    pub(super) full_name: Vec<String>,
    /// The words that are not fillers.
    pub(super) telling: Mask,
    /// The words that say what it is: its own telling ones, or else its namespace's.
    pub(super) identity: Mask,
    pub(super) has_marker: bool,
    pub(super) names_host: bool,
}

impl Profile {
    pub(super) fn new(artifact: &Artifact, fillers: &Fillers) -> Self {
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
        let (image_end, name_end) = (image.len(), image.len() + name.len());
        let words = [image, name, namespace].concat();

        let bits = words.iter().enumerate().filter(|(_, word)| !fillers.contains(word));
        let telling = bits.fold(0, |mask: Mask, (at, _)| mask | 1 << at);
        let own = telling & ((1 << name_end) - 1);
        Self {
            has_marker: words.iter().any(|word| fillers.is_marker(word)),
            names_host: words[..name_end].iter().any(|word| fillers.is_host(word)),
            identity: if own == 0 { telling } else { own },
            words,
            image_end,
            name_end,
            full_name,
            telling,
        }
    }

    pub(super) fn image(&self) -> &[String] {
        &self.words[..self.image_end]
    }

    pub(super) fn image_mask(&self) -> Mask {
        (1 << self.image_end) - 1
    }

    /// Whether it has a telling word outside its namespace.
    pub(super) fn has_own_name(&self) -> bool {
        self.identity & ((1 << self.name_end) - 1) != 0
    }

    pub(super) fn namespace_mask(&self) -> Mask {
        Mask::MAX << self.name_end
    }

    pub(super) fn namespace(&self) -> &[String] {
        &self.words[self.name_end..]
    }
}

/// Kubernetes allows a container 63 bytes of name, so one about this long may have been cut.
const CUT: usize = 57;

/// The words of a name that were not copied from its image.
///
/// Tools name a container after its image, registry host included. Two or more words in front of the
/// repository may be such a host, whichever one the image is on now, so they are not evidence.
fn own_name(name: &[String], length: usize, namespace: &[String], image: &[String]) -> Vec<String> {
    let repository = [namespace, image].concat();
    let is_copy = |rest: &[String], of: &[String]| {
        let whole = rest.split_last().map_or(rest, |(_, whole)| whole);
        !of.is_empty()
            && (rest.starts_with(of) || length >= CUT && !whole.is_empty() && of.starts_with(whole))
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
