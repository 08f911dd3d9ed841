//! The program whose plugins are managed: its `Host`, its folders, or both.

use std::path::{Path, PathBuf};

use plugin_core::{Error, Kind, Metadata, PluginInfo, Result};
use plugin_host::{Artifact, Change, Listed, Listing, Plan, Request};

use crate::Plugins;
use crate::failure::{Failure, Outcome};
use crate::folders::Folders;
#[cfg(feature = "install")]
use crate::install::Packages;

/// Without the `install` feature, no file is a package.
#[cfg(not(feature = "install"))]
#[derive(Default)]
pub(crate) struct Packages(());

#[cfg(not(feature = "install"))]
impl Packages {
    fn annotate(&self, _: &Target<'_>, _: &mut Listed, _: &Path) -> bool {
        false
    }

    fn rename(&self, _: &Target<'_>, artifact: Artifact) -> Artifact {
        artifact
    }

    fn plan(&self, _: &Target<'_>, _: &Change) -> Option<Result<Plan>> {
        None
    }

    fn apply(&self, _: &Target<'_>, _: &Plan) -> Option<Result<()>> {
        None
    }

    fn tidy(&self, _: &Target<'_>) {}
}

pub(crate) struct Target<'a> {
    pub(crate) plugins: &'a Plugins,
    pub(crate) request: Request,
    /// `None` for a host that lists and removes its plugins itself.
    pub(crate) folders: Option<Folders>,
    pub(crate) packages: Packages,
}

impl<'a> Target<'a> {
    pub(crate) fn new(plugins: &'a Plugins, request: Request, dirs: Vec<PathBuf>) -> Self {
        let absolute = dirs.iter().filter_map(|dir| std::path::absolute(dir).ok());
        let request = absolute.fold(request, Request::with_dir);
        let builder = plugins.builder.clone().filter(|_| plugins.versioned_dir().is_none());
        let folders = builder.map(|builder| Folders::new(builder, dirs));
        Self { plugins, request, folders, packages: Packages::default() }
    }

    pub(crate) fn name(&self) -> &str {
        &self.plugins.name
    }

    pub(crate) fn noun(&self) -> &str {
        if self.folders.is_some() { "file" } else { &self.plugins.about.artifact_noun }
    }

    pub(crate) fn max_name_len(&self) -> usize {
        let limits = self.plugins.builder.as_ref().map(|builder| builder.host_settings().limits());
        limits.unwrap_or_default().key_bytes()
    }

    pub(crate) fn folders(&self, to: &str) -> Outcome<&Folders> {
        self.folders.as_ref().ok_or_else(|| self.has_none(to))
    }

    pub(crate) fn has_none(&self, to: &str) -> Failure {
        let what = match self.plugins.versioned_dir() {
            Some(_) => "runs its plugins itself",
            None => "keeps no plugins on this machine",
        };
        Failure::usage(format_args!("{} {what}, so there are none to {to}", self.name()))
    }

    /// Every plugin, shadowed or not, by kind and then name.
    pub(crate) fn listing(&self) -> Result<Listing> {
        let mut listing = match &self.plugins.host {
            Some(host) => host.plugins(&self.request)?,
            None => Listing::default(),
        };
        if self.plugins.versioned_dir().is_some() {
            for listed in &mut listing.plugins {
                let path = PathBuf::from(listed.command().unwrap_or_default());
                self.packages.annotate(self, listed, &path);
            }
        }
        if let Some(folders) = &self.folders {
            let mut found =
                folders.listing(|listed, path: &Path| self.packages.annotate(self, listed, path));
            let commands: Vec<_> = found
                .plugins
                .iter()
                .filter(is_command)
                .map(|plugin| plugin.name().into())
                .collect();
            let taken = self.builtin_clashes(&commands)?;
            for plugin in found
                .plugins
                .iter_mut()
                .filter(|p| is_command(&**p) && taken.iter().any(|t| t == p.name()))
            {
                let word = plugin.name().split(' ').next().unwrap_or_default();
                let own = listing
                    .plugins
                    .iter()
                    .find(|own| own.name() == word)
                    .map(|own| own.info.clone());
                plugin.shadowed_by = Some(own.unwrap_or_else(|| builtin_command(word)));
            }
            listing.plugins.append(&mut found.plugins);
            listing.problems.append(&mut found.problems);
        }
        listing.plugins.sort_by(|a, b| order(a).cmp(&order(b)));
        listing.plugins.dedup_by(|a, b| a.info == b.info);
        Ok(listing)
    }

    /// The host's own subcommands. `get` leaves them out, but they are built in all the same.
    pub(crate) fn reserved(&self) -> impl Iterator<Item = Listed> {
        self.plugins.reserved.iter().map(|name| builtin_command(name).into())
    }

    pub(crate) fn builtin_clashes(&self, commands: &[String]) -> Result<Vec<String>> {
        self.plugins.builtin_clashes(&self.request, commands)
    }

    pub(crate) fn artifacts(&self) -> Result<Vec<Artifact>> {
        let Some(folders) = &self.folders else { return self.host()?.artifacts(&self.request) };
        Ok(folders.artifacts().into_iter().map(|file| self.packages.rename(self, file)).collect())
    }

    pub(crate) fn plan(&self, change: &Change) -> Result<Plan> {
        match &self.folders {
            Some(folders) => {
                self.packages.plan(self, change).unwrap_or_else(|| folders.plan(change))
            }
            None => self.host()?.plan(&self.request, change),
        }
    }

    pub(crate) fn apply(&self, plan: &Plan) -> Result<()> {
        match &self.folders {
            Some(folders) => self.packages.apply(self, plan).unwrap_or_else(|| folders.apply(plan)),
            None => self.host()?.apply(&self.request, plan).map(|()| self.packages.tidy(self)),
        }
    }

    fn host(&self) -> Result<&dyn plugin_host::Host> {
        self.plugins.host.as_deref().ok_or_else(|| Error::new("there is no host"))
    }
}

impl Plugins {
    /// Which of these commands are the program's own.
    pub(crate) fn builtin_clashes(
        &self,
        request: &Request,
        commands: &[String],
    ) -> Result<Vec<String>> {
        let is_reserved =
            |words: &&String| self.reserved.iter().any(|own| words.split(' ').next() == Some(own));
        match &self.host {
            Some(host) if !commands.is_empty() => host.builtin_clashes(request, commands),
            _ => Ok(commands.iter().filter(is_reserved).cloned().collect()),
        }
    }
}

pub(crate) fn is_command(plugin: &impl Metadata) -> bool {
    plugin.kind() == Kind::COMMAND.as_str()
}

fn builtin_command(name: &str) -> PluginInfo {
    PluginInfo::new(name, Kind::COMMAND.as_str()).with_builtin(true)
}

fn order(plugin: &Listed) -> (&str, &str, bool, bool, Option<&str>, Option<&str>) {
    (
        plugin.kind(),
        plugin.name(),
        plugin.shadowed_by.is_some(),
        !plugin.is_builtin(),
        plugin.version(),
        plugin.command(),
    )
}
