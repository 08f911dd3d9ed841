//! The versions that a git index has listed, and lists no longer. krew's index only ever has the newest.

use std::ffi::OsStr;
use std::sync::Arc;

use plugin_core::Result;

use super::{Index, Indexes, Release, git};
use crate::files;
use crate::store::Stage;

impl Indexes<'_> {
    /// The latest manifest of the package `name` in the index's history that `is_wanted`.
    pub(crate) fn in_history(
        &self,
        index: &str,
        name: &str,
        is_wanted: &dyn Fn(&Release) -> bool,
    ) -> Option<Release> {
        let index = self.get(index).ok().filter(|index| index.is_git && !self.0.offline)?;
        let warn = |error: &_| {
            self.0.observer.warn(&format!(
                "the history of the index `{}` can't be read: {error:#}",
                index.name
            ))
        };
        let clone = self.whole_clone(&index).inspect_err(warn).ok()?;
        let git = |args: &[&str]| {
            git::output(&clone.path().join("git"), &args.iter().map(OsStr::new).collect::<Vec<_>>())
        };
        // Only the first parent's line was ever published. A merged branch may hold what its review turned down.
        let (newest, older) = (format!("plugins/{name}.yaml"), format!("versions/{name}"));
        let log = git(&[
            "log",
            "--first-parent",
            "-m",
            "--no-renames",
            "--no-show-signature",
            "--diff-filter=AM",
            "--name-only",
            "--format=%H",
            "--",
            &newest,
            &older,
        ])?;
        let mut commit = "";
        for line in log.lines().filter(|line| !line.is_empty()) {
            if !line.contains('/') {
                commit = line;
                continue;
            }
            let (object, base) = (format!("{commit}:{line}"), clone.path().join(commit));
            let is_small = git(&["cat-file", "-s", &object])
                .and_then(|size| size.trim().parse::<u64>().ok())
                .is_some_and(|size| size <= index.limits.document);
            let release = is_small
                .then(|| git(&["cat-file", "blob", &object]))
                .flatten()
                .and_then(|text| Release::parse(&text, &index.name, &base, &index.limits).ok());
            let Some(release) =
                release.filter(|release| release.name == name && is_wanted(release))
            else {
                continue;
            };
            // Its archives may be in the index too.
            if release.builds.iter().any(|build| !build.uri.contains("://")) && !base.exists() {
                files::make_dirs(&base).ok()?;
                git(&["--work-tree", base.to_str()?, "checkout", "--quiet", commit, "--", ":/"])?;
            }
            return Some(release);
        }
        None
    }

    fn whole_clone(&self, index: &Index) -> Result<Arc<Stage>> {
        if let Some(clone) = self.0.work().histories.get(&index.name) {
            return Ok(Arc::clone(clone));
        }
        let clone = Arc::new(Stage::elsewhere()?);
        files::set_mode(clone.path(), 0o700)?;
        git::clone(
            &index.source,
            &clone.path().join("git"),
            index.limits.stall,
            git::History::Keep,
        )?;
        self.0.work().histories.insert(index.name.clone(), Arc::clone(&clone));
        Ok(clone)
    }
}
