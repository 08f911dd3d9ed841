//! `digests.json`: the size and the checksum that each file of a package had when it was installed.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use plugin_core::{Delivery, Result};
use serde::{Deserialize, Serialize};

use super::Package;
use crate::files::{self, At};

#[derive(Serialize, Deserialize)]
struct Digests {
    files: BTreeMap<String, (u64, String)>,
}

/// How closely a package's files are looked at.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    Sizes,
    Contents,
}

/// Records the files of the package that is staged in `dir`.
pub(crate) fn write_digests(dir: &Path) -> Result<()> {
    let (root, path, mut digests) =
        (dir.join("files"), dir.join("digests.json"), Digests { files: BTreeMap::new() });
    for file in files::descendants(&root)? {
        let (about, name) = (
            file.symlink_metadata().at(&file)?,
            file.strip_prefix(&root).ok().and_then(Path::to_str),
        );
        if let Some(name) = name.filter(|_| about.is_file()) {
            digests.files.insert(name.into(), (about.len(), files::sha256(&file)?));
        }
    }
    let json = files::to_json(&digests)?;
    files::create(&path, 0o644).and_then(|mut file| file.write_all(json.as_bytes())).at(&path)
}

impl Package {
    /// What has happened to its files since it was installed. A file that has been added does not count.
    pub(crate) fn damage(&self, depth: Depth) -> Option<String> {
        let is_program = matches!(self.delivery(), Delivery::Command | Delivery::Executable)
            && !self.receipt.file.ends_with(".plugin.toml");
        if cfg!(unix)
            && is_program
            && self.file().metadata().is_ok_and(|about| files::mode(&about) & 0o100 == 0)
        {
            return Some(format!("`{}` is no longer executable", self.receipt.file));
        } else if !self.receipt.has_digests {
            return None;
        }
        let Ok(Some(Digests { files })) = files::read_json(&self.dir.join("digests.json")) else {
            return Some("its list of files is damaged".into());
        };
        files.into_iter().find_map(|(name, (size, sha256))| {
            let file = self.dir().join(&name);
            let Ok(about) = file.metadata() else { return Some(format!("`{name}` is missing")) };
            let is_same = about.len() == size
                && (depth == Depth::Sizes || files::sha256(&file).is_ok_and(|now| now == sha256));
            (!is_same).then(|| format!("`{name}` has changed"))
        })
    }
}
