//! Downloads, with their checksums.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use plugin_core::{Error, Result};
use sha2::{Digest, Sha256};

use crate::files::{self, At, invalid};
use crate::limits::too_large;
use crate::source::file_url;
use crate::{Limits, Observer};

const ATTEMPTS: u32 = 3;

pub(crate) struct Fetcher<'a> {
    /// What the user is told is being fetched.
    pub(crate) name: &'a str,
    pub(crate) limits: &'a Limits,
    pub(crate) observer: &'a dyn Observer,
}

/// A failed attempt, and how many of the attempts it uses up.
struct Setback(Error, u32);

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self(error, ATTEMPTS)
    }
}

pub(crate) fn is_local(uri: &str) -> bool {
    uri.starts_with("file://") || !uri.contains("://")
}

impl Fetcher<'_> {
    /// Copies `uri` to the file `to`, and returns its checksum. A relative `uri` is a path from `base`.
    pub(crate) fn fetch(
        &self,
        uri: &str,
        base: &Path,
        sha256: Option<&str>,
        to: &Path,
    ) -> Result<String> {
        let fetched = match is_local(uri) {
            true => self.copy_file(&file_url(uri).unwrap_or_else(|| base.join(uri)), to),
            false => self.download(uri, to),
        };
        self.observer.finished(self.name);
        match (fetched?, sha256) {
            (actual, Some(expected)) if actual != expected => Err(Error::coded(
                crate::code::CHECKSUM,
                format_args!(
                    "{uri} has the sha256 checksum {actual}, not {expected}, so it was not unpacked; \
                 the file has changed, or the checksum is wrong: tell its publisher"
                ),
            )),
            (actual, _) => Ok(actual),
        }
    }

    fn copy_file(&self, path: &Path, to: &Path) -> Result<String> {
        let about = path.metadata().at(path)?;
        if !about.is_file() {
            return Err(invalid("it is not a file")).at(path);
        }
        self.save(File::open(path).at(path)?, Some(about.len()), to)
            .map_err(|setback| setback.0)
            .at(path)
    }

    fn download(&self, url: &str, to: &Path) -> Result<String> {
        if !url.starts_with("https://") && !url.starts_with("http://") {
            return Err(invalid(format_args!(
                "can't download {url}: a URL starts with https://, http:// or file://"
            )));
        }
        let agent = agent(self.limits.stall);
        let mut used = 0;
        loop {
            let response = agent.get(url).call().map_err(|error| self.setback(error));
            let saved = response.and_then(|response| {
                let length = response.body().content_length();
                self.save(response.into_body().into_reader(), length, to)
            });
            match saved {
                Ok(sha256) => return Ok(sha256),
                Err(Setback(_, cost)) if used + cost < ATTEMPTS => used += cost,
                Err(Setback(error, _)) => {
                    return Err(error.__at(format_args!("can't download {url}")));
                }
            }
            std::thread::sleep(Duration::from_millis(250 << used.min(2)) / 2);
        }
    }

    fn setback(&self, error: ureq::Error) -> Setback {
        let (message, cost) = match error {
            ureq::Error::StatusCode(status @ (408 | 429 | 500..)) => {
                (format!("the server answered {status}; try again later"), 1)
            }
            ureq::Error::StatusCode(status) => (
                format!("the server answered {status}; check the URL, or update the index"),
                ATTEMPTS,
            ),
            ureq::Error::Timeout(_) => (
                format!(
                    "it timed out: the server was silent for {:?}; try again later",
                    self.limits.stall
                ),
                2,
            ),
            ureq::Error::Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                ("the download was cut off; try again".into(), 1)
            }
            ureq::Error::Io(error) if error.kind() != io::ErrorKind::InvalidData => {
                (format!("{error}; check the network and any proxy"), 1)
            }
            other => (other.to_string(), ATTEMPTS),
        };
        Setback(Error::coded(crate::code::NETWORK, message), cost)
    }

    fn save(&self, mut from: impl Read, length: Option<u64>, to: &Path) -> Result<String, Setback> {
        let check = |size: u64| {
            if size > self.limits.unpacked {
                Err(too_large("it", self.limits.unpacked))
            } else {
                Ok(())
            }
        };
        check(length.unwrap_or(0))?;
        let mut file = files::remove(to).and_then(|()| files::create(to, 0o644)).at(to)?;
        let (mut hasher, mut done, mut buffer) = (Sha256::new(), 0, vec![0; 128 << 10]);
        loop {
            let read = match from.read(&mut buffer) {
                Ok(0) => return Ok(files::hex(hasher)),
                Ok(read) => read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(self.setback(error.into())),
            };
            done += read as u64;
            check(done)?;
            hasher.update(&buffer[..read]);
            file.write_all(&buffer[..read]).at(to)?;
            self.observer.progress(self.name, done, length);
        }
    }
}

/// It follows redirects, and takes its proxy from the usual variables.
fn agent(stall: Duration) -> ureq::Agent {
    let stall = Some(stall);
    let config = ureq::Agent::config_builder()
        .user_agent(concat!("plugin-install/", env!("CARGO_PKG_VERSION")))
        .timeout_resolve(stall)
        .timeout_connect(stall)
        .timeout_per_read(stall)
        .timeout_per_write(stall);
    #[cfg(feature = "tls")]
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds in a fraction of aws-lc's time"
    )]
    let config = config.tls_config(
        ureq::tls::TlsConfig::builder()
            .root_certs(ureq::tls::RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into())
            .build(),
    );
    config.build().into()
}
