use std::path::{Path, PathBuf};

use plugin_registry_input::{read_text, stable_name};
use serde::{Deserialize, Serialize};

/// What the user has let one installed module do.
///
/// It belongs to a link, which is one user's installation or one project's, and never to the package that several
/// links may share. It is kept in the user's home even for a link elsewhere, so no repository can bring one along.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Consent {
    /// The link, from the home if it is inside that, so that a home can be moved.
    pub link: PathBuf,
    /// The package that it must lead to.
    pub package: String,
    /// Where that package came from.
    pub origin: String,
    /// What was granted.
    pub words: Vec<String>,
}

impl Consent {
    /// The folder of every consent.
    pub fn folder(home: &Path) -> PathBuf {
        home.join("plugin-store").join("grants")
    }

    /// How a consent names `link`, whose folder must exist.
    pub fn key(home: &Path, link: &Path) -> Option<PathBuf> {
        let link = link.parent()?.canonicalize().ok()?.join(link.file_name()?);
        let within = home
            .canonicalize()
            .ok()
            .and_then(|home| Some(link.strip_prefix(home).ok()?.to_owned()));
        Some(within.unwrap_or(link))
    }

    /// The file that holds it.
    pub fn file(&self, home: &Path) -> PathBuf {
        file_of(home, &self.link)
    }

    /// The consent for `link`. There is none if its file is damaged, or if the link now leads somewhere else.
    pub fn read(home: &Path, link: &Path) -> Option<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u64,
            #[serde(flatten)]
            consent: Consent,
        }

        let (target, key) =
            (plugin_registry_input::layout::read_link(link)?, Self::key(home, link)?);
        let Versioned { format, consent } =
            serde_json::from_str(&read_text(&file_of(home, &key), 1 << 20).ok()??).ok()?;
        let package = Path::new("plugin-store").join("packages").join(&consent.package);
        let leads_there = target.ancestors().any(|folder| folder.ends_with(&package));
        (format == 1 && consent.link == key && leads_there).then_some(consent)
    }

    /// The module's own folder. Each project's is apart from the user's.
    pub fn data_folder(&self, home: &Path) -> PathBuf {
        let owner = self.link.parent().filter(|folder| *folder != Path::new("plugins"));
        home.join("data").join(owner.map_or("user".into(), stable_name)).join(&self.package)
    }
}

fn file_of(home: &Path, key: &Path) -> PathBuf {
    Consent::folder(home).join(stable_name(key) + ".json")
}
