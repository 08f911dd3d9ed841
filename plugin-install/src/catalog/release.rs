//! One manifest of an index.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use plugin_core::{Delivery, Error, Result, Version, code};
use plugin_resolve::Key;
use serde::{Deserialize, Serialize};

use crate::files::{At, invalid, read_text};
use crate::source::checksum;
use crate::{Limits, Platform};

/// What the name of a signature's annotation starts with.
pub(super) const SIGNATURE_PREFIX: &str = "plugin-registry/signature-";

pub(super) const API_VERSION: &str = "krew.googlecontainertools.github.com/v1alpha2";

/// One version of a package, as its index lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    pub(crate) name: String,
    pub(crate) version: Version,
    pub(crate) summary: String,
    pub(crate) description: String,
    pub(crate) homepage: String,
    pub(crate) caveats: String,
    pub(crate) annotations: Annotations,
    /// Each kind and interface version, if there are several. They are apart from the annotations, which go
    /// into a lock, because release 0.1 would drop them from that.
    pub(crate) several_interfaces: Vec<(String, Version)>,
    pub(crate) builds: Vec<Build>,
    /// Each build's signature, by the name of its annotation.
    pub(crate) signatures: BTreeMap<String, String>,
    /// Empty for a manifest that was given as a file.
    pub(crate) index: String,
    /// What a relative `uri` is relative to.
    pub(crate) base: PathBuf,
}

/// What a manifest says beyond krew's fields. krew ignores annotations.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Annotations {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) delivery: Option<Delivery>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) plugins: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) interface: Option<Version>,
}

/// The download of a [`Release`] for some platforms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    pub(crate) uri: String,
    pub(crate) sha256: String,
    pub(crate) bin: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) files: Option<Vec<Rule>>,
    selector: Selector,
    /// A label that was indented too little.
    #[serde(default, rename = "arch", alias = "os", skip_serializing)]
    stray: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rule {
    pub(crate) from: String,
    pub(crate) to: String,
}

/// A condition that was passed over would install a build on the wrong platform.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Selector {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    match_labels: Option<BTreeMap<Label, String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    match_expressions: Option<Vec<Expression>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Label {
    Os,
    Arch,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Expression {
    key: Label,
    operator: Operator,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    values: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Document {
    pub(super) api_version: String,
    pub(super) kind: String,
    pub(super) metadata: Metadata,
    pub(super) spec: Spec,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Metadata {
    pub(super) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) annotations: Option<RawAnnotations>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct RawAnnotations {
    #[serde(rename = "plugin-registry/delivery", skip_serializing_if = "Option::is_none")]
    pub(super) delivery: Option<Delivery>,
    #[serde(rename = "plugin-registry/plugins", skip_serializing_if = "Option::is_none")]
    pub(super) plugins: Option<String>,
    #[serde(rename = "plugin-registry/kind", skip_serializing_if = "Option::is_none")]
    pub(super) kind: Option<String>,
    #[serde(rename = "plugin-registry/interface", skip_serializing_if = "Option::is_none")]
    pub(super) interface: Option<String>,
    #[serde(rename = "plugin-registry/interfaces", skip_serializing_if = "Option::is_none")]
    pub(super) interfaces: Option<String>,
    /// The author's own.
    #[serde(flatten, skip_deserializing)]
    pub(super) others: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Spec {
    pub(super) version: String,
    pub(super) short_description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) homepage: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) caveats: Option<String>,
    pub(super) platforms: Vec<Build>,
}

/// A package's name becomes a file's, on every system.
pub(crate) fn check_package_name(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let stem = name.split('.').next().unwrap_or_default().to_ascii_uppercase();
    let is_port = matches!(
        stem.as_bytes(),
        [b'C', b'O', b'M', b'1'..=b'9'] | [b'L', b'P', b'T', b'1'..=b'9']
    );
    let is_device = is_port || ["CON", "PRN", "AUX", "NUL"].contains(&&*stem);
    if name.is_empty()
        || name.len() > 128
        || !name.chars().all(is_plain)
        || name.starts_with(['.', '-'])
        || name.ends_with('.')
        || is_device
    {
        let shown: String = name.chars().take(200).collect();
        return Err(invalid(format_args!(
            "`{shown}` can't be a package's name, which is up to 128 letters, digits, `.`, `-` and `_`"
        )));
    }
    Ok(())
}

pub(crate) fn parse_version(field: &str, text: &str) -> Result<Version> {
    let fault =
        |error| invalid(format_args!("`{field}` is `{text}`, not a version like v1.0.0: {error}"));
    text.strip_prefix('v').unwrap_or(text).parse().map_err(fault)
}

/// Reads a list such as `Formatter 2.0.0, Rule 1.0.0`.
fn parse_interfaces(text: &str) -> Result<Vec<(String, Version)>> {
    let parse = |item: &str| {
        let (kind, version) = item.split_once(char::is_whitespace).unwrap_or((item, ""));
        Ok((
            kind.into(),
            parse_version(&format!("plugin-registry/interfaces: {kind}"), version.trim())?,
        ))
    };
    text.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty()).map(parse).collect()
}

