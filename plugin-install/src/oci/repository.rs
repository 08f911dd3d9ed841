//! The requests of the OCI distribution specification.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use oci_spec::image::{Descriptor, ImageIndex, ImageManifest};
use plugin_core::{Error, Result, code};
use plugin_resolve::ImageRef;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use ureq::http::{Method, header};

use super::auth::Login;
use super::reference::place_of;
use crate::files::{self, invalid};
use crate::http::{Client, Failure, Payload, PlainHttp, Reply, Request, Url};
use crate::{Limits, Observer};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

const MOST_TAGS: usize = 100_000;
const MOST_PAGES: usize = 2_000;

/// One repository of a registry. It keeps its token and its connections between requests.
pub struct Repository {
    pub(super) name: ImageRef,
    pub(super) limits: Limits,
    pub(super) client: Client,
    login: Login,
    will_push: bool,
    root: OnceLock<Url>,
    authorization: Mutex<Option<String>>,
    /// The manifests that have been read, by digest.
    manifests: Mutex<HashMap<String, Arc<Manifest>>>,
}

pub(super) struct Manifest {
    pub(super) digest: String,
    pub(super) size: u64,
    pub(super) content: Content,
}

pub(super) enum Content {
    Index(Box<ImageIndex>),
    Image(Box<ImageManifest>),
}

impl fmt::Debug for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Repository").field("name", &self.place()).finish_non_exhaustive()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", files::hex(Sha256::new_with_prefix(bytes)))
}

pub(super) fn changed(what: impl fmt::Display) -> Error {
    Error::coded(
        crate::code::CHECKSUM,
        format!(
            "{what} does not have its digest and size; it has changed in the registry, or on the way"
        ),
    )
}

/// `None` for what the registry does not have.
pub(super) fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    result
        .map(Some)
        .or_else(|error| if error.code() == Some(code::NOT_FOUND) { Ok(None) } else { Err(error) })
}

impl Repository {
    /// The repository that has `image`. No request is made yet.
    pub fn new(image: &ImageRef) -> Self {
        Self::open(image, Limits::default(), Arc::new(()), false)
    }

