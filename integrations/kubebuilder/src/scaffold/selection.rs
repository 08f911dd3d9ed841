//! The files that a `Scaffolder` may see and write.

use std::fs;
use std::path::Path;

use glob::{MatchOptions, Pattern};
use plugin_core::{Error, Result, code};

use crate::{Request, Response, Scaffolder};

/// As much as one message to a plugin may hold.
pub(super) const MOST_BYTES: u64 = 256 << 20;

pub(super) fn too_large() -> Error {
    let message = "the files that the plugin asks for are past the limit of 256 MiB; move the large ones out of the project";
    Error::coded(code::LIMIT, message)
}

pub(super) struct Selection {
    taken: Vec<Pattern>,
    left: Vec<Pattern>,
}

fn any(patterns: &[Pattern], path: &str) -> bool {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    patterns.iter().any(|pattern| pattern.matches_with(path, options))
}

impl Selection {
    pub(super) fn of(scaffolder: &dyn Scaffolder) -> Result<Self> {
        let mut selection = Self { taken: Vec::new(), left: Vec::new() };
        for glob in scaffolder.files()? {
            let (list, text) = match glob.strip_prefix('!') {
                Some(text) => (&mut selection.left, text),
                None => (&mut selection.taken, &*glob),
            };
            list.push(Pattern::new(text).map_err(|error| {
                Error::new(format!("the plugin asks for `{glob}`, which is no glob: {}", error.msg))
            })?);
        }
        Ok(selection)
    }

    /// Kubebuilder writes wherever a path leads, so one that leaves the project is never taken.
    pub(super) fn takes(&self, path: &str) -> bool {
        let is_plain = |part: &str| {
            !["", ".", ".."].contains(&part)
                && !part.eq_ignore_ascii_case(".git")
                && !part.contains(|c| c == '\\' || c == '\0' || cfg!(windows) && c == ':')
        };
        path.split('/').all(is_plain) && any(&self.taken, path) && !any(&self.left, path)
    }

    /// Whether a glob such as `!vendor/**` leaves out all of a folder.
    pub(super) fn leaves_all_of(&self, dir: &str) -> bool {
        let is_whole = |pattern: &Pattern| pattern.as_str().strip_suffix("/**") == Some(dir);
        dir.rsplit('/').next() == Some(".git") || self.left.iter().any(is_whole)
    }

    /// Calls the scaffolder, and keeps the files that changed. `dir` is the project's folder.
    pub(super) fn run(
        &self,
        scaffolder: &dyn Scaffolder,
        request: &Request,
        dir: &Path,
    ) -> Result<Response> {
        let mut response = scaffolder.scaffold(request)?;
        response.files.retain(|path, text| request.file(path) != Some(text));
        // Kubebuilder sends U+FFFD in place of each byte that is not UTF-8.
        let is_not_text = |path: &str| {
            fs::read(dir.join(path)).is_ok_and(|bytes| str::from_utf8(&bytes).is_err())
        };
        let altered =
            request.files().find(|(path, text)| text.contains('\u{fffd}') && is_not_text(path));
        for (path, text) in &response.files {
            if !self.takes(path) {
                return Err(Error::new(format!(
                    "the plugin would write `{path}`, which is not among the files that it asks for, so nothing was written; tell its author"
                )));
            }
            let copied = altered.filter(|_| text.contains('\u{fffd}')).map(|(path, _)| path);
            if let Some(path) = Some(&**path).filter(|path| is_not_text(path)).or(copied) {
                return Err(Error::new(format!(
                    "{path} is not UTF-8, so nothing was written; save it as UTF-8"
                )));
            }
        }
        Ok(response)
    }
}
