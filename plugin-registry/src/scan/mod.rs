//! From folders and files to entries and problems. Nothing here runs a plugin's code.

mod file;
mod section;
mod sidecar;

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use plugin_core::{Delivery, Error, Kind, Manifest, Name, Problem, Spec, code};

pub(crate) use self::file::{PROGRAM_SUFFIXES, Stamp};
use self::file::{is_executable, is_library, is_world_writable, sidecar_of};
use crate::abi::library::LibraryFile;
use crate::entry::Loader;
use crate::process::Executable;
use crate::settings::Settings;
use crate::{Entry, Found, Origin};

/// The plugins of one file.
struct Listed {
    specs: Vec<Spec>,
    loader: Loader,
    /// What is run or opened.
    command: PathBuf,
    /// What was found in the folder.
    files: Vec<PathBuf>,
    warnings: Vec<Problem>,
}

pub(crate) fn folder(found: &mut Found, dir: &Path, origin: Origin) {
    let prefix = format!("{}-", found.settings.host);
    let is_wanted = |name: &[u8]| match origin {
        Origin::Path => name.starts_with(prefix.as_bytes()),
        _ => !name.starts_with(b"."),
    };
    let names = fs::read_dir(dir).and_then(|entries| {
        let names = entries.map(|entry| entry.map(|entry| entry.file_name()));
        names
            .filter(|name| name.as_ref().map_or(true, |n| is_wanted(n.as_encoded_bytes())))
            .collect()
    });
    let mut names: Vec<_> = match names {
        Ok(names) => names,
        Err(error) if error.kind() == io::ErrorKind::NotFound && !dir.is_symlink() => return,
        // A stale `PATH` is common, and no business of this host's.
        Err(error) if origin == Origin::Path && error.kind() != io::ErrorKind::PermissionDenied => {
            return;
        }
        Err(error) => {
            let remedy = "make it a folder that this user can read, or stop naming it";
            return found.problem(
                Problem::new(format!("the folder can't be read: {error}"), remedy).with_path(dir),
            );
        }
    };
    if names.is_empty() || !found.seen.insert(dir.canonicalize().unwrap_or_else(|_| dir.into())) {
        return;
    }
    names.sort_unstable();
    let before = found.entries.len();
    let mut scripts = Vec::new();
    // Sidecars go first, so that their scripts are not taken for commands.
    let (sidecars, others): (Vec<_>, Vec<_>) =
        names.iter().map(|name| dir.join(name)).partition(|p| sidecar::is_one(p));
    for path in sidecars.iter().chain(&others) {
        let is_script = !sidecars.is_empty()
            && (scripts.contains(path) || sidecar_of(path).is_some_and(|s| sidecars.contains(&s)));
        if !is_script || is_library(path) {
            scripts.extend(
                add(found, path, origin).into_iter().filter(|_| sidecar::is_one(path)).flatten(),
            );
        }
    }
    if !sidecars.is_empty() {
        disown_shared_scripts(&mut found.entries[before..]);
    }
    if found.entries.len() > before
        && fs::metadata(dir).is_ok_and(|dir| is_world_writable(&dir))
        && !allow_writable(found, dir)
    {
        found.entries.truncate(before);
    }
}

/// A script that several sidecars run belongs to none of them, so each is known by its sidecar alone.
fn disown_shared_scripts(entries: &mut [Entry]) {
    let users: Vec<_> =
        entries.iter().map(|entry| (entry.command.clone(), entry.files.first().cloned())).collect();
    for entry in entries.iter_mut().filter(|entry| entry.path().is_some_and(sidecar::is_one)) {
        if users
            .iter()
            .any(|(script, sidecar)| *script == entry.command && sidecar.as_deref() != entry.path())
        {
            entry.files.truncate(1);
            entry.command = entry.path().map(|sidecar| sidecar.to_string_lossy().into());
        }
    }
}

pub(crate) fn inspect(found: &mut Found, path: &Path) {
    add(found, &described_by(path), Origin::File);
}

/// The file's sidecar, or else itself.
fn described_by(path: &Path) -> PathBuf {
    sidecar_of(path)
        .filter(|sidecar| !is_library(path) && sidecar.is_file())
        .unwrap_or_else(|| path.into())
}

pub(crate) fn named_file(found: &mut Found, path: &Path, origin: Origin) {
    let problems = found.problems.len();
    if add(found, &described_by(path), origin).is_none() && found.problems.len() == problems {
        let remedy = format!(
            "name a library, an executable plugin, a script with a `.plugin.toml`, or a `{}-*` command",
            found.settings.host,
        );
        found.problem(Problem::new("it is not a plugin", remedy).with_path(path));
    }
}

/// Whether running `path` is what the user means: it is a program, and has no manifest.
pub(crate) fn is_command(path: &Path, settings: &Settings) -> bool {
    let is_open = |path: &Path| fs::metadata(path).is_ok_and(|file| is_world_writable(&file));
    fs::metadata(path).is_ok_and(|file| file.is_file() && is_executable(path, &file))
        && !(settings.refuse_writable && (is_open(path) || path.parent().is_some_and(is_open)))
        && !is_library(path)
        && !sidecar_of(path).is_some_and(|sidecar| sidecar.exists())
        && matches!(executable_manifest(path, settings), Ok(None) | Err(Fault::Unreadable(_)))
}