/// Greater for the version to prefer: the newest, stable first.
pub(crate) fn precedence(version: &Version) -> (bool, &Version) {
    (version.pre.is_empty(), version)
}

/// As [`precedence`], but the very version that `key` names comes before all others.
pub(crate) fn precedence_for<'a>(key: &Key, version: &'a Version) -> impl Ord + use<'a> {
    (key.exact_version() == Some(version), precedence(version))
}

impl Release {
    /// One with nothing in it, to fill in.
    pub(crate) fn blank() -> Self {
        let (name, summary, description, homepage, caveats, annotations, builds, index, base) =
            Default::default();
        let version = Version::new(0, 0, 0);
        Self {
            name,
            version,
            summary,
            description,
            homepage,
            caveats,
            annotations,
            several_interfaces: Vec::new(),
            signatures: BTreeMap::new(),
            builds,
            index,
            base,
        }
    }

    /// Reads a manifest. `base` is its index's folder.
    pub(crate) fn read(
        path: &Path,
        index: &str,
        base: &Path,
        limits: &Limits,
    ) -> Result<Option<Self>> {
        let text = read_text(path, limits.document).at(path)?;
        text.map(|text| Self::parse(&text, index, base, limits)).transpose().at(path)
    }

    pub(crate) fn parse(text: &str, index: &str, base: &Path, limits: &Limits) -> Result<Self> {
        let document = super::yaml::parse(text, limits);
        let Document { api_version, kind, metadata, mut spec } = document?;
        if api_version != API_VERSION || kind != "Plugin" {
            return Err(invalid(format_args!(
                "a manifest has `apiVersion: {API_VERSION}` and `kind: Plugin`"
            )));
        }
        check_package_name(&metadata.name)?;
        if spec.platforms.is_empty() || spec.short_description.trim().is_empty() {
            return Err(invalid("`platforms` and `shortDescription` can't be empty"));
        }
        for (at, build) in spec.platforms.iter_mut().enumerate() {
            build.check().map_err(|error| error.at(format_args!("platform {}", at + 1)))?;
        }
        let raw = metadata.annotations.unwrap_or_default();
        let plugins = raw
            .plugins
            .iter()
            .flat_map(|names| names.split([',', ' ', '\n']))
            .filter(|name| !name.is_empty());
        let annotations = Annotations {
            delivery: raw.delivery,
            plugins: plugins.map(Into::into).collect(),
            kind: raw.kind,
            interface: raw
                .interface
                .map(|text| parse_version("plugin-registry/interface", &text))
                .transpose()?,
        };
        Ok(Self {
            name: metadata.name,
            version: parse_version("version", &spec.version)?,
            summary: spec.short_description.trim().into(),
            description: spec.description.unwrap_or_default(),
            homepage: spec.homepage.unwrap_or_default(),
            caveats: spec.caveats.unwrap_or_default(),
            annotations,
            several_interfaces: parse_interfaces(&raw.interfaces.unwrap_or_default())?,
            builds: spec.platforms,
            signatures: super::yaml::annotations_with(SIGNATURE_PREFIX, text, limits)?,
            index: index.into(),
            base: base.into(),
        })
    }

    /// The package's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its version.
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// The index that lists it.
    pub fn index(&self) -> &str {
        &self.index
    }

    /// Its `shortDescription`.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// Its `description`; it may be empty.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Its `homepage`; it may be empty.
    pub fn homepage(&self) -> &str {
        &self.homepage
    }

    /// What its users should know once it is installed; it may be empty.
    pub fn caveats(&self) -> &str {
        &self.caveats
    }

    /// The full names of the plugins in it, if the manifest says.
    pub fn plugins(&self) -> &[String] {
        &self.annotations.plugins
    }

    /// Their kind, if the manifest says that they have one.
    pub fn kind(&self) -> Option<&str> {
        self.annotations.kind.as_deref()
    }

    /// Every kind in it, as far as the manifest says.
    pub fn kinds(&self) -> Vec<&str> {
        let several = self.several_interfaces.iter().map(|(kind, _)| &**kind);
        self.kind().into_iter().chain(several).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Each kind and interface version that the manifest gives.
    pub(crate) fn interfaces(&self) -> Vec<(String, Version)> {
        let Annotations { kind, interface, .. } = self.annotations.clone();
        kind.zip(interface).into_iter().chain(self.several_interfaces.iter().cloned()).collect()
    }

    /// The first build whose selector takes `platform`, as krew picks it.
    ///
    /// # Errors
    /// [`code::NOT_FOUND`] if there is none.
    pub fn build_for(&self, platform: &Platform) -> Result<&Build> {
        self.builds.iter().find(|build| build.is_for(platform)).ok_or_else(|| {
            let (name, version, others) = (&self.name, &self.version, self.platforms().join(", "));
            Error::coded(
                code::NOT_FOUND,
                format!("`{name}` {version} has no build for {platform}; it has {others}"),
            )
        })
    }

    /// The platforms that it has builds for, as its selectors give them: `linux/amd64`, `darwin/*`,
    /// `!windows/*`.
    pub fn platforms(&self) -> Vec<String> {
        self.builds.iter().map(Build::platforms).collect()
    }

    /// Takes on the builds of another manifest of this version.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.builds.extend(other.builds);
        self.signatures.extend(other.signatures);
    }
}

