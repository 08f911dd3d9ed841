//! `plugins.lock`.

use std::path::{Path, PathBuf};

use plugin_core::{Delivery, Error, Result, Version, code};
use plugin_registry_input::{at_line, check_toml_size, too_large};
use serde::{Deserialize, Serialize};

use super::Declaration;
use super::document::{conflict, write_beside};
use crate::catalog::{Annotations, check_package_name};
use crate::files::{self, At, FORMAT, invalid};
use crate::oci::{Reference, is_registry};
use crate::{Build, Platform, PublicKey, Release};

const HEADER: &str = "# Written by `sync`. Commit this file, and do not edit it.\n";

/// The format version of a lock that has a WebAssembly module, a registry or a signer. Release 0.1 would call the
/// first two damaged, and ignore the third.
const NEWEST: u64 = 2;

#[derive(Serialize)]
struct File {
    version: u64,
    #[serde(rename = "plugin", skip_serializing_if = "Vec::is_empty")]
    pins: Vec<Pin>,
}

/// The release that one declaration stands for, with the builds of every platform.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Pin {
    pub(super) name: String,
    pub(super) package: String,
    pub(super) version: Version,
    pub(super) index: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) signer: Option<PublicKey>,
    #[serde(default, skip_serializing_if = "is_default")]
    annotations: Annotations,
    #[serde(rename = "platform")]
    pub(super) builds: Vec<Build>,
}

fn is_default(annotations: &Annotations) -> bool {
    *annotations == Annotations::default()
}

impl Pin {
    pub(super) fn new(name: &str, release: &Release) -> Self {
        let Release { name: package, version, index, annotations, builds, .. } = release.clone();
        let builds = builds.iter().map(Build::without_secrets).collect();
        Self { name: name.into(), package, version, index, signer: None, annotations, builds }
    }

    /// A new version must have the signer that the `earlier` one from the same place had.
    pub(super) fn inherit_signer(&mut self, earlier: Option<&Self>) {
        if let Some(earlier) =
            earlier.filter(|it| (&it.index, &it.package) == (&self.index, &self.package))
        {
            self.signer.clone_from(&earlier.signer);
        }
    }

    /// Whether `name` is its package's, or that of a plugin in it.
    pub(super) fn holds(&self, name: &str) -> bool {
        self.package == name || self.annotations.plugins.iter().any(|it| it == name)
    }

    pub(super) fn needs_format_2(&self) -> bool {
        self.signer.is_some()
            || self.annotations.delivery == Some(Delivery::Wasm)
            || self
                .builds
                .iter()
                .any(|build| build.bin.ends_with(".wasm") || is_registry(&build.uri))
    }

    /// Agreeing to a repository is no leave to fetch from elsewhere, so each of its builds must be in it.
    fn check_index(&self) -> Result<()> {
        if !is_registry(&self.index) {
            return check_package_name(&self.index);
        }
        let is_inside = |build: &Build| {
            Reference::parse(&build.uri)
                .is_ok_and(|it| it.place() == self.index && it.image.digest().is_some())
        };
        match self.builds.iter().all(is_inside) {
            true => Ok(()),
            false => Err(invalid(format_args!(
                "a build of `{}` is not a digest in {}",
                self.name, self.index
            ))),
        }
    }

    pub(super) fn satisfies(&self, Declaration(wanted, _): &Declaration) -> bool {
        wanted.key.allows(&self.version)
            && wanted.index.as_ref().map_or(!is_registry(&self.index), |index| *index == self.index)
    }

    /// Whether `listed` is this version, with each of these builds.
    pub(super) fn is_within(&self, listed: &Release) -> bool {
        listed.version == self.version
            && self.builds.iter().all(|it| it.find_in(&listed.builds).is_some())
    }

    /// With the builds that `listed` has gained, if only one of those is for `platform`. They go last, so
    /// that no platform loses the build that it is locked to.
    pub(super) fn covering(&self, platform: &Platform, listed: &Release) -> Self {
        let mut pin = self.clone();
        let covers = |builds: &[Build]| builds.iter().any(|build| build.is_for(platform));
        if !covers(&self.builds) && covers(&listed.builds) {
            let gained = listed.builds.iter().filter(|it| it.find_in(&self.builds).is_none());
            pin.builds.extend(gained.map(Build::without_secrets));
        }
        pin
    }

