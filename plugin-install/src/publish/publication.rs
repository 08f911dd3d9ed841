use std::path::{Path, PathBuf};

use plugin_core::Version;

use crate::{Build, Platform, SecretKey};

/// What to publish, and what its file can't say of itself.
#[derive(Clone, Debug)]
#[must_use]
pub struct Publication {
    pub(super) file: PathBuf,
    pub(super) includes: Vec<PathBuf>,
    pub(super) name: Option<String>,
    pub(super) version: Option<Version>,
    pub(super) summary: Option<String>,
    pub(super) base_url: Option<String>,
    pub(super) platform: Option<Platform>,
    pub(super) secret_key: Option<SecretKey>,
}

impl Publication {
    /// A library, an executable, a module, a script or a command, or a folder that holds one.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        let (includes, name, version, summary, base_url, platform, secret_key) = Default::default();
        Self { file: file.into(), includes, name, version, summary, base_url, platform, secret_key }
    }

    /// Packs this file or folder too, such as a licence.
    pub fn with_include(mut self, path: impl Into<PathBuf>) -> Self {
        self.includes.push(path.into());
        self
    }

    /// Sets the package's name, in place of the plugin's own.
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Sets the version of a command, which has no manifest to say it. A plugin that has one must agree.
    pub fn with_version(self, version: Version) -> Self {
        Self { version: Some(version), ..self }
    }

    /// Sets the line that a search shows, in place of the plugin's description.
    pub fn with_summary(self, summary: impl Into<String>) -> Self {
        Self { summary: Some(summary.into()), ..self }
    }

    /// Sets where the archive will be uploaded, if it is not to be fetched with its index. A push ignores this.
    pub fn with_base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: Some(url.into()), ..self }
    }

    /// Sets the platform, in place of the one that its binary is for.
    pub fn with_platform(self, platform: Platform) -> Self {
        Self { platform: Some(platform), ..self }
    }

    /// Signs the build with this key.
    pub fn with_secret_key(self, key: SecretKey) -> Self {
        Self { secret_key: Some(key), ..self }
    }
}

/// A build in an index or a registry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Published {
    pub(super) name: String,
    pub(super) version: Version,
    pub(super) build: Build,
    pub(super) manifest: String,
    pub(super) archive: Option<PathBuf>,
    pub(super) is_new: bool,
}

impl Published {
    /// The package's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its version.
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// Its entry in the manifest.
    pub fn build(&self) -> &Build {
        &self.build
    }

    /// Where it is listed: the manifest's path, or `oci://HOST/REPO:TAG`.
    pub fn manifest(&self) -> &str {
        &self.manifest
    }

    /// The archive in the index's folder. A push leaves none.
    pub fn archive(&self) -> Option<&Path> {
        self.archive.as_deref()
    }

    /// Whether the build or its signature was not there yet.
    pub fn is_new(&self) -> bool {
        self.is_new
    }
}
