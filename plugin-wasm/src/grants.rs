use std::path::PathBuf;

use plugin_core::Interface;
use plugin_registry_input::absolute;

/// What a host lets a module do, beyond calling the handles that it is passed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Grants {
    /// Each folder, and whether it may be written.
    pub(crate) folders: Vec<(PathBuf, bool)>,
    pub(crate) variables: Vec<String>,
    /// The kinds of the services.
    pub(crate) services: Vec<&'static str>,
}

impl Grants {
    /// Nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets it read what is in `dir`, under the path that the host has for it. Neither `..` nor a link leads out.
    pub fn read(mut self, dir: impl Into<PathBuf>) -> Self {
        self.folders.push((absolute(&dir.into()), false));
        self
    }

    /// As [`read`](Self::read), and lets it make, change and delete files there. It can't change `.git`, a project's
    /// declarations and lock, or the store. Writing other files of a project can still lead to running code.
    pub fn write(mut self, dir: impl Into<PathBuf>) -> Self {
        self.folders.push((absolute(&dir.into()), true));
        self
    }

    /// Lets it read one of the host's environment variables.
    pub fn env(mut self, name: impl Into<String>) -> Self {
        self.variables.push(name.into());
        self
    }

    /// Lets it use a service that the host provides. The service's code is not confined, so grant it with care.
    pub fn service<T: Interface + ?Sized>(mut self) -> Self {
        self.services.push(T::KIND);
        self
    }

    /// Each grant, as `describe` shows it.
    pub(crate) fn words(&self) -> Vec<String> {
        let folders = self.folders.iter().map(|(folder, may_write)| {
            format!("{}:{}", if *may_write { "write" } else { "read" }, folder.display())
        });
        let variables = self.variables.iter().map(|name| format!("env:{name}"));
        let services = self.services.iter().map(|kind| format!("service:{kind}"));
        folders.chain(variables).chain(services).collect()
    }

    pub(crate) fn and(mut self, more: &Self) -> Self {
        self.folders.extend_from_slice(&more.folders);
        self.variables.extend_from_slice(&more.variables);
        self.services.extend_from_slice(&more.services);
        self
    }
}
