//! The programs in one layer. What is found is cached by the layer's digest.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use plugin_core::Result;
use plugin_install::oci::{Layer, Repository};
use serde::{Deserialize, Serialize};

use super::go;

/// A program is searched in memory.
const MOST_BYTES: u64 = 512 << 20;
const MOST_ENTRIES: usize = 1_000_000;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Findings {
    /// The names that were looked for.
    names: BTreeSet<String>,
    /// Each program's path, with the names that it holds.
    pub(super) programs: BTreeMap<String, Vec<String>>,
    /// What it takes out of the layers below. A path that ends in `/` is a folder's contents.
    pub(super) removed: Vec<String>,
}

fn cache_file(layer: &Layer) -> Option<PathBuf> {
    let name = layer.digest().strip_prefix("sha256:")?;
    Some(
        plugin_registry::Home::of("velero")
            .ok()?
            .root()
            .join("cache/layers-1")
            .join(name)
            .with_extension("json"),
    )
}

pub(super) fn read(
    repository: &Repository,
    layer: &Layer,
    names: &BTreeSet<String>,
) -> Result<Findings> {
    let file = cache_file(layer);
    let cached = file
        .as_ref()
        .and_then(|file| serde_json::from_str(&plugin_host::read_text(file, 64 << 20).ok()??).ok());
    let names = match cached {
        Some(known @ Findings { .. }) if known.names.is_superset(names) => return Ok(known),
        Some(known) => names | &known.names,
        None => names.clone(),
    };
    let findings = Findings {
        names: names.clone(),
        ..repository.read_layer(layer, |tar| search(tar, &names))?
    };
    // Without the cache, the next run is only slower.
    let _ = file.map(|file| save(&file, &findings));
    Ok(findings)
}

fn save(file: &Path, findings: &Findings) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    std::fs::create_dir_all(folder)?;
    let mut fresh = tempfile::NamedTempFile::new_in(folder)?;
    fresh.write_all(&serde_json::to_vec(findings)?)?;
    fresh.persist(file).map(drop).map_err(|failure| failure.error)
}

fn tidy(path: &[u8]) -> String {
    String::from_utf8_lossy(path)
        .split('/')
        .filter(|part| !["", "."].contains(part))
        .collect::<Vec<_>>()
        .join("/")
}

fn search(tar: &mut dyn Read, names: &BTreeSet<String>) -> io::Result<Findings> {
    let (mut findings, mut archive, mut bytes) =
        (Findings::default(), tar::Archive::new(tar), Vec::new());
    for (count, entry) in archive.entries()?.enumerate() {
        let mut entry = entry?;
        let (path, kind) = (tidy(&entry.path_bytes()), entry.header().entry_type());
        let (folder, name) = path.split_at(path.len() - super::file_name(&path).len());
        if count >= MOST_ENTRIES {
            return Err(io::Error::other(format!(
                "it is past the limit of {MOST_ENTRIES} entries"
            )));
        } else if let Some(gone) = name.strip_prefix(".wh.") {
            findings
                .removed
                .push(format!("{folder}{}", if gone == ".wh..opq" { "" } else { gone }));
        } else if kind.is_hard_link() || kind.is_symlink() {
            let target = entry
                .link_name_bytes()
                .and_then(|target| findings.programs.get(&tidy(&target)).cloned());
            findings.programs.insert(path, target.unwrap_or_default());
        } else if kind.is_file() {
            bytes.clear();
            entry.by_ref().take(4).read_to_end(&mut bytes)?;
            // An init container may make its program executable only once it has copied it.
            let is_binary = bytes == b"\x7fELF";
            if is_binary && entry.size() > MOST_BYTES {
                return Err(io::Error::other(format!(
                    "/{path} is past the limit of {} MiB",
                    MOST_BYTES >> 20
                )));
            } else if is_binary {
                entry.read_to_end(&mut bytes)?;
                let held = go::names_in(&bytes, names)
                    .map_err(|why| io::Error::other(format!("/{path} {why}")))?;
                findings.programs.insert(path, held);
            } else if entry.header().mode().is_ok_and(|mode| mode & 0o111 != 0) {
                findings.programs.insert(path, Vec::new());
            }
        }
    }
    Ok(findings)
}
