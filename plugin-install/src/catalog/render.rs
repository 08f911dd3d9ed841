//! Writing a manifest, and adding a build to one that people may have edited.

use plugin_core::{Error, Result};
use serde::Serialize;

use super::release::{API_VERSION, Document, Metadata, RawAnnotations, Spec};
use super::{Annotations, Build, Release};

fn yaml(value: &impl Serialize) -> Result<String> {
    serde_saphyr::to_string(value).map_err(Error::wrap)
}

impl Release {
    pub(crate) fn render(&self) -> Result<String> {
        let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
        let Annotations { delivery, plugins, kind, interface } = self.annotations.clone();
        let several =
            self.several_interfaces.iter().map(|(kind, version)| format!("{kind} {version}"));
        let annotations = RawAnnotations {
            interfaces: given(&several.collect::<Vec<_>>().join(", ")),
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
                annotations: (self.annotations != Annotations::default()).then_some(annotations),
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
