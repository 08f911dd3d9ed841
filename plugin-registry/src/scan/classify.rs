//! What one file is: a library, an executable, a script, a command, or nothing to a host.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use plugin_core::{Delivery, Error, Kind, Manifest, Name, Problem, Spec, code};

use super::file::{self, Stamp, is_executable, is_library, is_world_writable, sidecar_of};
use super::{section, sidecar};
use crate::Origin;
use crate::abi::library::LibraryFile;
use crate::entry::Loader;
use crate::process::Executable;
use crate::settings::Settings;

/// The plugins of one file.
pub(super) struct Listed {
    pub(super) specs: Vec<Spec>,
    pub(super) loader: Loader,
    /// What is run or opened.
    pub(super) command: PathBuf,
    /// What was found in the folder.
    pub(super) files: Vec<PathBuf>,
    pub(super) warnings: Vec<Problem>,
}

/// Whether running `path` is what the user means: it is a program, and has no manifest.
pub(crate) fn is_command(path: &Path, settings: &Settings) -> bool {
    let is_open = |path: &Path| fs::metadata(path).is_ok_and(|file| is_world_writable(&file));
    let Ok(file) = &fs::metadata(path) else { return false };
    file.is_file()
        && is_executable(path, file)
        && !(settings.refuse_writable && (is_open(path) || path.parent().is_some_and(is_open)))
        && !is_library(path)
        && !sidecar_of(path).is_some_and(|sidecar| sidecar.exists())
        && matches!(executable_manifest(path, file, settings), Ok(None) | Err(Fault::Unreadable(_)))
}

/// Why a file gave no manifest.
pub(super) enum Fault {
    /// It can't be read as a program or library at all.
    Unreadable(Problem),
    /// It has a manifest that is of no use here.
    Unusable(Problem),
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        let (Fault::Unreadable(problem) | Fault::Unusable(problem)) = fault;
        problem
    }
}

pub(super) fn manifest_problem(error: &Error) -> Problem {
    match error.code() {
        Some(code::INCOMPATIBLE) => {
            Problem::new(error, "upgrade the host, or use a build of the plugin made for it")
        }
        _ => Problem::new(error, "correct the manifest, or reinstall the plugin"),
    }
}

fn executable_manifest(
    path: &Path,
    file: &Metadata,
    settings: &Settings,
) -> Result<Option<Manifest>, Fault> {
    let Some(binary) = section::read(path, file.len(), settings.limits.manifest)? else {
        return Ok(None);
    };
    let Some(section) = &binary.manifest else { return Ok(None) };
    let manifest = Manifest::__parse(section, settings.limits.nesting)
        .map_err(|error| Fault::Unusable(manifest_problem(&error)))?;
    // A program that links a plugin library's crate has that crate's manifest, and is no plugin.
    if manifest.delivery() != Delivery::Executable {
        return Ok(None);
    }
    if !settings.any_platform {
        binary.check_system().map_err(Fault::Unusable)?;
    }
    Ok(Some(manifest))
}

fn library_manifest(
    path: &Path,
    file: &Metadata,
    settings: &Settings,
) -> Result<Manifest, Problem> {
    let not_a_library = || {
        Problem::new(
            "it is empty, or not a shared library",
            "reinstall the plugin, or remove the file",
        )
    };
    let binary =
        section::read(path, file.len(), settings.limits.manifest)?.ok_or_else(not_a_library)?;
    if !settings.any_platform {
        binary.check_system().and_then(|()| binary.check_architecture())?;
    }
    let remedy = "build it with `export_library!`, or move it out of the plugin folder";
    let section =
        binary.manifest.ok_or_else(|| Problem::new("it has no plugin manifest", remedy))?;
    let manifest = Manifest::__parse(&section, settings.limits.nesting)
        .map_err(|error| manifest_problem(&error))?;
    match manifest.delivery() {
        Delivery::Library => Ok(manifest),
        _ => Err(Problem::new(
            "it is an executable plugin, named like a library",
            "take the extension off",
        )),
    }
}

pub(super) fn read(
    path: &Path,
    file: &Metadata,
    origin: Origin,
    settings: &Settings,
) -> Result<Option<Listed>, Problem> {
    let listed = |specs, loader| Listed {
        specs,
        loader,
        command: path.into(),
        files: vec![path.into()],
        warnings: Vec::new(),
    };
    let with_manifest = |manifest: &Manifest, loader| Listed {
        warnings: manifest_warnings(manifest, settings),
        ..listed(manifest.plugins().to_vec(), loader)
    };
    if sidecar::is_one(path) {
        return sidecar::read(path, settings).map(Some);
    }
    if is_library(path) {
        if origin == Origin::Path {
            return Ok(None);
        }
        let manifest = library_manifest(path, file, settings)?;
        let library = Arc::new(LibraryFile::new(path, Stamp::of(file), manifest));
        return Ok(Some(with_manifest(&library.manifest, Loader::Library(Arc::clone(&library)))));
    }

    let command = file::command_name(path, settings);
    let runs = is_executable(path, file);
    // A folder may hold `myapp-foo.d` or a README; a file with no extension is worth a look.
    if !runs && origin != Origin::Path && path.extension().is_some_and(|e| e != "sh" && e != "py") {
        return Ok(None);
    }
    let not_executable = || Problem::new("it is not executable", "run `chmod +x` on it");
    match (executable_manifest(path, file, settings), command) {
        (Ok(Some(manifest)), _) if runs => {
            let executable = Executable::new(path.into(), Vec::new(), &manifest);
            Ok(Some(with_manifest(&manifest, Loader::Executable(Arc::new(executable)))))
        }
        (Err(Fault::Unusable(problem)), _) => Err(problem),
        (Ok(Some(_)), _) | (_, Some(_)) if !runs => Err(not_executable()),
        (_, Some(name)) => {
            let name =
                Name::foreign(name).map_err(|error| Problem::new(error, "rename the file"))?;
            let (spec, loader) = match &settings.adapter {
                Some(adapt) => adapt(name, path),
                None => (Spec::new(name, Kind::COMMAND), Loader::Command),
            };
            Ok(Some(listed(vec![spec], loader)))
        }
        (Err(Fault::Unreadable(problem)), None) if runs => Err(problem),
        _ => Ok(None),
    }
}

pub(super) fn manifest_warnings(manifest: &Manifest, settings: &Settings) -> Vec<Problem> {
    let mut warnings = Vec::new();
    if manifest.__claims_builtin() {
        let cause = "its manifest claims to be built in, which only the host's own plugins are";
        warnings.push(Problem::warning(cause, "take the claim out of the manifest"));
    }
    if manifest.__aborts_on_panic()
        && manifest.delivery() == Delivery::Library
        && !settings.allow_abort
    {
        warnings.push(crate::abi::library::abort_problem());
    }
    warnings
}
