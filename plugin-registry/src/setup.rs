use plugin_core::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

/// What a registered closure or a [`Source`](crate::Source)'s plugin is given to make an instance.
#[derive(Debug)]
pub struct Setup<'a> {
    pub(crate) config: &'a RawValue,
    pub(crate) context: &'a Context,
}

impl Setup<'_> {
    /// The configuration. A plain `load` passes `null`, which also reads as `{}`.
    ///
    /// # Errors
    /// If it does not have the shape of `C`.
    pub fn config<C: DeserializeOwned>(&self) -> Result<C> {
        Ok(plugin_core_wire::setup::read_config(self.config.get())?)
    }

    /// The host's name, version, log and services.
    pub fn context(&self) -> &Context {
        self.context
    }
}
