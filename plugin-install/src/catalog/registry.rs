//! A repository of an OCI registry, as an index that has one package. Its tags are the versions.

use std::sync::Arc;

use plugin_core::{Error, Result, code};
use plugin_resolve::Key;

use super::precedence_for;
use crate::files::invalid;
use crate::oci::{Reference, Repository, version_of};
use crate::{Installer, Release};

impl Installer {
    /// One piece of work logs in to each repository once.
    pub(crate) fn repository(&self, reference: &Reference) -> Arc<Repository> {
        let open = || {
            Arc::new(Repository::open(
                &reference.image,
                self.limits,
                Arc::clone(&self.observer),
                false,
            ))
        };
        Arc::clone(self.work().repositories.entry(reference.place()).or_insert_with(open))
    }

    /// The release that `reference` names, or else the newest that fits `key` and can be installed here. The
    /// manifests are read one version at a time, and no archive is.
    pub(crate) fn select_in_registry(
        &self,
        reference: &Reference,
        key: Option<&Key>,
    ) -> Result<Release> {
        let (repository, place, any) =
            (self.repository(reference), reference.place(), Key::any("plugin"));
        if self.offline {
            return Err(Error::new(format!("{place} can't be read offline")));
        }
        let limit = key.unwrap_or(&any);
        let tags = match &reference.selector {
            Some(selector) => vec![selector.clone()],
            None => {
                let mut versions: Vec<_> = repository
                    .tags()?
                    .into_iter()
                    .filter_map(|tag| Some((version_of(&tag)?, tag)))
                    .collect();
                versions.sort_by(|(a, _), (b, _)| {
                    precedence_for(limit, b).cmp(&precedence_for(limit, a))
                });
                let newest = versions
                    .iter()
                    .take(10)
                    .map(|(version, _)| version.to_string())
                    .collect::<Vec<_>>()
                    .join(", ");
                versions.retain(|(version, _)| limit.allows(version));
                if versions.is_empty() {
                    return Err(Error::coded(
                        code::NOT_FOUND,
                        match key.filter(|_| !newest.is_empty()) {
                            Some(key) => format!("no version fits `{key}`; {place} has {newest}"),
                            None => format!(
                                "no tag in {place} is a version; name one, as in {place}:TAG"
                            ),
                        },
                    ));
                }
                versions.into_iter().map(|(_, tag)| tag).collect()
            }
        };
        let mut first_fault = None;
        for tag in tags {
            let release = repository.release(&tag)?;
            if let Some(name) = key.map(Key::name).filter(|name| {
                *name != release.name && !release.plugins().iter().any(|it| it == name)
            }) {
                return Err(invalid(format_args!(
                    "{place}:{tag} holds `{}`, not `{name}`; check the name",
                    release.name
                )));
            }
            match self.check_installable(&release) {
                Ok(()) => return Ok(release),
                Err(fault) => _ = first_fault.get_or_insert(fault),
            }
        }
        Err(first_fault
            .unwrap_or_else(|| Error::coded(code::NOT_FOUND, format!("{place} is empty"))))
    }
}
