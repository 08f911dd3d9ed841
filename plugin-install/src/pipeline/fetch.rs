//! Fetches a source, verifies it, and makes a package of it.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use plugin_core::{Error, Result};
use plugin_registry_input::without_secrets;

use super::Source;
use crate::files::{self, At};
use crate::staging::{last_segment, release_id};
use crate::store::{Depth, write_digests};
use crate::{Build, Installer, Package, Release, payload};

/// A package whose download had its checksum, and whose manifest agrees with its index. Only this module makes
/// one, and the store accepts nothing else.
pub(crate) struct Verified(Package);

impl Verified {
    pub(crate) fn package(&self) -> &Package {
        &self.0
    }
}

impl Installer {
    /// Whether the files of a package in the store are as they were installed.
    pub(crate) fn is_intact(&self, package: &Package) -> bool {
        let is_known = self.work().intact.contains(&package.dir);
        // Force brings the digests that a package from release 0.1 lacks.
        let is_intact = is_known
            || package.damage(Depth::Contents).is_none()
                && (package.receipt.has_digests || !self.force);
        self.work().intact.extend(is_intact.then(|| package.dir.clone()));
        is_intact
    }
}

/// `scratch` is a folder on the store's volume, which need not exist.
pub(super) fn fetch(installer: &Installer, source: &Source, scratch: &Path) -> Result<Verified> {
    let in_scratch = |work: &dyn Fn() -> Result<Package>| {
        files::make_dirs(scratch).at(scratch).and_then(|()| work()).and_then(seal)
    };
    match source {
        Source::Stored(package) if package.file().is_file() => Ok(Verified((**package).clone())),
        Source::Stored(package) => Err(Error::new(format!(
            "`{}` was removed meanwhile; run the command again",
            package.name()
        ))),
        Source::Direct(uri, sha256) => {
            let package = in_scratch(&|| installer.prepare_direct(uri, sha256.as_deref(), scratch));
            package
                .map_err(|error| error.at(format_args!("can't install {}", without_secrets(uri))))
        }
        Source::Release(release, _) | Source::Imported(release, _) => {
            let build = release.build_for(&installer.platform)?;
            match installer.stored(release, build)? {
                Some(package) if installer.is_intact(&package) => return Ok(Verified(package)),
                Some(package) => {
                    let damage = package.damage(Depth::Contents).map(|damage| {
                        format!(
                            "`{}` is damaged, since {damage}; installing it afresh",
                            release.name
                        )
                    });
                    damage.iter().for_each(|message| installer.observer.warn(message));
                }
                None => {}
            }
            let package = in_scratch(&|| unpack(installer, source, release, build, scratch));
            package.map_err(|error| {
                error.at(format_args!("can't install `{}` {}", release.name, release.version))
            })
        }
    }
}

fn unpack(
    installer: &Installer,
    source: &Source,
    release: &Release,
    build: &Build,
    scratch: &Path,
) -> Result<Package> {
    let [download, unpacked, dir] =
        ["download", "unpacked", "package"].map(|name| scratch.join(name));
    let (root, mut draft) = (dir.join("files"), installer.draft(release, build));
    files::make_dirs(&dir).at(&dir)?;
    if let Source::Imported(_, folder) = source {
        payload::copy_folder(folder, &root, &installer.limits, |_| true)?;
    } else {
        let uri = if let Source::Release(_, Some(copy)) = source { copy } else { &build.uri };
        if installer.offline && !payload::is_local(uri) {
            return Err(Error::new("it is not in the store, and can't be downloaded offline"));
        }
        installer.fetcher(&release.name).fetch(
            uri,
            &release.base,
            Some(&build.sha256),
            &download,
        )?;
        let bare_name =
            if build.files.is_some() { last_segment(&build.uri) } else { build.bin.clone() };
        payload::unpack(&download, &unpacked, &bare_name, &installer.limits)?;
        files::remove(&download).at(&dir)?;
        payload::arrange(&unpacked, &root, build.files.as_deref())?;
        draft.uri = without_secrets(uri).into();
    }
    let receipt = installer.inspect(
        &dir,
        &payload::find_bin(&root, &build.bin)?,
        draft,
        &release.annotations,
    )?;
    Ok(Package { receipt, id: release_id(release, build), dir, link: None })
}

/// Writes the digests and the receipt of a package that has been unpacked.
fn seal(mut package: Package) -> Result<Verified> {
    write_digests(&package.dir)?;
    package.receipt.has_digests = true;
    let (path, json) = (package.dir.join("receipt.json"), files::to_json(&package.receipt)?);
    files::create(&path, 0o644)
        .and_then(|mut file| file.write_all(json.as_bytes()).and_then(|()| file.sync_all()))
        .at(&path)?;
    // Some systems can't flush a file that is open only for reading.
    let _ = File::open(package.file()).at(&package.file())?.sync_all();
    Ok(Verified(package))
}
