//! Writing a manifest, and adding a build to one that people may have edited.

use plugin_core::{Error, Result};
use serde::Serialize;

use super::release::{API_VERSION, Document, Metadata, RawAnnotations, Spec};
use super::{Annotations, Build, Release};
use crate::Limits;

fn yaml(value: &impl Serialize) -> Result<String> {
    serde_saphyr::to_string(value).map_err(Error::wrap)
}

impl Release {
    /// The author's own annotations are carried over from the `earlier` manifest.
    pub(crate) fn render(&self, earlier: Option<&str>, limits: &Limits) -> Result<String> {
        let mut others = earlier
            .map(|text| super::yaml::annotations(text, limits))
            .transpose()?
            .unwrap_or_default();
        others.retain(|key, _| !key.starts_with("plugin-registry/"));
        others.extend(self.signatures.clone());
        let has_any = !others.is_empty() || self.annotations != Annotations::default();
        let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
        let Annotations { delivery, plugins, kind, interface } = self.annotations.clone();
        let several =
            self.several_interfaces.iter().map(|(kind, version)| format!("{kind} {version}"));
        let annotations = RawAnnotations {
            interfaces: given(&several.collect::<Vec<_>>().join(", ")),
            others,
            delivery,
            plugins: given(&plugins.join(", ")),
            kind,
            interface: interface.map(|version| version.to_string()),
        };
        yaml(&Document {
            api_version: API_VERSION.into(),
            kind: "Plugin".into(),
            metadata: Metadata {
                name: self.name.clone(),
                annotations: has_any.then_some(annotations),
            },
            spec: Spec {
                version: format!("v{}", self.version),
                short_description: self.summary.clone(),
                description: given(&self.description),
                homepage: given(&self.homepage),
                caveats: given(&self.caveats),
                platforms: self.builds.clone(),
            },
        })
    }
}

impl Build {
    /// As an item of `platforms`.
    pub(crate) fn render(&self) -> Result<String> {
        yaml(&[self])
    }
}

/// `manifest` with `item` first under `platforms`, and every other byte as it was. The caller reads the
/// result, since such a line may also be in a description.
pub(crate) fn with_platform(manifest: &str, item: &str) -> Option<String> {
    let mut lines: Vec<_> = manifest.split_inclusive('\n').map(String::from).collect();
    let is_key = |line: &String| line.split('#').next().is_some_and(|it| it.trim() == "platforms:");
    let key = lines.iter().position(is_key)?;
    let first = lines[key..].iter().find(|line| line.trim_start().starts_with('-'))?;
    let indent = &first[..first.len() - first.trim_start().len()];
    let end = if first.ends_with("\r\n") { "\r\n" } else { "\n" };
    let item = item.lines().map(|line| format!("{indent}{line}{end}")).collect();
    lines.insert(key + 1, item);
    Some(lines.concat())
}

/// `manifest` with one more annotation, and every other byte as it was. The caller reads the result here too.
pub(crate) fn with_annotation(manifest: &str, key: &str, value: &str) -> Option<String> {
    let mut lines: Vec<_> = manifest.split_inclusive('\n').map(String::from).collect();
    let bare = |line: &String| line.split('#').next().unwrap_or_default().trim().to_owned();
    let find = |key: &str| lines.iter().position(|line| bare(line) == key);
    let own = find("annotations:");
    let parent = own.or_else(|| find("metadata:"))?;
    let first = lines[parent + 1..].iter().find(|line| !bare(line).is_empty())?;
    let indent = &first[..first.len() - first.trim_start().len()];
    let end = if first.ends_with("\r\n") { "\r\n" } else { "\n" };
    let (header, indent) = match own {
        Some(_) => (String::new(), indent.into()),
        None => (format!("{indent}annotations:{end}"), indent.repeat(2)),
    };
    let value: String = value.lines().map(|line| format!("{indent}  {line}{end}")).collect();
    lines.insert(parent + 1, format!("{header}{indent}{key}: |{end}{value}"));
    Some(lines.concat())
}
