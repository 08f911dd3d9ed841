//! The program whose plugins are managed, as this run's flags have set it up.

use std::path::PathBuf;

use plugin_core::{Kind, Metadata, PluginInfo, Result};
use plugin_host::Request;
use plugin_registry::Builder;

use crate::failure::Failure;
use crate::program::Program;

#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) program: Program,
    pub(crate) request: Request,
    /// The folders given with `--dir`, as they were typed.
    pub(crate) dirs: Vec<PathBuf>,
    /// What finds its plugins, unless it lists and removes them itself.
    pub(crate) folders: Option<Builder>,
}

impl Target {
    pub(crate) fn new(program: &Program, request: Request, dirs: Vec<PathBuf>) -> Self {
        let absolute = dirs.iter().filter_map(|dir| std::path::absolute(dir).ok());
        let request = absolute.fold(request, Request::with_dir);
        let builder = program.builder.clone().filter(|_| program.versioned_dir().is_none());
        let folders = builder.map(|builder| match dirs.is_empty() {
            true => builder,
            false => dirs.iter().fold(builder.without_dirs(), Builder::dir),
        });
        Self { program: program.clone(), request, dirs, folders }
    }

    /// The program with no flags given.
    pub(crate) fn plain(program: &Program) -> Self {
        Self::new(program, Request::default(), Vec::new())
    }

    pub(crate) fn name(&self) -> &str {
        &self.program.name
    }

    pub(crate) fn max_name_len(&self) -> usize {
        let limits = self.program.builder.as_ref().map(|builder| builder.host_settings().limits());
        limits.unwrap_or_default().key_bytes()
    }

    /// The error for a command that needs plugin folders, as in "none to `install`".
    pub(crate) fn has_none(&self, to: &str) -> Failure {
        let what = match self.program.versioned_dir() {
            Some(_) => "runs its plugins itself",
            None => "keeps no plugins on this machine",
        };
        Failure::usage(format_args!("{} {what}, so there are none to {to}", self.name()))
    }

    /// Which of these commands are the program's own.
    pub(crate) fn builtin_clashes(&self, commands: &[String]) -> Result<Vec<String>> {
        let Program { host, reserved, .. } = &self.program;
        let is_reserved =
            |words: &&String| reserved.iter().any(|own| words.split(' ').next() == Some(own));
        match host {
            Some(host) if !commands.is_empty() => host.builtin_clashes(&self.request, commands),
            _ => Ok(commands.iter().filter(is_reserved).cloned().collect()),
        }
    }
}

pub(crate) fn is_command(plugin: &impl Metadata) -> bool {
    plugin.kind() == Kind::COMMAND.as_str()
}

pub(crate) fn builtin_command(name: &str) -> PluginInfo {
    PluginInfo::new(name, Kind::COMMAND.as_str()).with_builtin(true)
}
