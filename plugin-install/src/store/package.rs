use std::fmt;
use std::path::{Path, PathBuf};

use plugin_core::{Delivery, PluginInfo, Version};
use plugin_registry_input::without_secrets;
use serde::{Deserialize, Deserializer, Serialize};

use crate::Signer;

/// One version of a package in the store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub(crate) receipt: Receipt,
    pub(crate) id: String,
    pub(crate) dir: PathBuf,
    pub(crate) link: Option<PathBuf>,
}

/// `receipt.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub(crate) name: String,
    pub(crate) version: Option<Version>,
    pub(crate) origin: Origin,
    /// It has no password or token. Release 0.1 stored those, so they are taken out on reading too.
    #[serde(deserialize_with = "public_uri")]
    pub(crate) uri: String,
    pub(crate) sha256: String,
    /// The file that is linked, below `files/`: for a script, its sidecar.
    pub(crate) file: String,
    pub(crate) delivery: Delivery,
    pub(crate) plugins: Vec<PluginInfo>,
    /// The kind and version of each interface that it implements.
    pub(crate) interfaces: Vec<(String, Version)>,
    pub(crate) caveats: String,
    /// What a module asks to be granted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) wants: Vec<String>,
    /// Whether `digests.json` was written beside it. Release 0.1 wrote none.
    #[serde(default)]
    pub(crate) has_digests: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) signer: Option<Signer>,
}

fn public_uri<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    Ok(without_secrets(&String::deserialize(from)?).into())
}

/// Who owns a package's name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Origin {
    /// An index by its name, or a repository of a registry as `oci://HOST/REPO`.
    Index(String),
    /// A file or a URL that the user named. A new version of it has a new name, so they are all one owner.
    Direct,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(name) if crate::oci::is_registry(name) => f.write_str(name),
            Self::Index(name) => write!(f, "the index `{name}`"),
            Self::Direct => f.write_str("a file or URL"),
        }
    }
}

impl Package {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.receipt.name
    }

    /// Its version. A bare command has none.
    pub fn version(&self) -> Option<&Version> {
        self.receipt.version.as_ref()
    }

    /// The index that it came from, if any. For a package from a registry, this is `oci://HOST/REPO`.
    pub fn index(&self) -> Option<&str> {
        match &self.receipt.origin {
            Origin::Index(name) => Some(name),
            Origin::Direct => None,
        }
    }

    /// Where it was fetched from, without any password or token.
    pub fn uri(&self) -> &str {
        &self.receipt.uri
    }

    /// The checksum of what was fetched.
    pub fn sha256(&self) -> &str {
        &self.receipt.sha256
    }

    /// Who signed it, if anyone did.
    pub fn signer(&self) -> Option<&Signer> {
        self.receipt.signer.as_ref()
    }

    /// What its users should know; it may be empty.
    pub fn caveats(&self) -> &str {
        &self.receipt.caveats
    }

    /// How its plugins reach the host.
    pub fn delivery(&self) -> Delivery {
        self.receipt.delivery
    }

    /// Its plugins, as their own manifest gives them.
    pub fn plugins(&self) -> &[PluginInfo] {
        &self.receipt.plugins
    }

    /// The link through which the registry finds it, if it is in use.
    pub fn link(&self) -> Option<&Path> {
        self.link.as_deref()
    }

    /// The folder of its files.
    pub fn dir(&self) -> PathBuf {
        self.dir.join("files")
    }

    pub(crate) fn seat(&self) -> String {
        super::seat(self.name(), self.link().unwrap_or(Path::new("")))
    }

    pub(crate) fn file(&self) -> PathBuf {
        self.dir().join(&self.receipt.file)
    }
}
