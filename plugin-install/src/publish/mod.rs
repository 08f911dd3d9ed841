//! From a built plugin to an archive and a manifest in an index's folder.

mod binary;
mod contents;
mod krew;

use std::fs::File;
use std::path::{Path, PathBuf};

use plugin_core::{Error, Result, Version};

use self::contents::identity;
use crate::catalog::{precedence, with_platform};
use crate::files::{self, At, invalid, name_of, read_text};
use crate::store::{Stage, lock_file, wait_for_lock};
use crate::{Build, Installer, Observer, Platform, Release};

/// What to publish, and what its file can't say of itself.
#[derive(Debug)]
pub struct Publication {
    pub index: PathBuf,
    pub file: PathBuf,
    pub includes: Vec<PathBuf>,
    /// `NAME`, `NAME@VERSION` or `@VERSION`.
    pub package: Option<String>,
    pub summary: Option<String>,
    pub base_url: Option<String>,
    pub platform: Option<Platform>,
}

/// A build in an index.
#[derive(Debug)]
pub struct Published {
    pub name: String,
    pub version: Version,
    pub build: Build,
    pub manifest: PathBuf,
    pub archive: PathBuf,
    /// Whether the index did not have it yet.
    pub is_new: bool,
}

/// A manifest that the index has.
struct Listed {
    path: PathBuf,
    text: String,
    release: Release,
}

impl Installer {
    // Not public API: `index publish`.
    #[doc(hidden)]
    pub fn __publish(&self, what: &Publication) -> Result<Published> {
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
        let installer = self.clone().with_platform(platform);
        installer
            .publish(what)
            .map_err(|error| error.at(format_args!("can't publish {}", what.file.display())))
    }

    fn publish(&self, what: &Publication) -> Result<Published> {
        check_index(&what.index)?;
        let stage = Stage::elsewhere()?;
        let package = self.assemble(what, &stage)?;
        let (name, version) = identity(what, &package)?;
        let packed = stage.path().join("archive");
        // No version has a `_`, so no two builds get one name.
        let (build, archive) = self.build(what, &package, &format!("{name}_{version}"), &packed)?;

        if self.settings.host() == "kubectl" {
            krew::objections(&name, &package, &build)?
                .iter()
                .for_each(|it| self.observer.warn(&format!("krew would reject it: {it}")));
        }

        let _turn = (!self.dry_run).then(|| take_turn(&what.index, &*self.observer)).transpose()?;
        let newest_path = newest_path(&what.index, &name)?;
        let older_path = |version: &Version| {
            what.index.join("versions").join(&name).join(format!("v{version}.yaml"))
        };
        let newest = self.listed(&newest_path)?;
        let is_newer =
            |listed: &&Listed| precedence(&version) > precedence(&listed.release.version);
        let superseded = newest.as_ref().filter(is_newer);
        let manifest = match &newest {
            Some(newest) if newest.release.version != version && superseded.is_none() => {
                older_path(&version)
            }
            _ => newest_path,
        };
        let text = match self.listed(&manifest)?.filter(|_| superseded.is_none()) {
            Some(same) => self.amend(what, &same, &build)?,
            None => {
                let earlier = newest.as_ref().map(|listed| &listed.release);
                let release = self.describe(what, &package, earlier)?;
                let (name, version, builds) = (name.clone(), version.clone(), vec![build.clone()]);
                let release = Release { name, version, builds, ..release };
                if let Err(refusal) = self.check_host(&self.draft(&release, &build)) {
                    self.observer.warn(&format!("`add` will refuse it: {refusal}"));
                }
                Some(release.render(newest.as_ref().map(|listed| &*listed.text), &self.limits)?)
            }
        };
        // The manifest goes last, so that it never names an archive that is not there.
        if !self.dry_run {
            let mut contents = File::open(&packed).at(&packed)?;
            files::replace_with(&archive, make_parent(&archive)?, &mut contents, None)?;
            let kept = superseded.map(|old| (older_path(&old.release.version), &old.text));
            for (path, text) in kept.into_iter().chain(text.iter().map(|it| (manifest.clone(), it)))
            {
                files::replace(&path, text, make_parent(&path)?)?;
            }
        }
        Ok(Published { name, version, build, manifest, archive, is_new: text.is_some() })
    }

