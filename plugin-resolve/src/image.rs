use std::fmt;
use std::str::FromStr;

use plugin_core::{Error, Name, Result, code};

const HUB: &str = "docker.io";

/// A container image reference: `[host[:port]/]repository[:tag][@digest]`.
///
/// The grammar is that of `distribution/reference`, which the kubelet uses. Spellings of one image are equal: with or without `docker.io/`, `library/` and `:latest`.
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
            Some((host, repository))
                if host.contains(['.', ':']) || host == "localhost" || has_upper_case(host) =>
            {
                Self { host: Some(host), repository, tag, digest }
            }
            _ => Self { host: None, repository: rest, tag, digest },
        }
    }

    fn normalized(&self) -> ImageRef {
        let host = match self.host.map(str::to_ascii_lowercase).as_deref() {
            None | Some("index.docker.io" | "registry-1.docker.io") => HUB.to_owned(),
            // In lower case, a host of one word would read as the start of a path on Docker Hub.
            Some(host) if !host.contains(['.', ':']) && host != "localhost" => {
                self.host.unwrap_or(host).to_owned()
            }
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

    /// Why `distribution/reference` would refuse it.
    fn fault(&self) -> Option<&'static str> {
        let is_official = self.normalized().host == HUB && !self.repository.contains('/');
        let mut length = self.repository.len() + if is_official { "library/".len() } else { 0 };
        match self.host {
            Some(host) if is_host(host) => {}
            // Its grammar then reads the would-be host as the start of the path.
            Some(host) if is_path_component(host) => length += host.len() + 1,
            Some(_) => return Some("its host is not a name or an address, with an optional port"),
            None => {}
        }
        let is_bare = self.host.is_none() && self.tag.is_none() && self.digest.is_none();
        if !self.repository.split('/').all(is_path_component) {
            Some(
                "a repository has lower-case letters and digits, joined by `.`, `_`, `__`, `-` or `/`",
            )
        } else if length > 255 {
            Some("a repository has at most 255 characters")
        } else if is_bare && is_hex(self.repository, 64) {
            Some("it is an image's ID, which no registry can look up")
        } else if !self.tag.is_none_or(is_tag) {
            Some("a tag has up to 128 letters, digits, `.`, `_` and `-`")
        } else if !self.digest.is_none_or(is_digest) {
            Some("a digest is like `sha256:` and 64 hexadecimal digits, in lower case")
        } else {
            None
        }
    }
}

fn has_upper_case(text: &str) -> bool {
    text.contains(char::is_uppercase)
}

/// Whether it is not empty, and has only letters, digits and `others`.
fn is_made_of(text: &str, others: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn is_host(text: &str) -> bool {
    let is_port = |port: &str| !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit());
    let name =
        text.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(text, |(name, _)| name);
    let is_label = |label: &str| is_made_of(label, "-") && label.trim_matches('-') == label;
    match name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => {
            !address.is_empty() && address.chars().all(|c| c.is_ascii_hexdigit() || c == ':')
        }
        None => name.split('.').all(is_label),
    }
}

fn is_path_component(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator =
        |run: &str| [".", "_", "__"].contains(&run) || run.bytes().all(|byte| byte == b'-');
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.split(is_plain).all(is_separator)
}

fn is_tag(tag: &str) -> bool {
    is_made_of(tag, "._-") && tag.len() <= 128 && !tag.starts_with(['.', '-'])
}

fn is_digest(digest: &str) -> bool {
    match digest.split_once(':') {
        Some(("sha256", hex)) => is_hex(hex, 64),
        Some(("sha384", hex)) => is_hex(hex, 96),
        Some(("sha512", hex)) => is_hex(hex, 128),
        _ => false,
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
        Name::check(text, Name::MAX_LEN)?;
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
