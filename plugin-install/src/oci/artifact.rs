//! How a plugin is laid out in a registry.
//!
//! A version's tag names an OCI index, with one manifest for each build. A manifest has one layer, which is the
//! archive. Its annotations hold the plugin's manifest in krew's format, and the signature.

use std::path::Path;
use std::sync::Arc;

use oci_spec::image::Descriptor;
use plugin_core::{Error, Result, Version, code};
use serde_json::{Value, json};

use super::repository::{Content, Manifest, Repository, digest_of, if_found};
use super::{Reference, tag_of, version_of};
use crate::files::{At, invalid};
use crate::http::Payload;
use crate::{Release, parallel};

const ARTIFACT: &str = "application/vnd.plugin-registry.plugin.v1";
const ARCHIVE: &str = "application/vnd.oci.image.layer.v1.tar+gzip";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const EMPTY: &str = "application/vnd.oci.empty.v1+json";
const MANIFEST_KEY: &str = "plugin-registry/manifest";
const SIGNATURE_KEY: &str = "plugin-registry/signature";
const MOST_BUILDS: usize = 128;

/// What a manifest says of its archive.
pub(crate) struct Stored {
    pub(crate) size: u64,
    pub(crate) signature: Option<String>,
}

/// A version that a registry has.
pub(crate) struct Tagged {
    pub(crate) tag: String,
    pub(crate) release: Release,
}

impl Manifest {
    fn annotation(&self, key: &str) -> Option<&String> {
        let Content::Image(image) = &self.content else { return None };
        image.annotations().as_ref()?.get(key)
    }

    fn layer(&self, sha256: &str) -> Option<&Descriptor> {
        let Content::Image(image) = &self.content else { return None };
        image.layers().iter().find(|layer| layer.as_digest_sha256() == Some(sha256))
    }

    fn as_entry(&self) -> Value {
        json!({"mediaType": MANIFEST, "digest": self.digest, "size": self.size})
    }
}

/// The same JSON always gives the same digest.
fn canonical(mut value: Value) -> Vec<u8> {
    value.sort_all_objects();
    value.to_string().into()
}

impl Repository {
    /// The manifests of the index with this tag or digest, or that one manifest.
    fn manifests(&self, selector: &str) -> Result<Vec<Arc<Manifest>>> {
        let top = self.manifest(selector)?;
        let Content::Index(index) = &top.content else { return Ok(vec![top]) };
        if index.manifests().len() > MOST_BUILDS {
            return Err(Error::coded(
                code::LIMIT,
                format!("`{selector}` is past the limit of {MOST_BUILDS} builds"),
            )
            .at(self.place()));
        }
        parallel::map(index.manifests(), 4, |entry| self.entry(entry)).into_iter().collect()
    }

    /// The archive with this checksum, if `reference` still leads to it.
    pub(crate) fn find_build(&self, reference: &Reference, sha256: &str) -> Result<Option<Stored>> {
        let Some(selector) = &reference.selector else { return Ok(None) };
        Ok(if_found(self.manifests(selector))?.into_iter().flatten().find_map(|manifest| {
            Some(Stored {
                size: manifest.layer(sha256)?.size(),
                signature: manifest.annotation(SIGNATURE_KEY).cloned(),
            })
        }))
    }

    /// The release with this tag or digest.
    pub(crate) fn release(&self, selector: &str) -> Result<Release> {
        let place = self.place();
        let mut whole: Option<Release> = None;
        for manifest in self.manifests(selector)? {
            let Some(text) = manifest.annotation(MANIFEST_KEY) else { continue };
            let uri = format!("{place}@{}", manifest.digest);
            let mut part = Release::parse(text, &place, Path::new(""), &self.limits)
                .map_err(|error| error.at(&uri))?;
            part.signatures.clear();
            for at in 0..part.builds.len() {
                part.builds[at].uri.clone_from(&uri);
                let build = part.builds[at].clone();
                manifest.layer(&build.sha256).ok_or_else(|| {
                    invalid("it has no layer with its build's checksum; tell its publisher")
                        .at(&uri)
                })?;
                manifest
                    .annotation(SIGNATURE_KEY)
                    .into_iter()
                    .for_each(|text| part.set_signature(&build, text));
            }
            match &mut whole {
                None => whole = Some(part),
                Some(whole) if (&whole.name, &whole.version) == (&part.name, &part.version) => {
                    whole.absorb(part)
                }
                Some(_) => {
                    return Err(invalid(format_args!(
                        "{place}:{selector} mixes several packages or versions; tell its publisher"
                    )));
                }
            }
        }
        let release = whole.ok_or_else(|| {
            invalid(format_args!(
                "`{selector}` in {place} is not a plugin that `push` has published; check the name"
            ))
        })?;
        match version_of(selector).filter(|tagged| *tagged != release.version) {
            None => Ok(release),
            Some(_) => Err(invalid(format_args!(
                "the tag `{selector}` in {place} holds version {} of `{}`, so it is refused; tell its publisher, or ask for another version",
                release.version, release.name
            ))),
        }
    }