    fn listed(&self, path: &Path) -> Result<Option<Listed>> {
        let Some(text) = read_text(path, self.limits.document).at(path)? else { return Ok(None) };
        let release = Release::parse(&text, "", path, &self.limits).at(path)?;
        Ok(Some(Listed { path: path.into(), text, release }))
    }

    /// The manifest with one more build, or `None` if it has that very one.
    fn amend(&self, what: &Publication, listed: &Listed, build: &Build) -> Result<Option<String>> {
        let Listed { path, text, release } = listed;
        let Release { name, version, builds, summary, .. } = release;
        if what.summary.as_ref().is_some_and(|given| given.trim() != summary) {
            self.observer.warn(&format!(
                "`{name}` {version} keeps the summary that it has; edit {} to change it",
                path.display()
            ));
        }
        if builds.contains(build) {
            return Ok(None);
        } else if let Ok(other) = release.build_for(&self.platform) {
            let has = match other.sha256 == build.sha256 {
                true => format!(
                    "these files at {}, and locks may hold that address",
                    plugin_registry_input::without_secrets(&other.uri)
                ),
                false => {
                    format!("other files for {}, and locks may hold their checksum", self.platform)
                }
            };
            let undo = if builds.len() == 1 { "delete" } else { "take that build out of" };
            return Err(Error::new(format!(
                "`{name}` {version} already has {has}; raise the version, or if nobody uses it yet, {undo} {}",
                path.display(),
            )));
        }
        let builds = [build].into_iter().chain(builds).cloned().collect();
        let (item, expected) = (build.render()?, Release { builds, ..release.clone() });
        let is_right = |text: &String| {
            Release::parse(text, "", path, &self.limits).is_ok_and(|read| read == expected)
        };
        let by_hand = || {
            invalid(format_args!(
                "{} is laid out in a way that can't be added to; put this under its `platforms`:\n{item}",
                path.display()
            ))
        };
        with_platform(text, &item).filter(is_right).map(Some).ok_or_else(by_hand)
    }
}

/// Catches swapped arguments, and the index's `plugins` folder in place of the index.
fn check_index(index: &Path) -> Result<()> {
    let has_manifests =
        || files::children(index).iter().flatten().any(|path| name_of(path).ends_with(".yaml"));
    let fault = if index.exists() && !index.is_dir() {
        "is not a folder; name the index first, and then the plugin"
    } else if index.ends_with("plugins") && has_manifests() {
        "is a part of an index; name the folder above it"
    } else {
        return Ok(());
    };
    Err(invalid(format_args!("{} {fault}", index.display())))
}

/// Waits for other publishers. Where a folder can be locked, that leaves no file to be committed.
fn take_turn(index: &Path, observer: &dyn Observer) -> Result<File> {
    files::make_dirs(index).at(index)?;
    let folder = File::open(index)
        .at(index)
        .and_then(|folder| wait_for_lock(&folder, index, observer).map(|()| folder));
    folder.or_else(|_| lock_file(&index.join(".lock"), observer))
}

fn newest_path(index: &Path, name: &str) -> Result<PathBuf> {
    let (dir, file) = (index.join("plugins"), format!("{name}.yaml"));
    let is_twin =
        |other: &PathBuf| name_of(other) != file && name_of(other).eq_ignore_ascii_case(&file);
    match files::children(&dir)?.into_iter().find(is_twin) {
        None => Ok(dir.join(file)),
        Some(twin) => Err(invalid(format_args!(
            "`{name}` and {} would be one file on macOS and Windows; give that name or another with --package",
            twin.display()
        ))),
    }
}

fn make_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().unwrap_or(path);
    files::make_dirs(parent).at(parent).map(|()| parent)
}