    /// The release as the lock alone tells it.
    pub(super) fn release(&self, index: &str, base: PathBuf) -> Release {
        let Self { package: name, version, annotations, builds, .. } = self.clone();
        Release {
            name,
            version,
            annotations,
            builds,
            index: index.into(),
            base,
            ..Release::blank()
        }
    }
}

/// The pin of a declared name, among pins that are sorted. A package that is locked under another of its names stays as it is locked.
pub(super) fn find(pins: &[Pin], name: &str) -> Option<Pin> {
    let holds = |pin: &&Pin| pin.holds(name);
    let own = pins.binary_search_by(|pin| pin.name.as_str().cmp(name)).ok();
    let pin = own.map(|at| &pins[at]).or_else(|| pins.iter().find(holds))?;
    Some(Pin { name: name.into(), ..pin.clone() })
}

/// The text before the first `[[plugin]]`, and then each of those, with where it starts.
///
/// Parsing TOML takes up to fifty times the memory of its text, so a lock is parsed in these parts.
fn parts(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut starts =
        [0].into_iter().chain(text.match_indices("\n[[plugin]]").map(|(at, _)| at + 1)).peekable();
    std::iter::from_fn(move || {
        starts
            .next()
            .map(|start| (start, &text[start..starts.peek().copied().unwrap_or(text.len())]))
    })
}

/// `limit` is the most bytes for one plugin. The whole file may have sixteen times that.
pub(super) fn read(path: &Path, limit: u64) -> Result<Option<Vec<Pin>>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }

    #[derive(Deserialize)]
    struct Part {
        #[serde(default)]
        plugin: Vec<Pin>,
    }

    let read = || {
        let Some(text) = files::read_text(path, limit.saturating_mul(16))? else { return Ok(None) };
        let damaged = |error: Error| {
            invalid(format_args!("{error}; restore it, or delete it and `sync` again"))
        };
        let mut pins = Vec::new();
        for (start, part) in parts(&text) {
            let unreadable = |error: toml_edit::de::Error| {
                let span = error.span().map(|span| span.start + start..span.end + start);
                conflict(&text, "take either side of the file, then `sync`")
                    .unwrap_or_else(|| damaged(at_line(&text, span, error.message())))
            };
            if part.len() as u64 > limit {
                return Err(damaged(too_large("one plugin's entry", limit)).with_code(code::LIMIT));
            }
            check_toml_size(part, limit).map_err(|error| damaged(error).with_code(code::LIMIT))?;
            if start == 0 {
                files::check_format(
                    toml_edit::de::from_str::<Versioned>(part).map_err(unreadable)?.version,
                    NEWEST,
                )?;
            }
            pins.extend(toml_edit::de::from_str::<Part>(part).map_err(unreadable)?.plugin);
        }
        for pin in &mut pins {
            check_package_name(&pin.package)
                .and_then(|()| pin.check_index())
                .and_then(|()| pin.builds.iter_mut().try_for_each(Build::check))
                .map_err(damaged)?;
        }
        pins.sort_by(|a, b| a.name.cmp(&b.name));
        if let Some([twice, _]) = pins.windows(2).find(|pair| pair[0].name == pair[1].name) {
            return Err(invalid(format_args!(
                "`{}` is locked twice, as a merge may leave it; keep one `[[plugin]]` of that name",
                twice.name
            )));
        }
        Ok::<_, Error>(Some(pins))
    };
    read().at(path)
}

pub(super) fn write(path: &Path, pins: &[Pin]) -> Result<()> {
    // A lock from release 0.1 may have brought passwords along.
    let public = |pin: &Pin| Pin {
        builds: pin.builds.iter().map(Build::without_secrets).collect(),
        ..pin.clone()
    };
    let mut toml = toml_edit::ser::to_document(&File {
        version: if pins.iter().any(Pin::needs_format_2) { NEWEST } else { FORMAT },
        pins: pins.iter().map(public).collect(),
    })
    .map_err(Error::wrap)?;
    // Plugins and platforms get headers. What is within a platform stays on its line.
    let spread = |item: &mut toml_edit::Item| {
        *item = std::mem::take(item)
            .into_array_of_tables()
            .map_or_else(|same| same, toml_edit::Item::ArrayOfTables);
    };
    if let Some(plugins) = toml.get_mut("plugin") {
        spread(plugins);
        let tables =
            plugins.as_array_of_tables_mut().into_iter().flat_map(|tables| tables.iter_mut());
        tables.filter_map(|plugin| plugin.get_mut("platform")).for_each(spread);
    }
    write_beside(path, &format!("{HEADER}{toml}"))
}
