//! Fetches a source, verifies it, and makes a package of it.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use plugin_core::{Error, Result};
use plugin_registry_input::without_secrets;

use super::{Source, State};
use crate::files::{self, At};
use crate::oci::is_registry;
use crate::signature::{Claim, Expectation, Signature, Trust};
use crate::staging::{last_segment, release_id};
use crate::store::{Depth, Locked, Receipt, write_digests};
use crate::{Build, Installer, Package, Release, payload};

/// A package whose download had its checksum and the signature that it needs, and whose manifest agrees with its index. Only this module makes
/// one, and nothing else is put in the store.
pub(crate) struct Verified(Package);

impl Verified {
    pub(crate) fn package(&self) -> &Package {
        &self.0
    }

    /// Moves it into the store.
    pub(crate) fn publish(&self, locked: &Locked<'_>) -> Result<Package> {
        locked.move_in(&self.0)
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

pub(super) struct Fetch<'a> {
    pub(super) installer: &'a Installer,
    pub(super) state: &'a State,
    pub(super) expected: &'a Expectation,
    /// A folder on the store's volume, which need not exist.
    pub(super) scratch: &'a Path,
}

impl Fetch<'_> {
    pub(super) fn run(&self, source: &Source) -> Result<Verified> {
        let Self { installer, scratch, .. } = *self;
        let in_scratch = |work: &dyn Fn() -> Result<Package>| {
            files::make_dirs(scratch).at(scratch).and_then(|()| work()).and_then(seal)
        };
        match source {
            Source::Stored(package) if package.file().is_file() => {
                Ok(Verified((**package).clone()))
            }
            Source::Stored(package) => Err(Error::new(format!(
                "`{}` was removed meanwhile; run the command again",
                package.name()
            ))),
            Source::Direct(uri, sha256) => in_scratch(&|| self.direct(uri, sha256.as_deref()))
                .map_err(|error| error.at(format_args!("can't install {}", without_secrets(uri)))),
            Source::Release(release, _) | Source::Imported(release, _) => {
                let build = release.build_for(&installer.platform)?;
                let trust = self.trust(&installer.draft(release, build))?;
                match installer.stored(release, build)? {
                    Some(package) if installer.is_intact(&package) && trust.accepts(&package) => {
                        return Ok(Verified(package));
                    }
                    Some(package) => package.damage(Depth::Contents).iter().for_each(|damage| {
                        installer.observer.warn(&format!(
                            "`{}` is damaged, since {damage}; installing it afresh",
                            release.name
                        ));
                    }),
                    None => {}
                }
                in_scratch(&|| self.listed(source, release, build, &trust)).map_err(|error| {
                    error.at(format_args!("can't install `{}` {}", release.name, release.version))
                })
            }
        }
    }

    fn trust(&self, new: &Receipt) -> Result<Trust> {
        self.installer.trust(new, self.state.current(&self.installer.seat(new)), self.expected)
    }

    fn listed(
        &self,
        source: &Source,
        release: &Release,
        build: &Build,
        trust: &Trust,
    ) -> Result<Package> {
        let installer = self.installer;
        let [download, unpacked, dir] =
            ["download", "unpacked", "package"].map(|name| self.scratch.join(name));
        let (root, mut draft) = (dir.join("files"), installer.draft(release, build));
        files::make_dirs(&dir).at(&dir)?;
        if let Source::Imported(_, folder) = source {
            // krew keeps no archive, so there is nothing that a signature could be checked against.
            trust.verify(folder, None)?;
            payload::copy_folder(folder, &root, &installer.limits, |_| true)?;
        } else {
            let uri = if let Source::Release(_, Some(copy)) = source { copy } else { &build.uri };
            if installer.offline && !payload::is_local(uri) {
                return Err(Error::new(match installer.stored(release, build)? {
                    Some(_) if trust.needs_signature() => {
                        "its signature has to be checked, and it can't be downloaded offline"
                    }
                    _ => "it is not in the store, and can't be downloaded offline",
                }));
            }
            installer.fetcher(&release.name).fetch(
                uri,
                &release.base,
                Some(&build.sha256),
                &download,
            )?;
            let signature = installer.signature_of(release, build, uri, trust)?;
            draft.signer = trust.verify_release(
                &download,
                signature.as_deref(),
                release,
                installer.platform.to_string(),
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

    /// A file has a name only once it is unpacked. So the user's key is checked before that, and the signer of the
    /// package that it replaces afterwards.
    fn direct(&self, uri: &str, sha256: Option<&str>) -> Result<Package> {
        let (installer, download) = (self.installer, self.scratch.join("download"));
        let verify = |trust: &Trust| {
            let is_due = download.is_file() && (payload::is_local(uri) || trust.needs_signature());
            let text = is_due
                .then(|| installer.fetcher(uri).signature(uri, self.scratch, ""))
                .transpose()?
                .flatten();
            let signature = text.as_deref().map(Signature::parse).transpose()?;
            Ok::<_, Error>(trust.verify(&download, signature.as_ref())?.zip(signature))
        };
        let nameless = Receipt { name: String::new(), ..installer.direct_draft(uri, "") };
        let first = installer.trust(&nameless, None, self.expected)?;
        let mut package =
            installer.prepare_direct(uri, sha256, self.scratch, &|| verify(&first).map(drop))?;
        if let Some((signer, signature)) = verify(&self.trust(&package.receipt)?)? {
            // `--package` may have given it another name than its file has.
            signature.check(
                &Claim {
                    name: "",
                    version: package.version(),
                    platform: installer.platform.to_string(),
                },
                false,
            )?;
            package.receipt.signer = Some(signer);
        }
        Ok(package)
    }
}

impl Installer {
    /// The signature of a build that is fetched from `uri`. A web server is asked for one only if it is a mirror, or
    /// if one is needed.
    pub(crate) fn signature_of(
        &self,
        release: &Release,
        build: &Build,
        uri: &str,
        trust: &Trust,
    ) -> Result<Option<String>> {
        let is_due = uri != build.uri || is_registry(uri) || trust.needs_signature();
        match release.signature(build) {
            None if is_due => {
                self.fetcher(&release.name).signature(uri, &release.base, &build.sha256)
            }
            listed => Ok(listed.map(Into::into)),
        }
    }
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
