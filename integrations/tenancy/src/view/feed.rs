//! The watches that fill the caches.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};

use futures_util::{Stream, StreamExt};
use kube::Api;
use kube::runtime::watcher::Event;
use plugin_core::Result;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::cache::Cache;
use super::received::Received;
use super::watch::{notifying, watch};
use crate::Object;
use crate::metrics::Metrics;
use crate::object::Address;
use crate::settings::Settings;

/// A cache, and the watch that fills it for as long as this is kept.
pub(crate) struct Watched<K> {
    pub(super) cache: Arc<Cache<K>>,
    pub(super) _stop: DropGuard,
}

type AnyWatched = dyn Any + Send + Sync;

#[derive(Default)]
struct Kinds {
    /// By Rust type and namespace.
    all: HashMap<(TypeId, Option<Box<str>>), Weak<AnyWatched>>,
    /// A watch of all namespaces stays until the term ends. One of a single namespace ends with its last
    /// view, since namespaces come and go with tenants.
    kept: Vec<Arc<AnyWatched>>,
}

pub(crate) struct Caches {
    client: kube::Client,
    settings: Arc<Settings>,
    metrics: Arc<Metrics>,
    kinds: Mutex<Kinds>,
    stopped: CancellationToken,
}

impl Caches {
    pub(crate) fn new(
        client: kube::Client,
        settings: Arc<Settings>,
        metrics: Arc<Metrics>,
    ) -> Self {
        Self {
            client,
            settings,
            metrics,
            kinds: Mutex::default(),
            stopped: CancellationToken::new(),
        }
    }

    pub(crate) fn of<K: Object>(&self, namespace: Option<&str>) -> Arc<Watched<K>> {
        let (mut kinds, key) =
            (self.kinds.lock().unwrap(), (TypeId::of::<K>(), namespace.map(Into::into)));
        if let Some(watched) = kinds.all.get(&key).and_then(Weak::upgrade) {
            return watched.downcast().expect("it is stored under its own type");
        }
        if kinds.all.len() == kinds.all.capacity() {
            kinds.all.retain(|_, watched| watched.strong_count() > 0);
        }
        let watched = Arc::new(self.start::<K>(namespace));
        let any: Arc<AnyWatched> = Arc::clone(&watched) as _;
        kinds.all.insert(key, Arc::downgrade(&any));
        kinds.kept.extend(namespace.is_none().then_some(any));
        watched
    }

    fn start<K: Object>(&self, namespace: Option<&str>) -> Watched<K> {
        let what = match namespace {
            Some(namespace) => format!("{} in `{namespace}`", K::plural(&())),
            None => K::plural(&()).into(),
        };
        let cache = Arc::new(Cache::<K>::new(self.settings.ownership::<K>(), what.clone()));
        let (filled, recovered) = (Arc::clone(&cache), Arc::clone(&cache));
        let client = notifying(self.client.clone(), move || recovered.report(None));
        let (stop, metrics) = (self.stopped.child_token(), Arc::clone(&self.metrics));
        let api = match namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &()),
            None => Api::all(client),
        };
        tokio::spawn(
            stop.clone().run_until_cancelled_owned(feed(filled, watch(api, what, metrics))),
        );
        Watched { cache, _stop: stop.drop_guard() }
    }

    /// Any tenant's object, if its kind happens to be watched.
    pub(crate) fn peek<K: Object>(&self, address: &Address) -> Option<Arc<K>> {
        let find = |namespace| {
            self.kinds.lock().unwrap().all.get(&(TypeId::of::<K>(), namespace))?.upgrade()
        };
        let watched = find(None).or_else(|| find(address.namespace.clone()))?;
        watched.downcast_ref::<Watched<K>>()?.cache.lock().get(address).cloned()
    }

    pub(crate) fn stop(&self) {
        self.stopped.cancel();
    }
}

pub(super) async fn feed<K: Object>(
    cache: Arc<Cache<K>>,
    events: impl Stream<Item = Result<Event<Received<K>>>>,
) {
    let (mut events, mut listed) = (pin!(events), HashMap::new());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => {
                listed.extend(object.readable().map(|object| (Address::of(&object), object)));
            }
            Ok(Event::InitDone) => {
                cache.lock().relist(std::mem::take(&mut listed));
                cache.listed.send_replace(Some(Ok(())));
            }
            Ok(Event::Apply(object)) => {
                let (address, object) = (Address::of(&object), object.readable());
                cache.lock().set(address, object);
            }
            Ok(Event::Delete(object)) => cache.lock().set(Address::of(&object), None),
            Err(error) => {
                cache.report(Some(&error));
                cache.listed.send_modify(|listed| {
                    if !matches!(listed, Some(Ok(()))) {
                        *listed = Some(Err(error));
                    }
                });
            }
        }
    }
}
