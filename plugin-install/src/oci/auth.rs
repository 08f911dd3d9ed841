//! Answers a registry's challenge with the credentials that `docker login` has stored.

use std::path::PathBuf;
use std::sync::{OnceLock, mpsc};
use std::time::Duration;
use std::{env, thread};

use docker_credential::{CredentialRetrievalError, DockerCredential};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use plugin_core::{Error, Result};
use serde::Deserialize;
use ureq::http::{Method, header};

use crate::files::{At, invalid, read_text};
use crate::http::{Client, Failure, Payload, Reply, Request, Url, basic};

const MOST_BYTES: u64 = 1 << 20;

pub(super) struct Login {
    /// The registry, as the user names it.
    host: String,
    /// How long a credential helper may take. It may be waiting for the user to unlock a keychain.
    patience: Duration,
    credential: OnceLock<Option<DockerCredential>>,
}

#[derive(Deserialize)]
struct Token {
    token: Option<String>,
    access_token: Option<String>,
}

impl Login {
    pub(super) fn new(host: &str, patience: Duration) -> Self {
        Self { host: host.into(), patience, credential: OnceLock::new() }
    }

    /// What to tell a user whom the registry has turned away.
    pub(super) fn refusal(&self) -> Failure {
        let host = &self.host;
        Failure::lasting(match self.credential.get() {
            Some(Some(_)) => format!(
                "the registry refused your credentials, or they give no access to this repository; check its name, or run `docker login {host}` again"
            ),
            _ => format!(
                "the registry wants credentials; check the repository's name, or run `docker login {host}` or `oras login {host}`"
            ),
        })
    }

    /// The `Authorization` header that answers a 401. `scope` is the access that is needed.
    pub(super) fn answer(
        &self,
        client: &Client,
        reply: &Reply,
        scope: &str,
    ) -> Result<String, Failure> {
        // A public repository needs no credentials, so a failure to read them stops nothing by itself.
        let credential = self.credential.get_or_init(|| {
            let warn = |error: &Error| {
                client
                    .observer
                    .warn(&format!("going on without credentials for {}: {error:#}", self.host))
            };
            self.stored().inspect_err(warn).ok()?
        });
        let password = match credential {
            Some(DockerCredential::UsernamePassword(user, password)) => {
                Some(basic(user.as_bytes(), password.as_bytes()))
            }
            _ => None,
        };
        let headers = reply.response.headers().get_all(header::WWW_AUTHENTICATE);
        let challenges = headers
            .iter()
            .filter_map(|value| http_auth::parse_challenges(value.to_str().ok()?).ok());
        let Some(bearer) = challenges.flatten().find(|it| it.scheme.eq_ignore_ascii_case("bearer"))
        else {
            return password.ok_or_else(|| self.refusal());
        };
        let given = |name: &str| {
            bearer
                .params
                .iter()
                .find(|(own, _)| own.eq_ignore_ascii_case(name))
                .map(|(_, value)| value.to_unescaped())
        };
        let realm = given("realm").and_then(|realm| Url::parse(&realm).ok());
        let realm = realm.ok_or_else(|| {
            Failure::lasting("the registry's challenge names no token server; tell its owner")
        })?;
        let (service, theirs) = (given("service"), given("scope").unwrap_or_default());
        let scopes: Vec<_> = [scope]
            .into_iter()
            .chain(theirs.split_whitespace().filter(|it| *it != scope))
            .collect();
        let service = service.as_deref().map(|service| ("service", service));

        let reply = if let Some(DockerCredential::IdentityToken(token)) = credential {
            let scopes = scopes.join(" ");
            let fields = [
                ("grant_type", "refresh_token"),
                ("client_id", "plugin-install"),
                ("refresh_token", token),
                ("scope", &scopes),
            ];
            let fields = fields.into_iter().chain(service).map(|(name, value)| {
                format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))
            });
            let form = fields.collect::<Vec<_>>().join("&");
            let request = Request::new(Method::POST, realm)
                .with_payload("application/x-www-form-urlencoded", Payload::Bytes(form.as_bytes()));
            client.follow(&request, |_| None)?
        } else {
            let mut parameters =
                service.into_iter().chain(scopes.iter().map(|scope| ("scope", *scope)));
            let url = parameters
                .try_fold(realm.clone(), |url, (name, value)| url.with_parameter(name, value))?;
            client.follow(&Request::new(Method::GET, url), |hop| {
                password.clone().filter(|_| hop.same_server(&realm))
            })?
        };
        if matches!(reply.status(), 400 | 401 | 403) {
            return Err(self.refusal());
        }
        let token =
            serde_json::from_slice::<Token>(&client.body(reply.success()?, MOST_BYTES)?).ok();
        let token = token
            .and_then(|it| it.token.into_iter().chain(it.access_token).find(|it| !it.is_empty()));
        token.map(|token| format!("Bearer {token}")).ok_or_else(|| {
            Failure::lasting("the registry's token server gave no token; tell its owner")
        })
    }

    fn stored(&self) -> Result<Option<DockerCredential>> {
        let folder =
            env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let Some(folder) = folder.or_else(|| Some(env::home_dir()?.join(".docker"))) else {
            return Ok(None);
        };
        let file = folder.join("config.json");
        let Some(text) =
            read_text(&file, MOST_BYTES).at(&file)?.filter(|text| !text.trim().is_empty())
        else {
            return Ok(None);
        };
        let server = if self.host == "docker.io" {
            "https://index.docker.io/v1/".into()
        } else {
            self.host.clone()
        };
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            _ = sender.send(docker_credential::get_credential_from_reader(text.as_bytes(), &server))
        })?;
        let fault = match receiver.recv_timeout(self.patience) {
            Ok(Ok(credential)) => return Ok(Some(credential)),
            Ok(Err(CredentialRetrievalError::NoCredentialConfigured)) => return Ok(None),
            Ok(Err(CredentialRetrievalError::HelperFailure { stdout, .. })) if stdout.contains("credentials not found") => return Ok(None),
            Ok(Err(CredentialRetrievalError::HelperFailure { helper, stdout, stderr })) => format!("`{helper}` failed: {}", (stdout + &stderr).trim()),
            Ok(Err(CredentialRetrievalError::HelperCommunicationError)) => "its credential helper can't be run; install that, or take it out of the file".into(),
            Ok(Err(CredentialRetrievalError::ConfigReadError)) => "it is not JSON as Docker writes it; correct it, or delete it and `docker login` again".into(),
            Ok(Err(other)) => format!("{other}; run `docker login` again"),
            Err(_) => format!("its credential helper gave no answer in {:?}", self.patience),
        };
        Err(invalid(fault)).at(&file)
    }
}
