//! Renews the token of a kubeconfig's `oidc` provider.
//!
//! kube can do that too, but it passes over the issuer's certificate authority and the proxy, and saves
//! nothing. Many issuers take a refresh token only once, so without the new one the user's kubectl would be
//! logged out.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::{Request, Uri, header};
use k8s_openapi::jiff::Timestamp;
use kube::config::AuthInfo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use plugin_core::{Error, Result};
use serde_json::Value;

use crate::client::basic;
use crate::{client, explain, pem, proxy};

/// The provider's `config`.
type Settings = HashMap<String, String>;

/// Renews `user`'s token if it has expired, and saves it in the one of `files` that has the old one. Returns
/// warnings.
pub(crate) async fn renew(user: &mut AuthInfo, files: &[PathBuf]) -> Result<Vec<String>> {
    let Some(provider) = user.auth_provider.as_mut().filter(|it| it.name == "oidc") else {
        return Ok(Vec::new());
    };
    let settings = &mut provider.config;
    // A public client has no secret, and kube wants one for its own later renewals.
    settings.entry("client-secret".into()).or_default();
    if field(settings, "id-token").is_some_and(is_current) {
        return Ok(Vec::new());
    }
    let answer = ask_issuer(settings).await.map_err(|error| {
        Error::new(format!(
            "the OIDC token has expired, and can't be renewed: {error:#}; log in again"
        ))
    })?;
    let mut changes = Vec::new();
    for (name, returned) in [("id-token", "id_token"), ("refresh-token", "refresh_token")] {
        if let Some(new) = answer[returned].as_str().filter(|new| !new.is_empty()) {
            let old = settings.insert(name.into(), new.into()).filter(|old| !old.is_empty());
            changes.extend(old.map(|old| (old, new)));
        }
    }
    let failures = files.iter().filter_map(|file| {
        let error = save(file, &changes).err()?;
        Some(format!(
            "the renewed OIDC token was not saved in {}, so kubectl may need a new login: {error}",
            file.display()
        ))
    });
    Ok(failures.collect())
}

fn field<'a>(settings: &'a Settings, name: &str) -> Option<&'a str> {
    settings.get(name).map(String::as_str).filter(|value| !value.is_empty())
}

/// Whether the token is good for another ten seconds, as client-go asks.
fn is_current(token: &str) -> bool {
    let claims = token
        .split('.')
        .nth(1)
        .and_then(|it| BASE64_URL_SAFE_NO_PAD.decode(it.trim_end_matches('=')).ok());
    let claims =
        claims.and_then(|json| serde_json::from_slice::<Value>(&json).ok()).unwrap_or_default();
    claims["exp"].as_f64().is_some_and(|expiry| expiry > (Timestamp::now().as_second() + 10) as f64)
}

async fn ask_issuer(settings: &Settings) -> Result<Value> {
    let required = |name| {
        field(settings, name).ok_or_else(|| Error::new(format!("the kubeconfig has no `{name}`")))
    };
    let (token, issuer, id) =
        (required("refresh-token")?, required("idp-issuer-url")?, required("client-id")?);
    let discovery = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let found = send(settings, Request::get(discovery), "").await?;
    let endpoint = found["token_endpoint"]
        .as_str()
        .ok_or_else(|| Error::new("the issuer names no token endpoint"))?;

    let escaped = |text| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    let (id, secret) = (escaped(id), escaped(field(settings, "client-secret").unwrap_or_default()));
    let form = format!("grant_type=refresh_token&refresh_token={}", escaped(token));
    let post = || {
        Request::post(endpoint).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
    };
    // Some issuers want the client's name in a header and some in the form, so Go tries both.
    let answer =
        match send(settings, post().header(header::AUTHORIZATION, basic(&id, &secret)?), &form)
            .await
        {
            Err(_) => {
                send(settings, post(), &format!("{form}&client_id={id}&client_secret={secret}"))
                    .await?
            }
            Ok(answer) => answer,
        };
    if answer["id_token"].is_string() {
        Ok(answer)
    } else {
        Err(Error::new("the issuer sent no ID token"))
    }
}

async fn send(settings: &Settings, request: http::request::Builder, body: &str) -> Result<Value> {
    let request = request.body(body.as_bytes().to_vec()).map_err(Error::wrap)?;
    let mut origin = request.uri().clone().into_parts();
    origin.path_and_query = "/".parse().ok();
    let mut config = kube::Config::new(Uri::from_parts(origin).map_err(Error::wrap)?);
    config.proxy_url = proxy::choose(None, &config.cluster_url)?;
    config.read_timeout = config.connect_timeout;
    let authority = pem::load(
        field(settings, "idp-certificate-authority-data"),
        field(settings, "idp-certificate-authority"),
    )?;
    config.root_cert = authority.as_deref().map(pem::certificates).transpose()?;
    // The issuer's answer may repeat a token, so it is never shown.
    match client(config)?.request_text(request).await {
        Ok(text) => {
            serde_json::from_str(&text).map_err(|_| Error::new("the issuer's answer is not JSON"))
        }
        Err(kube::Error::Api(status)) => {
            Err(Error::new(format!("the issuer answered {}", status.code)))
        }
        Err(error) => Err(explain(error)),
    }
}

/// Replaces each old token with the new one, and leaves every other byte of the file as it is.
fn save(file: &Path, changes: &[(String, &str)]) -> std::io::Result<()> {
    let Ok(old) = std::fs::read_to_string(file) else { return Ok(()) };
    let is_token = |line: &str| line.contains("id-token") || line.contains("refresh-token");
    let change = |line: &str| match is_token(line) {
        true => {
            changes.iter().fold(line.to_owned(), |line, (old, new)| replace_word(&line, old, new))
        }
        false => line.to_owned(),
    };
    let new: String = old.split_inclusive('\n').map(change).collect();
    if new == old {
        return Ok(());
    }
    let file = file.canonicalize()?;
    // A temporary file is for its owner alone, as a kubeconfig should be.
    let mut copy = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
    copy.write_all(new.as_bytes())?;
    copy.as_file().sync_all()?;
    copy.persist(&file).map(drop).map_err(|failure| failure.error)
}

/// Replaces `old` where it is a whole YAML or JSON value.
fn replace_word(line: &str, old: &str, new: &str) -> String {
    let is_edge = |c: char| c.is_whitespace() || "\"',{}".contains(c);
    let replace = |piece: &str| match piece.strip_prefix(old) {
        Some(rest) if rest.chars().all(is_edge) => [new, rest].concat(),
        _ => piece.to_owned(),
    };
    line.split_inclusive(is_edge).map(replace).collect()
}
