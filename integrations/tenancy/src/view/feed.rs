//! The watches that fill the caches: one for each kind, from its first view to the end of the term.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use futures_util::{Stream, StreamExt};
use kube::core::DeserializeGuard;
use kube::runtime::utils::Backoff;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use plugin_core::{Error, Printable, Result};
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;

use super::cache::Cache;
use crate::connection::explain;
use crate::manager::Settings;
use crate::metrics::Metrics;
use crate::object::Address;
use crate::{Object, code};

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

pub(crate) struct Caches {
    client: kube::Client,
    settings: Arc<Settings>,
    metrics: Arc<Metrics>,
    kinds: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
    /// Nothing once the term is over.
    feeds: Mutex<Option<JoinSet<()>>>,
}

impl Caches {
    pub(crate) fn new(
        client: kube::Client,
        settings: Arc<Settings>,
        metrics: Arc<Metrics>,
    ) -> Self {
        let feeds = Mutex::new(Some(JoinSet::new()));
        Self { client, settings, metrics, kinds: Mutex::default(), feeds }
    }

    pub(crate) fn of<K: Object>(&self) -> Arc<Cache<K>> {
        let mut kinds = self.kinds.lock().unwrap();
        let cache = kinds.entry(TypeId::of::<K>()).or_insert_with(|| {
            let cache = Arc::new(Cache::<K>::new(self.settings.ownership::<K>()));
            if let Some(feeds) = &mut *self.feeds.lock().unwrap() {
                let (api, metrics) = (Api::all(self.client.clone()), Arc::clone(&self.metrics));
                feeds.spawn(feed(Arc::clone(&cache), watch(api, K::plural(&()).into(), metrics)));
            }
            cache
        });
        Arc::clone(cache).downcast().expect("it is stored under its own type")
    }

    /// Any tenant's object, if its kind happens to be watched.
    pub(crate) fn peek<K: Object>(&self, address: &Address) -> Option<Arc<K>> {
        let cache = Arc::clone(self.kinds.lock().unwrap().get(&TypeId::of::<K>())?);
        cache.downcast_ref::<Cache<K>>()?.lock().get(address).cloned()
    }

    pub(crate) fn stop(&self) {
        self.feeds.lock().unwrap().take();
    }
}

pub(super) async fn feed<K: Object>(
    cache: Arc<Cache<K>>,
    events: impl Stream<Item = Result<Event<DeserializeGuard<K>>>>,
) {
    let (mut events, mut listed) = (pin!(events), HashMap::new());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => {
                listed.extend(readable(object).map(|object| (Address::of(&object), object)));
            }
            Ok(Event::InitDone) => {
                cache.lock().relist(std::mem::take(&mut listed));
                cache.listed.send_replace(Some(Ok(())));
            }
            Ok(Event::Apply(object)) => {
                let (address, object) = (Address::of(&object), readable(object));
                cache.lock().set(address, object);
            }
            Ok(Event::Delete(object)) => cache.lock().set(Address::of(&object), None),
            Err(error) => cache.listed.send_modify(|listed| {
                if !matches!(listed, Some(Ok(()))) {
                    *listed = Some(Err(error));
                }
            }),
        }
    }
}

/// One tenant's malformed object must not fail the list for all.
fn readable<K: Object>(object: DeserializeGuard<K>) -> Option<K> {
    let address = Address::of(&object);
    let kind = K::kind(&());
    let warn = |error: &_| tracing::warn!("no view has {kind} `{address}`: {}", Printable(error));
    object.0.inspect_err(warn).ok()
}
