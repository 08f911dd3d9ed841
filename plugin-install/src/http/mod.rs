//! HTTP requests, with proxies and credentials chosen as curl chooses them.
//!
//! Redirects are followed here and not by ureq, since each hop has its own proxy and its own credentials.

mod credentials;
mod failure;
mod forwarding;
mod proxy;
mod url;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use plugin_registry_input::{too_large, without_secrets};
use ureq::http::{HeaderName, Method, Response, header};
use ureq::{Agent, Body, ProxyProtocol, RequestBuilder};

use self::credentials::Credentials;
pub(crate) use self::credentials::basic;
pub(crate) use self::failure::Failure;
use self::failure::Retry;
pub(crate) use self::url::Url;
use crate::Observer;
use crate::files::At;

const ATTEMPTS: u32 = 3;
const MOST_REDIRECTS: usize = 10;

/// The longest `Retry-After` that is waited out, in multiples of the time that a server may be silent.
const LONGEST_WAIT: u32 = 8;

#[derive(Clone, Copy)]
pub(crate) enum Payload<'a> {
    Bytes(&'a [u8]),
    File(&'a Path),
}

pub(crate) struct Request<'a> {
    pub(crate) method: Method,
    pub(crate) url: Url,
    pub(crate) headers: Vec<(HeaderName, &'a str)>,
    pub(crate) payload: Payload<'a>,
}

impl<'a> Request<'a> {
    pub(crate) fn new(method: Method, url: Url) -> Self {
        Self { method, url, headers: Vec::new(), payload: Payload::Bytes(b"") }
    }

    pub(crate) fn with_payload(mut self, media_type: &'a str, payload: Payload<'a>) -> Self {
        self.headers.push((header::CONTENT_TYPE, media_type));
        Self { payload, ..self }
    }
}

/// A response that is no redirect, whose body is still to be read.
pub(crate) struct Reply {
    pub(crate) response: Response<Body>,
    pub(crate) url: Url,
    /// Where it came from, if that is not the URL that was asked for. It has no query, which may be a secret.
    pub(crate) redirected_to: Option<String>,
    had_credentials: bool,
}

impl Reply {
    pub(crate) fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    pub(crate) fn success(self) -> Result<Self, Failure> {
        if self.response.status().is_success() {
            return Ok(self);
        }
        let failure = Failure::of_status(&self.response, self.url.host(), self.had_credentials);
        Err(failure.at(self.redirected_to.map(|url| format!("redirected to {url}"))))
    }
}

/// Which servers a client may talk to without TLS.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PlainHttp {
    Anywhere,
    /// Only those on this machine, which are then reached without a proxy.
    Loopback,
    Nowhere,
}

pub(crate) struct Client {
    agent: Agent,
    /// How long a server may be silent.
    stall: Duration,
    plain_http: PlainHttp,
    pub(crate) observer: Arc<dyn Observer>,
}

impl Client {
    pub(crate) fn new(stall: Duration, plain_http: PlainHttp, observer: Arc<dyn Observer>) -> Self {
        let limit = Some(stall);
        let config = Agent::config_builder()
            .user_agent(concat!("plugin-install/", env!("CARGO_PKG_VERSION")))
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_resolve(limit)
            .timeout_connect(limit)
            .timeout_recv_response(limit)
            .timeout_per_read(limit)
            .timeout_per_write(limit);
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
        Self { agent: config.build().into(), stall, plain_http, observer }
    }

    /// Gets `url` with the user's credentials, and gives the reply to `read`, whatever its status.
    pub(crate) fn get<T>(
        &self,
        url: &str,
        mut read: impl FnMut(Reply) -> Result<T, Failure>,
    ) -> plugin_core::Result<T> {
        let request = Request::new(Method::GET, Url::parse(url)?);
        let credentials = Credentials::new(&request.url, &*self.observer);
        self.retrying(url, || read(self.follow(&request, |url| credentials.header_for(url))?))
    }

    /// Makes the `attempt` again after a failure that may pass. `url` names the server in a warning.
    pub(crate) fn retrying<T>(
        &self,
        url: &str,
        mut attempt: impl FnMut() -> Result<T, Failure>,
    ) -> plugin_core::Result<T> {
        let mut used = 0;
        loop {
            let failure = match attempt() {
                Ok(value) => return Ok(value),
                Err(failure) => failure,
            };
            // A time-out counts double, since it is slow to find out.
            used += if failure.retry == Retry::TimedOut { 2 } else { 1 };
            let wait = match failure.retry {
                Retry::Never => return Err(failure.error),
                _ if used >= ATTEMPTS => return Err(failure.error),
                Retry::After(wait) if wait > self.stall.saturating_mul(LONGEST_WAIT) => {
                    return Err(failure.error);
                }
                Retry::After(wait) => {
                    let (url, seconds) = (without_secrets(url), wait.as_secs());
                    self.observer.warn(&format!("{url}: waiting {seconds} s, as its server asks"));
                    wait
                }
                Retry::Soon | Retry::TimedOut => Duration::from_millis(125 << used),
            };
            thread::sleep(wait);
        }
    }

