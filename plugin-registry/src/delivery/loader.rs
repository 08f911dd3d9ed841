use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use plugin_core::{Context, Delivery, Result, Spec};
use plugin_core_runtime::bridge::Services;
use plugin_core_runtime::events::Receiver;
use plugin_core_runtime::{Object, Payload};
use plugin_core_wire::Limits;
use plugin_core_wire::setup::{Create, HostId, ServiceId};
use plugin_resolve::Key;
use serde_json::value::RawValue;

use crate::host_settings::HostSettings;
use crate::settings::Settings;
use crate::setup::Setup;

/// Makes the instances of the plugins in one file, or of one built-in.
pub(crate) trait Loader: Send + Sync {
    fn delivery(&self) -> Delivery;

    fn create(self: Arc<Self>, creation: Creation) -> Result<Arc<dyn Object>>;

    /// A loader for a private copy of its file, unless it has no code in a file.
    fn private_copy(&self) -> Result<Option<Arc<dyn Loader>>> {
        Ok(None)
    }

    /// What the user has granted one of its plugins, if it is a module.
    fn granted(&self, _plugin: &Spec, _settings: &HostSettings) -> Vec<String> {
        Vec::new()
    }

    /// Whether its code is compiled into the host, so that it can have a `local` interface.
    fn is_in_host(&self) -> bool {
        false
    }

    /// The keys that it stands for, if it is a bundle.
    fn members(&self) -> Option<&[Key]> {
        None
    }
}

/// All that it takes to make one instance.
pub(crate) struct Creation {
    pub(crate) spec: Spec,
    pub(crate) config: Box<RawValue>,
    pub(crate) context: Context,
    pub(crate) settings: Arc<Settings>,
}

impl Creation {
    pub(super) fn setup(&self) -> Setup<'_> {
        Setup { config: &self.config, context: &self.context }
    }

    pub(super) fn host(&self) -> HostId {
        HostId {
            name: self.context.host_name().into(),
            version: self.context.host_version().map(Into::into),
        }
    }

    /// The request as it crosses a boundary. It has the services that `gets` lets through.
    pub(super) fn request(
        &self,
        instance: u64,
        gets: impl Fn(&ServiceId) -> bool,
        limits: Option<Limits>,
    ) -> Payload {
        let (services, refs) = self.context.services();
        let (services, refs) =
            services.into_iter().zip(refs).filter(|(service, _)| gets(service)).unzip();
        let request = Create {
            instance,
            name: self.spec.name().as_str().into(),
            kind: self.spec.kind().as_str().into(),
            version: self.spec.version_text().map(Into::into),
            interface: self.spec.interface().map(ToString::to_string),
            config: Some(&self.config),
            host: self.host(),
            services,
            limits,
            tracing: Receiver::level(),
        };
        Payload { bytes: serde_json::to_vec(&request).unwrap_or_default(), refs }
    }
}

/// A number that no other instance or lent object in this process has had. A host's numbers are odd.
pub(super) fn next_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(2, Ordering::Relaxed)
}
