//! Publishing in an index's folder.

use std::fs::File;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use plugin_core::{Error, Result, Version};
use plugin_registry_input::without_secrets;

use super::{Packed, Publication, Published, check_signer, krew};
use crate::catalog::{precedence, with_annotation, with_platform};
use crate::files::{self, At, invalid, name_of, read_text};
use crate::store::{lock_file, wait_for_lock};
use crate::{Installer, Observer, Release};

/// Some servers read a `+` in a path as a space.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'+');

/// A manifest that the index has.
struct Listed {
    path: PathBuf,
    text: String,
    release: Release,
}

impl Installer {
    pub(super) fn publish_in_folder(&self, index: &Path, what: &Publication) -> Result<Published> {
        check_index(index)?;
        if files::absolute(index).starts_with(files::resolve_parent(&what.file)?) {
            return Err(invalid("the index is inside it; keep the two apart"));
        }
        let mut packed = self.pack(what)?;
        let archive = index.join("archives").join(&packed.build.uri);
        packed.build.uri = uri_of(what, &packed.build.uri)?;
        let Packed { name, version, build, package, .. } = &packed;
        if self.settings.host() == "kubectl" {
            krew::objections(name, package, build)?
                .iter()
                .for_each(|it| self.observer.warn(&format!("krew would reject it: {it}")));
        }

        let _turn = (!self.dry_run).then(|| take_turn(index, &*self.observer)).transpose()?;
        let newest_path = newest_path(index, name)?;
        let older_path =
            |version: &Version| index.join("versions").join(name).join(format!("v{version}.yaml"));
        let newest = self.listed(&newest_path)?;
        let is_newer = |listed: &&Listed| precedence(version) > precedence(&listed.release.version);
        let superseded = newest.as_ref().filter(is_newer);
        let manifest = match &newest {
            Some(newest) if newest.release.version != *version && superseded.is_none() => {
                older_path(version)
            }
            _ => newest_path,
        };
        let text = match self.listed(&manifest)?.filter(|_| superseded.is_none()) {
            Some(same) => self.amend(what, &same, &packed)?,
            None => {
                let release =
                    self.new_release(what, &packed, newest.as_ref().map(|listed| &listed.release))?;
                Some(release.render(newest.as_ref().map(|listed| &*listed.text), &self.limits)?)
            }
        };
        // The manifest goes last, so that it never names an archive that is not there.
        if !self.dry_run {
            let (folder, mut contents) =
                (make_parent(&archive)?, File::open(packed.archive()).at(&archive)?);
            files::replace_with(&archive, folder, &mut contents, None)?;
            if let Some(signature) = packed.signature.as_ref().filter(|_| text.is_some()) {
                files::replace(&files::with_ending(&archive, ".minisig"), signature, folder)?;
            }
            let kept = superseded.map(|old| (older_path(&old.release.version), &old.text));
            for (path, text) in kept.into_iter().chain(text.iter().map(|it| (manifest.clone(), it)))
            {
                files::replace(&path, text, make_parent(&path)?)?;
            }
        }
        Ok(packed.published(
            build.clone(),
            manifest.display().to_string(),
            Some(archive),
            text.is_some(),
        ))
    }

    fn listed(&self, path: &Path) -> Result<Option<Listed>> {
        let Some(text) = read_text(path, self.limits.document).at(path)? else { return Ok(None) };
        let release = Release::parse(&text, "", path, &self.limits).at(path)?;
        Ok(Some(Listed { path: path.into(), text, release }))
    }

    /// The manifest with one more build or its signature, or `None` if it has both.
    fn amend(
        &self,
        what: &Publication,
        listed: &Listed,
        packed: &Packed,
    ) -> Result<Option<String>> {
        let build = &packed.build;
        let Listed { path, text, release } = listed;
        let Release { name, version, builds, summary, .. } = release;
        if what.summary.as_ref().is_some_and(|given| given.trim() != summary) {
            self.observer.warn(&format!(
                "`{name}` {version} keeps the summary that it has; edit {} to change it",
                path.display()
            ));
        }
        let is_listed = builds.contains(build);
        if let Some(other) = release.build_for(&self.platform).ok().filter(|_| !is_listed) {
            let has = match other.sha256 == build.sha256 {
                true => format!(
                    "these files at {}, and locks may hold that address",
                    without_secrets(&other.uri)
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
        check_signer(what, release, is_listed)?;
        let (mut expected, mut edited, mut by_hand) =
            (release.clone(), Some(text.clone()), String::new());
        if !is_listed {
            let item = build.render()?;
            expected.builds.insert(0, build.clone());
            edited = edited.and_then(|text| with_platform(&text, &item));
            by_hand += &format!("; put this under its `platforms`:\n{item}");
        }
        if let Some(signature) =
            packed.signature.as_ref().filter(|_| release.signature(build).is_none())
        {
            let key = build.signature_key();
            expected.set_signature(build, signature);
            edited = edited.and_then(|text| with_annotation(&text, &key, signature));
            by_hand += &format!("; put this in its annotation `{key}`:\n{signature}");
        }
        if expected == *release {
            return Ok(None);
        }
        let is_right = |text: &String| {
            Release::parse(text, "", path, &self.limits).is_ok_and(|read| read == expected)
        };
        let by_hand = || {
            invalid(format_args!(
                "{} is laid out in a way that can't be added to{by_hand}",
                path.display()
            ))
        };
        edited.filter(is_right).map(Some).ok_or_else(by_hand)
    }
}

/// Where users get the archive called `file`.
fn uri_of(what: &Publication, file: &str) -> Result<String> {
    match what.base_url.as_deref() {
        None => Ok(format!("archives/{file}")),
        Some(base) if without_secrets(base) != base => Err(invalid(
            "the URL has a password or a token, which every user of the index would get; leave it out, and let users put theirs in ~/.netrc",
        )),
        // A layer is found by its checksum, so its repository is enough.
        Some(base) if crate::oci::is_registry(base) => crate::oci::Reference::parse_place(base),
        Some(base) if base.contains("://") => {
            Ok(format!("{}/{}", base.trim_end_matches('/'), utf8_percent_encode(file, ESCAPED)))
        }
        Some(base) => Err(invalid(format_args!("`{base}` is not a URL; start it with https://"))),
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
