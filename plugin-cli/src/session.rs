//! What every command works with.

use plugin_core::Metadata;

use crate::args::Options;
use crate::backend::{self, Backend};
use crate::failure::Outcome;
use crate::target::Target;

pub(crate) struct Session<'a> {
    pub(crate) target: &'a Target,
    pub(crate) backend: Box<dyn Backend + 'a>,
    pub(crate) options: Options,
}

impl<'a> Session<'a> {
    pub(crate) fn new(target: &'a Target, options: Options) -> Outcome<Self> {
        Ok(Self { target, backend: backend::open(target)?, options })
    }

    /// Whether `--kind` lets the plugin in.
    pub(crate) fn wants(&self, plugin: &impl Metadata) -> bool {
        self.wants_kind(plugin.kind())
    }

    pub(crate) fn wants_kind(&self, kind: &str) -> bool {
        self.options.kind.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(kind))
    }

    #[cfg(feature = "install")]
    pub(crate) fn installer(&self) -> Outcome<plugin_install::Installer> {
        let Self { target, options, .. } = self;
        target.program.builder.as_ref().ok_or_else(|| target.has_none("install"))?;
        Ok(crate::install::setup::installer(target, options)?.with_dry_run(options.dry_run))
    }
}
