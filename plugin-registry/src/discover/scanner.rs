//! Reads folders and single files.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use plugin_core::Problem;
use plugin_registry_input::layout::fold_case;

use super::file::{
    is_library, is_module, is_same_name, is_sidecar, is_world_writable, linked_file, sidecar_of,
};
use super::findings::{Findings, PluginFile};
use super::sidecar::Scripts;
use super::{classify, sidecar};
use crate::origin::Origin;
use crate::settings::Settings;

pub(crate) struct Scanner {
    settings: Arc<Settings>,
    /// The folders already read, so that one named twice does not shadow itself.
    seen: HashSet<PathBuf>,
}

impl Scanner {
    pub(crate) fn new(settings: Arc<Settings>) -> Self {
        Self { settings, seen: HashSet::new() }
    }

    pub(crate) fn folder(&mut self, dir: &Path, origin: Origin) -> Findings {
        let mut scan = Scan::new(&self.settings, origin);
        let paths = scan.list(dir);
        if paths.is_empty() || !self.seen.insert(dir.canonicalize().unwrap_or_else(|_| dir.into()))
        {
            return scan.findings;
        }
        // Sidecars go first, so that their scripts are not taken for commands.
        let (sidecars, others): (Vec<_>, Vec<_>) =
            paths.into_iter().partition(|path| is_sidecar(path));
        sidecars.iter().for_each(|path| scan.add(path));
        let claimed = scan.findings.files.iter().flat_map(|file| &file.files);
        let claimed: HashSet<_> = claimed.chain(&sidecars).map(|path| fold_case(path)).collect();
        disown_shared_scripts(&mut scan.findings.files);
        for path in &others {
            let is_script = || {
                claimed.contains(&fold_case(path))
                    || sidecar_of(path).is_some_and(|it| claimed.contains(&fold_case(&it)))
            };
            if claimed.is_empty() || !is_script() || is_library(path) || is_module(path) {
                scan.add(path);
            }
        }
        let is_open = || fs::metadata(dir).is_ok_and(|dir| is_world_writable(&dir));
        if !scan.findings.files.is_empty() && is_open() && !scan.allow_writable(dir) {
            scan.findings.files.clear();
        }
        scan.findings
    }

    /// A file that need not be a plugin. A script stands for its sidecar.
    pub(crate) fn any_file(&self, path: &Path, origin: Origin) -> Findings {
        let mut scan = Scan::new(&self.settings, origin);
        scan.add(
            &sidecar_of(path)
                .filter(|it| !is_library(path) && !is_module(path) && it.is_file())
                .unwrap_or_else(|| path.into()),
        );
        scan.findings
    }

    /// A file that was named as a plugin, so that it is a problem if it is none.
    pub(crate) fn named_file(&self, path: &Path, origin: Origin) -> Findings {
        let mut findings = self.any_file(path, origin);
        if findings.files.is_empty() && findings.problems.is_empty() {
            let remedy = format!(
                "name a library, a module, an executable plugin, a script with a `.plugin.toml`, or a `{}-*` command",
                self.settings.host(),
            );
            findings.problems.push(Problem::new("it is not a plugin", remedy).with_path(path));
        }
        findings
    }
}

/// A script that several sidecars run belongs to none of them, so each is known by its sidecar alone.
fn disown_shared_scripts(sidecars: &mut [PluginFile]) {
    let mut users = HashMap::<_, usize>::new();
    sidecars.iter().for_each(|sidecar| *users.entry(sidecar.command.clone()).or_default() += 1);
    for sidecar in sidecars.iter_mut().filter(|sidecar| users[&sidecar.command] > 1) {
        sidecar.files.truncate(1);
        sidecar.command.clone_from(&sidecar.files[0]);
    }
}

/// One pass over a folder or a file.
struct Scan<'a> {
    settings: &'a Settings,
    origin: Origin,
    scripts: Scripts,
    findings: Findings,
}

