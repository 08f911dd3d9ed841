//! The signatures in a manifest. Each build's is an annotation, which krew ignores.

use std::collections::BTreeMap;

use plugin_core::Result;

use super::{Build, Release, yaml};
use crate::Limits;

const PREFIX: &str = "plugin-registry/signature-";

pub(super) fn read(manifest: &str, limits: &Limits) -> Result<BTreeMap<String, String>> {
    // A search parses every manifest, and most have none.
    let mut all = if manifest.contains(PREFIX) {
        yaml::annotations(manifest, limits)?
    } else {
        BTreeMap::new()
    };
    all.retain(|key, _| key.starts_with(PREFIX));
    Ok(all)
}

impl Build {
    /// The name of its signature's annotation, which ends in its platform: `linux-amd64`, `not-windows-any`.
    pub(crate) fn signature_key(&self) -> String {
        format!(
            "{PREFIX}{}",
            self.platforms().replace('*', "any").replace('!', "not-").replace(['/', '|'], "-")
        )
    }
}

impl Release {
    pub(crate) fn signature(&self, build: &Build) -> Option<&str> {
        self.signatures.get(&build.signature_key()).map(String::as_str)
    }

    pub(crate) fn set_signature(&mut self, build: &Build, signature: &str) {
        self.signatures.insert(build.signature_key(), signature.into());
    }
}
