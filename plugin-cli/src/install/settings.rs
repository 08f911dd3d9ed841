//! What a host says of installing.

use std::fmt;
use std::sync::Arc;

use plugin_install::{Installer, Project};

type Adjust = dyn Fn(Installer) -> Installer + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) on_demand: bool,
    pub(crate) adjustments: Vec<Arc<Adjust>>,
    pub(crate) project: Option<Project>,
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("on_demand", &self.on_demand).finish_non_exhaustive()
    }
}
