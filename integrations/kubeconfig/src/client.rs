//! Makes the client.
//!
//! kube does that itself, but for two things that kubectl takes: a client certificate of X.509 version 1,
//! which is what `openssl x509 -req` writes, and a SOCKS proxy with a password. For those, the same layers are
//! put together here.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::client::retry::RetryPolicy;
use kube::{Client, Config};
use percent_encoding::percent_decode_str;
use plugin_core::{Error, Result};
use rustls::ClientConfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use secrecy::ExposeSecret;
use tower::retry::RetryLayer;
use tower::{BoxError, Service, ServiceBuilder};

use crate::{explain, pem};

/// A client for `config`. Call it within a tokio runtime.
///
/// # Errors
/// If a certificate or key can't be used, or a credential helper fails.
pub fn client(config: Config) -> Result<Client> {
    let is_socks = |proxy: &&Uri| proxy.scheme_str().is_some_and(|it| it.starts_with("socks"));
    let socks = config.proxy_url.as_ref().filter(is_socks);
    let tls = if socks.and_then(login).is_some() {
        config.rustls_client_config()
    } else {
        match Client::try_from(config.clone()) {
            Ok(client) => return Ok(client),
            Err(error) => Err(error),
        }
    };
    let tls = match tls {
        Err(error) if format!("{error:?}").contains("UnsupportedCertVersion") => {
            with_old_certificate(&config)?
        }
        tls => tls.map_err(explain)?,
    };

    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    let Some(proxy) = config.proxy_url.clone() else { return assemble(&config, tls, tcp) };
    let login = login(&proxy);
    if socks.is_some() {
        let socks = login.into_iter().fold(SocksV5::new(proxy, tcp), |socks, (user, password)| {
            socks.with_auth(user, password)
        });
        return assemble(&config, tls, socks);
    }
    let to_proxy = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
    let mut tunnel = Tunnel::new(proxy, to_proxy.enable_http1().wrap_connector(tcp));
    if let Some((user, password)) = login {
        tunnel = tunnel.with_auth(basic(&user, &password)?);
    }
    assemble(&config, tls, tunnel)
}

pub(crate) fn basic(user: &str, password: &str) -> Result<HeaderValue> {
    let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
    HeaderValue::try_from(format!("Basic {encoded}")).map_err(Error::wrap)
}

/// The user and password in a proxy's URL.
fn login(proxy: &Uri) -> Option<(String, String)> {
    let (login, _) = proxy.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decoded = |text| Some(percent_decode_str(text).decode_utf8().ok()?.into());
    decoded(user).zip(decoded(password))
}

/// rustls parses a client's own certificate only to check that it fits the key, which the server does anyway.
fn with_old_certificate(config: &Config) -> Result<ClientConfig> {
    let (user, mut anonymous) = (&config.auth_info, config.clone());
    anonymous.auth_info = Default::default();
    let mut tls = anonymous.rustls_client_config().map_err(explain)?;
    let chain =
        pem::load(user.client_certificate_data.as_deref(), user.client_certificate.as_deref())?;
    let key = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    let Some((chain, key)) = chain.zip(pem::load(key, user.client_key.as_deref())?) else {
        return Err(Error::new(
            "the credential helper's certificate is X.509 version 1; have it issue version 3",
        ));
    };
    let key = PrivateKeyDer::from_pem_slice(&key).map_err(Error::wrap)?;
    let key = tls.crypto_provider().key_provider.load_private_key(key).map_err(Error::wrap)?;
    let chain = pem::certificates(&chain)?.into_iter().map(Into::into).collect();
    tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)));
    Ok(tls)
}

fn assemble<C>(config: &Config, tls: ClientConfig, connector: C) -> Result<Client>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        https = https.with_server_name_resolver(FixedServerNameResolver::new(
            name.try_into().map_err(Error::wrap)?,
        ));
    }
    let mut connector = TimeoutConnector::new(https.enable_http1().wrap_connector(connector));
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    let mut http = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.default_retry.then(|| RetryLayer::new(RetryPolicy::server_retry())))
        .option_layer(config.auth_layer().map_err(explain)?)
        .layer(config.extra_headers_layer().map_err(explain)?)
        .map_err(BoxError::from)
        .service(http.pool_timer(TokioTimer::new()).build(connector));
    Ok(Client::new(service, &config.default_namespace))
}
