use std::fmt;
use std::path::{Path, PathBuf};

use plugin_core::{Name, Result};
use plugin_resolve::Key;

use crate::files::{self, invalid};
use crate::oci::{Reference, is_registry};

/// What to install: an entry of an index, a repository of a registry, a local file or folder, or a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackageSource(pub(crate) Kind);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Entry(Wanted),
    Registry(Reference),
    File {
        path: PathBuf,
        sha256: Option<String>,
    },
    Url {
        url: String,
        sha256: String,
    },
    /// A krew manifest, and a copy of its download.
    Carried {
        manifest: PathBuf,
        archive: PathBuf,
    },
}

/// `[index/]name[@req]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Wanted {
    /// An index's name, or `oci://HOST/REPO`.
    pub(crate) index: Option<String>,
    pub(crate) key: Key,
}

impl Wanted {
    /// This very version of a package.
    pub(crate) fn exactly(index: &str, name: &str, version: &plugin_core::Version) -> Result<Self> {
        Ok(Self { index: Some(index.into()), key: format!("{name}@{version}").parse()? })
    }

    pub(crate) fn registry(&self) -> Option<&str> {
        self.index.as_deref().filter(|index| is_registry(index))
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        let key: Key = text.parse()?;
        // An index's name has no dot, and a domain has one.
        let index =
            key.name().split_once('/').map(|(first, _)| first).filter(|first| !first.contains('.'));
        let wanted = match index {
            Some(index) => {
                Self { index: Some(index.into()), key: text.trim()[index.len() + 1..].parse()? }
            }
            None => Self { index: None, key },
        };
        wanted.key.name().parse::<Name>()?;
        Ok(wanted)
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = self.registry() {
            return write!(f, "{} from {place}", self.key);
        }
        self.index.iter().try_for_each(|index| write!(f, "{index}/"))?;
        self.key.fmt(f)
    }
}

pub(crate) fn checksum(text: &str) -> Result<String> {
    let digits = text.strip_prefix("sha256:").unwrap_or(text);
    match digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        true => Ok(digits.to_ascii_lowercase()),
        false => Err(invalid("`sha256` must be 64 hexadecimal digits, as `sha256sum` prints them")),
    }
}

/// The path of a `file://` URL.
pub(crate) fn file_url(url: &str) -> Option<PathBuf> {
    let rest = url.strip_prefix("file://")?;
    let path = rest.strip_prefix("localhost").filter(|path| path.starts_with('/')).unwrap_or(rest);
    let path = if cfg!(windows) { path.trim_start_matches('/') } else { path };
    let decoded = Vec::from_iter(percent_encoding::percent_decode_str(path));
    let decoded = files::path_from_bytes(&decoded).unwrap_or_else(|_| path.into());
    // People write these by pasting a path after `file://`, with its `%` unescaped.
    Some(if !decoded.exists() && Path::new(path).exists() { path.into() } else { decoded })
}

impl PackageSource {
    /// Reads what a user typed after `add`. A word with a `/` or a dot is a file if there is one.
    ///
    /// # Errors
    /// If it is malformed, or is a URL with no checksum.
    pub fn parse(text: &str, sha256: Option<&str>) -> Result<Self> {
        let sha256 = sha256.map(checksum).transpose()?;
        let path = Path::new(text);
        let is_path = path.is_absolute()
            || text.starts_with(['.', '~'])
            || text.contains(['/', '.', '\\']) && path.is_file();
        Ok(Self(match (file_url(text), sha256) {
            (Some(path), sha256) => Kind::File { path, sha256 },
            (None, None) if is_registry(text) => Kind::Registry(Reference::parse(text)?),
            (None, Some(_)) if is_registry(text) => {
                return Err(invalid(
                    "a registry has its own checksums; to fix one, write oci://HOST/REPO@sha256:DIGEST",
                ));
            }
            (None, Some(sha256)) if text.contains("://") => Kind::Url { url: text.into(), sha256 },
            (None, None) if text.contains("://") => {
                return Err(invalid("a URL needs its checksum; give it with --sha256"));
            }
            (None, sha256)
                if is_path || (sha256.is_some() || text.ends_with('/')) && path.exists() =>
            {
                Kind::File { path: path.into(), sha256 }
            }
            (None, Some(_)) => {
                return Err(invalid(
                    "--sha256 is for a file or a URL; an index has its own checksums",
                ));
            }
            (None, None) => Kind::Entry(Wanted::parse(text)?),
        }))
    }

    /// A krew manifest, and a copy of the archive that it names. That must have the manifest's checksum.
    pub fn manifest_with_archive(
        manifest: impl Into<PathBuf>,
        archive: impl Into<PathBuf>,
    ) -> Self {
        Self(Kind::Carried { manifest: manifest.into(), archive: archive.into() })
    }

    /// A local library, executable, script, archive, folder or krew manifest.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self(Kind::File { path: path.into(), sha256: None })
    }
}
