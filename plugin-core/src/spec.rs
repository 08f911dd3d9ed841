use std::borrow::Cow;

use plugin_core_wire::{lenient_version, null_as_empty};
use semver::Version;
use serde::{Deserialize, Deserializer};

use crate::descriptor::Descriptor;
use crate::interface::Interface;
use crate::method::{Method, Texts};
use crate::name::{Kind, Name};

/// What a plugin declares about itself: one entry of a [`Manifest`](crate::Manifest).
///
/// Nothing here says where the plugin is or whether it is built in. The registry works that out.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(expecting = "a plugin with a name, a kind and an interface version")]
pub struct Spec {
    #[serde(deserialize_with = "name")]
    name: Name,
    kind: Kind,
    #[serde(default, deserialize_with = "version")]
    version: Option<(Version, Cow<'static, str>)>,
    #[serde(
        alias = "interface-version",
        alias = "interface_version",
        deserialize_with = "interface"
    )]
    interface: Option<Version>,
    #[serde(default, deserialize_with = "null_as_empty")]
    description: Cow<'static, str>,
    #[serde(default)]
    methods: Option<Cow<'static, [Method]>>,
    #[serde(default)]
    stateless: bool,
    #[serde(default, deserialize_with = "null_as_empty")]
    deprecated: Cow<'static, str>,
    #[serde(default, deserialize_with = "null_as_empty")]
    needs: Texts,
    #[serde(default, deserialize_with = "null_as_empty")]
    before: Texts,
    #[serde(default, deserialize_with = "null_as_empty")]
    after: Texts,
    #[serde(default, deserialize_with = "wants")]
    wants: Texts,
    #[serde(default, deserialize_with = "config")]
    config: Cow<'static, str>,
}

fn lenient<E: serde::de::Error>(text: &str) -> Result<Version, E> {
    lenient_version(text)
        .ok_or_else(|| E::custom(format_args!("{text:?} is not a version like \"1.0.0\"")))
}

fn name<'de, D: Deserializer<'de>>(from: D) -> Result<Name, D::Error> {
    String::deserialize(from)?.try_into().map_err(serde::de::Error::custom)
}

fn version<'de, D>(from: D) -> Result<Option<(Version, Cow<'static, str>)>, D::Error>
where
    D: Deserializer<'de>,
{
    let text = Option::<String>::deserialize(from)?;
    text.map(|text| lenient(&text).map(with_text)).transpose()
}

fn interface<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Version>, D::Error> {
    lenient(&String::deserialize(from)?).map(Some)
}

/// Release 0.1 ignored this field, so one of another shape asks for nothing.
fn wants<'de, D: Deserializer<'de>>(from: D) -> Result<Texts, D::Error> {
    Ok(Texts::deserialize(serde_json::Value::deserialize(from)?).unwrap_or_default())
}

/// A schema, or its JSON text. Release 0.1 ignored this field, so one of another shape describes nothing.
fn config<'de, D: Deserializer<'de>>(from: D) -> Result<Cow<'static, str>, D::Error> {
    let schema = serde_json::Value::deserialize(from)?;
    Ok(schema.as_str().map_or_else(|| schema.to_string(), Into::into).into())
}

fn with_text(version: Version) -> (Version, Cow<'static, str>) {
    let text = version.to_string();
    (version, text.into())
}

fn texts(items: impl IntoIterator<Item = impl Into<String>>) -> Texts {
    items.into_iter().map(|item| item.into().into()).collect()
}

impl Spec {
    /// A plugin with no version and no interface version, which fits every host of its kind.
    pub fn new(name: Name, kind: Kind) -> Self {
        Self {
            name,
            kind,
            version: None,
            interface: None,
            description: Cow::Borrowed(""),
            methods: None,
            stateless: false,
            deprecated: Cow::Borrowed(""),
            needs: Cow::Borrowed(&[]),
            before: Cow::Borrowed(&[]),
            after: Cow::Borrowed(&[]),
            wants: Cow::Borrowed(&[]),
            config: Cow::Borrowed(""),
        }
    }

    /// A plugin that implements the interface `T`, with all its methods.
    pub fn of<T: Interface + ?Sized>(name: Name) -> Self {
        Self {
            interface: Version::parse(T::VERSION).ok(),
            methods: Some(Cow::Borrowed(T::METHODS)),
            ..Self::new(name, Kind::from_static(T::KIND))
        }
    }

