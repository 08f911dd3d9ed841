//! What a package is: its receipt, its id, and where its link goes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use plugin_core::{Delivery, Kind, Metadata, PluginInfo, Problem, Result, Version};
use plugin_registry::{Builder, Entry};
use plugin_registry_input::without_secrets;

use crate::catalog::Annotations;
use crate::files::{self, At, invalid, name_of};
use crate::payload::Fetcher;
use crate::store::{Origin, Receipt, seat, slot};
use crate::{Build, Installer, Package, Platform, Release};

impl Installer {
    pub(crate) fn stored(&self, release: &Release, build: &Build) -> Result<Option<Package>> {
        self.store.package(&release.name, &release_id(release, build))
    }

    pub(crate) fn fetcher<'a>(&'a self, name: &'a str) -> Fetcher<'a> {
        Fetcher { name, installer: self }
    }

    /// The receipt of a release, as far as its manifest tells.
    pub(crate) fn draft(&self, release: &Release, build: &Build) -> Receipt {
        let Annotations { delivery, plugins, kind, .. } = &release.annotations;
        let is_library = [".so", ".dylib", ".dll"].iter().any(|end| build.bin.ends_with(end));
        let guess = match () {
            () if build.bin.ends_with(".wasm") => Delivery::Wasm,
            () if is_library => Delivery::Library,
            () if kind.is_some() || !plugins.is_empty() => Delivery::Executable,
            () => Delivery::Command,
        };
        let delivery = delivery.unwrap_or(guess);
        Receipt {
            name: release.name.clone(),
            version: Some(release.version.clone()),
            origin: if release.index.is_empty() {
                Origin::Direct
            } else {
                Origin::Index(release.index.clone())
            },
            uri: without_secrets(&build.uri).into(),
            sha256: build.sha256.clone(),
            file: build.bin.clone(),
            delivery,
            plugins: match delivery {
                Delivery::Command => vec![self.command_info(&release.name)],
                _ => plugins
                    .iter()
                    .map(|name| PluginInfo::new(name, kind.clone().unwrap_or_default()))
                    .collect(),
            },
            interfaces: release.interfaces(),
            caveats: release.caveats.clone(),
            wants: Vec::new(),
            has_digests: false,
            signer: None,
        }
    }

    /// The command of the package `name`, as the registry will list it.
    pub(crate) fn command_info(&self, name: &str) -> PluginInfo {
        let (style, host) = (self.settings.command_style(), self.settings.host());
        PluginInfo::new(
            style.typed_name(&style.file_name(host, name)[host.len() + 1..]),
            Kind::COMMAND.as_str(),
        )
    }

    /// The plugins of a file that is not installed yet. There are none in a command.
    pub(crate) fn plugins_in(&self, path: &Path) -> Result<Vec<Entry>, Problem> {
        if self.platform == Platform::current() {
            self.builder.inspect(path)
        } else {
            self.builder.inspect_foreign(path)
        }
    }

