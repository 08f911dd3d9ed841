//! Finding what is damaged in the store, and deleting what is left of projects that are gone.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use plugin_core::{Problem, Result};
use plugin_registry_input::stable_name;
use serde::Deserialize;

use crate::Installer;
use crate::files::{self, name_of};
use crate::store::{Depth, Link};

/// What `.project.json` and `.synced.json` both have.
#[derive(Deserialize)]
struct Rooted {
    root: PathBuf,
}

/// The project that a folder of links belongs to.
fn root_of(dir: &Path) -> Option<PathBuf> {
    let recorded = [".project.json", ".synced.json"]
        .iter()
        .find_map(|file| files::read_json::<Rooted>(&dir.join(file)).ok()?);
    // A path that is not UTF-8 was not recorded exactly.
    recorded
        .map(|it| it.root)
        .filter(|root| stable_name(root) == name_of(dir))
        .map(|root| dunce::simplified(&root).into())
}

/// # Upkeep
impl Installer {
    /// What is damaged in the store, each with its remedy. A package's files are judged by their sizes.
    ///
    /// # Errors
    /// If the store's folders can't be read.
    pub fn problems(&self) -> Result<Vec<Problem>> {
        self.damage(Depth::Sizes)
    }

    /// As [`problems`](Self::problems), but reads each file, and compares it with the checksum that it had when it
    /// was installed.
    ///
    /// # Errors
    /// If the store's folders can't be read.
    pub fn verify(&self) -> Result<Vec<Problem>> {
        self.damage(Depth::Contents)
    }

    fn damage(&self, depth: Depth) -> Result<Vec<Problem>> {
        let (store, mut seen) = (&self.store, HashSet::new());
        let projects = files::children(&store.path("projects"))?;
        let mut problems = self.damaged_records(&projects)?;
        for dir in [None].into_iter().chain(projects.iter().map(Some)) {
            for link in
                store.links(&dir.map_or_else(|| store.user_dirs(), |dir| vec![dir.clone()]))?
            {
                problems.extend(
                    seen.insert((link.name.clone(), link.id.clone()))
                        .then(|| self.damaged_package(&link, dir, depth))
                        .flatten(),
                );
            }
        }
        Ok(problems)
    }

    fn damaged_package(
        &self,
        link: &Link,
        project: Option<&PathBuf>,
        depth: Depth,
    ) -> Option<Problem> {
        let (name, package) = (&link.name, self.store.linked(link).unwrap_or_default());
        let remedy = |flag: &str| match (project.map(|dir| root_of(dir)), &package) {
            (Some(Some(root)), _) if root.is_dir() => {
                format!("run `sync{flag}` in {}", root.display())
            }
            (Some(Some(_)), _) => "run `gc`".into(),
            (Some(None), _) => format!("run `sync{flag}` in its project"),
            (None, Some(package)) => match package.index() {
                Some(index) if crate::oci::is_registry(index) => format!("run `add {index}{flag}`"),
                Some(index) => format!("run `add {index}/{name}{flag}`"),
                None if crate::payload::is_local(package.uri()) => {
                    format!("run `add {}{flag}`", package.uri())
                }
                None => format!("run `add {} --sha256 {}{flag}`", package.uri(), package.sha256()),
            },
            (None, None) => format!("run `add {name}`, or `add` the file that it came from"),
        };
        let problem = match &package {
            None => Problem::new(
                format!("the package `{name}` has lost its receipt or its file"),
                remedy(""),
            ),
            Some(package) => match package.damage(depth) {
                Some(damage) => {
                    Problem::new(format!("the package `{name}` is damaged: {damage}"), remedy(""))
                }
                None if depth == Depth::Contents && !package.receipt.has_digests => {
                    Problem::warning(
                        format!(
                            "the package `{name}` is from release 0.1, which kept no checksums of its files"
                        ),
                        remedy(" --force"),
                    )
                }
                None => return None,
            },
        };
        Some(problem.with_path(&link.path))
    }

    fn damaged_records(&self, projects: &[PathBuf]) -> Result<Vec<Problem>> {
        let store = &self.store;
        let mut records =
            [files::children(&store.path("history"))?, files::children(&store.path("grants"))?]
                .concat();
        records.extend(["host.json", "roots.json", "pins.json"].map(|name| store.path(name)));
        records.extend(
            projects.iter().flat_map(|dir| [dir.join(".project.json"), dir.join(".synced.json")]),
        );
        records.retain(|file| {
            files::read_json::<serde::de::IgnoredAny>(file)
                .is_err_and(|error| error.code() == Some(plugin_core::code::INVALID))
        });
        let format = store.path("format");
        let is_sound = files::read_text(&format, 64)
            .is_ok_and(|text| text.is_none_or(|text| text.trim().parse::<u64>().is_ok()));
        let problem = |file: PathBuf| {
            let remedy = if file.ends_with("pins.json") {
                "delete it, and `pin` those plugins again"
            } else {
                "delete it; it is written again when it is needed"
            };
            Problem::new("it is damaged", remedy).with_path(file)
        };
        Ok(records.into_iter().chain((!is_sound).then_some(format)).map(problem).collect())
    }

    /// Deletes the links of the projects that are gone, and the packages that only those had. Returns the folders
    /// where those projects were.
    ///
    /// # Errors
    /// If the store can't be changed.
    pub fn remove_gone_projects(&self) -> Result<Vec<PathBuf>> {
        let names = [
            self.settings.project_file().into(),
            self.settings.lock_file(),
            PathBuf::from("plugins.lock"),
        ];
        let is_gone = |root: &PathBuf| {
            names.iter().all(|name| {
                root.join(name).try_exists().is_ok_and(|exists| !exists) || root.is_file()
            })
        };
        let locked = (!self.dry_run && self.store.path("packages").exists())
            .then(|| self.store.lock())
            .transpose()?;
        let mut gone = Vec::new();
        for dir in files::children(&self.store.path("projects"))? {
            // A project that is being synced for the first time may have no files yet.
            let is_busy =
                || File::open(dir.join(".lock")).is_ok_and(|turn| turn.try_lock().is_err());
            let Some(root) = root_of(&dir).filter(|root| is_gone(root) && !is_busy()) else {
                continue;
            };
            locked.iter().try_for_each(|locked| locked.discard(&dir))?;
            gone.push(root);
        }
        locked.iter().try_for_each(|locked| {
            locked.collect_garbage().and_then(|()| self.update_shims(Vec::new()))
        })?;
        gone.sort();
        Ok(gone)
    }
}
