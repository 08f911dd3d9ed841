//! Publishing in an OCI registry.

use std::sync::Arc;

use plugin_core::{Error, Result};

use super::{Packed, Publication, Published, check_signer};
use crate::catalog::precedence;
use crate::files::invalid;
use crate::oci::{Reference, Repository, Tagged, tag_of, version_of};
use crate::{Build, Installer, Release};

/// A registry can't change a tag only if it is as it was read. So the tag is read again after it is written, and
/// written again if another push has just replaced it.
const ATTEMPTS: usize = 5;

impl Installer {
    pub(super) fn push_to_registry(&self, place: &str, what: &Publication) -> Result<Published> {
        let (reference, packed) = (Reference::parse(place)?, self.pack(what)?);
        let Packed { version, build, signature, .. } = &packed;
        if reference
            .selector
            .as_deref()
            .is_some_and(|tag| version_of(tag).as_ref() != Some(version))
        {
            return Err(invalid(format_args!(
                "a build goes under the tag of its version, which is {version}; leave the tag out"
            )));
        } else if self.offline {
            return Err(Error::new("it can't be pushed offline"));
        }
        let repository = Repository::open(
            &reference.image,
            self.limits,
            Arc::clone(&self.observer),
            !self.dry_run,
        );
        let mut uploaded = None;
        for _ in 0..ATTEMPTS {
            let there = repository.tagged(version)?;
            let tag = there
                .as_ref()
                .map(|it| it.tag.clone())
                .or(reference.selector.clone())
                .unwrap_or_else(|| tag_of(version));
            let done = |build: Build, is_new| {
                packed.published(build, format!("{}:{tag}", reference.place()), None, is_new)
            };
            let there = there.map(|Tagged { release, .. }| release);
            let same = there
                .as_ref()
                .map(|release| self.same_build(what, release, &packed))
                .transpose()?
                .flatten();
            if let Some((release, same)) = there.as_ref().zip(same)
                && (signature.is_none() || release.signature(same).is_some())
            {
                return Ok(done(same.clone(), uploaded.is_some()));
            }
            let entry = match uploaded.take() {
                Some(entry) => entry,
                None => {
                    let release =
                        self.release_to_push(what, &packed, &repository, there.as_ref())?;
                    if self.dry_run {
                        let mut build = build.clone();
                        build.uri = reference.place();
                        return Ok(done(build, true));
                    }
                    repository.upload(&release, &packed.archive())?
                }
            };
            repository.set_entry(&tag, &entry, same.map(Build::uri))?;
            uploaded = Some(entry);
        }
        Err(Error::new("other pushes keep replacing its tag; push one platform at a time"))
    }

    /// The build of `release` that has these very files. Other files for the platform are an error.
    fn same_build<'a>(
        &self,
        what: &Publication,
        release: &'a Release,
        packed: &Packed,
    ) -> Result<Option<&'a Build>> {
        let same = packed.build.find_in(&release.builds);
        let overlaps = |other: &Build| {
            other.platforms() == packed.build.platforms() || other.is_for(&self.platform)
        };
        if same.is_none() && release.builds.iter().any(overlaps) {
            return Err(Error::new(format!(
                "`{}` {} already has other files for {}, and locks may hold their digest; raise the version",
                release.name, release.version, self.platform
            )));
        }
        check_signer(what, release, same.is_some()).map(|()| same)
    }

    /// `there` is what the registry has of this version.
    fn release_to_push(
        &self,
        what: &Publication,
        packed: &Packed,
        repository: &Repository,
        there: Option<&Release>,
    ) -> Result<Release> {
        // A repository that does not exist yet may fail in any way.
        let newest = || {
            let versions = repository
                .tags()
                .ok()?
                .into_iter()
                .filter_map(|tag| Some((version_of(&tag)?, tag)));
            repository
                .release(&versions.max_by(|(a, _), (b, _)| precedence(a).cmp(&precedence(b)))?.1)
                .ok()
        };
        let earlier = there.cloned().or_else(newest);
        if let Some(other) = earlier.as_ref().filter(|earlier| earlier.name != packed.name) {
            return Err(invalid(format_args!(
                "{} holds the package `{}`, not `{}`; give each package a repository of its own",
                repository.place(),
                other.name,
                packed.name
            )));
        }
        let release = self.new_release(what, packed, earlier.as_ref())?;
        match there.is_none_or(|there| {
            (&there.annotations, there.interfaces()) == (&release.annotations, release.interfaces())
        }) {
            true => Ok(release),
            false => Err(invalid(
                "the other builds of this version have other plugins, interfaces or another delivery; raise the version",
            )),
        }
    }
}
