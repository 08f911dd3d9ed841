//! The one way by which requests reach the API server, apart from watches and the Lease.

use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request};
use plugin_core::{Error, Result};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::gate::Gate;
use crate::metrics::{Metrics, count};

/// The [codes](plugin_core::Error::code) of a [`Client`](crate::Client)'s errors.
pub mod code {
    /// There is no such object. To a read, another tenant's object is one that does not exist.
    pub const NOT_FOUND: &str = "tenancy.not-found";
    /// An object of that name exists.
    pub const ALREADY_EXISTS: &str = "tenancy.already-exists";
    /// The object has changed since the version that was passed. A view will bring the new one.
    pub const CONFLICT: &str = "tenancy.conflict";
    /// The object is not the tenant's, or would not be after the write.
    pub const FOREIGN: &str = "tenancy.foreign";
    /// The API server's RBAC or admission refused the request.
    pub const FORBIDDEN: &str = "tenancy.forbidden";
    /// The request is malformed, or the object would be.
    pub const INVALID: &str = "tenancy.invalid";
    /// This replica no longer leads, or the run that the client was made for is over.
    pub const FENCED: &str = "tenancy.fenced";
    /// The API server failed or did not answer. A write may have been made all the same.
    pub const UNAVAILABLE: &str = "tenancy.unavailable";
}

/// kube has no time-out of its own.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// A client with a limit on its requests in flight. Each request in flight holds a TLS connection.
#[derive(Clone)]
pub(crate) struct Connection {
    client: kube::Client,
    gate: Arc<Gate>,
    slots: Arc<Semaphore>,
    metrics: Arc<Metrics>,
    /// Whose requests these are, as a metric's label.
    by: &'static str,
}

impl Connection {
    pub(crate) fn new(
        client: kube::Client,
        gate: Arc<Gate>,
        slots: usize,
        metrics: Arc<Metrics>,
        by: &'static str,
    ) -> Self {
        Self { client, gate, slots: Arc::new(Semaphore::new(slots)), metrics, by }
    }

    /// Sends a request. It is dropped once the gate closes or `revoked` fires, even one that
    /// is waiting for its turn, a connection or a retry.
    pub(crate) async fn send<T: DeserializeOwned>(
        &self,
        request: Request<Vec<u8>>,
        revoked: &CancellationToken,
    ) -> Result<T> {
        let is_write = request.method() != Method::GET;
        let exchange = async {
            let _slot = self.slots.acquire().await;
            if is_write {
                count(&self.metrics.writes, "by", self.by);
            }
            // Boxed, so that a tenant that is not in mid-request has no room set aside for one.
            let reply =
                Box::pin(tokio::time::timeout(REQUEST_TIMEOUT, self.client.request(request)));
            let silent = || format!("the API server gave no answer in {REQUEST_TIMEOUT:?}");
            reply.await.map_err(|_| Error::coded(code::UNAVAILABLE, silent()))?.map_err(explain)
        };
        tokio::select! {
            biased;
            () = revoked.cancelled() => Err(self.refuse(code::FENCED, "its controller has stopped")),
            () = self.gate.closed() => {
                Err(self.refuse(code::FENCED, "this replica no longer leads"))
            }
            reply = exchange => reply,
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.gate.is_open()
    }

    pub(crate) fn refuse(&self, code: &'static str, why: impl std::fmt::Display) -> Error {
        count(&self.metrics.refusals, "code", code);
        Error::coded(code, why)
    }
}

pub(crate) fn explain(error: kube::Error) -> Error {
    let kube::Error::Api(status) = error else {
        return plugin_kubeconfig::explain(error).with_code(code::UNAVAILABLE);
    };
    let code = match status.code {
        409 if status.is_already_exists() => code::ALREADY_EXISTS,
        409 => code::CONFLICT,
        404 => code::NOT_FOUND,
        401 | 403 => code::FORBIDDEN,
        400 | 405 | 413 | 415 | 422 => code::INVALID,
        _ => code::UNAVAILABLE,
    };
    Error::coded(code, status.message.trim_end())
}
