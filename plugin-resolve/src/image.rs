use std::fmt;
use std::str::FromStr;

use plugin_core::{Error, Name, Result, code};

const HUB: &str = "docker.io";

/// A container image reference: `[host[:port]/]repository[:tag][@digest]`.
///
/// Spellings of one image are equal: with or without `docker.io/`, `library/` and `:latest`.
///
/// ```
/// use plugin_resolve::ImageRef;
///
/// let image: ImageRef = "docker.io/velero/velero-plugin-for-aws:v1.13.0".parse()?;
/// assert_eq!((image.host(), image.repository()), ("docker.io", "velero/velero-plugin-for-aws"));
/// assert!("velero/velero-plugin-for-aws".parse::<ImageRef>()?.selects(&image));
/// # Ok::<(), plugin_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ImageRef {
    host: String,
    repository: String,
    tag: Option<String>,
    digest: Option<String>,
}

/// The pieces of a reference. Any text splits, since a list from another system may hold any.
pub(crate) struct Parts<'a> {
    host: Option<&'a str>,
    pub(crate) repository: &'a str,
    tag: Option<&'a str>,
    digest: Option<&'a str>,
}

impl<'a> Parts<'a> {
    pub(crate) fn split(text: &'a str) -> Self {
        let (rest, digest) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
        let (rest, tag) = match rest.rsplit_once(':') {
            Some((rest, tag)) if !tag.contains('/') => (rest, Some(tag)),
            _ => (rest, None),
        };
        match rest.split_once('/') {
            Some((host, repository)) if host.contains(['.', ':']) || host == "localhost" => {
                Self { host: Some(host), repository, tag, digest }
            }
            _ => Self { host: None, repository: rest, tag, digest },
        }
    }

    fn normalized(&self) -> ImageRef {
        let host = match self.host.map(str::to_ascii_lowercase).as_deref() {
            None | Some("index.docker.io" | "registry-1.docker.io") => HUB.to_owned(),
            Some(host) => host.to_owned(),
        };
        let official = self.repository.strip_prefix("library/").filter(|_| host == HUB);
        let official = official.filter(|name| !name.contains('/'));
        ImageRef {
            repository: official.unwrap_or(self.repository).to_owned(),
            host,
            tag: self.tag.map(Into::into),
            digest: self.digest.map(Into::into),
        }
    }

    fn fault(&self) -> Option<&'static str> {
        let made_of = |text: &str, others: &str| {
            !text.is_empty()
                && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        let is_segment = |segment: &str| {
            let is_edge = |c: char| c.is_ascii_alphanumeric();
            made_of(segment, "._-")
                && !segment.contains(|c: char| c.is_ascii_uppercase())
                && segment.starts_with(is_edge)
                && segment.ends_with(is_edge)
        };
        let is_tag =
            |tag: &str| made_of(tag, "._-") && tag.len() <= 128 && !tag.starts_with(['.', '-']);
        let is_digest = |digest: &str| {
            digest.split_once(':').is_some_and(|(algorithm, hex)| {
                made_of(algorithm, "+._-")
                    && hex.len() >= 32
                    && hex.bytes().all(|b| b.is_ascii_hexdigit())
            })
        };
        if !self.host.is_none_or(|host| made_of(host, ".-:[]")) {
            Some("its host is malformed")
        } else if !self.repository.split('/').all(is_segment) {
            Some("a repository has lower-case letters and digits, joined by `.`, `_`, `-` or `/`")
        } else if !self.tag.is_none_or(is_tag) {
            Some("a tag has up to 128 letters, digits, `.`, `_` and `-`")
        } else if !self.digest.is_none_or(is_digest) {
            Some("a digest is like `sha256:` and 64 hexadecimal digits")
        } else {
            None
        }
    }
}

impl ImageRef {
    pub(crate) fn lenient(text: &str) -> Self {
        Parts::split(text).normalized()
    }

    /// The registry, with its port.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The path within the registry.
    pub fn repository(&self) -> &str {
        &self.repository
    }

    /// The tag, if one is written.
    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    /// The digest, if one is written.
    pub fn digest(&self) -> Option<&str> {
        self.digest.as_deref()
    }

    /// Whether both name one repository, whatever their tags.
    pub fn same_repository(&self, other: &Self) -> bool {
        self.host == other.host && self.repository == other.repository
    }

    /// Whether this reference, as a query, picks `image`. Leaving the tag out picks every tag.
    pub fn selects(&self, image: &Self) -> bool {
        self.same_repository(image)
            && match (self.digest(), self.tag()) {
                (Some(digest), _) => image.digest() == Some(digest),
                (None, Some(tag)) => image.effective_tag() == Some(tag),
                (None, None) => true,
            }
    }

    fn effective_tag(&self) -> Option<&str> {
        self.tag().or(self.digest.is_none().then_some("latest"))
    }
}

impl PartialEq for ImageRef {
    fn eq(&self, other: &Self) -> bool {
        self.same_repository(other)
            && self.digest == other.digest
            && self.effective_tag() == other.effective_tag()
    }
}

impl Eq for ImageRef {}

impl std::hash::Hash for ImageRef {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (&self.host, &self.repository, &self.digest, self.effective_tag()).hash(state);
    }
}

impl FromStr for ImageRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Name::__check(text, Name::MAX_LEN)?;
        let parts = Parts::split(text);
        match parts.fault() {
            None => Ok(parts.normalized()),
            Some(fault) => Err(Error::coded(
                code::INVALID,
                format!("`{text}` is not an image reference: {fault}"),
            )),
        }
    }
}

impl fmt::Display for ImageRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.repository)?;
        self.tag().map_or(Ok(()), |tag| write!(f, ":{tag}"))?;
        self.digest().map_or(Ok(()), |digest| write!(f, "@{digest}"))
    }
}
