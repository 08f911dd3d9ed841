//! From folders and files to entries and problems. Nothing here runs a plugin's code.

mod classify;
mod file;
#[cfg(all(test, target_os = "linux"))]
mod foreign;
mod section;
mod sidecar;
mod window;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use plugin_core::Problem;

pub(crate) use self::classify::is_command;
use self::classify::{Listed, read};
pub(crate) use self::file::{PROGRAM_SUFFIXES, Stamp};
use self::file::{is_library, is_world_writable, sidecar_of};
use crate::{Entry, Found, Origin};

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
