//! What is known of the program whose plugins are managed.

use std::path::Path;

use plugin_host::{About, Host};
use plugin_registry::{Builder, Instance};

#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub(crate) name: String,
    pub(crate) about: About,
    /// `None` if the commands are the program's own.
    pub(crate) host: Option<Instance<dyn Host>>,
    /// `None` if it keeps no plugins on this machine.
    pub(crate) builder: Option<Builder>,
    /// Its own subcommands, which no command plugin displaces.
    pub(crate) reserved: Vec<String>,
    /// Where the crate of its interfaces is, for a new plugin in Rust.
    pub(crate) interface_crate: Option<String>,
    #[cfg(feature = "install")]
    pub(crate) install: crate::install::settings::Settings,
}

impl Program {
    pub(crate) fn new(
        name: String,
        about: About,
        host: Option<Instance<dyn Host>>,
        builder: Option<Builder>,
    ) -> Self {
        Self {
            name,
            about,
            host,
            builder,
            reserved: Vec::new(),
            interface_crate: None,
            #[cfg(feature = "install")]
            install: Default::default(),
        }
    }

    /// Whether these commands run inside the program itself, and not in `plugctl`.
    pub(crate) fn is_mounted(&self) -> bool {
        !self.reserved.is_empty()
    }

    /// The words that run its plugin commands.
    pub(crate) fn command(&self) -> String {
        if self.host.is_some() && !self.is_mounted() {
            format!("plugctl --host {}", self.name)
        } else {
            format!("{} plugin", self.name)
        }
    }

    /// The folder that it reads itself, if its layout has one.
    pub(crate) fn versioned_dir(&self) -> Option<&Path> {
        self.about.layout.as_ref()?.versioned_dir.as_deref()
    }
}
