//! Runs the rules over the files, and prints what they find.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use lintr_interface::{Files, Finding, Rule};
use plugin_core::{Error, Handle, Instance, Metadata, Printable, Result};

/// The files that are being checked. A rule can read no others through it.
pub struct Sources(BTreeSet<String>);

impl Sources {
    /// The files in `paths`, but for those that are hidden or that git ignores.
    pub fn find(paths: &[PathBuf]) -> Result<Arc<Self>> {
        let mut found = BTreeSet::new();
        for entry in paths.iter().flat_map(ignore::Walk::new) {
            let path = entry.map_err(Error::wrap)?.into_path();
            if !path.is_dir() {
                found.insert(path.strip_prefix(".").unwrap_or(&path).display().to_string());
            }
        }
        Ok(Arc::new(Self(found)))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

impl Files for Sources {
    fn read(&self, path: &str) -> Result<String> {
        if !self.0.contains(path) {
            return Err(Error::new(format!(
                "{path} is not among the files that are being checked"
            )));
        }
        Ok(String::from_utf8_lossy(&std::fs::read(path)?).into_owned())
    }
}

/// Returns whether all is well. A rule that fails does not stop the others.
pub async fn lint(rules: &[Instance<dyn Rule>], sources: &Arc<Sources>) -> bool {
    let mut is_clean = true;
    for path in &sources.0 {
        for rule in rules {
            let checked = check(rule, path, Handle::new(sources.clone())).await;
            is_clean &= checked.unwrap_or_else(|error| {
                let name = Instance::info(rule).name();
                report(&Error::new(format_args!("{path}: {error:#} [{name}]")));
                false
            });
        }
    }
    is_clean
}

async fn check(rule: &Instance<dyn Rule>, path: &str, files: Handle<dyn Files>) -> Result<bool> {
    let (mut findings, mut is_clean) = (rule.check(path, files).await?, true);
    while let Some(finding) = findings.next().await {
        let (Finding { line, message }, name) = (finding?, Instance::info(rule).name());
        writeln!(std::io::stdout(), "{}", Printable(format!("{path}:{line}: {message} [{name}]")))?;
        is_clean = false;
    }
    Ok(is_clean)
}

pub fn report(error: &Error) {
    eprintln!("error: {}", Printable(format_args!("{error:#}")));
}