    /// Allocates nothing, which keeps a registry of many built-ins cheap.
    pub(crate) fn of_statics(
        plugin: &Descriptor,
        kind: &'static str,
        interface: &str,
        methods: &'static [Method],
    ) -> Self {
        Self {
            name: Name::from_static(plugin.name),
            kind: Kind::from_static(kind),
            version: Version::parse(plugin.version).ok().zip(Some(plugin.version.into())),
            interface: Version::parse(interface).ok(),
            description: plugin.description.into(),
            methods: Some(Cow::Borrowed(methods)),
            stateless: plugin.stateless,
            deprecated: plugin.deprecated.into(),
            needs: Cow::Borrowed(plugin.needs),
            before: Cow::Borrowed(plugin.before),
            after: Cow::Borrowed(plugin.after),
            wants: Cow::Borrowed(plugin.wants),
            config: Cow::Borrowed(plugin.config),
        }
    }

    /// The plugin's name.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// The name of its interface.
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// The plugin's own version.
    pub fn version(&self) -> Option<&Version> {
        self.version.as_ref().map(|(version, _)| version)
    }

    /// Its [version](Self::version) as text.
    pub fn version_text(&self) -> Option<&str> {
        self.version.as_ref().map(|(_, text)| &**text)
    }

    /// The version of the interface that it was written against.
    pub fn interface(&self) -> Option<&Version> {
        self.interface.as_ref()
    }

    /// A line for users; it may be empty.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The methods that it has, unless it does not say.
    pub fn methods(&self) -> Option<&[Method]> {
        self.methods.as_deref()
    }

    /// Whether an instance holds nothing but its configuration, so that it can be made again.
    pub fn is_stateless(&self) -> bool {
        self.stateless
    }

    /// Why it should no longer be used, if so.
    pub fn deprecated(&self) -> Option<&str> {
        Some(&*self.deprecated).filter(|reason| !reason.is_empty())
    }

    /// The keys of the plugins that must come earlier in a chain.
    pub fn needs(&self) -> impl Iterator<Item = &str> {
        self.needs.iter().map(AsRef::as_ref)
    }

    /// The keys of the plugins that it would rather precede.
    pub fn before(&self) -> impl Iterator<Item = &str> {
        self.before.iter().map(AsRef::as_ref)
    }

    /// The keys of the plugins that it would rather follow.
    pub fn after(&self) -> impl Iterator<Item = &str> {
        self.after.iter().map(AsRef::as_ref)
    }

    /// What it asks to be granted as a module, such as `read:project`.
    pub fn wants(&self) -> impl Iterator<Item = &str> {
        self.wants.iter().map(AsRef::as_ref)
    }

    /// The JSON Schema of its configuration, if it gives one.
    pub fn config_schema(&self) -> Option<serde_json::Value> {
        serde_json::from_str(&self.config).ok().filter(serde_json::Value::is_object)
    }

    /// Sets [`version`](Self::version).
    #[must_use]
    pub fn with_version(self, version: Version) -> Self {
        Self { version: Some(with_text(version)), ..self }
    }

    /// Sets [`interface`](Self::interface).
    #[must_use]
    pub fn with_interface(self, version: Version) -> Self {
        Self { interface: Some(version), ..self }
    }

    /// Sets [`description`](Self::description).
    #[must_use]
    pub fn with_description(self, description: impl Into<String>) -> Self {
        Self { description: description.into().into(), ..self }
    }

    /// Sets [`deprecated`](Self::deprecated).
    #[must_use]
    pub fn with_deprecated(self, reason: impl Into<String>) -> Self {
        Self { deprecated: reason.into().into(), ..self }
    }

    /// Sets [`needs`](Self::needs).
    #[must_use]
    pub fn with_needs(self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { needs: texts(keys), ..self }
    }

    /// Sets [`before`](Self::before).
    #[must_use]
    pub fn with_before(self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { before: texts(keys), ..self }
    }

    /// Sets [`after`](Self::after).
    #[must_use]
    pub fn with_after(self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { after: texts(keys), ..self }
    }
}