    /// Reads the manifest in or beside `bin`, without running it, and holds it to what the index says.
    pub(crate) fn inspect(
        &self,
        dir: &Path,
        bin: &Path,
        draft: Receipt,
        said: &Annotations,
    ) -> Result<Receipt> {
        let root = dir.join("files");
        let path = root.join(bin);
        let file =
            |path: &Path| path.strip_prefix(&root).unwrap_or(path).to_string_lossy().into_owned();
        // A zip made on Windows has no modes.
        if !name_of(bin).ends_with(".plugin.toml") {
            path.metadata()
                .and_then(|about| files::set_mode(&path, files::mode(&about) | 0o111))
                .at(&path)?;
        }
        let entries = self.plugins_in(&path).map_err(|problem| {
            invalid(format_args!(
                "{}: {}; {}",
                problem.path().map(file).unwrap_or_default(),
                problem.cause(),
                problem.remedy()
            ))
        })?;
        let delivery = entries.first().map_or(Delivery::Command, Entry::delivery);
        let interfaces = entries
            .iter()
            .filter_map(|entry| Some((entry.kind().to_owned(), entry.spec().interface()?.clone())));
        let interfaces: Vec<_> = interfaces.collect();
        check_claims(said, delivery, &entries)?;
        self.warn_of_misfits(&path, &draft.name);
        let own = entries.iter().find_map(|entry| entry.spec().version()).cloned();
        if let Some((listed, own)) =
            draft.version.as_ref().zip(own.as_ref()).filter(|(listed, own)| listed != own)
        {
            self.observer.warn(&format!(
                "`{}` is listed as {listed}, but its own manifest says {own}",
                draft.name
            ));
        }
        let linked = entries.first().and_then(Entry::path).unwrap_or(&path);
        let modules = entries.iter().filter(|entry| entry.delivery() == Delivery::Wasm);
        let wants: BTreeSet<_> = modules.flat_map(|entry| entry.spec().wants()).collect();
        let info = |entry: &Entry| PluginInfo::of(entry).with_command("");
        Ok(Receipt {
            file: files::path_text(linked.strip_prefix(&root).unwrap_or(linked))?.into(),
            plugins: if entries.is_empty() {
                let named = draft
                    .plugins
                    .iter()
                    .filter(|it| it.kind() == Kind::COMMAND.as_str() && it.name().contains(' '));
                named.cloned().chain([self.command_info(&draft.name)]).take(1).collect()
            } else {
                entries.iter().map(info).collect()
            },
            version: draft.version.or(own),
            delivery,
            interfaces,
            wants: wants.into_iter().map(Into::into).collect(),
            ..draft
        })
    }

    /// A plugin that lacks a method, or has a mistyped kind, is installed with a warning. Its major version is
    /// checked later.
    fn warn_of_misfits(&self, file: &Path, package: &str) {
        let interfaces = self.interfaces();
        if interfaces.is_empty() {
            return;
        }
        let builder = plugin_registry::Registry::builder(self.settings.host())
            .without_builtins()
            .limits(self.settings.limits());
        let registry =
            interfaces.iter().cloned().fold(builder, Builder::interface_spec).file(file).build();
        let has_other_major = |entry: &&Entry| {
            let mut ours = interfaces.iter().filter(|it| it.kind() == entry.kind()).peekable();
            ours.peek().is_some()
                && entry
                    .spec()
                    .interface()
                    .is_some_and(|theirs| ours.all(|it| it.version().major != theirs.major))
        };
        for problem in registry
            .entries()
            .iter()
            .filter(|it| !has_other_major(it))
            .flat_map(|it| registry.misfits(it))
        {
            self.observer.warn(&format!(
                "in the package `{package}`, {}; {}",
                problem.cause(),
                problem.remedy()
            ));
        }
    }

    /// Where a package's link goes: in `project`'s folder of links, or else in the user's.
    pub(crate) fn link_path(&self, receipt: &Receipt, project: Option<&Path>) -> PathBuf {
        let (host, name, home) = (self.settings.host(), &receipt.name, &self.store.home);
        if let Some(root) = &self.store.versioned {
            return root.join(name).join(slot(receipt.version.as_ref())).join(name);
        }
        let extension = &*receipt.file.rsplit_once('.').unwrap_or_default().1.to_ascii_lowercase();
        let program = if self.platform.os == "windows" { ".exe" } else { "" };
        let (dir, file) = match receipt.delivery {
            Delivery::Command => {
                // `kubectl-foo-bar` is the command `foo bar`, in the package `foo-bar`.
                let typed = receipt
                    .plugins
                    .first()
                    .map(Metadata::name)
                    .filter(|typed| typed.replace(' ', "-") == *name);
                let ending = match extension {
                    _ if cfg!(windows) => ".cmd".into(),
                    script @ ("cmd" | "bat") if !program.is_empty() => format!(".{script}"),
                    _ => program.into(),
                };
                (
                    home.bin(),
                    self.settings.command_style().file_name(host, typed.unwrap_or(name)) + &ending,
                )
            }
            Delivery::Wasm => (home.plugins(), format!("{name}.wasm")),
            Delivery::Library if ["dylib", "dll"].contains(&extension) => {
                (home.plugins(), format!("lib{name}.{extension}"))
            }
            Delivery::Library => (home.plugins(), format!("lib{name}.so")),
            _ if receipt.file.ends_with(".plugin.toml") => {
                (home.plugins(), format!("{name}.plugin.toml"))
            }
            _ => (home.plugins(), format!("{host}-{name}{program}")),
        };
        project.or(self.store.flat.as_deref()).unwrap_or(&dir).join(file)
    }

