//! `--file`: an installation as it is kept in Git.

mod chart;
mod site;

use std::fs;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use plugin_core::{Error, Result};
use plugin_host::Plan;
use plugin_host::code::CONFLICT;
use serde_json::Value;

use self::site::Site;
use crate::cluster::text;
use crate::deployment::{Deployment, Edit};
use crate::yaml::{self, Operation};

const MOST_BYTES: u64 = 32 << 20;
const BOM: char = '\u{feff}';

pub(crate) struct File {
    pub(crate) path: PathBuf,
    /// Its text, without a byte order mark.
    text: String,
    /// The document that has Velero.
    document: Range<usize>,
    site: Site,
    /// For Helm values, this is what the chart would make of them.
    pub(crate) deployment: Deployment,
    /// The installation's other objects.
    pub(crate) objects: Vec<Value>,
}

fn read(path: &Path) -> Result<String> {
    plugin_host::read_text(path, MOST_BYTES)?.ok_or_else(|| Error::new("there is no such file"))
}

impl File {
    /// `chosen` names a Deployment, a HelmRelease or an Application, where several are Velero's.
    pub(crate) fn read(path: &Path, chosen: Option<&str>) -> Result<Self> {
        let open = || {
            let text = read(path)?;
            let not_yaml = |error: Error| {
                let help = if text.contains("{{") {
                    "if it is a template, render it first, or give its values"
                } else {
                    "correct it"
                };
                Error::new(format!("{error}; {help}"))
            };
            let mut documents = yaml::documents(&text).map_err(not_yaml)?;
            documents.extend(documents.is_empty().then_some(0..text.len()));
            let (mut found, mut objects) = (Vec::new(), Vec::new());
            for range in documents.iter().cloned() {
                let value =
                    yaml::value(&text[range.clone()]).map_err(|error| match range.start {
                        0 => not_yaml(error),
                        start => not_yaml(error).at(format_args!(
                            "in the document that starts at line {}",
                            text[..start].lines().count() + 1
                        )),
                    })?;
                found.extend(
                    site::find(&value, documents.len() == 1, &mut objects)?
                        .into_iter()
                        .map(|site| (range.clone(), site)),
                );
            }
            found.retain(|(_, site)| chosen.is_none_or(|name| site.name == name));
            if found.len() > 1 {
                let names =
                    found.iter().map(|(_, site)| &*site.name).collect::<Vec<_>>().join(", ");
                return Err(Error::new(format!(
                    "it has several installations of Velero: {names}; choose one with --deployment"
                )));
            }
            let (document, site) = found.pop().ok_or_else(|| Error::new(match chosen {
                Some(name) => format!("it has no installation of Velero called `{name}`; check --deployment"),
                None => "it has no Deployment with a container `velero`, no values of Velero's chart, and no HelmRelease or Application of that chart; name a file that has one".into(),
            }))?;
            let deployment = site.deployment(&mut objects)?;
            Ok(Self { path: path.into(), text, document, site, deployment, objects })
        };
        open().map_err(|error: Error| error.at(path.display()))
    }

    /// Puts the new text in the plan, with the checksum of the old.
    pub(crate) fn plan(&self, edit: &Edit, plan: &mut Plan) -> Result<()> {
        let (old, Range { start, end }) = (&self.text, self.document.clone());
        let newline = if old[start..end].matches("\r\n").count() * 2
            > old[start..end].matches('\n').count()
        {
            "\r\n"
        } else {
            "\n"
        };
        let document =
            edit.operations.iter().try_fold(old[start..end].to_owned(), |document, patch| {
                let (pointer, value) = (text(patch, "/path"), patch["value"].clone());
                let (parent, last) = pointer.rsplit_once('/').unwrap_or_default();
                let (pointer, operation) = match (text(patch, "/op"), last, value) {
                    ("remove", at, _) => {
                        (parent, Operation::Remove(at.parse().map_err(Error::wrap)?))
                    }
                    (_, "-", item) => (parent, Operation::Append(item)),
                    (_, _, Value::Array(mut only)) => (pointer, Operation::Append(only.remove(0))),
                    (_, _, value) => (pointer, Operation::Set(value)),
                };
                yaml::edit(&document, &self.site.path_to(pointer), &operation, newline)
            });
        let new =
            [&old[..start], &document.map_err(|error| error.at(self.path.display()))?, &old[end..]]
                .concat();
        let name = self.path.to_string_lossy();
        plan.diff = similar::TextDiff::from_lines(old, &new)
            .unified_diff()
            .header(&name, &name)
            .to_string();
        plan.warnings.extend(self.site.warning());
        plan.precondition = format!("{} {new}", checksum(old));
        Ok(())
    }
}

fn checksum(text: &str) -> String {
    <sha2::Sha256 as sha2::Digest>::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Replaces the file by one rename. A link is written through, and the file keeps its mode.
pub(crate) fn apply(path: &Path, plan: &Plan) -> Result<()> {
    let write = || {
        let ((expected, new), real) =
            (plan.precondition.split_once(' ').unwrap_or_default(), path.canonicalize()?);
        let mut fresh = tempfile::Builder::new()
            .prefix(".plugctl-")
            .tempfile_in(real.parent().unwrap_or(&real))?;
        let (text, permissions) = (read(&real)?, fs::metadata(&real)?.permissions());
        let old = String::from_utf8(fs::read(&real)?).map_err(|_| {
            Error::new("it is not UTF-8, so its bytes can't be kept; save it as UTF-8")
        })?;
        if checksum(&text) != expected {
            return Err(Error::coded(CONFLICT, "it has changed meanwhile"));
        } else if permissions.readonly() {
            return Err(Error::new("it is read-only; make it writable"));
        }
        let marks = &old[..old.len() - old.trim_start_matches(BOM).len()];
        write!(fresh, "{marks}{new}")?;
        fresh.as_file().set_permissions(permissions)?;
        fresh.as_file().sync_all()?;
        fresh.persist(&real).map(drop).map_err(|failure| failure.error.into())
    };
    write().map_err(|error: Error| error.at(path.display()))
}
