//! Downloads, with their checksums.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use plugin_core::{Error, Result};
use plugin_registry_input::without_secrets;
use sha2::{Digest, Sha256};

use crate::Installer;
use crate::files::{self, At, invalid};
use crate::http::{Client, Failure, PlainHttp};
use crate::limits::too_large;
use crate::oci::{Reference, is_registry};
use crate::signature::SIGNATURE_BYTES;
use crate::source::file_url;

pub(crate) struct Fetcher<'a> {
    /// What the user is told is being fetched.
    pub(crate) name: &'a str,
    pub(crate) installer: &'a Installer,
}

pub(crate) fn is_local(uri: &str) -> bool {
    uri.starts_with("file://") || !uri.contains("://")
}

struct Fetched {
    sha256: String,
    redirected_to: Option<String>,
}

/// One kind of place that a download can come from.
trait Scheme {
    /// Saves what is at `uri` in the file `to`.
    fn fetch(&self, fetcher: &Fetcher<'_>, uri: &str, to: &Path) -> Result<Fetched>;
}

/// A `file://` URL, or a path from `base`.
struct LocalFile<'a> {
    base: &'a Path,
}

impl Scheme for LocalFile<'_> {
    fn fetch(&self, fetcher: &Fetcher<'_>, uri: &str, to: &Path) -> Result<Fetched> {
        let path = &file_url(uri).unwrap_or_else(|| self.base.join(uri));
        let about = path.metadata().at(path)?;
        if !about.is_file() {
            return Err(invalid("it is not a file")).at(path);
        }
        let saved = fetcher.save(File::open(path).at(path)?, Some(about.len()), to, |error| {
            Error::from(error).into()
        });
        Ok(Fetched {
            sha256: saved.map_err(|failure| failure.error).at(path)?,
            redirected_to: None,
        })
    }
}

struct Http;

impl Scheme for Http {
    fn fetch(&self, fetcher: &Fetcher<'_>, url: &str, to: &Path) -> Result<Fetched> {
        let client = fetcher.client();
        let saved = client.get(url, |reply| {
            let reply = reply.success()?;
            let body = reply.response.into_body();
            let length = body.content_length();
            let sha256 =
                fetcher.save(body.into_reader(), length, to, |error| client.broken(error))?;
            Ok(Fetched { sha256, redirected_to: reply.redirected_to })
        });
        saved.map_err(|error| error.at(format_args!("can't download {}", without_secrets(url))))
    }
}

/// A layer in an OCI registry. It is found by its checksum, so a tag that has moved changes nothing.
struct Registry<'a> {
    sha256: &'a str,
}

impl Scheme for Registry<'_> {
    fn fetch(&self, fetcher: &Fetcher<'_>, uri: &str, to: &Path) -> Result<Fetched> {
        let reference = Reference::parse(uri)?;
        let repository = fetcher.installer.repository(&reference);
        let size = repository.find_build(&reference, self.sha256)?.map(|build| build.size);
        let (sha256, redirected_to) = repository.blob(self.sha256, |reply, client| {
            let body = reply.response.into_body();
            let length = size.or(body.content_length());
            // One byte more shows that it is too long.
            let reader =
                body.into_reader().take(size.map_or(u64::MAX, |size| size.saturating_add(1)));
            Ok((
                fetcher.save(reader, length, to, |error| client.broken(error))?,
                reply.redirected_to,
            ))
        })?;
        let actual = to.metadata().at(to)?.len();
        match size.filter(|size| *size != actual) {
            None => Ok(Fetched { sha256, redirected_to }),
            Some(size) => Err(Error::coded(
                crate::code::CHECKSUM,
                format!(
                    "{uri} does not have the size that its manifest gives, {size} bytes, so it was not unpacked; the blob has changed: tell its publisher"
                ),
            )),
        }
    }
}