    pub(crate) fn seat(&self, receipt: &Receipt) -> String {
        seat(&receipt.name, &self.link_path(receipt, None))
    }
}

fn check_claims(said: &Annotations, delivery: Delivery, entries: &[Entry]) -> Result<()> {
    let has_kind = |entry: &&Entry| said.kind.as_ref().is_none_or(|kind| kind == entry.kind());
    let has_major = |entry: &Entry| {
        said.interface
            .as_ref()
            .zip(entry.spec().interface())
            .is_none_or(|(a, b)| a.major == b.major)
    };
    let says_more = !said.plugins.is_empty()
        || said.kind.as_deref().is_some_and(|kind| kind != Kind::COMMAND.as_str());
    let is_sound = said.delivery.is_none_or(|said| said == delivery)
        && if entries.is_empty() {
            !says_more || said.delivery == Some(Delivery::Command)
        } else {
            entries.iter().filter(has_kind).any(has_major)
                && said.plugins.iter().all(|name| entries.iter().any(|entry| entry.name() == name))
                && (said.plugins.is_empty()
                    || entries
                        .iter()
                        .all(|entry| said.plugins.iter().any(|name| name == entry.name())))
        };
    if is_sound {
        return Ok(());
    }
    let label = |entry: &Entry| {
        format!(
            " `{}` ({} {})",
            entry.name(),
            entry.kind(),
            entry.spec().interface().map(ToString::to_string).unwrap_or_default()
        )
    };
    let held = if entries.is_empty() {
        " no manifest".into()
    } else {
        entries.iter().map(label).collect::<Vec<_>>().join(",")
    };
    let Annotations { delivery: listed, plugins, kind, interface } = said;
    let said = (listed.iter().map(ToString::to_string))
        .chain(plugins.iter().map(|name| format!("`{name}`")))
        .chain(kind.clone())
        .chain(interface.iter().map(ToString::to_string));
    let said = said.collect::<Vec<_>>().join(", ");
    Err(invalid(format_args!(
        "its delivery is {delivery}, with{held}, which is not what the index's annotations say ({said}); tell its publisher"
    )))
}

/// Names a package by all that decides its files and its owner.
pub(crate) fn package_id(version: Option<&Version>, identity: &impl serde::Serialize) -> String {
    let version = version.map(|version| format!("{version:.64}-")).unwrap_or_default();
    version + &files::digest(identity)[..24]
}

pub(crate) fn release_id(release: &Release, build: &Build) -> String {
    let rules: Vec<_> = build.files.iter().flatten().map(|rule| (&rule.from, &rule.to)).collect();
    package_id(
        Some(&release.version),
        &(&release.index, &release.version, &build.sha256, &build.bin, rules),
    )
}

/// The file's name at the end of a URL or path.
pub(crate) fn last_segment(uri: &str) -> String {
    let path = if uri.contains("://") { uri.split(['?', '#']).next().unwrap_or(uri) } else { uri };
    let name = path.trim_end_matches('/').rsplit(['/', '\\']).next().unwrap_or(path);
    if uri.contains("://") {
        percent_encoding::percent_decode_str(name).decode_utf8_lossy().into()
    } else {
        name.into()
    }
}