    /// Sets the limits.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self::open(&self.name, limits, self.client.observer, self.will_push)
    }

    /// Sets who is given warnings.
    #[must_use]
    pub fn with_observer(self, observer: impl Observer) -> Self {
        Self::open(&self.name, self.limits, Arc::new(observer), self.will_push)
    }

    pub(crate) fn open(
        name: &ImageRef,
        limits: Limits,
        observer: Arc<dyn Observer>,
        will_push: bool,
    ) -> Self {
        let is_near =
            Url::parse(&format!("http://{}", name.host())).is_ok_and(|url| url.is_loopback());
        Self {
            name: name.clone(),
            limits,
            client: Client::new(
                limits.stall,
                if is_near { PlainHttp::Loopback } else { PlainHttp::Nowhere },
                observer,
            ),
            login: Login::new(name.host(), limits.stall.saturating_mul(8)),
            will_push,
            root: OnceLock::new(),
            authorization: Mutex::default(),
            manifests: Mutex::default(),
        }
    }

    /// Every tag. It fails with [`code::NOT_FOUND`] if there is no such repository.
    pub(crate) fn tags(&self) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }

        let (mut tags, mut url) = (Vec::new(), self.url("tags/list")?);
        for _ in 0..MOST_PAGES {
            let (page, next) = self.retrying(|| {
                let reply =
                    self.call(&Request::new(Method::GET, url.clone()), "such repository")?;
                let next =
                    next_page(&reply).map(|link| reply.url.join(link.as_bytes())).transpose()?;
                Ok((parse::<Page>(&self.client.body(reply, self.most_bytes())?, "the tags")?, next))
            })?;
            tags.extend(page.tags.unwrap_or_default());
            match next {
                _ if tags.len() > MOST_TAGS => break,
                Some(next) => url = next,
                None => return Ok(tags),
            }
        }
        Err(Error::coded(
            code::LIMIT,
            format!(
                "{} is past the limit of {MOST_TAGS} tags on {MOST_PAGES} pages; name a tag",
                self.place()
            ),
        ))
    }

    /// The manifest with this tag or digest.
    pub(super) fn manifest(&self, selector: &str) -> Result<Arc<Manifest>> {
        let is_digest = selector.contains(':');
        if let Some(known) = lock(&self.manifests).get(selector) {
            return Ok(Arc::clone(known));
        } else if is_digest && !selector.starts_with("sha256:") {
            return Err(invalid(format_args!(
                "`{selector}` is not a sha256 digest, and no other kind can be checked"
            )));
        }
        let mut request = Request::new(Method::GET, self.url(&format!("manifests/{selector}"))?);
        request.headers.push((header::ACCEPT, MANIFEST_TYPES));
        let what = format!("{} `{selector}`", if is_digest { "manifest" } else { "tag" });
        let manifest = Arc::new(self.retrying(|| {
            let reply = self.call(&request, &what)?;
            let said = reply
                .header("docker-content-digest")
                .filter(|it| it.starts_with("sha256:"))
                .map(String::from);
            let bytes = self.client.body(reply, self.most_bytes())?;
            let (digest, expected) =
                (digest_of(&bytes), if is_digest { Some(selector) } else { said.as_deref() });
            if expected.is_some_and(|expected| expected != digest) {
                return Err(changed(format_args!("the {what}")).into());
            }
            let content = match parse::<HashMap<String, serde::de::IgnoredAny>>(&bytes, &what)?
                .contains_key("manifests")
            {
                true => Content::Index(parse(&bytes, &what)?),
                false => Content::Image(parse(&bytes, &what)?),
            };
            Ok(Manifest { digest, size: bytes.len() as u64, content })
        })?);
        lock(&self.manifests).insert(manifest.digest.clone(), Arc::clone(&manifest));
        Ok(manifest)
    }

    /// The manifest that an entry of an index stands for.
    pub(super) fn entry(&self, entry: &Descriptor) -> Result<Arc<Manifest>> {
        let manifest = self.manifest(entry.digest().as_ref())?;
        if manifest.size == entry.size() {
            Ok(manifest)
        } else {
            Err(changed(format_args!("the manifest `{}`", entry.digest())).at(self.place()))
        }
    }

    /// Gives a blob to `read`, which must check it. After a failure that may pass, `read` starts again.
    pub(crate) fn blob<T>(
        &self,
        sha256: &str,
        mut read: impl FnMut(Reply, &Client) -> Result<T, Failure>,
    ) -> Result<T> {
        let request = Request::new(Method::GET, self.url(&format!("blobs/sha256:{sha256}"))?);
        self.retrying(|| {
            read(self.call(&request, &format!("blob `sha256:{sha256}`"))?, &self.client)
        })
    }

    pub(super) fn put_blob(&self, digest: &str, payload: Payload<'_>) -> Result<()> {
        let start = Request::new(Method::POST, self.url("blobs/uploads/")?);
        self.retrying(|| {
            let started = self.call(&start, "such repository")?;
            let location = started
                .header("location")
                .ok_or_else(|| Failure::lasting("the registry named no place for the upload"))?;
            let url = started.url.join(location.as_bytes())?.with_parameter("digest", digest)?;
            self.call(
                &Request::new(Method::PUT, url).with_payload("application/octet-stream", payload),
                "such upload",
            )
            .map(drop)
        })
    }

    pub(super) fn put_manifest(
        &self,
        selector: &str,
        media_type: &str,
        bytes: &[u8],
    ) -> Result<()> {
        let request = Request::new(Method::PUT, self.url(&format!("manifests/{selector}"))?)
            .with_payload(media_type, Payload::Bytes(bytes));
        self.retrying(|| self.call(&request, "such repository").map(drop))
    }

    pub(crate) fn place(&self) -> String {
        place_of(&self.name)
    }

    /// The specification asks clients to take manifests of 4 MiB.
    fn most_bytes(&self) -> u64 {
        self.limits.document.saturating_mul(4)
    }

    fn retrying<T>(&self, attempt: impl FnMut() -> Result<T, Failure>) -> Result<T> {
        self.client.retrying(&self.place(), attempt).map_err(|error| error.at(self.place()))
    }

    /// The repository's name in requests. Docker Hub keeps its official images under `library`.
    fn path(&self) -> String {
        let is_official = self.name.host() == "docker.io" && !self.name.repository().contains('/');
        format!("{}{}", if is_official { "library/" } else { "" }, self.name.repository())
    }

    fn root(&self) -> Result<&Url> {
        if let Some(root) = self.root.get() {
            return Ok(root);
        }
        let host =
            if self.name.host() == "docker.io" { "registry-1.docker.io" } else { self.name.host() };
        let (plain, secure) = (
            Url::parse(&format!("http://{host}/v2/"))?,
            Url::parse(&format!("https://{host}/v2/"))?,
        );
        // A server that wants TLS answers 400, or hangs up.
        let is_plain = plain.is_loopback()
            && self
                .client
                .follow(&Request::new(Method::GET, plain.clone()), |_| None)
                .is_ok_and(|reply| reply.status() != 400 && reply.url.same_server(&plain));
        Ok(self.root.get_or_init(|| if is_plain { plain } else { secure }))
    }

    fn url(&self, rest: &str) -> Result<Url> {
        self.root()?.join(format!("{}/{rest}", self.path()).as_bytes())
    }

    /// One request, and one more if it is challenged: the first time, or when the token has expired. `what` is
    /// what a 404 says that there is none of.
    fn call(&self, request: &Request<'_>, what: &str) -> Result<Reply, Failure> {
        let root = self.root()?;
        let send = |value: Option<String>| {
            self.client.follow(request, |hop| value.clone().filter(|_| hop.same_server(root)))
        };
        let known = lock(&self.authorization).clone();
        let mut reply = send(known)?;
        if reply.status() == 401 && reply.url.same_server(root) {
            let scope = format!(
                "repository:{}:{}",
                self.path(),
                if self.will_push { "pull,push" } else { "pull" }
            );
            let answer = self.login.answer(&self.client, &reply, &scope)?;
            *lock(&self.authorization) = Some(answer.clone());
            reply = send(Some(answer))?;
        }
        match reply.status() {
            404 => Err(Error::coded(
                code::NOT_FOUND,
                format!("the registry has no {what}; check the name"),
            )
            .into()),
            401 | 403 if reply.url.same_server(root) => reply
                .success()
                .map_err(|failure| if failure.may_pass() { failure } else { self.login.refusal() }),
            status @ (400 | 405 | 409..=428) if reply.url.same_server(root) => {
                let said = self
                    .client
                    .body(reply, 1 << 16)
                    .ok()
                    .and_then(|body| serde_json::from_slice::<serde_json::Value>(&body).ok())
                    .unwrap_or_default();
                let said = said["errors"][0]["message"].as_str().unwrap_or("it gave no reason");
                Err(Failure::lasting(format_args!("the registry answered {status}: {said}")))
            }
            _ => reply.success(),
        }
    }
}

fn parse<T: serde::de::DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|error| {
        invalid(format_args!(
            "the answer for {what} is malformed ({error}); check that the host is an OCI registry"
        ))
    })
}

/// The URL in a header such as `Link: </v2/a/tags/list?last=b>; rel="next"`.
fn next_page(reply: &Reply) -> Option<&str> {
    let headers = reply
        .response
        .headers()
        .get_all(header::LINK)
        .into_iter()
        .filter_map(|value| value.to_str().ok());
    let mut links =
        headers.flat_map(|value| value.split('<').filter_map(|link| link.split_once('>')));
    links
        .find(|(_, parameters)| {
            parameters
                .split([';', '=', '"', ' ', ','])
                .any(|word| word.eq_ignore_ascii_case("next"))
        })
        .map(|(url, _)| url)
}
