//! Reading a container image as a stream, with nothing stored.

use std::io::{self, BufReader, Read};

use oci_spec::image::Descriptor;
use plugin_core::{Error, Result, code};
use sha2::{Digest, Sha256};

use super::repository::{Content, Repository, changed};
use crate::Platform;
use crate::files::{self, invalid};
use crate::limits::too_large;
use crate::payload::{Decompressor, Format};

/// A container image for one platform.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    layers: Vec<Layer>,
}

/// One layer of an [`Image`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layer(Descriptor);

impl Image {
    /// Its layers, lowest first.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }
}

impl Layer {
    /// Its digest.
    pub fn digest(&self) -> &str {
        self.0.digest().as_ref()
    }

    fn size(&self) -> u64 {
        self.0.size()
    }
}

impl Repository {
    /// The image with the digest or the tag that this was made with, or else with the tag `latest`. Where there is one for
    /// each platform, it is the one for `platform`.
    ///
    /// # Errors
    /// [`code::NOT_FOUND`] if there is none. Other errors say that the registry can't be reached, or refuses.
    pub fn image(&self, platform: &Platform) -> Result<Image> {
        let selector = self.name.digest().or(self.name.tag()).unwrap_or("latest");
        let mut manifest = self.manifest(selector)?;
        if let Content::Index(index) = &manifest.content {
            let fits = |entry: &&Descriptor| {
                entry.platform().as_ref().is_none_or(|own| {
                    format!("{}/{}", own.os(), own.architecture()) == platform.to_string()
                })
            };
            let none = || {
                Error::coded(code::NOT_FOUND, format!("`{selector}` has no image for {platform}"))
                    .at(self.place())
            };
            manifest = self.entry(index.manifests().iter().find(fits).ok_or_else(none)?)?;
        }
        match &manifest.content {
            Content::Image(image) => {
                Ok(Image { layers: image.layers().iter().cloned().map(Layer).collect() })
            }
            Content::Index(_) => Err(invalid(format_args!(
                "`{selector}` is an index of indexes; name one image by its digest"
            ))
            .at(self.place())),
        }
    }

    /// Gives `read` the layer's tar, decompressed. The layer is checked against its digest once `read` returns, so
    /// trust only what this function returns. After a broken connection, `read` is called again.
    ///
    /// # Errors
    /// If the layer can't be fetched, has changed or is past a limit, or if `read` fails.
    pub fn read_layer<T>(
        &self,
        layer: &Layer,
        mut read: impl FnMut(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T> {
        let (limit, what) = (self.limits.unpacked, format!("the layer `{}`", layer.digest()));
        let sha256 = layer.0.as_digest_sha256().ok_or_else(|| {
            invalid(format_args!("{what} has no sha256 digest, and no other kind can be checked"))
        })?;
        if layer.size() > limit {
            return Err(too_large(&what, limit));
        }
        self.blob(sha256, |reply, client| {
            let body =
                reply.response.into_body().into_reader().take(layer.size().saturating_add(1));
            let mut source = BufReader::with_capacity(
                64 << 10,
                Hashing { body, hasher: Sha256::new(), size: 0, failure: None },
            );
            let media_type = layer.0.media_type().to_string();
            let format = match () {
                () if media_type.ends_with("gzip") => Some(Format::Gzip),
                () if media_type.ends_with("zstd") => Some(Format::Zstd),
                () => None,
            };
            let mut is_too_large = false;
            let mut read_within_limit = |tar: &mut dyn Read| {
                let mut tar = tar.take(limit.saturating_add(1));
                let result = read(&mut tar);
                is_too_large = tar.limit() == 0;
                result
            };
            let result = match format {
                Some(format) => Decompressor::new(format, &mut source, self.limits.window)
                    .and_then(|mut tar| read_within_limit(&mut tar)),
                None => read_within_limit(&mut source),
            };
            if is_too_large {
                return Err(too_large(&what, limit).into());
            }
            let _ = io::copy(&mut source, &mut io::sink());
            match source.into_inner() {
                Hashing { failure: Some(error), .. } => Err(client.broken(error)),
                Hashing { hasher, size, .. } => {
                    match (&*files::hex(hasher), size) == (sha256, layer.size()) {
                        true => Ok(result.map_err(|error| Error::from(error).at(&what))?),
                        false => Err(changed(&what).into()),
                    }
                }
            }
        })
    }
}

/// Hashes what is read, and keeps the network's failure apart from those of the decoder.
struct Hashing<R> {
    body: R,
    hasher: Sha256,
    size: u64,
    failure: Option<io::Error>,
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.failure.is_none() {
            match self.body.read(buffer) {
                Ok(read) => {
                    self.hasher.update(&buffer[..read]);
                    self.size += read as u64;
                    return Ok(read);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => return Err(error),
                Err(error) => self.failure = Some(error),
            }
        }
        Err(io::ErrorKind::ConnectionAborted.into())
    }
}