impl<'a> Scan<'a> {
    fn new(settings: &'a Settings, origin: Origin) -> Self {
        Self { settings, origin, scripts: Scripts::default(), findings: Findings::default() }
    }

    /// The files of a folder that may be plugins, by name.
    fn list(&mut self, dir: &Path) -> Vec<PathBuf> {
        let (prefix, is_on_path) =
            (format!("{}-", self.settings.host()), self.origin == Origin::Path);
        let is_wanted = |name: &[u8]| {
            if is_on_path {
                is_same_name(&name[..prefix.len().min(name.len())], &prefix)
            } else {
                !name.starts_with(b".")
            }
        };
        let names = fs::read_dir(dir).and_then(|entries| {
            let names = entries.map(|entry| entry.map(|entry| entry.file_name()));
            names
                .filter(|name| name.as_ref().map_or(true, |it| is_wanted(it.as_encoded_bytes())))
                .collect()
        });
        let mut names: Vec<_> = names.unwrap_or_else(|error| {
            let is_absent = error.kind() == io::ErrorKind::NotFound && !dir.is_symlink();
            // A stale `PATH` is common, and no business of this host's.
            let is_stale = is_on_path && error.kind() != io::ErrorKind::PermissionDenied;
            if !is_absent && !is_stale {
                let remedy = "make it a folder that this user can read, or stop naming it";
                self.problem(
                    dir,
                    Problem::new(format!("the folder can't be read: {error}"), remedy),
                );
            }
            Vec::new()
        });
        names.sort_unstable();
        names.iter().map(|name| dir.join(name)).collect()
    }

    fn add(&mut self, path: &Path) {
        let Some(target) = linked_file(path) else { return self.add_file(path) };
        let Findings { files, problems } = &self.findings;
        let earlier = (files.len(), problems.len());
        self.add_file(&target);
        for found in &mut self.findings.files[earlier.0..] {
            (found.command, found.files) = (path.into(), vec![path.into()]);
        }
        for problem in &mut self.findings.problems[earlier.1..] {
            *problem = problem.clone().with_path(path);
        }
    }

    fn add_file(&mut self, path: &Path) {
        let file = match fs::metadata(path) {
            Ok(file) if file.is_file() => file,
            Ok(_) => return,
            Err(error) if path.is_symlink() => {
                return self.problem(
                    path,
                    Problem::new(
                        format!("the link leads to no file: {error}"),
                        "remove the link, or repair it",
                    ),
                );
            }
            Err(error) => {
                return self.problem(
                    path,
                    Problem::new(
                        format!("it can't be read: {error}"),
                        "check its path and permissions",
                    ),
                );
            }
        };
        let read = match is_sidecar(path) {
            true => sidecar::read(path, self.settings, &mut self.scripts).map(Some),
            false => classify::read(path, &file, self.origin, self.settings),
        };
        let Ok(Some((found, warnings))) = read.map_err(|problem| self.problem(path, problem))
        else {
            return;
        };
        warnings.into_iter().for_each(|warning| self.problem(path, warning));
        let script = (found.command != path).then(|| fs::metadata(&found.command).ok()).flatten();
        for (path, file) in [(path, Some(file)), (&found.command, script)] {
            if file.is_some_and(|file| is_world_writable(&file)) && !self.allow_writable(path) {
                return;
            }
        }
        self.findings.files.push(found);
    }

    fn allow_writable(&mut self, path: &Path) -> bool {
        let (is_allowed, remedy) = (!self.settings.refuse_writable, "run `chmod o-w` on it");
        let problem = match is_allowed {
            true => {
                Problem::warning("it is world-writable, so any user can put code in it", remedy)
            }
            false => Problem::new("it is world-writable, so this host refuses it", remedy),
        };
        self.problem(path, problem);
        is_allowed
    }

    fn problem(&mut self, path: &Path, problem: Problem) {
        self.findings.problems.push(problem.with_path(path));
    }
}
