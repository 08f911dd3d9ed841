//! A watch that goes on through errors, and tells whether it works.

use std::sync::Arc;

use futures_util::{Stream, StreamExt};
use kube::runtime::utils::Backoff;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use plugin_core::{Error, Printable, Result};
use serde::de::DeserializeOwned;

use crate::code;
use crate::connection::explain;
use crate::metrics::Metrics;
use crate::path::Query;

/// A client that calls `on_watch` whenever the API server accepts a watch. kube's watcher gives no
/// event for that, so a quiet kind would seem to be failing long after it has recovered.
pub(crate) fn notifying(
    client: kube::Client,
    on_watch: impl Fn() + Send + Sync + 'static,
) -> kube::Client {
    let (namespace, on_watch) = (client.default_namespace().to_owned(), Arc::new(on_watch));
    let service = tower::service_fn(move |request: http::Request<_>| {
        let (client, on_watch) = (client.clone(), Arc::clone(&on_watch));
        async move {
            let is_watch = Query::of(request.uri()).is_watch();
            let response = client.send(request).await?;
            if is_watch && response.status().is_success() {
                on_watch();
            }
            kube::Result::<_>::Ok(response)
        }
    });
    kube::Client::new(service, namespace)
}

/// Lists and watches for good, with a back-off after each error.
pub(crate) fn watch<K>(
    api: Api<K>,
    plural: String,
    metrics: Arc<Metrics>,
) -> impl Stream<Item = Result<Event<K>>> + Send
where
    K: Resource + Clone + DeserializeOwned + std::fmt::Debug + Send + 'static,
{
    struct Open(Arc<Metrics>);

    impl Drop for Open {
        fn drop(&mut self) {
            self.0.watches.dec();
        }
    }

    metrics.watches.inc();
    let open = Open(metrics);
    with_backoff(watcher::watcher(api, watcher::Config::default())).map(move |event| {
        // They are most of a typical object, and no controller reads them.
        let event =
            event.map(|event| event.modify(|object| object.meta_mut().managed_fields = None));
        event.map_err(|error| {
            let Open(metrics) = &open;
            metrics.watch_errors.inc();
            let error = match error {
                watcher::Error::InitialListFailed(error)
                | watcher::Error::WatchStartFailed(error)
                | watcher::Error::WatchFailed(error) => explain(error),
                other => Error::coded(code::UNAVAILABLE, other),
            };
            let error = error.context(format!("can't watch {plural}"));
            tracing::warn!("{}; trying again", Printable(format!("{error:#}")));
            error
        })
    })
}

/// Waits longer after each error. kube's own back-off starts afresh at the `Init` before each list, so a
/// list that keeps failing would be tried every second.
pub(super) fn with_backoff<K, E>(
    events: impl Stream<Item = Result<Event<K>, E>>,
) -> impl Stream<Item = Result<Event<K>, E>> {
    let start = (Box::pin(events), watcher::DefaultBackoff::default(), false);
    futures_util::stream::unfold(start, |(mut events, mut backoff, has_failed)| async move {
        if has_failed {
            tokio::time::sleep(backoff.next().unwrap_or_default()).await;
        }
        let event = events.next().await?;
        if !matches!(event, Err(_) | Ok(Event::Init | Event::InitApply(_))) {
            backoff.reset();
        }
        let has_failed = event.is_err();
        Some((event, (events, backoff, has_failed)))
    })
}
