//! What is published: the archive, and what its manifest says of it.

use std::fs;
use std::path::Path;

use plugin_core::{Delivery, Metadata, Result, Version};

use super::Publication;
use crate::catalog::{Annotations, check_package_name};
use crate::files::{self, At, invalid, name_of};
use crate::store::Stage;
use crate::{Build, Installer, Package, Release, payload};

impl Installer {
    /// The package that `add` would make of the file, and the included files.
    pub(super) fn assemble(&self, what: &Publication, stage: &Stage) -> Result<Package> {
        let file = files::resolve_parent(&what.file)?;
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
        let package =
            self.prepare_direct(files::path_text(source)?, None, stage.path(), &|| Ok(()))?;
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

    /// Packs the package at `packed`. Returns its entry in a manifest, whose `uri` is a name for that file.
    pub(super) fn build(
        &self,
        what: &Publication,
        package: &Package,
        label: &str,
        packed: &Path,
    ) -> Result<Build> {
        let is_script = files::starts_with(&package.file(), &[b"#!"])?
            || package.receipt.file.ends_with(".plugin.toml") && !has_binary(&package.dir())?;
        let is_module = package.delivery() == Delivery::Wasm;
        let platform =
            Some(&self.platform).filter(|_| what.platform.is_some() || !is_script && !is_module);
        let tag = platform.map(|it| format!("_{}_{}", it.os, it.arch)).unwrap_or_default();
        let uri = format!("{label}{tag}.tar.gz");
        payload::pack(&package.dir(), packed)?;
        let sha256 = files::sha256(packed)?;
        let build = Build::new(uri, sha256, &package.receipt.file, platform);
        Ok(if is_module && platform.is_none() { build.for_every_platform() } else { build })
    }

    /// What a new version's manifest says beside its builds. The last one's prose is carried over.
    pub(super) fn describe(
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

        let (mut annotations, mut several_interfaces) = (Annotations::default(), Vec::new());
        if package.delivery() != Delivery::Command {
            annotations.delivery = Some(package.delivery());
            annotations.plugins = package.plugins().iter().map(|it| it.name().into()).collect();
            annotations.plugins.sort();
            annotations.plugins.dedup();
            several_interfaces.clone_from(&package.receipt.interfaces);
            several_interfaces.sort();
            several_interfaces.dedup();
            // Release 0.1 reads only these two, and would pass over a version whose one interface it lacks.
            if several_interfaces.len() == 1 {
                (annotations.kind, annotations.interface) = several_interfaces.pop().unzip();
            }
        }
        let earlier = earlier.cloned().unwrap_or_else(Release::blank);
        Ok(Release { summary: summary.into(), annotations, several_interfaces, ..earlier })
    }
}

pub(super) fn identity(what: &Publication, package: &Package) -> Result<(String, Version)> {
    let name = what.name.as_deref().unwrap_or(package.name());
    check_package_name(name)?;
    match (what.version.clone(), package.version()) {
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
