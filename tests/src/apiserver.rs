//! A real API server on loopback, and its admin.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Run, root};

/// The TLS implementation for the tests' own clients and servers.
#[allow(deprecated, reason = "ring is the provider that kube builds")]
pub fn tls_provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// An API server that `.ci/apiserver` started. Its user `limited` has no roles.
#[derive(Debug)]
pub struct ApiServer {
    dir: PathBuf,
    agent: ureq::Agent,
    port: u16,
    token: String,
    /// If it is this value's to stop.
    owned: Option<TempDir>,
}

fn script(verb: &str, dir: &Path) -> crate::Ran {
    Command::new(root().join(".ci/apiserver")).arg(verb).arg(dir).run()
}

impl ApiServer {
    /// Starts one, which stops when this is dropped.
    pub fn up() -> Self {
        let dir = TempDir::new().unwrap();
        script("up", dir.path()).ok();
        let mut server = Self::at(dir.path());
        server.owned = Some(dir);
        server
    }

    /// The one that is up in this folder.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        let dir = dir.into();
        let read = |name: &str| fs::read_to_string(dir.join(name)).unwrap();
        let pem = read("certs/apiserver.crt");
        let roots = ureq::tls::parse_pem(pem.as_bytes()).filter_map(|item| match item {
            Ok(ureq::tls::PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        });
        let tls = ureq::tls::TlsConfig::builder()
            .root_certs(roots.collect::<Vec<_>>().into())
            .unversioned_rustls_crypto_provider(tls_provider());
        let config = ureq::Agent::config_builder().tls_config(tls.build()).proxy(None);
        Self {
            agent: config
                .http_status_as_error(false)
                .max_idle_connections_per_host(8)
                .build()
                .into(),
            port: read("port").trim().parse().unwrap(),
            token: read("tokens.csv").split(',').next().unwrap().into(),
            owned: None,
            dir,
        }
    }

    /// A file in its folder, such as `kubeconfig` or `kubeconfig-limited`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Kills it and starts it again, with the same data.
    pub fn restart(&self) {
        script("restart", &self.dir).ok();
    }

    /// A shell line that starts with `kubectl`, for the admin.
    pub fn kubectl(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        command.env("KUBECONFIG", self.file("kubeconfig")).env("HOME", &self.dir);
        command.args(["-ec", &format!("kubectl {line}")]);
        command
    }

    /// Sends a request as the admin. A `PATCH` is a JSON patch if `body` is a list.
    pub fn open(&self, method: &str, path: &str, body: &Value) -> ureq::http::Response<ureq::Body> {
        let kind = match method {
            "PATCH" if body.is_array() => "application/json-patch+json",
            "PATCH" => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("https://127.0.0.1:{}{path}", self.port))
            .header("Authorization", format!("Bearer {}", self.token))
            .header("Content-Type", kind)
            .body(if body.is_null() { String::new() } else { body.to_string() });
        // The first try may be on a connection from before a restart.
        let request = request.unwrap();
        self.agent.run(request.clone()).or_else(|_| self.agent.run(request)).unwrap()
    }

    /// As [`open`](Self::open), for the status and the JSON of the answer.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let response = self.open(method, path, body);
        let status = response.status().as_u16();
        let body = std::io::BufReader::new(response.into_body().into_reader());
        (status, serde_json::from_reader(body).unwrap_or_default())
    }

    /// Sends a request that must succeed.
    #[track_caller]
    pub fn must(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.request(method, path, &body);
        assert!(status < 300, "{method} {path}: {answer}");
        answer
    }

    /// An object, or `null` if there is none.
    pub fn get(&self, path: &str) -> Value {
        let (status, answer) = self.request("GET", path, &Value::Null);
        if status == 200 { answer } else { Value::Null }
    }

    /// The sum of the server's own samples that have all these parts.
    pub fn metric(&self, parts: &[&str]) -> f64 {
        let body = self.open("GET", "/metrics", &Value::Null).into_body();
        sum_of_samples(&std::io::read_to_string(body.into_reader()).unwrap(), parts)
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        if self.owned.is_some() {
            script("down", &self.dir);
        }
    }
}

/// The sum of the samples in Prometheus text that have all these parts.
pub fn sum_of_samples(text: &str, parts: &[&str]) -> f64 {
    let fits = |line: &&str| !line.starts_with('#') && parts.iter().all(|part| line.contains(part));
    let value = |line: &str| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap();
    text.lines().filter(fits).map(value).sum::<f64>() + 0.0
}
