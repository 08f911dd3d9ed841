use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use plugin_core::{CommandStyle, Result};
use plugin_registry_engine::{Engine, HasEngine};
use plugin_registry_input::absolute;

use crate::home::Home;
use crate::interface::InterfaceSpec;
use crate::limits::Limits;

/// What a host has told its [`Builder`](crate::Builder), for tools that have to agree with its registry, such as
/// an installer.
#[derive(Clone, Debug)]
pub struct HostSettings {
    pub(crate) host: String,
    pub(crate) style: CommandStyle,
    pub(crate) limits: Limits,
    pub(crate) home: Option<Home>,
    pub(crate) project_file: String,
    pub(crate) project_table: Option<String>,
    pub(crate) interfaces: Vec<InterfaceSpec>,
    pub(crate) engine: Option<Arc<dyn Engine>>,
    pub(crate) project_root: Option<PathBuf>,
}

impl HostSettings {
    pub(crate) fn new(host: String) -> Self {
        let (style, limits, home, project_table, interfaces, engine, project_root) =
            Default::default();
        Self {
            host,
            style,
            limits,
            home,
            project_file: "plugins.toml".into(),
            project_table,
            interfaces,
            engine,
            project_root,
        }
    }

    /// The host's name.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// How its command plugins are named and called.
    pub fn command_style(&self) -> CommandStyle {
        self.style
    }

    /// Its limits.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The name of the file that marks a project.
    pub fn project_file(&self) -> &str {
        &self.project_file
    }

    /// The table that has the declarations, if that file is the host's own.
    pub fn project_table(&self) -> Option<&str> {
        self.project_table.as_deref()
    }

    /// The name of a project's lock. It is named like the project's file, unless the table has a dot, as in
    /// `tool.myapp.plugins`. Such a file is shared with other programs, so the lock is then named after the host.
    pub fn lock_file(&self) -> PathBuf {
        match self.project_table().is_some_and(|table| table.contains('.')) {
            true => format!("{}.lock", self.host).into(),
            false => PathBuf::from(&self.project_file).with_extension("lock"),
        }
    }

    /// The interfaces that it has declared.
    pub fn interfaces(&self) -> &[InterfaceSpec] {
        &self.interfaces
    }

    /// Where the user's plugins are kept. Unless the host has set that, this reads the environment.
    ///
    /// # Errors
    /// As [`Home::of`].
    pub fn home(&self) -> Result<Home> {
        self.home.clone().map_or_else(|| Home::of(&self.host), Ok)
    }

    /// The project's folder. Unless the host has set that, this walks up from the current folder.
    pub fn project_root(&self) -> Option<PathBuf> {
        self.project_root.as_deref().map(absolute).or_else(|| {
            let here = env::current_dir().ok()?;
            here.ancestors().find(|dir| dir.join(&self.project_file).is_file()).map(Into::into)
        })
    }
}

impl HasEngine for HostSettings {
    fn engine(&self) -> Option<Arc<dyn Engine>> {
        self.engine.clone()
    }
}
