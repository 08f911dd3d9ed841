//! What a host says when it starts a plugin and makes an instance.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Failure, Limits, Result, code, null_as_empty};

/// The process protocol's version.
pub const PROTOCOL: u32 = 1;

/// What one side can do beyond release 0.1. It is a list of names in `$hello` and in a manifest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Option<Vec<String>>", into = "Vec<&'static str>")]
pub struct Features {
    /// It acts on `$cancel`.
    pub cancel: bool,
    /// It takes handles and streams, and releases them.
    pub handles: bool,
    /// It takes large bytes as [`Attachment`](crate::Attachment)s.
    pub attachments: bool,
}

impl Features {
    /// What this release can do.
    pub const ALL: Self = Self { cancel: true, handles: true, attachments: true };
}

impl From<Option<Vec<String>>> for Features {
    fn from(names: Option<Vec<String>>) -> Self {
        let has = |name: &str| names.iter().flatten().any(|listed| listed == name);
        Self { cancel: has("cancel"), handles: has("handles"), attachments: has("attachments") }
    }
}

impl From<Features> for Vec<&'static str> {
    fn from(Features { cancel, handles, attachments }: Features) -> Self {
        let all = [(cancel, "cancel"), (handles, "handles"), (attachments, "attachments")];
        all.into_iter().filter_map(|(has, name)| has.then_some(name)).collect()
    }
}

/// Who is asking.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HostId {
    /// The host's name.
    pub name: String,
    /// Its version, if it gave one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

/// The parameters of `$hello`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hello {
    /// [`PROTOCOL`].
    pub protocol: u32,
    /// Who is asking.
    pub host: HostId,
    /// Whether the plugin must arrange to die with the host.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub bind: bool,
    /// What the host can do.
    pub features: Features,
    /// The host's limits.
    pub limits: Limits,
}

/// The request for a new instance, the same for libraries and executables.
#[derive(Debug, Serialize, Deserialize)]
pub struct Create<'a> {
    /// The host's number for the instance.
    pub instance: u64,
    /// The plugin's name.
    pub name: Cow<'a, str>,
    /// Its kind.
    pub kind: Cow<'a, str>,
    /// Its version, where one file holds several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Cow<'a, str>>,
    /// Its interface's version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interface: Option<String>,
    /// Its configuration.
    #[serde(default, borrow)]
    pub config: Option<&'a RawValue>,
    /// Who is asking.
    #[serde(default)]
    pub host: HostId,
    /// The host's services, in the order of the request's references.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<ServiceId>,
    /// The host's limits, for a library. A process has them from `$hello`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limits: Option<Limits>,
    /// The most detailed level that the host's tracing subscriber wants, or `off`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tracing: Option<String>,
}

/// The interface of one of the host's services.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServiceId {
    /// Its kind.
    pub kind: Cow<'static, str>,
    /// Its version.
    pub interface: Cow<'static, str>,
}

/// Reads a configuration, where `null` also stands for `{}`.
pub fn read_config<C: DeserializeOwned>(json: &str) -> Result<C> {
    let read =
        |json| serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json));
    let mut config = read(json);
    if config.is_err() && json == "null" {
        config = read("{}");
    }
    config.map_err(|error| {
        Failure::coded(
            code::CONFIG,
            format!("the configuration does not fit: {}", with_key(&error)),
        )
    })
}

/// What is wrong with a value, and under which key, as in "`limits.max`: invalid type".
pub fn with_key(error: &serde_path_to_error::Error<serde_json::Error>) -> String {
    let (key, cause) = (error.path(), error.inner());
    // The position is in JSON that the user never saw.
    let position = format!(" at line {} column {}", cause.line(), cause.column());
    let cause = cause.to_string().replace(&position, "");
    if key.iter().len() == 0 { cause } else { format!("`{key}`: {cause}") }
}
