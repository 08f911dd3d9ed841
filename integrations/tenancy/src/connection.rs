//! The one way by which requests reach the API server, apart from watches and the Lease.

use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request};
use kube::core::Status;
use plugin_core::{Error, Result};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::code;
use crate::gate::Gate;
use crate::metrics::{Metrics, count};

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

    /// Sends a request, and reads its answer as a `T`.
    pub(crate) async fn send<T: DeserializeOwned>(
        &self,
        request: Request<Vec<u8>>,
        revoked: &CancellationToken,
    ) -> Result<T> {
        let read = |client: kube::Client, request| async move { client.request(request).await };
        self.exchange(request, revoked, read).await?.map_err(explain)
    }

    /// Has `read` send a request. That is dropped once the gate closes or `revoked` fires, even while
    /// it is waiting for its turn, a connection or a retry. The outer error is this process's own.
    pub(crate) async fn exchange<T, F: Future<Output = kube::Result<T>>>(
        &self,
        request: Request<Vec<u8>>,
        revoked: &CancellationToken,
        read: impl FnOnce(kube::Client, Request<Vec<u8>>) -> F,
    ) -> Result<kube::Result<T>> {
        let exchange = async {
            let _slot = self.slots.acquire().await;
            if request.method() != Method::GET {
                count(&self.metrics.writes, "by", self.by);
            }
            // Boxed, so that a tenant that is not in mid-request has no room set aside for one.
            let reply =
                Box::pin(tokio::time::timeout(REQUEST_TIMEOUT, read(self.client.clone(), request)));
            let silent = || format!("the API server gave no answer in {REQUEST_TIMEOUT:?}");
            reply.await.map_err(|_| Error::coded(code::UNAVAILABLE, silent()))
        };
        tokio::select! {
            biased;
            why = self.fenced(revoked) => Err(self.refuse(code::FENCED, why)),
            reply = exchange => reply,
        }
    }

    /// Waits until requests are refused, and says why they are.
    pub(crate) async fn fenced(&self, revoked: &CancellationToken) -> &'static str {
        tokio::select! {
            biased;
            () = revoked.cancelled() => "its controller has stopped",
            () = self.gate.closed() => "this replica no longer leads",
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
    match error {
        kube::Error::Api(status) => Error::coded(code_of(&status), status.message.trim_end()),
        other => plugin_kubeconfig::explain(other).with_code(code::UNAVAILABLE),
    }
}

pub(crate) fn code_of(status: &Status) -> &'static str {
    match status.code {
        409 if status.is_already_exists() => code::ALREADY_EXISTS,
        409 => code::CONFLICT,
        404 => code::NOT_FOUND,
        401 | 403 => code::FORBIDDEN,
        400 | 405 | 413 | 415 | 422 => code::INVALID,
        _ => code::UNAVAILABLE,
    }
}
