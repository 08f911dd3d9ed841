//! The wire contract, and the plugin's side of it.

pub(crate) mod args;
pub(crate) mod buffers;
pub(crate) mod call;
pub(crate) mod embed;
pub(crate) mod output;
pub mod rpc;
pub(crate) mod server;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Context, Spec};

/// The request for a new instance, the same for libraries and executables.
#[derive(Debug, Serialize, Deserialize)]
pub struct Create<'a> {
    /// The host's number for the instance.
    pub(crate) instance: u64,
    pub(crate) name: Cow<'a, str>,
    pub(crate) kind: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) interface: Option<String>,
    #[serde(default, borrow)]
    pub(crate) config: Option<&'a RawValue>,
    #[serde(default)]
    pub(crate) host: HostId,
}

impl Create<'_> {
    /// The request as JSON.
    pub fn json(instance: u64, spec: &Spec, config: &RawValue, context: &Context) -> Vec<u8> {
        let request = Create {
            instance,
            name: spec.name().as_str().into(),
            kind: spec.kind().as_str().into(),
            version: spec.__version_text().map(Cow::Borrowed),
            interface: spec.interface().map(ToString::to_string),
            config: Some(config),
            host: HostId::of(context),
        };
        serde_json::to_vec(&request).expect("strings and numbers always serialise")
    }
}

/// Who is asking.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct HostId {
    pub(crate) name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<String>,
}

impl HostId {
    /// The host that `context` names.
    pub fn of(context: &Context) -> Self {
        Self { name: context.host_name().into(), version: context.host_version().map(Into::into) }
    }
}
