//! The signatures in a manifest. Each build's is an annotation, which krew ignores.

use super::release::SIGNATURE_PREFIX as PREFIX;
use super::{Build, Release};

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