/// Adds a file's plugins, and returns the files that they are made of.
fn add(found: &mut Found, path: &Path, origin: Origin) -> Option<Vec<PathBuf>> {
    let file = match fs::metadata(path) {
        Ok(file) if file.is_file() => file,
        Ok(_) => return None,
        Err(error) => {
            let problem = match path.is_symlink() {
                true => Problem::new(
                    format!("the link leads to no file: {error}"),
                    "remove the link, or repair it",
                ),
                false => Problem::new(
                    format!("it can't be read: {error}"),
                    "check its path and permissions",
                ),
            };
            found.problem(problem.with_path(path));
            return None;
        }
    };
    let listed = read(path, &file, origin, &found.settings);
    let Listed { specs, loader, command, files, warnings } =
        listed.map_err(|problem| found.problem(problem.with_path(path))).ok()??;
    found.problems.extend(warnings.into_iter().map(|warning| warning.with_path(path)));
    let script = (command != path).then(|| fs::metadata(&command).ok()).flatten();
    for (path, file) in [(path, Some(file)), (&command, script)] {
        if file.is_some_and(|file| is_world_writable(&file)) && !allow_writable(found, path) {
            return None;
        }
    }
    let command: Arc<str> = command.to_string_lossy().into();
    for spec in specs {
        let entry = found.add(spec, origin, loader.clone());
        (entry.command, entry.files) = (Some(Arc::clone(&command)), files.clone());
    }
    Some(files)
}

fn allow_writable(found: &mut Found, path: &Path) -> bool {
    let (allowed, remedy) = (!found.settings.refuse_writable, "run `chmod o-w` on it");
    let problem = match allowed {
        true => Problem::warning("it is world-writable, so any user can put code in it", remedy),
        false => Problem::new("it is world-writable, so this host refuses it", remedy),
    };
    found.problem(problem.with_path(path));
    allowed
}

/// Why a file gave no manifest.
enum Fault {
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

fn manifest_problem(error: &Error) -> Problem {
    match error.code() {
        Some(code::INCOMPATIBLE) => {
            Problem::new(error, "upgrade the host, or use a build of the plugin made for it")
        }
        _ => Problem::new(error, "correct the manifest, or reinstall the plugin"),
    }
}

fn executable_manifest(path: &Path, settings: &Settings) -> Result<Option<Manifest>, Fault> {
    let Some(binary) = section::read(path, settings.limits.manifest)? else { return Ok(None) };
    let Some(section) = &binary.manifest else { return Ok(None) };
    let manifest =
        Manifest::parse(section).map_err(|error| Fault::Unusable(manifest_problem(&error)))?;
    // A program that links a plugin library's crate has that crate's manifest, and is no plugin.
    if manifest.delivery() != Delivery::Executable {
        return Ok(None);
    }
    binary.check_system().map_err(Fault::Unusable)?;
    Ok(Some(manifest))
}

fn library_manifest(path: &Path, settings: &Settings) -> Result<Manifest, Problem> {
    let not_a_library = || {
        Problem::new(
            "it is empty, or not a shared library",
            "reinstall the plugin, or remove the file",
        )
    };
    let binary = section::read(path, settings.limits.manifest)?.ok_or_else(not_a_library)?;
    binary.check_system().and_then(|()| binary.check_architecture())?;
    let remedy = "build it with `export_library!`, or move it out of the plugin folder";
    let section =
        binary.manifest.ok_or_else(|| Problem::new("it has no plugin manifest", remedy))?;
    let manifest = Manifest::parse(&section).map_err(|error| manifest_problem(&error))?;
    match manifest.delivery() {
        Delivery::Library => Ok(manifest),
        _ => Err(Problem::new(
            "it is an executable plugin, named like a library",
            "take the extension off",
        )),
    }
}

fn read(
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
        let manifest = library_manifest(path, settings)?;
        let library = LibraryFile::new(path, Stamp::of(file), manifest.clone());
        return Ok(Some(with_manifest(&manifest, Loader::Library(Arc::new(library)))));
    }

    let command = file::command_name(path, settings);
    let runs = is_executable(path, file);
    // A folder may hold `myapp-foo.d` or a README; a file with no extension is worth a look.
    if !runs && origin != Origin::Path && path.extension().is_some_and(|e| e != "sh" && e != "py") {
        return Ok(None);
    }
    let not_executable = || Problem::new("it is not executable", "run `chmod +x` on it");
    match (executable_manifest(path, settings), command) {
        (Ok(Some(manifest)), _) if runs => {
            let executable = Executable::new(path.into(), Vec::new(), manifest.plugins().to_vec());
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

fn manifest_warnings(manifest: &Manifest, settings: &Settings) -> Vec<Problem> {
    let mut warnings = Vec::new();
    if manifest.claims_builtin() {
        let cause = "its manifest claims to be built in, which only the host's own plugins are";
        warnings.push(Problem::warning(cause, "take the claim out of the manifest"));
    }
    if manifest.aborts_on_panic()
        && manifest.delivery() == Delivery::Library
        && !settings.allow_abort
    {
        warnings.push(crate::abi::library::abort_problem());
    }
    warnings
}
