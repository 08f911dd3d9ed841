//! `/healthz`, `/readyz` and `/metrics`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http::{Response, StatusCode, header};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use plugin_core::Printable;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::metrics::Metrics;

/// How long a peer may hold a connection.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) async fn serve(listener: TcpListener, metrics: Arc<Metrics>) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely there are no descriptors left, for now.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        let metrics = Arc::clone(&metrics);
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(answer(request.uri().path(), &metrics)))
        });
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        connections.spawn(timeout(CONNECTION_TIMEOUT, connection));
    }
}

fn answer(path: &str, metrics: &Metrics) -> Response<String> {
    let plain = |status, text: &str| (status, "text/plain", format!("{text}\n"));
    let (status, format, body) = match path {
        "/healthz" => plain(StatusCode::OK, "ok"),
        "/readyz" => match metrics.why_not_ready() {
            Some(why) => {
                plain(StatusCode::SERVICE_UNAVAILABLE, &format!("not ready: {}", Printable(why)))
            }
            None => plain(StatusCode::OK, "ok"),
        },
        "/metrics" => {
            let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
            (StatusCode::OK, format, metrics.encode())
        }
        _ => plain(StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics"),
    };
    let response = Response::builder().status(status).header(header::CONTENT_TYPE, format);
    response.body(body).expect("the header is a constant")
}