    /// The release under this version's tag, which may start with a `v`.
    pub(crate) fn tagged(&self, version: &Version) -> Result<Option<Tagged>> {
        for tag in [tag_of(version), format!("v{}", tag_of(version))] {
            if if_found(self.manifest(&tag))?.is_some() {
                return Ok(Some(Tagged { release: self.release(&tag)?, tag }));
            }
        }
        Ok(None)
    }

    /// Uploads a release that has one build, and returns its entry for [`set_entry`](Self::set_entry).
    pub(crate) fn upload(&self, release: &Release, archive: &Path) -> Result<Value> {
        let build = &release.builds[0];
        let (digest, size, empty) = (
            format!("sha256:{}", build.sha256),
            archive.metadata().at(archive)?.len(),
            digest_of(b"{}"),
        );
        let described = Release { signatures: Default::default(), ..release.clone() }
            .render(None, &self.limits)?;
        let mut manifest = json!({
            "schemaVersion": 2, "mediaType": MANIFEST, "artifactType": ARTIFACT,
            "config": {"mediaType": EMPTY, "digest": empty, "size": 2},
            "layers": [{"mediaType": ARCHIVE, "digest": digest, "size": size, "annotations": {"org.opencontainers.image.title": build.uri}}],
            "annotations": {MANIFEST_KEY: described},
        });
        if let Some(signature) = release.signature(build) {
            manifest["annotations"][SIGNATURE_KEY] = signature.into();
        }
        let bytes = canonical(manifest);
        self.put_blob(&empty, Payload::Bytes(b"{}"))?;
        self.put_blob(&digest, Payload::File(archive))?;
        self.put_manifest(&digest_of(&bytes), MANIFEST, &bytes)?;
        let mut entry = json!({"mediaType": MANIFEST, "artifactType": ARTIFACT, "digest": digest_of(&bytes), "size": bytes.len()});
        if let Some((os, arch)) = build.platforms().split_once('/').filter(|(_, arch)| *arch != "*")
        {
            entry["platform"] = json!({"os": os, "architecture": arch});
        }
        Ok(entry)
    }

    /// Adds an entry to the index at `tag`. It takes the place of the one whose URI is `replaces`.
    pub(crate) fn set_entry(&self, tag: &str, entry: &Value, replaces: Option<&str>) -> Result<()> {
        let mut index = json!({"schemaVersion": 2, "mediaType": INDEX, "artifactType": ARTIFACT, "manifests": []});
        if let Some(top) = if_found(self.manifest(tag))? {
            match &top.content {
                Content::Index(old) => index = serde_json::to_value(old).map_err(Error::wrap)?,
                Content::Image(_) => index["manifests"] = json!([top.as_entry()]),
            }
        }
        let mut entries = index["manifests"].as_array().cloned().unwrap_or_default();
        let old = replaces.and_then(|uri| uri.rsplit('@').next());
        match entries
            .iter_mut()
            .find(|it| it["digest"].as_str() == old || it["digest"] == entry["digest"])
        {
            Some(old) => *old = entry.clone(),
            None => entries.push(entry.clone()),
        }
        (index["manifests"], index["mediaType"]) = (entries.into(), INDEX.into());
        self.put_manifest(tag, INDEX, &canonical(index))
    }
}
