//! From a built plugin to an archive and a manifest in an index's folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use plugin_core::{Delivery, Error, Metadata, Result, Version};

use crate::catalog::{Annotations, check_package_name, parse_version, precedence, with_platform};
use crate::files::{self, At, invalid, name_of, read_text};
use crate::store::{Stage, lock_file};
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
        check_index(&what.index)?;
        let stage = Stage::elsewhere()?;
        let package = self.assemble(what, &stage)?;
        let (name, version) = identity(what, &package)?;
        let packed = stage.path().join("archive");
        // No version has a `_`, so no two builds get one name.
        let (build, archive) = self.build(what, &package, &format!("{name}_{version}"), &packed)?;

        let _turn = (!self.dry_run).then(|| take_turn(&what.index)).transpose()?;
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
                Some(release.render()?)
            }
        };
        // The manifest goes last, so that it never names an archive that is not there.
        if !self.dry_run {
            let mut contents = File::open(&packed).at(&packed)?;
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
        let mut hidden = Vec::new();
        let mut copy_visible = |from: &Path, to: &Path| {
            payload::copy_folder(from, to, &self.limits, |path| {
                let is_hidden = name_of(path).starts_with('.');
                hidden.extend(is_hidden.then(|| path.to_owned()));
                !is_hidden
            })
        };
        let visible = stage.path().join("visible");
        let source =
            if file.is_dir() { copy_visible(&file, &visible).map(|()| &visible)? } else { &file };
        let package = self.prepare_direct(&source.to_string_lossy(), None, stage)?;
        for include in &what.includes {
            let copy = package.dir().join(name_of(include));
            let copied = match include.metadata().at(include)? {
                _ if copy.symlink_metadata().is_ok() => {
                    Err(invalid("the package has a file of that name already"))
                }
                about if about.is_dir() => copy_visible(include, &copy),
                about if about.is_file() => fs::copy(include, &copy).map(drop).map_err(Into::into),
                _ => Err(invalid("it is not a file or a folder")),
            };
            copied.at(include)?;
        }
        let included: Vec<_> =
            what.includes.iter().flat_map(|it| files::resolve_parent(it)).collect();
        hidden.retain(|path| !included.contains(path));
        if let Some(first) = hidden.first() {
            let more = hidden.len() - 1;
            let more = if more > 0 { format!(" and {more} more") } else { String::new() };
            self.observer.warn(&format!(
                "hidden files are left out: {}{more}; --include packs one",
                first.display()
            ));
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
        let tag = platform.map(|it| format!("_{}_{}", it.os, it.arch)).unwrap_or_default();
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
                true => format!("these files at {}, and locks may hold that address", other.uri),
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

    /// What a new version's manifest says beside its builds. The last one's prose is carried over.
    fn describe(
        &self,
        what: &Publication,
        package: &Package,
        earlier: Option<&Release>,
    ) -> Result<Release> {
        let entries = self.plugins_in(&package.file()).unwrap_or_default();
        let own = entries.first().map(|entry| entry.spec().description());
        let summary = [what.summary.as_deref(), earlier.map(Release::summary), own];
        let summary = summary.into_iter().flatten().map(str::trim).find(|text| !text.is_empty());
        let summary = summary.ok_or_else(|| invalid("it has no description; give --summary"))?;

        let mut annotations = Annotations::default();
        if package.delivery() != Delivery::Command {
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
fn take_turn(index: &Path) -> Result<File> {
    files::make_dirs(index).at(index)?;
    let folder = File::open(index).and_then(|folder| folder.lock().map(|()| folder));
    folder.or_else(|_| lock_file(&index.join(".lock")))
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
            "it does not say which version it is; give --package {name}@VERSION, and the first time --summary TEXT"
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
