//! Asks a web proxy for an `http://` URL with a plain `GET`.
//!
//! ureq always opens a tunnel with `CONNECT`, which most proxies allow only to port 443. So the request goes
//! to the proxy as if that were the server, and the real server's name is put into its first line on the way.

use ureq::config::Config;
use ureq::http::{Uri, header};
use ureq::typestate::WithoutBody;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport,
};
use ureq::{Agent, Error, Proxy, ProxyProtocol, RequestBuilder};

use super::credentials::basic;
use super::url::origin;

pub(super) fn get(config: Config, proxy: &Proxy, uri: &Uri) -> RequestBuilder<WithoutBody> {
    let connector = DefaultConnector::new().chain(Forward(origin(uri)));
    let agent = Agent::with_parts(config, connector, DefaultResolver::default());
    let scheme = if proxy.protocol() == ProxyProtocol::Https { "https" } else { "http" };
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let request = agent
        .get(format!("{scheme}://{}:{}{}{query}", proxy.host(), proxy.port(), uri.path()))
        .header(header::HOST, uri.authority().map_or("", |authority| authority.as_str()));
    match proxy.username() {
        Some(user) => {
            let password = proxy.password().unwrap_or_default();
            request.header(header::PROXY_AUTHORIZATION, basic(user.as_bytes(), password.as_bytes()))
        }
        None => request,
    }
}

/// Holds the real server's scheme, host and port.
#[derive(Debug)]
struct Forward(String);

impl<T: Transport> Connector<T> for Forward {
    type Out = Forwarded<T>;

    fn connect(&self, _: &ConnectionDetails, to: Option<T>) -> Result<Option<Self::Out>, Error> {
        Ok(to.map(|inner| Forwarded { inner, origin: Some(self.0.clone()) }))
    }
}

/// A connection for one request.
#[derive(Debug)]
struct Forwarded<T> {
    inner: T,
    /// `None` once the first line is sent.
    origin: Option<String>,
}

impl<T: Transport> Transport for Forwarded<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, mut amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        if let Some(origin) = self.origin.take() {
            let output = self.inner.buffers().output();
            let (method, rest) = output[..amount].split_at(amount.min("GET ".len()));
            let head = [method, origin.as_bytes(), rest].concat();
            amount = head.len();
            let too_long = || Error::BadUri("it is too long".into());
            output.get_mut(..amount).ok_or_else(too_long)?.copy_from_slice(&head);
        }
        self.inner.transmit_output(amount, timeout)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}