impl Build {
    /// With no platform, it is for every system that runs a `#!` script.
    pub(crate) fn new(uri: String, sha256: String, bin: &str, platform: Option<&Platform>) -> Self {
        let labels = |it: &Platform| [(Label::Os, it.os.clone()), (Label::Arch, it.arch.clone())];
        let windows = Some(vec!["windows".into()]);
        let unix = Expression { key: Label::Os, operator: Operator::NotIn, values: windows };
        let selector = Selector {
            match_labels: platform.map(|platform| labels(platform).into()),
            match_expressions: platform.is_none().then(|| vec![unix]),
        };
        Self { uri, sha256, bin: bin.replace('\\', "/"), files: None, selector, stray: None }
    }

    /// The same, for every platform.
    pub(crate) fn for_every_platform(self) -> Self {
        let any = Expression { key: Label::Os, operator: Operator::Exists, values: None };
        Self {
            selector: Selector { match_labels: None, match_expressions: Some(vec![any]) },
            ..self
        }
    }

    /// Where it is downloaded from.
    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// The checksum of the download.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    /// The plugin's file within the package.
    pub fn bin(&self) -> &str {
        &self.bin
    }

    /// The build as a lock has it: with no password or token in its URL.
    pub(crate) fn without_secrets(&self) -> Self {
        Self { uri: plugin_registry_input::without_secrets(&self.uri).into(), ..self.clone() }
    }

    /// The one of `builds` that differs from this one at most in its URL. The checksum is what makes it the same.
    pub(crate) fn find_in<'a>(&self, builds: &'a [Self]) -> Option<&'a Self> {
        let is_same = |other: &&Self| {
            (&other.sha256, &other.bin, &other.files, &other.selector)
                == (&self.sha256, &self.bin, &self.files, &self.selector)
        };
        builds.iter().find(is_same)
    }

    /// As [`Release::platforms`].
    pub(crate) fn platforms(&self) -> String {
        format!("{}/{}", self.selector.shown(Label::Os), self.selector.shown(Label::Arch))
    }

    pub(crate) fn is_for(&self, platform: &Platform) -> bool {
        self.selector.takes(platform)
    }

    pub(crate) fn check(&mut self) -> Result<()> {
        self.sha256 = checksum(&self.sha256)?;
        let selector = &self.selector;
        let has_values =
            |rule: &Expression| rule.values.as_ref().is_some_and(|values| !values.is_empty());
        let takes_values =
            |rule: &Expression| matches!(rule.operator, Operator::In | Operator::NotIn);
        let is_blank = |rule: &Rule| rule.from.is_empty() || rule.to.is_empty();
        let fault = if self.uri.is_empty() || self.bin.is_empty() {
            "`uri` and `bin` can't be empty"
        } else if self
            .files
            .as_ref()
            .is_some_and(|rules| rules.is_empty() || rules.iter().any(is_blank))
        {
            "`files` is left out, or lists rules that each have `from` and `to`"
        } else if self.stray.is_some() {
            "`os` and `arch` belong under `selector.matchLabels`; indent them"
        } else if selector.match_labels.iter().flatten().next().is_none()
            && selector.expressions().next().is_none()
        {
            "`selector` needs `matchLabels` or `matchExpressions`"
        } else if selector.expressions().any(|rule| has_values(rule) != takes_values(rule)) {
            "`In` and `NotIn` need `values`; `Exists` and `DoesNotExist` take none"
        } else {
            return Ok(());
        };
        Err(invalid(fault))
    }
}

impl Selector {
    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.match_expressions.iter().flatten()
    }

    fn shown(&self, label: Label) -> String {
        let listed = |operator| {
            let rules =
                self.expressions().filter(move |it| it.key == label && it.operator == operator);
            rules.flat_map(|rule| rule.values.iter().flatten())
        };
        let exact = self.match_labels.as_ref().and_then(|labels| labels.get(&label));
        let taken: Vec<_> = exact.into_iter().chain(listed(Operator::In)).cloned().collect();
        let refused: String = listed(Operator::NotIn).map(|value| format!("!{value}")).collect();
        [taken.join("|"), refused].into_iter().find(|it| !it.is_empty()).unwrap_or("*".into())
    }

    fn takes(&self, platform: &Platform) -> bool {
        let value = |label| if label == Label::Os { &platform.os } else { &platform.arch };
        let holds = |rule: &Expression| {
            let is_listed = rule.values.iter().flatten().any(|listed| listed == value(rule.key));
            match rule.operator {
                Operator::In => is_listed,
                Operator::NotIn => !is_listed,
                Operator::Exists => true,
                Operator::DoesNotExist => false,
            }
        };
        self.match_labels.iter().flatten().all(|(label, wanted)| value(*label) == wanted)
            && self.expressions().all(holds)
    }
}