impl Fetcher<'_> {
    fn client(&self) -> Client {
        Client::new(
            self.installer.limits.stall,
            PlainHttp::Anywhere,
            self.installer.observer.clone(),
        )
    }

    /// The signature that lies with the download at `uri`: in its manifest in a registry, or else in a `.minisig`
    /// file beside it.
    pub(crate) fn signature(&self, uri: &str, base: &Path, sha256: &str) -> Result<Option<String>> {
        if is_registry(uri) {
            let reference = Reference::parse(uri)?;
            let build = self.installer.repository(&reference).find_build(&reference, sha256)?;
            return Ok(build.and_then(|build| build.signature));
        } else if is_local(uri) {
            let path = file_url(uri).unwrap_or_else(|| base.join(uri));
            let path = files::with_ending(&path, ".minisig");
            return files::read_text(&path, SIGNATURE_BYTES).at(&path);
        }
        let (address, query) = uri.split_at(uri.find(['?', '#']).unwrap_or(uri.len()));
        let (url, client) = (format!("{address}.minisig{query}"), self.client());
        let text = client.get(&url, |reply| match reply.status() {
            // S3 answers 403 for a file that it does not have.
            403 | 404 | 410 => Ok(None),
            _ => client.body(reply.success()?, SIGNATURE_BYTES).map(Some),
        });
        let text = text
            .map_err(|error| error.at(format_args!("can't download {}", without_secrets(&url))))?;
        Ok(text.map(|bytes| String::from_utf8_lossy(&bytes).into()))
    }

    /// Copies `uri` to the file `to`, and returns its checksum. A relative `uri` is a path from `base`.
    pub(crate) fn fetch(
        &self,
        uri: &str,
        base: &Path,
        sha256: Option<&str>,
        to: &Path,
    ) -> Result<String> {
        let scheme: &dyn Scheme = match sha256 {
            _ if is_local(uri) => &LocalFile { base },
            Some(sha256) if is_registry(uri) => &Registry { sha256 },
            _ => &Http,
        };
        let fetched = scheme.fetch(self, uri, to);
        self.installer.observer.finished(self.name);
        let (Fetched { sha256: actual, redirected_to }, uri) = (fetched?, without_secrets(uri));
        let message = match sha256.filter(|expected| *expected != actual) {
            None => return Ok(actual),
            Some(_) if is_web_page(to) => format!(
                "{uri} gave a web page{}, not the file that the checksum is for; if the page asks to sign in, put your credentials in ~/.netrc",
                redirected_to.map(|url| format!(" from {url}")).unwrap_or_default()
            ),
            Some(expected) => format!(
                "{uri} has the sha256 checksum {actual}, not {expected}, so it was not unpacked; \
                 the file has changed, or the checksum is wrong: tell its publisher"
            ),
        };
        Err(Error::coded(crate::code::CHECKSUM, message))
    }

    /// `broken` words a failure to read.
    fn save(
        &self,
        mut from: impl Read,
        length: Option<u64>,
        to: &Path,
        broken: impl Fn(io::Error) -> Failure,
    ) -> Result<String, Failure> {
        let check = |size: u64| {
            if size > self.installer.limits.unpacked {
                Err(too_large("it", self.installer.limits.unpacked))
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
                Err(error) => return Err(broken(error)),
            };
            done += read as u64;
            check(done)?;
            hasher.update(&buffer[..read]);
            file.write_all(&buffer[..read]).at(to)?;
            self.installer.observer.progress(self.name, done, length);
        }
    }
}

/// Whether the file starts as HTML does.
pub(crate) fn is_web_page(file: &Path) -> bool {
    let mut head = Vec::new();
    let _ = File::open(file).and_then(|file| file.take(1024).read_to_end(&mut head));
    let head = String::from_utf8_lossy(&head).to_ascii_lowercase();
    let tags = ["<!doctype html", "<html", "<head", "<body", "<form", "<script", "<meta"];
    head.split('<').next().is_some_and(|before| !before.contains(char::is_alphanumeric))
        && tags.iter().any(|tag| head.contains(tag))
}
