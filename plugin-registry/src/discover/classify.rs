//! What one file is: a library, a module, an executable, a script, a command, or nothing to a host.

use std::fs::{self, Metadata};
use std::path::Path;

use plugin_core::{Delivery, Manifest, Name, Problem};
use plugin_core_runtime::bridge::ManifestDetails;
use plugin_registry_engine::manifest_section;

use super::file::{
    self, Stamp, is_executable, is_library, is_module, is_world_writable, sidecar_of,
};
use super::findings::{
    ExecutableFile, Fault, Form, LibraryFile, PluginFile, manifest_problem, manifest_warnings,
};
use super::section;
use super::window::Windowed;
use crate::origin::Origin;
use crate::settings::Settings;

/// Whether running `path` is what the user means: it is a program, and has no manifest.
pub(crate) fn is_command(path: &Path, settings: &Settings) -> bool {
    let is_open = |path: &Path| fs::metadata(path).is_ok_and(|file| is_world_writable(&file));
    let Ok(file) = &fs::metadata(path) else { return false };
    file.is_file()
        && is_executable(path, file)
        && !(settings.refuse_writable && (is_open(path) || path.parent().is_some_and(is_open)))
        && !is_library(path)
        && !is_module(path)
        && file::linked_file(path).is_none()
        && !sidecar_of(path).is_some_and(|sidecar| sidecar.exists())
        && matches!(executable_manifest(path, file, settings), Ok(None) | Err(Fault::Unreadable(_)))
}

fn executable_manifest(
    path: &Path,
    file: &Metadata,
    settings: &Settings,
) -> Result<Option<Manifest>, Fault> {
    let Some(binary) = section::read(path, file.len(), settings.limits().manifest)? else {
        return Ok(None);
    };
    let Some(section) = &binary.manifest else { return Ok(None) };
    let manifest = Manifest::parse_with_nesting(section, settings.limits().nesting)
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
        section::read(path, file.len(), settings.limits().manifest)?.ok_or_else(not_a_library)?;
    if !settings.any_platform {
        binary.check_system().and_then(|()| binary.check_architecture())?;
    }
    let remedy = "build it with `export_library!`, or move it out of the plugin folder";
    let section =
        binary.manifest.ok_or_else(|| Problem::new("it has no plugin manifest", remedy))?;
    let manifest = Manifest::parse_with_nesting(&section, settings.limits().nesting)
        .map_err(|error| manifest_problem(&error))?;
    match manifest.delivery() {
        Delivery::Library => Ok(manifest),
        _ => Err(Problem::new(
            "it is an executable plugin, named like a library",
            "take the extension off",
        )),
    }
}

fn module_manifest(
    path: &Path,
    about: &Metadata,
    settings: &Settings,
) -> Result<Manifest, Problem> {
    let file = fs::File::open(path).map_err(|error| {
        Problem::new(format!("it can't be read: {error}"), "check its permissions")
    })?;
    let section =
        manifest_section(Windowed::new(file, about.len()), about.len(), settings.limits().manifest)
            .map_err(|error| Problem::new(error, "download or build the plugin again"))?;
    let remedy =
        "build it with `export_library!` for wasm32-wasip1, or move it out of the plugin folder";
    let section = section.ok_or_else(|| Problem::new("it has no plugin manifest", remedy))?;
    let manifest = Manifest::parse_with_nesting(&section, settings.limits().nesting)
        .map_err(|error| manifest_problem(&error))?;
    match manifest.delivery() {
        Delivery::Wasm => Ok(manifest),
        _ => Err(Problem::new(r#"its manifest lacks `"module": 1`"#, remedy)),
    }
}

/// What a file that is no sidecar holds, and the warnings about it.
pub(super) fn read(
    path: &Path,
    file: &Metadata,
    origin: Origin,
    settings: &Settings,
) -> Result<Option<(PluginFile, Vec<Problem>)>, Problem> {
    let found = |warnings, form| {
        Ok(Some((PluginFile { form, command: path.into(), files: vec![path.into()] }, warnings)))
    };
    if is_library(path) || is_module(path) {
        if origin == Origin::Path {
            return Ok(None);
        }
        let manifest = if is_module(path) {
            module_manifest(path, file, settings)
        } else {
            library_manifest(path, file, settings)
        }?;
        let warnings = manifest_warnings(&manifest, settings);
        let form = if is_module(path) { Form::Module } else { Form::Library };
        return found(
            warnings,
            form(LibraryFile { path: path.into(), stamp: Stamp::of(file), manifest }),
        );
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
            let warnings = manifest_warnings(&manifest, settings);
            found(
                warnings,
                Form::Executable(ExecutableFile {
                    program: path.into(),
                    is_own_program: true,
                    args: Vec::new(),
                    manifest,
                }),
            )
        }
        (Err(Fault::Unusable(problem)), _) => Err(problem),
        (Ok(Some(_)), _) | (_, Some(_)) if !runs => Err(not_executable()),
        (_, Some(name)) => {
            let name =
                Name::foreign(name).map_err(|error| Problem::new(error, "rename the file"))?;
            found(Vec::new(), Form::Command(name))
        }
        (Err(Fault::Unreadable(problem)), None) if runs => Err(problem),
        _ => Ok(None),
    }
}
