//! From kubeconfig files, or from the pod, to one cluster.

use std::fmt;
use std::path::Path;

use http::Uri;
use kube::Config;
use kube::config::AuthInfo;
use plugin_core::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::files::Files;
use crate::{oidc, pem, proxy};

/// The cluster that kubectl would use here. It displays as its URL and the reason that it was chosen.
#[derive(Clone)]
pub struct Cluster {
    config: Config,
    /// `None` for the cluster that this pod runs in.
    context: Option<String>,
    warnings: Vec<String>,
}

impl Cluster {
    /// Reads `file`, or else the files in `KUBECONFIG`, or else `~/.kube/config`, and takes `context` or else
    /// the current one. Only if that names no context at all does a program in a pod get the pod's cluster.
    ///
    /// An OpenID Connect token that has expired is renewed and saved, as kubectl does.
    ///
    /// # Errors
    /// If a file is unreadable or malformed, the context or its cluster is missing, the proxy's URL is wrong, or a token
    /// can't be renewed.
    pub async fn choose(file: Option<&Path>, context: Option<&str>) -> Result<Self> {
        let files = Files::read(file)?;
        let Some(context) = context.or(files.merged.current_context.as_deref()) else {
            return Self::of_pod(&files, file.is_some());
        };
        let mut config = config_of(&files, context)?;
        let warnings = oidc::renew(&mut config.auth_info, &files.paths).await?;
        Ok(Self { config, context: Some(context.into()), warnings })
    }

    fn of_pod(files: &Files, has_explicit_file: bool) -> Result<Self> {
        let cause = match files.paths.iter().any(|path| path.exists()) {
            true => format!("{} has no current context", files.names()),
            false => format!("there is no {}", files.names()),
        };
        if has_explicit_file || std::env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
            return Err(Error::new(cause));
        }
        let config = Config::incluster().map_err(|error| {
            Error::new(format!("{cause}, and the pod's own cluster can't be used: {error}"))
        })?;
        let is_surprise = files.are_from_variable || !files.merged.contexts.is_empty();
        let warning = is_surprise
            .then(|| format!("{cause}, so the cluster is the one that this pod runs in"));
        Ok(Self { config, context: None, warnings: warning.into_iter().collect() })
    }

    /// What the user should know of the choice.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The settings for [`client`](crate::client).
    pub fn into_config(self) -> Config {
        self.config
    }
}

impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The URL may have a password.
        let url = &self.config.cluster_url;
        write!(f, "{}://{}", url.scheme_str().unwrap_or_default(), url.host().unwrap_or_default())?;
        url.port().map_or(Ok(()), |port| write!(f, ":{port}"))?;
        f.write_str(url.path().trim_end_matches('/'))?;
        match &self.context {
            Some(context) => write!(f, " (context `{context}`)"),
            None => f.write_str(" (this pod's cluster)"),
        }
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cluster({self})")
    }
}

/// kube's own conversion can't be used, since it reads the proxy variables by other rules than kubectl's,
/// and fails on a `NO_PROXY` that it does not understand.
fn config_of(files: &Files, name: &str) -> Result<Config> {
    let all = &files.merged;
    let missing = |what: &str, name: &str| {
        Error::new(format!("there is no {what} `{name}` in {}", files.names()))
    };
    let context = all.contexts.iter().find(|it| it.name == name).and_then(|it| it.context.as_ref());
    let context = context.ok_or_else(|| missing("context", name))?;
    let cluster = all
        .clusters
        .iter()
        .find(|it| it.name == context.cluster)
        .and_then(|it| it.cluster.as_ref());
    let cluster =
        without_empty_fields(cluster.ok_or_else(|| missing("cluster", &context.cluster))?)?;
    let user = all.auth_infos.iter().find(|it| Some(&it.name) == context.user.as_ref());
    let mut user =
        without_empty_fields(&user.and_then(|it| it.auth_info.clone()).unwrap_or_default())?;
    if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some((&cluster).try_into().map_err(Error::wrap)?);
    }

    let authority = pem::load(
        cluster.certificate_authority_data.as_deref(),
        cluster.certificate_authority.as_deref(),
    );
    let authority =
        authority.map_err(|error| error.context("the cluster's certificate authority"))?;
    let mut server = cluster.server.unwrap_or_default();
    // kubectl takes `HOST:PORT` for plain HTTP, and sends no credentials there.
    if !server.contains("://") {
        (server, user) = (format!("http://{server}"), AuthInfo::default());
    }
    let url = server.parse::<Uri>().ok().ok_or_else(|| {
        Error::new(format!("the cluster `{}` has no `server` that is a URL", context.cluster))
    })?;

    let mut config = Config::new(url);
    config.proxy_url = proxy::choose(cluster.proxy_url.as_deref(), &config.cluster_url)?;
    config.root_cert = authority.as_deref().map(pem::certificates).transpose()?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.disable_compression = cluster.disable_compression.unwrap_or_default();
    config.tls_server_name = cluster.tls_server_name;
    config.auth_info = user;
    if let Some(namespace) = context.namespace.clone().filter(|name| !name.is_empty()) {
        config.default_namespace = namespace;
    }
    Ok(config)
}

/// To client-go, a field that is `""` is a field that is not set.
fn without_empty_fields<T: Serialize + DeserializeOwned>(value: &T) -> Result<T> {
    let mut json = serde_json::to_value(value).map_err(Error::wrap)?;
    if let Some(fields) = json.as_object_mut() {
        // kube has joined each path to the kubeconfig's folder, so an empty one has become that folder.
        let paths = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];
        let is_folder = |path: &str| path.ends_with(std::path::is_separator);
        fields.retain(|name, value| {
            value != "" && !(paths.contains(&&**name) && value.as_str().is_some_and(is_folder))
        });
    }
    serde_json::from_value(json).map_err(Error::wrap)
}
