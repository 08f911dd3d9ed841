//! The commands of the `install` feature.

mod catalog;
mod changes;
mod clashes;
mod packages;
mod publish;
mod terminal;

use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt};

use clap::{Args, Subcommand};
use plugin_core::{Error, Result};
use plugin_host::{Declared, Request};
use plugin_install::{Installer, Limits, Platform, Project};

pub(crate) use self::catalog::describe;
pub(crate) use self::changes::{add, undeclare};
pub(crate) use self::packages::{Packages, problems};
use self::terminal::Terminal;
use crate::Plugins;
use crate::args::Options;
use crate::commands::Session;
use crate::failure::Outcome;
use crate::target::Target;

#[derive(Debug, Args)]
pub(crate) struct AddOptions {
    /// The checksum of the file or URL
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,
    /// Pick the build for this platform
    #[arg(long, value_name = "OS/ARCH")]
    platform: Option<Platform>,
    /// Declare it in plugins.toml, and install it for this project alone
    #[arg(long)]
    project: bool,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Action {
    /// Move plugins to their newest versions
    Upgrade {
        /// Only this one
        name: Option<String>,
        /// Upgrade this project's lock, within what plugins.toml allows
        #[arg(long)]
        project: bool,
    },
    /// Go back to a plugin's previous version
    Rollback {
        /// The plugin's name
        name: String,
    },
    /// Find plugins in the indexes
    Search {
        /// Words of a name or description
        words: Vec<String>,
    },
    /// Manage the indexes that plugins come from
    #[command(subcommand)]
    Index(IndexAction),
    /// Install what plugins.toml and plugins.lock declare, for this project
    Sync {
        /// Fail if the lock would change
        #[arg(long)]
        locked: bool,
        /// Use no network
        #[arg(long)]
        offline: bool,
        /// Pick the builds for this platform
        #[arg(long, value_name = "OS/ARCH")]
        platform: Option<Platform>,
    },
}

#[derive(Debug, Subcommand)]
pub(crate) enum IndexAction {
    /// Trust an index in krew's format
    Add {
        /// Its name, which has no dot
        name: String,
        /// A git URL or a folder
        source: String,
    },
    /// List the indexes
    List,
    /// Forget an index
    Remove {
        /// Its name
        name: String,
    },
    /// Fetch git indexes again
    Update {
        /// Only this one
        name: Option<String>,
    },
    /// Pack a built plugin, and list it in an index's folder
    Publish(publish::Publish),
}

pub(crate) fn run(session: &Session<'_>, action: Action) -> Outcome {
    let installer = session.installer()?;
    match action {
        Action::Upgrade { name, project } => changes::upgrade(session, &installer, name, project),
        Action::Rollback { name } => changes::rollback(session, &installer, &name),
        Action::Search { words } => catalog::search(session, &installer, &words.join(" ")),
        Action::Index(action) => catalog::index(session, &installer, action),
        Action::Sync { locked, offline, platform } => {
            let installer = platform
                .into_iter()
                .fold(installer.with_offline(offline), Installer::with_platform);
            changes::sync(session, &installer, locked)
        }
    }
}

type Adjust = dyn Fn(Installer) -> Installer + Send + Sync;

/// What a host says of installing.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) on_demand: bool,
    adjustments: Vec<Arc<Adjust>>,
    project: Option<Project>,
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("on_demand", &self.on_demand).finish_non_exhaustive()
    }
}

/// # Installing
impl Plugins {
    /// Has [`parse`](Self::parse) call [`fetch_declared`](Self::fetch_declared) before the host's own
    /// commands and its command plugins run.
    #[must_use]
    pub fn fetch_on_demand(mut self) -> Self {
        self.install.on_demand = true;
        self
    }

    /// Lets `adjust` set up the [`Installer`]: a default index, the host's interfaces, or limits.
    #[must_use]
    pub fn with_installer(
        mut self,
        adjust: impl Fn(Installer) -> Installer + Send + Sync + 'static,
    ) -> Self {
        self.install.adjustments.push(Arc::new(adjust));
        self
    }

