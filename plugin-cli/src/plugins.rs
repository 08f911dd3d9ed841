use std::ffi::OsString;
use std::process::ExitCode;

use clap::Command;
use plugin_core::Result;
use plugin_host::{About, Host, Layout};
#[cfg(feature = "install")]
use plugin_install::{Installer, Project};
use plugin_registry::{Builder, Instance, Registry};

use crate::program::Program;
use crate::run;

/// The plugin commands of one program.
#[derive(Clone, Debug)]
pub struct Plugins {
    pub(crate) program: Program,
}

impl Plugins {
    /// The commands for the plugins that `builder` finds.
    pub fn new(builder: Builder) -> Self {
        let name = builder.host_settings().host().to_owned();
        let about = About::new().with_layout(Layout::new(&name));
        Self { program: Program::new(name, about, None, Some(builder)) }
    }

    /// The commands for another program, through its [`Host`].
    ///
    /// # Errors
    /// If the host's `about` fails.
    pub fn of_host(host: Instance<dyn Host>) -> Result<Self> {
        use plugin_core::Metadata;

        let about = host.about()?;
        let builder = about.layout.as_ref().map(|layout| {
            let env = layout.env.clone();
            let builder = Registry::builder(&layout.app).without_builtins();
            if layout.versioned_dir.is_some() {
                return builder;
            }
            let builder = builder
                .command_style(layout.style)
                .prepare_process(move |_, command| _ = command.envs(&env))
                .project_plugins()
                .env_dirs()
                .user_plugins();
            layout.bin_dirs.iter().fold(builder, Builder::bin_dir).path_dirs()
        });
        let name = Instance::info(&host).name().to_owned();
        Ok(Self { program: Program::new(name, about, Some(host), builder) })
    }

    /// Tells `plugin new --lang rust` where the crate with the host's interfaces is: a git URL, a version on
    /// crates.io, or a folder.
    #[must_use]
    pub fn with_interface_crate(mut self, location: impl Into<String>) -> Self {
        self.program.interface_crate = Some(location.into());
        self
    }

    /// Runs a whole command line, for a program that does nothing but manage plugins. `command` gives
    /// its name, version and own flags, and `args` starts with its name.
    pub fn main(
        &self,
        command: Command,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> ExitCode {
        run::status(&self.program, command, None, args.into_iter().map(Into::into).collect()).into()
    }
}

/// # Installing
#[cfg(feature = "install")]
impl Plugins {
    /// Has [`parse`](Self::parse) call [`fetch_declared`](Self::fetch_declared) before the host's own
    /// commands and its command plugins run.
    #[must_use]
    pub fn fetch_on_demand(mut self) -> Self {
        self.program.install.on_demand = true;
        self
    }

    /// Lets `adjust` set up the [`Installer`]: a default index, the host's interfaces, or limits.
    #[must_use]
    pub fn with_installer(
        mut self,
        adjust: impl Fn(Installer) -> Installer + Send + Sync + 'static,
    ) -> Self {
        self.program.install.adjustments.push(std::sync::Arc::new(adjust));
        self
    }

    /// Takes the project's declarations from the host's own configuration, in place of `plugins.toml`. Give
    /// its folder to `Builder::project_root` too.
    #[must_use]
    pub fn with_project(mut self, project: Project) -> Self {
        self.program.install.project = Some(project);
        self
    }

    /// Installs what the current project declares, if that is not done yet. A new or changed declaration
    /// needs a yes on the terminal.
    ///
    /// # Errors
    /// Without that yes, or if installing fails.
    pub fn fetch_declared(&self) -> Result<()> {
        crate::commands::fetch_declared(&self.program)
    }
}
