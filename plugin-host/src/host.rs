use plugin_core::{Error, Kind, Metadata, Result};

use crate::{About, Artifact, Change, Declared, Listing, Plan, PluginInfo, Request};

/// A program whose plugins can be listed, added and removed.
///
/// A host whose [`Layout`](crate::Layout) is the standard folders lists only its built-ins, and needs no other method.
#[plugin_core::interface(kind = "Host", version = "1.1.0")]
pub trait Host {
    /// Its flags, its words, and where it keeps plugins. It must be quick, and work offline.
    ///
    /// # Errors
    /// If the host can't be used at all.
    fn about(&self) -> Result<About>;

    /// Its plugins, in any order.
    ///
    /// # Errors
    /// If they can't be listed. Artifacts can still be removed by their exact names.
    fn plugins(&self, request: &Request) -> Result<Listing>;

    /// What can be removed.
    ///
    /// # Errors
    /// If that can't be listed.
    fn artifacts(&self, _request: &Request) -> Result<Vec<Artifact>> {
        Ok(Vec::new())
    }

    /// As [`artifacts`](Self::artifacts), each with the [programs in it](Artifact::with_executables) that bear on
    /// these plugins. It is called only if names do not settle a query, and the user has given the
    /// [`inspect_flag`](About::inspect_flag).
    ///
    /// # Errors
    /// If an artifact can't be looked into. The user is told, and gets the answer that names give.
    fn inspect(&self, request: &Request, _plugins: &[PluginInfo]) -> Result<Vec<Artifact>> {
        self.artifacts(request)
    }

    /// Says what a change would do, and changes nothing.
    ///
    /// # Errors
    /// If the change can't be made, even by force.
    fn plan(&self, _request: &Request, _change: &Change) -> Result<Plan> {
        Err(Error::new("this host can only list its plugins"))
    }

    /// Carries out a plan.
    ///
    /// # Errors
    /// With the code [`CONFLICT`](crate::code::CONFLICT) if its precondition no longer holds. The change is then
    /// planned again.
    fn apply(&self, _request: &Request, _plan: &Plan) -> Result<()> {
        Err(Error::new("this host can only list its plugins"))
    }

    /// What the program's own project file declares, if the current folder is in such a project.
    ///
    /// # Errors
    /// If that file can't be read.
    fn declared(&self, _request: &Request) -> Result<Option<Declared>> {
        Ok(None)
    }

    /// Which of these commands, as a user types them, the program takes for its own, so that no command
    /// plugin of that name is run.
    ///
    /// # Errors
    /// If the program can't be asked.
    fn builtin_clashes(&self, request: &Request, commands: &[String]) -> Result<Vec<String>> {
        let listing = self.plugins(request)?;
        let is_builtin = |word: &str| {
            let mut builtins = listing.plugins.iter().filter(|plugin| plugin.is_builtin());
            builtins.any(|plugin| plugin.kind() == Kind::COMMAND.as_str() && plugin.name() == word)
        };
        Ok(commands
            .iter()
            .filter(|words| words.split(' ').next().is_some_and(is_builtin))
            .cloned()
            .collect())
    }
}
