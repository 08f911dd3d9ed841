//! Runs a `Scaffolder` without Kubebuilder.

use std::fs;
use std::path::Path;

use plugin_core::{Error, Result};

use super::selection::{MOST_BYTES, Selection, too_large};
use crate::{Project, Request, Response, Scaffolder};

/// Runs a [`Scaffolder`] on the project in `dir` as Kubebuilder would, and returns the files that it wrote.
/// The request's files and project are read from there. A file that is not UTF-8 can't be passed as text, so
/// it is left out with a note, and is never written over.
///
/// ```no_run
/// # use plugin_kubebuilder::{Request, Scaffolder, Subcommand, scaffold_dir};
/// # fn chain(steps: Vec<plugin_core::Instance<dyn Scaffolder>>) -> plugin_core::Result<()> {
/// // let steps = registry.chain::<dyn Scaffolder>("owners,multicluster-runtime/v1-alpha")?;
/// for step in steps {
///     scaffold_dir(&*step, "myop", Request::new(Subcommand::Edit, ["--provider", "file"]))?;
/// }
/// # Ok(()) }
/// ```
///
/// # Errors
/// If the scaffolder fails, in which case nothing is written, or if a file can't be read or written.
pub fn scaffold_dir(
    scaffolder: &dyn Scaffolder,
    dir: impl AsRef<Path>,
    mut request: Request,
) -> Result<Response> {
    let (dir, selection) = (dir.as_ref(), Selection::of(scaffolder)?);
    let at = |path: &Path, error: std::io::Error| Error::from(error).at(path.display());
    if let Some(project) = Project::read(dir)? {
        request.project = project;
    }
    let (mut open, mut size, mut left_out) = (vec![String::new()], 0, Vec::new());
    while let Some(prefix) = open.pop() {
        let folder = dir.join(&prefix);
        for entry in fs::read_dir(&folder).map_err(|error| at(&folder, error))? {
            let entry = entry.map_err(|error| at(&folder, error))?;
            let (path, name) =
                (entry.path(), prefix.clone() + &entry.file_name().to_string_lossy());
            if entry.file_name().to_str().is_none() {
                left_out.extend(
                    (path.is_dir() || selection.takes(&name))
                        .then(|| format!("the name of {name}")),
                );
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                open.extend((!selection.leaves_all_of(&name)).then(|| name + "/"));
            } else if selection.takes(&name) && path.is_file() {
                size += path.metadata().map_or(0, |about| about.len());
                if size > MOST_BYTES {
                    return Err(too_large());
                }
                let bytes = fs::read(&path).map_err(|error| at(&path, error))?;
                match String::from_utf8(bytes) {
                    Ok(text) => drop(request.files.insert(name, text)),
                    Err(_) => left_out.push(name),
                }
            }
        }
    }

    left_out.sort();
    let note = left_out.first().map(|first| {
        let more = Some(left_out.len() - 1).filter(|&more| more > 0);
        let more = more.map(|more| format!(", nor did it get {more} more like it")).unwrap_or_default();
        format!("{first} is not UTF-8, so the plugin did not get it{more}; save it as UTF-8 if the plugin needs it")
    });
    let mut response = selection.run(scaffolder, &request, dir).map_err(|error| match &note {
        Some(note) => error.at(note),
        None => error,
    })?;
    response.notes.extend(note);
    for (name, text) in &response.files {
        let path = dir.join(name);
        fs::create_dir_all(path.parent().unwrap_or(dir))
            .and_then(|()| fs::write(&path, text))
            .map_err(|error| at(&path, error))?;
    }
    Ok(response)
}