    /// Takes the project's declarations from the host's own configuration, in place of `plugins.toml`. Give
    /// its folder to `Builder::project_root` too.
    #[must_use]
    pub fn with_project(mut self, project: Project) -> Self {
        self.install.project = Some(project);
        self
    }

    /// Installs what the current project declares, if that is not done yet. A new or changed declaration
    /// needs a yes on the terminal.
    ///
    /// # Errors
    /// Without that yes, or if installing fails.
    pub fn fetch_declared(&self) -> Result<()> {
        let is_in_project = self
            .builder
            .as_ref()
            .is_some_and(|builder| builder.host_settings().project_root().is_some());
        if !is_in_project && self.install.project.is_none() {
            return Ok(());
        }
        let target = Target::new(self, Request::default(), Vec::new());
        let installer = target.installer(&Options::default())?;
        let project = self.own_project(&installer, &target.request)?;
        let changes = project.map(|project| installer.ensure(&project)).transpose()?;
        changes
            .iter()
            .flatten()
            .for_each(|change| crate::console::note(changes::line(change, false)));
        Ok(())
    }

    /// The nearer of the project with a `plugins.toml` and the one that the host knows of.
    fn project(&self, installer: &Installer, request: &Request) -> Result<Option<Project>> {
        if let Some(project) = &self.install.project {
            return Ok(Some(project.clone()));
        }
        let file = self.builder.as_ref().and_then(|builder| builder.host_settings().project_root());
        let declared = self.host.as_ref().map(|host| host.declared(request)).transpose()?.flatten();
        let is_nearer =
            |own: &Declared| file.as_ref().is_none_or(|file| own.root.starts_with(file));
        let Some(declared) = declared.filter(is_nearer) else { return installer.project() };
        let mut project = installer.project_in(&declared.root)?;
        for key in &declared.keys {
            project.imply(key.parse()?);
        }
        Ok(Some(project))
    }

    /// Another host's project is no reason for this one not to run.
    fn own_project(&self, installer: &Installer, request: &Request) -> Result<Option<Project>> {
        match self.project(installer, request) {
            Err(error) if error.code() == Some(plugin_install::code::OTHER_HOST) => Ok(None),
            project => project,
        }
    }
}

impl Target<'_> {
    /// With `--dir`, the first folder takes the place of the user's own.
    fn installer(&self, options: &Options) -> Result<Installer> {
        let (Self { plugins, request, .. }, force) = (self, options.force);
        let builder =
            self.folders.as_ref().map(|folders| &folders.builder).or(plugins.builder.as_ref());
        let builder =
            builder.ok_or_else(|| Error::new("the host keeps no plugins on this machine"))?;
        let mut installer = Installer::new(builder)?
            .with_force(force)
            .with_observer(Terminal::new(options.yes))
            .with_builtin_clashes(clashes::of((*plugins).clone(), request.clone(), force));
        if let Some(index) =
            plugins.about.layout.as_ref().and_then(|own| own.default_index.as_ref())
        {
            installer = installer.with_default_index(index);
        }
        if let Some(seconds) =
            env::var("PLUGCTL_TIMEOUT").ok().and_then(|seconds| seconds.parse::<u32>().ok())
        {
            installer = installer.with_limits(
                Limits::default().with_stall_timeout(Duration::from_secs(seconds.max(1).into())),
            );
        }
        let installer =
            plugins.install.adjustments.iter().fold(installer, |own, adjust| adjust(own));
        Ok(match (plugins.versioned_dir(), request.dirs().first()) {
            (Some(own), dir) => installer.with_versioned_dir(dir.map_or(own, |dir| dir)),
            (None, Some(dir)) => installer.with_dir(dir),
            (None, None) => installer,
        })
    }
}

impl Session<'_> {
    fn installer(&self) -> Outcome<Installer> {
        let Self { target, options, .. } = self;
        target.plugins.builder.as_ref().ok_or_else(|| target.has_none("install"))?;
        Ok(target.installer(options)?.with_dry_run(options.dry_run))
    }
}