    /// Words a failure to read a reply's body.
    pub(crate) fn broken(&self, error: std::io::Error) -> Failure {
        Failure::of_request(error.into(), self.stall)
    }

    /// The whole body, which may have up to `limit` bytes.
    pub(crate) fn body(&self, reply: Reply, limit: u64) -> Result<Vec<u8>, Failure> {
        let (mut bytes, reader) = (Vec::new(), reply.response.into_body().into_reader());
        reader
            .take(limit.saturating_add(1))
            .read_to_end(&mut bytes)
            .map_err(|error| self.broken(error))?;
        if bytes.len() as u64 > limit {
            Err(too_large("the server's answer", limit).into())
        } else {
            Ok(bytes)
        }
    }

    /// Sends the request, and follows its redirects. `authorization` gives the header for each hop.
    pub(crate) fn follow(
        &self,
        request: &Request<'_>,
        authorization: impl Fn(&Url) -> Option<String>,
    ) -> Result<Reply, Failure> {
        let mut url = request.url.clone();
        for hop in 0..=MOST_REDIRECTS {
            let authorization = authorization(&url);
            let response = self.send(request, &url, authorization.as_deref())?;
            match (response.status().as_u16(), response.headers().get(header::LOCATION)) {
                // A form may hold a secret, so it is not sent on.
                (301..=303 | 307 | 308, Some(location))
                    if request.method != Method::POST
                        || matches!(request.payload, Payload::Bytes([])) =>
                {
                    url = url.join(location.as_bytes())?;
                }
                _ => {
                    let redirected_to = (hop > 0).then(|| url.without_query());
                    return Ok(Reply {
                        response,
                        url,
                        redirected_to,
                        had_credentials: authorization.is_some(),
                    });
                }
            }
        }
        Err(Failure::lasting(format_args!(
            "it has more than {MOST_REDIRECTS} redirects; check the URL"
        )))
    }

    fn send(
        &self,
        request: &Request<'_>,
        url: &Url,
        authorization: Option<&str>,
    ) -> Result<Response<Body>, Failure> {
        let (uri, is_plain) = (&url.uri, url.scheme() == "http");
        let is_near = self.plain_http == PlainHttp::Loopback && url.is_loopback();
        if is_plain && !is_near && self.plain_http != PlainHttp::Anywhere {
            return Err(Failure::lasting(format_args!(
                "it leads to {}, which is not HTTPS; tell the registry's owner",
                url.without_query()
            )));
        }
        let route = if is_near { None } else { proxy::choose(uri)? };
        let proxy = route.as_ref().map(|route| &route.proxy);
        let is_web_proxy = |proxy: &&ureq::Proxy| {
            matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https)
        };
        let mut headers = request.headers.clone();
        headers.extend(authorization.map(|value| (header::AUTHORIZATION, value)));
        let sent = match (&request.method, proxy.filter(is_web_proxy)) {
            (&Method::GET, Some(proxy)) if is_plain => {
                with_headers(forwarding::get(self.agent.config().clone(), proxy, uri), headers)
                    .call()
            }
            (&Method::GET, _) => with_headers(self.agent.get(uri), headers)
                .config()
                .proxy(proxy.cloned())
                .build()
                .call(),
            (method, _) => {
                let builder =
                    if method == Method::PUT { self.agent.put(uri) } else { self.agent.post(uri) };
                let builder = with_headers(builder, headers).config().proxy(proxy.cloned()).build();
                match request.payload {
                    Payload::Bytes(bytes) => builder.send(bytes),
                    Payload::File(path) => builder.send(File::open(path).at(path)?),
                }
            }
        };
        sent.map_err(|error| {
            Failure::of_request(error, self.stall).at(route.map(|route| route.to_string()))
        })
    }
}

fn with_headers<B>(
    builder: RequestBuilder<B>,
    headers: Vec<(HeaderName, &str)>,
) -> RequestBuilder<B> {
    headers.into_iter().fold(builder, |builder, (name, value)| builder.header(name, value))
}
