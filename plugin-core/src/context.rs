use std::fmt;
use std::sync::Arc;

use plugin_core_runtime::bridge::Services;
use plugin_core_runtime::{Object, Ref};
use plugin_core_wire::setup::ServiceId;
use plugin_core_wire::{RefKind, lenient_version};
use serde::{Deserialize, Serialize};

use crate::code;
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::interface::Interface;

/// How much a log message matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Level {
    /// Something failed.
    Error = 1,
    /// Something may need the user's attention.
    #[serde(alias = "warning")]
    Warn = 2,
    /// Progress.
    Info = 3,
    /// Detail for the plugin's author. A level that this release does not know reads as this one.
    #[serde(other)]
    Debug = 4,
}

impl Level {
    pub(crate) fn wire_name(self) -> &'static str {
        ["error", "warn", "info", "debug"][self as usize - 1]
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Error => "error",
            Self::Warn => "warning",
            Self::Info => "info",
            Self::Debug => "debug",
        })
    }
}

/// Gives an object anew for each instance, since that is when the host's async runtime can be found.
type Provider = dyn Fn() -> Arc<dyn Object> + Send + Sync;

type Sink = dyn Fn(Level, &str) + Send + Sync;

/// What a plugin knows of its host. Clone it to use it after [`configure`](crate::Configure) returns.
#[derive(Clone)]
pub struct Context {
    host_name: Arc<str>,
    host_version: Option<Arc<str>>,
    sink: Option<Arc<Sink>>,
    services: Vec<(ServiceId, Arc<Provider>)>,
}

impl Context {
    /// A context whose log goes nowhere. Hosts get theirs from the registry; this is for tests.
    pub fn new(host_name: &str) -> Self {
        Self { host_name: host_name.into(), host_version: None, sink: None, services: Vec::new() }
    }

    /// Sets the host's version.
    #[must_use]
    pub fn with_host_version(self, version: &str) -> Self {
        Self { host_version: Some(version.into()), ..self }
    }

    /// Sets where the log goes.
    #[must_use]
    pub fn with_log(self, sink: impl Fn(Level, &str) + Send + Sync + 'static) -> Self {
        Self { sink: Some(Arc::new(sink)), ..self }
    }

    /// Adds a service for [`host`](Self::host) to find, in place of any of the same kind and major version.
    #[must_use]
    pub fn with_service<T: Interface + ?Sized>(self, service: Handle<T>) -> Self {
        let id = ServiceId { kind: T::KIND.into(), interface: T::VERSION.into() };
        self.with_provider(id, move || service.clone().into_typed("the host's service"))
    }

    pub(crate) fn with_provider(
        mut self,
        id: ServiceId,
        provider: impl Fn() -> Arc<dyn Object> + Send + Sync + 'static,
    ) -> Self {
        self.services.retain(|(old, _)| {
            old.kind != id.kind || major(&old.interface) != major(&id.interface)
        });
        self.services.push((id, Arc::new(provider)));
        self
    }

    /// The service that the host provides for the interface `T`.
    ///
    /// # Errors
    /// [`NOT_FOUND`](code::NOT_FOUND) if the host provides none of that kind, or has not granted it to this module.
    /// [`INCOMPATIBLE`](code::INCOMPATIBLE) if it has another major version, or is `local` and this is no built-in.
    pub fn host<T: Interface + ?Sized>(&self) -> Result<Handle<T>> {
        let (host, kind, version) = (&self.host_name, T::KIND, T::VERSION);
        let of_kind = self.services.iter().filter(|(id, _)| id.kind == kind);
        let Some((id, provider)) =
            of_kind.max_by_key(|(id, _)| major(&id.interface) == major(version))
        else {
            let message = match cfg!(target_family = "wasm") {
                true => format!(
                    "{host} provides no {kind} service to this module; a host that has one grants it with `Grants::service`"
                ),
                false => {
                    format!("{host} provides no {kind} service; the plugin needs a host that does")
                }
            };
            return Err(Error::coded(code::NOT_FOUND, message));
        };
        let handle = (major(&id.interface) == major(version))
            .then(|| Handle::from_object(provider()))
            .flatten();
        handle.ok_or_else(|| {
            let message = match T::LOCAL {
                true => format!("the {kind} service is `local`, so only a built-in can use it"),
                false => format!(
                    "{host} provides {kind} {}, and the plugin is made for {kind} {version}",
                    id.interface
                ),
            };
            Error::coded(code::INCOMPATIBLE, message)
        })
    }

    /// The host's name.
    pub fn host_name(&self) -> &str {
        &self.host_name
    }

    /// The host's version, if it gave one.
    pub fn host_version(&self) -> Option<&str> {
        self.host_version.as_deref()
    }

    /// Sends a message to the host's log.
    pub fn log(&self, level: Level, message: impl fmt::Display) {
        if let Some(sink) = &self.sink {
            sink(level, &message.to_string());
        }
    }
}

fn major(version: &str) -> Option<u64> {
    lenient_version(version).map(|version| version.major)
}

impl Services for Context {
    fn services(&self) -> (Vec<ServiceId>, Vec<Ref>) {
        let both = |(id, provider): &(ServiceId, Arc<Provider>)| {
            (id.clone(), Ref { kind: RefKind::Handle, object: provider() })
        };
        self.services.iter().map(both).unzip()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("host_name", &self.host_name)
            .field("host_version", &self.host_version)
            .finish_non_exhaustive()
    }
}
