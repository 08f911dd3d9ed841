//! From a built plugin to an archive and a manifest in an index's folder.

use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use plugin_core::{Delivery, Error, Metadata, Result, Version};

use crate::catalog::{Annotations, check_package_name, parse_version, precedence, with_platform};
use crate::files::{self, At, invalid, name_of, read_text};
use crate::store::Stage;
use crate::{Build, Installer, Package, Platform, Release, payload};

/// Some servers read a `+` in a path as a space.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'+');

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
        let platform = what.platform.clone().unwrap_or_else(Platform::current);
        let installer = self.clone().with_platform(platform);
        installer
            .publish(what)
            .map_err(|error| error.__at(format_args!("can't publish {}", what.file.display())))
    }

    fn publish(&self, what: &Publication) -> Result<Published> {
        let stage = Stage::elsewhere()?;
        let package = self.assemble(what, &stage)?;
        let (name, version) = identity(what, &package)?;
        let newest_path = what.index.join("plugins").join(format!("{name}.yaml"));
        let older_path = |version: &Version| {
            what.index.join("versions").join(&name).join(format!("v{version}.yaml"))
        };
        let newest = self.listed(&newest_path)?;
        let packed = stage.path().join("archive");
        let (build, archive) = self.build(what, &package, &format!("{name}-{version}"), &packed)?;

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
            Some(same) => self.amend(&same, &build)?,
            None => {
                let earlier = newest.as_ref().map(|listed| &listed.release);
                let release = self.describe(what, &package, earlier)?;
                let (name, version, builds) = (name.clone(), version.clone(), vec![build.clone()]);
                Some(Release { name, version, builds, ..release }.render()?)
            }
        };
        // The manifest goes last, so that it never names an archive that is not there.
        if !self.dry_run {
            let mut contents = fs::File::open(&packed).at(&packed)?;
            files::replace_with(&archive, make_parent(&archive)?, &mut contents)?;
            let kept = superseded.map(|old| (older_path(&old.release.version), &old.text));
            for (path, text) in kept.into_iter().chain(text.iter().map(|it| (manifest.clone(), it)))
            {
                files::replace(&path, text, make_parent(&path)?)?;
            }
        }
        Ok(Published { name, version, build, manifest, archive, is_new: text.is_some() })
    }

    /// The package that `add` would make of the file, and the included files.
    fn assemble(&self, what: &Publication, stage: &Stage) -> Result<Package> {
        let file = files::resolve_parent(&what.file)?;
        if files::absolute(&what.index).starts_with(&file) {
            return Err(invalid("the index is inside it; keep the two apart"));
        }
        let package = self.prepare_direct(&file.to_string_lossy(), None, stage)?;
        for include in &what.includes {
            let copy = package.dir().join(name_of(include));
            let copied = match include.metadata().at(include)? {
                _ if copy.symlink_metadata().is_ok() => {
                    Err(invalid("the package has a file of that name already"))
                }
                about if about.is_dir() => payload::copy_folder(include, &copy, &self.limits),
                about if about.is_file() => fs::copy(include, &copy).map(drop).map_err(Into::into),
                _ => Err(invalid("it is not a file or a folder")),
            };
            copied.at(include)?;
        }
        Ok(package)
    }

    /// Packs the package at `packed`. Returns its entry in a manifest, and its place in the index.
    fn build(
        &self,
        what: &Publication,
        package: &Package,
        label: &str,
        packed: &Path,
    ) -> Result<(Build, PathBuf)> {
        let is_script = files::starts_with(&package.file(), &[b"#!"])?
            || package.receipt.file.ends_with(".plugin.toml") && !has_binary(&package.dir())?;
        let platform = Some(&self.platform).filter(|_| what.platform.is_some() || !is_script);
        let tag = platform.map(|it| format!("-{}-{}", it.os, it.arch)).unwrap_or_default();
        let file = format!("{label}{tag}.tar.gz");
        let uri = match what.base_url.as_deref() {
            None => format!("archives/{file}"),
            Some(base) if base.contains("://") => {
                format!("{}/{}", base.trim_end_matches('/'), utf8_percent_encode(&file, ESCAPED))
            }
            Some(base) => {
                return Err(invalid(format_args!("`{base}` is not a URL; start it with https://")));
            }
        };
        payload::pack(&package.dir(), packed)?;
        let (from, copy) = (packed.to_string_lossy(), packed.with_extension("copy"));
        let sha256 = self.fetcher(&file).fetch(&from, Path::new(""), None, &copy)?;
        let build = Build::new(uri, sha256, &package.receipt.file, platform);
        Ok((build, what.index.join("archives").join(file)))
    }

    fn listed(&self, path: &Path) -> Result<Option<Listed>> {
        let Some(text) = read_text(path, self.limits.document).at(path)? else { return Ok(None) };
        let release = Release::parse(&text, "", path, &self.limits).at(path)?;
        Ok(Some(Listed { path: path.into(), text, release }))
    }

    /// The manifest with one more build, or `None` if it has that very one.
    fn amend(&self, listed: &Listed, build: &Build) -> Result<Option<String>> {
        let Listed { path, text, release } = listed;
        let Release { name, version, builds, .. } = release;
        if builds.contains(build) {
            return Ok(None);
        } else if release.build_for(&self.platform).is_ok() {
            return Err(Error::new(format!(
                "`{name}` {version} has another build for {}, and locks may hold its checksum; \
                 raise the version, or take that build out of {}",
                self.platform,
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

    /// What a new version's manifest says beside its builds. The last one's prose is carried over.
    fn describe(
        &self,
        what: &Publication,
        package: &Package,
        earlier: Option<&Release>,
    ) -> Result<Release> {
        let is_native = self.platform == Platform::current();
        let entries = is_native.then(|| self.builder.__inspect(&package.file()).ok()).flatten();
        let own = entries.iter().flatten().next().map(|entry| entry.spec().description());
        let summary = [what.summary.as_deref(), earlier.map(Release::summary), own];
        let summary = summary.into_iter().flatten().map(str::trim).find(|text| !text.is_empty());
        let summary = summary.ok_or_else(|| invalid("it has no description; give --summary"))?;

        let mut annotations = Annotations::default();
        if is_native && package.delivery() != Delivery::Command {
            annotations.delivery = Some(package.delivery());
            annotations.plugins = package.plugins().iter().map(|it| it.name().into()).collect();
            annotations.plugins.sort();
            annotations.plugins.dedup();
            // A host passes over a version whose one interface it lacks, so several go unsaid.
            let interfaces = &package.receipt.interfaces;
            let only = interfaces.first().filter(|first| interfaces.iter().all(|it| it == *first));
            (annotations.kind, annotations.interface) = only.cloned().unzip();
        }
        let earlier = earlier.cloned().unwrap_or_else(Release::blank);
        Ok(Release { summary: summary.into(), annotations, ..earlier })
    }
}

fn identity(what: &Publication, package: &Package) -> Result<(String, Version)> {
    let given = what.package.as_deref().unwrap_or_default();
    let (name, version) = given.split_once('@').map_or((given, None), |(a, b)| (a, Some(b)));
    let name = if name.is_empty() { package.name() } else { name };
    check_package_name(name)?;
    let version = version.map(|text| parse_version("--package", text)).transpose()?;
    match (version, package.version()) {
        (Some(given), Some(own)) if given != *own => Err(invalid(format_args!(
            "its own manifest says that it is version {own}, not {given}; build it again, or leave the version out"
        ))),
        (Some(version), _) => Ok((name.into(), version)),
        (None, Some(own)) => Ok((name.into(), own.clone())),
        (None, None) => Err(invalid(format_args!(
            "it does not say which version it is; give --package {name}@VERSION"
        ))),
    }
}

fn has_binary(dir: &Path) -> Result<bool> {
    let mut all = files::descendants(dir)?.into_iter().filter(|path| path.is_file());
    Ok(all.any(|path| files::starts_with(&path, files::BINARIES).unwrap_or(false)))
}

fn make_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().unwrap_or(path);
    files::make_dirs(parent).at(parent).map(|()| parent)
}
