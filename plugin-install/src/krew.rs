//! Taking over what krew has installed.

use std::collections::HashMap;
use std::path::Path;

use plugin_core::{Error, Result};
use serde::Deserialize;

use crate::catalog::{check_package_name, git, yaml};
use crate::files::{self, At, name_of};
use crate::pipeline::{Source, State};
use crate::{Installer, Release, Report};

/// What a receipt has beyond its manifest.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Receipt {
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    source: Origin,
}

#[derive(Default, Deserialize)]
struct Origin {
    name: Option<String>,
}

/// # The user's plugins
impl Installer {
    /// Takes over the indexes and the plugins in krew's folder `root`, at their versions and with no download.
    /// krew's files stay, and so does a package that is installed here already.
    ///
    /// # Errors
    /// If krew has installed nothing there.
    pub fn import_krew(&self, root: &Path) -> Result<Report> {
        self.begin();
        if !root.join("receipts").is_dir() {
            return Err(Error::new(format!(
                "krew has installed nothing in {}; set KREW_ROOT if its folder is another",
                root.display()
            )));
        }
        let adopt = |copy: &Path| {
            let url = git::output(
                &copy.join(".git"),
                &["config", "--get", "remote.origin.url"].map(AsRef::as_ref),
            );
            let url = url
                .ok_or_else(|| {
                    Error::new("git can't tell where it came from; `index add` it by hand")
                })
                .at(copy)?;
            check_package_name(&name_of(copy))
                .and_then(|()| self.indexes().adopt(&name_of(copy), url.trim(), copy))
        };
        let copies = files::children(&root.join("index"))?.into_iter().filter(|copy| copy.is_dir());
        let indexes: HashMap<_, _> = copies.map(|copy| (name_of(&copy), adopt(&copy))).collect();
        let state = State::read(self, None)?;
        let source = |file: &Path| {
            let text = files::read_text(file, self.limits.document)?.unwrap_or_default();
            let index = yaml::parse::<Receipt>(&text, &self.limits)?
                .status
                .source
                .name
                .filter(|name| !name.is_empty())
                .unwrap_or("default".into());
            let index = if index == "detached" { "" } else { &index };
            indexes.get(index).cloned().transpose()?;
            let release = Release::parse(&text, index, root, &self.limits)?;
            let folder =
                root.join("store").join(&release.name).join(format!("v{}", release.version));
            let installed = state.packages(&release.name).next().cloned();
            Ok::<_, Error>(match installed {
                Some(installed) => Source::Stored(installed.into()),
                None if folder.is_dir() => Source::Imported(release.into(), folder),
                None => {
                    return Err(Error::new(format!(
                        "krew's copy of `{0}` is gone; `add {0}` installs it afresh",
                        release.name
                    )));
                }
            })
        };
        // krew manages itself, in its own folder.
        let receipts = files::children(&root.join("receipts"))?
            .into_iter()
            .filter(|file| name_of(file).ends_with(".yaml") && !file.ends_with("krew.yaml"));
        let mut report =
            self.install(&state, receipts.map(|file| source(&file).at(&file)).collect())?;
        let unused = indexes.into_values().filter_map(Result::err).filter(|error| {
            report.errors.iter().all(|it| !format!("{it:#}").contains(&error.to_string()))
        });
        report.errors.extend(unused.collect::<Vec<_>>());
        Ok(report)
    }
}
