//! `oci://HOST/REPO[:TAG][@DIGEST]`, and the tags of versions.

use plugin_core::{Result, Version};
use plugin_registry_input::without_secrets;
use plugin_resolve::ImageRef;

use crate::files::invalid;

const SCHEME: &str = "oci://";

pub(crate) fn is_registry(text: &str) -> bool {
    text.starts_with(SCHEME)
}

/// A tag can't have a `+`, so it has `_` there, as in Helm and OpenTofu.
pub(crate) fn tag_of(version: &Version) -> String {
    version.to_string().replace('+', "_")
}

pub(crate) fn version_of(tag: &str) -> Option<Version> {
    tag.strip_prefix('v').unwrap_or(tag).replace('_', "+").parse().ok()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reference {
    pub(crate) image: ImageRef,
    /// The digest if one is written, or else the tag.
    pub(crate) selector: Option<String>,
}

impl Reference {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let shown = without_secrets(text);
        let fault = |cause: &str| invalid(format_args!("`{shown}` {cause}"));
        let rest = text.strip_prefix(SCHEME).unwrap_or_default().trim_end_matches('/');
        let (host, _) = rest
            .split_once('/')
            .ok_or_else(|| fault("names no repository; write oci://HOST/REPO"))?;
        if host.contains('@') {
            return Err(fault("has a user or a password; leave that out, and run `docker login`"));
        } else if !host.contains(['.', ':']) && host != "localhost" {
            // An image's name would mean Docker Hub here.
            return Err(fault(
                "names no host; write the registry's full name or its port, as in oci://ghcr.io/REPO",
            ));
        }
        let image: ImageRef = rest.replace('+', "_").parse()?;
        Ok(Self { selector: image.digest().or(image.tag()).map(Into::into), image })
    }

    /// Reads a reference that must have no tag or digest, and returns its [place](Self::place).
    pub(crate) fn parse_place(text: &str) -> Result<String> {
        match Self::parse(text)? {
            bare @ Self { selector: None, .. } => Ok(bare.place()),
            _ => Err(invalid(format_args!(
                "`{text}` has a tag or a digest; leave that out, and give a `version`"
            ))),
        }
    }

    /// `oci://HOST/REPO`, which stands for an index's name in receipts, declarations and locks.
    pub(crate) fn place(&self) -> String {
        place_of(&self.image)
    }
}

pub(super) fn place_of(image: &ImageRef) -> String {
    format!("{SCHEME}{}/{}", image.host(), image.repository())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_names_its_host() {
        for (text, place, selector) in [
            ("oci://GHCR.io/a/b/", "oci://ghcr.io/a/b", None),
            ("oci://localhost:5000/a:1.0.0+x", "oci://localhost:5000/a", Some("1.0.0_x")),
            ("oci://index.docker.io/a/b:latest", "oci://docker.io/a/b", Some("latest")),
        ] {
            let reference = Reference::parse(text).unwrap();
            assert_eq!((&*reference.place(), reference.selector.as_deref()), (place, selector));
        }
        for text in [
            "oci://",
            "oci://h.io",
            "oci://team/a",
            "oci://me:pw@h.io/a",
            "oci://h.io/../a",
            "oci://h.io/a?b",
        ] {
            assert!(!Reference::parse(text).unwrap_err().to_string().contains("pw"), "{text}");
        }
        let version = "1.0.0-rc.1+build.2".parse().unwrap();
        assert_eq!(version_of(&format!("v{}", tag_of(&version))), Some(version));
    }
}
