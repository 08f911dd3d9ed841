//! HTTP requests, with proxies and credentials chosen as curl chooses them.
//!
//! Redirects are followed here and not by ureq, since each hop has its own proxy and its own credentials.

mod credentials;
mod failure;
mod forwarding;
mod proxy;
mod url;

use std::thread;
use std::time::Duration;

use plugin_registry_input::without_secrets;
use ureq::http::{Response, Uri, header};
use ureq::{Agent, Body, ProxyProtocol};

use self::credentials::Credentials;
pub(crate) use self::failure::Failure;
use self::failure::Retry;
use self::url::Url;
use crate::Observer;

const ATTEMPTS: u32 = 3;
const MOST_REDIRECTS: usize = 10;

/// The longest `Retry-After` that is waited out, in multiples of the time that a server may be silent.
const LONGEST_WAIT: u32 = 8;

/// A successful response, whose body is still to be read.
pub(crate) struct Reply {
    pub(crate) response: Response<Body>,
    /// Where it came from, if that is not the URL that was asked for. It has no query, which may be a secret.
    pub(crate) redirected_to: Option<String>,
}

pub(crate) struct Client<'a> {
    agent: Agent,
    /// How long a server may be silent.
    stall: Duration,
    observer: &'a dyn Observer,
}

impl<'a> Client<'a> {
    pub(crate) fn new(stall: Duration, observer: &'a dyn Observer) -> Self {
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
        Self { agent: config.build().into(), stall, observer }
    }

    /// Gets `url` and gives the reply to `read`. Both are tried again after a failure that may pass.
    pub(crate) fn get<T>(
        &self,
        url: &str,
        mut read: impl FnMut(Reply) -> Result<T, Failure>,
    ) -> plugin_core::Result<T> {
        let (first, mut used) = (Url::parse(url)?, 0);
        let credentials = Credentials::new(&first, self.observer);
        loop {
            let failure = match self.follow(&first, &credentials).and_then(&mut read) {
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

    fn follow(&self, first: &Url, credentials: &Credentials) -> Result<Reply, Failure> {
        let mut url = first.clone();
        for hop in 0..=MOST_REDIRECTS {
            let redirected_to = (hop > 0).then(|| url.without_query());
            let authorization = credentials.header_for(&url);
            let response = self.send(&url.uri, authorization.as_deref())?;
            let location = response.headers().get(header::LOCATION);
            match (response.status().as_u16(), location) {
                (200..=299, _) => return Ok(Reply { response, redirected_to }),
                (301..=303 | 307 | 308, Some(location)) => url = url.join(location.as_bytes())?,
                _ => {
                    let failure =
                        Failure::of_status(&response, url.host(), authorization.is_some());
                    return Err(failure.at(redirected_to.map(|url| format!("redirected to {url}"))));
                }
            }
        }
        Err(Failure::lasting(format_args!(
            "it has more than {MOST_REDIRECTS} redirects; check the URL"
        )))
    }

    fn send(&self, uri: &Uri, authorization: Option<&str>) -> Result<Response<Body>, Failure> {
        let route = proxy::choose(uri)?;
        let proxy = route.as_ref().map(|route| &route.proxy);
        let is_web_proxy = |proxy: &&ureq::Proxy| {
            matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https)
        };
        let mut request = match proxy.filter(is_web_proxy) {
            Some(proxy) if uri.scheme_str() == Some("http") => {
                forwarding::get(self.agent.config().clone(), proxy, uri)
            }
            _ => self.agent.get(uri).config().proxy(proxy.cloned()).build(),
        };
        if let Some(value) = authorization {
            request = request.header(header::AUTHORIZATION, value);
        }
        request.call().map_err(|error| {
            Failure::of_request(error, self.stall).at(route.map(|route| route.to_string()))
        })
    }
}
