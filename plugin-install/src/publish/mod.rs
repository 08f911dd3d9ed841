//! From a built plugin to an archive and a manifest: in an index's folder, or in a registry.

mod binary;
mod contents;
mod folder;
mod krew;
mod publication;
mod push;

use std::path::{Path, PathBuf};

use plugin_core::{Error, Result};

use self::contents::identity;
pub use self::publication::{Publication, Published};
use crate::signature::{Claim, Signature};
use crate::store::Stage;
use crate::{Build, Installer, Package, Platform, Release};

/// A build that is packed and signed, in a scratch folder.
struct Packed {
    stage: Stage,
    package: Package,
    name: String,
    version: plugin_core::Version,
    /// Its `uri` is the archive's file name.
    build: Build,
    signature: Option<String>,
}

impl Packed {
    fn archive(&self) -> PathBuf {
        self.stage.path().join("archive")
    }

    fn published(
        &self,
        build: Build,
        manifest: String,
        archive: Option<PathBuf>,
        is_new: bool,
    ) -> Published {
        Published {
            name: self.name.clone(),
            version: self.version.clone(),
            build,
            manifest,
            archive,
            is_new,
        }
    }
}

/// # Publishing
impl Installer {
    /// Packs a plugin, and lists it in the index in the folder `index`. Publishing it again changes nothing.
    ///
    /// # Errors
    /// If it is no plugin, or if the index has other files or another signer for that version.
    pub fn publish(&self, index: &Path, what: &Publication) -> Result<Published> {
        let published = self.for_platform_of(what).publish_in_folder(index, what);
        published.map_err(|error| error.at(format_args!("can't publish {}", what.file.display())))
    }

    /// Packs a plugin, and pushes it to `oci://HOST/REPO` under its version's tag. The builds for other platforms stay.
    ///
    /// # Errors
    /// As [`publish`](Self::publish), or if the registry can't be reached or refuses.
    pub fn push(&self, repository: &str, what: &Publication) -> Result<Published> {
        let pushed = self.for_platform_of(what).push_to_registry(repository, what);
        pushed.map_err(|error| error.at(format_args!("can't push {}", what.file.display())))
    }

    fn for_platform_of(&self, what: &Publication) -> Self {
        let built_for = binary::platform_of(&what.file);
        if let Some((given, own)) = what
            .platform
            .as_ref()
            .zip(built_for.as_ref())
            .filter(|(given, own)| !binary::runs_on(own, given))
        {
            self.observer.warn(&format!(
                "{} is not built for {given}, but for {own}; leave --platform out",
                what.file.display()
            ));
        }
        let platform = what.platform.clone().or(built_for).unwrap_or_else(Platform::current);
        self.clone().with_platform(platform)
    }

    fn pack(&self, what: &Publication) -> Result<Packed> {
        let stage = Stage::elsewhere()?;
        let package = self.assemble(what, &stage)?;
        let (name, version) = identity(what, &package)?;
        let archive = stage.path().join("archive");
        // No version has a `_`, so no two builds get one name.
        let build = self.build(what, &package, &format!("{name}_{version}"), &archive)?;
        let claim = Claim { name: &name, version: Some(&version), platform: build.platforms() };
        let signature =
            what.secret_key.as_ref().map(|key| key.sign(&archive, &claim)).transpose()?;
        Ok(Packed { stage, package, name, version, build, signature })
    }

    /// A release with this one build. The `earlier` one's prose is carried over.
    fn new_release(
        &self,
        what: &Publication,
        packed: &Packed,
        earlier: Option<&Release>,
    ) -> Result<Release> {
        let Packed { name, version, build, signature, .. } = packed;
        let described = self.describe(what, &packed.package, earlier)?;
        let (name, version, builds) = (name.clone(), version.clone(), vec![build.clone()]);
        let mut release =
            Release { name, version, builds, signatures: Default::default(), ..described };
        signature.iter().for_each(|signature| release.set_signature(build, signature));
        if let Err(refusal) = self.check_host(&self.draft(&release, build)) {
            self.observer.warn(&format!("`add` will refuse it: {refusal}"));
        }
        if let Some(earlier) = earlier.filter(|it| signature.is_none() && !it.signatures.is_empty())
        {
            self.observer.warn(&format!("version {} is signed and this is not, so its users will refuse it; run this again with --sign", earlier.version));
        }
        Ok(release)
    }
}

/// A lock has one signer for all the builds of a version, so they must have the same.
fn check_signer(what: &Publication, release: &Release, is_listed: bool) -> Result<()> {
    for text in release.signatures.values() {
        let (signature, Release { name, version, .. }) = (Signature::parse(text)?, release);
        if what.secret_key.as_ref().map_or(!is_listed, |key| !signature.is_by(key.public_key())) {
            let message = format!(
                "`{name}` {version} is signed by {}; give that key to --sign, or raise the version",
                signature.signer()
            );
            return Err(Error::coded(crate::code::SIGNATURE, message));
        }
    }
    Ok(())
}
