//! One watch for each kind, fanned out to the tenants.

mod builder;
mod cache;
mod feed;
mod received;
#[cfg(test)]
mod tests;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use futures_util::{Stream, StreamExt, stream};
use kube::Resource;
use kube::core::{ClusterResourceScope, NamespaceResourceScope};
use kube::runtime::watcher::{self, Event};
use kube::runtime::{WatchStreamExt, reflector};
use tokio_util::sync::WaitForCancellationFutureOwned;

pub use self::builder::ViewBuilder;
use self::cache::{Inbox, Subscriber};
pub(crate) use self::feed::Caches;
use self::feed::Watched;
pub(crate) use self::watch::{notifying, watch};
use crate::Object;
use crate::object::Address;

/// What happened to an object of a [`View`]. There will be no fourth case.
#[derive(Clone, Debug, PartialEq)]
pub enum Change<K> {
    /// It was there when the view was opened, or it was created, or it came to fit.
    Added(Arc<K>),
    /// It has a new version.
    Updated(Arc<K>),
    /// It was deleted, or no longer fits. This is the last version that the view gave.
    Deleted(Arc<K>),
}

/// A tenant's objects of one kind: a cache to read, and a [`Stream`] of [`Change`]s.
///
/// The stream starts with every object that is there, and ends when the controller is cancelled. A
/// reader that falls behind skips to each object's latest version. Objects lack `managedFields`.
pub struct View<K: Object> {
    source: ViewBuilder<K>,
    watched: Arc<Watched<K>>,
    subscriber: Arc<Subscriber>,
    /// The addresses taken from the inbox, and not yet looked at.
    unread: BTreeSet<Address>,
    /// What the stream has given, and not taken back.
    given: BTreeMap<Address, Arc<K>>,
    cancelled: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl<K: Object> fmt::Debug for View<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("View").field(&K::kind(&())).field(&self.source.owners).finish()
    }
}

impl<K: Object> View<K> {
    fn new(source: ViewBuilder<K>, watched: Arc<Watched<K>>) -> Self {
        let inbox = Mutex::new(Inbox { has_overflowed: true, ..Inbox::default() });
        let subscriber = Arc::new(Subscriber { inbox, reporter: Arc::clone(&source.reporter) });
        source.owners.iter().for_each(|owner| watched.cache.lock().subscribe(owner, &subscriber));
        let cancelled = Box::pin(source.cancel.clone().cancelled_owned());
        Self {
            source,
            watched,
            subscriber,
            unread: BTreeSet::new(),
            given: BTreeMap::new(),
            cancelled,
        }
    }

    /// The next change, or nothing once the controller is cancelled. It is safe to cancel.
    pub async fn next(&mut self) -> Option<Change<K>> {
        StreamExt::next(self).await
    }

    /// A cluster-scoped object.
    pub fn get(&self, name: &str) -> Option<Arc<K>>
    where
        K: Resource<Scope = ClusterResourceScope>,
    {
        self.at(&Address::new(None, name))
    }

    /// A namespaced object.
    pub fn get_in(&self, namespace: &str, name: &str) -> Option<Arc<K>>
    where
        K: Resource<Scope = NamespaceResourceScope>,
    {
        self.at(&Address::new(Some(namespace), name))
    }

    /// Every object, by namespace and then name.
    pub fn list(&self) -> Vec<Arc<K>> {
        self.addresses().iter().filter_map(|address| self.at(address)).collect()
    }

    /// A stream to use where kube takes that of `kube::runtime::watcher`, as in `reflector` or, after
    /// `touched_objects`, `Controller::owns_stream`. It gives no errors.
    pub fn into_watcher(mut self) -> impl Stream<Item = Result<Event<K>, watcher::Error>> + Send {
        let first = self.list();
        self.given =
            first.iter().map(|object| (Address::of(&**object), Arc::clone(object))).collect();
        let first = first.into_iter().map(|object| Event::InitApply(K::clone(&object)));
        let rest = self.map(|change| match change {
            Change::Added(object) | Change::Updated(object) => Event::Apply(K::clone(&object)),
            Change::Deleted(object) => Event::Delete(K::clone(&object)),
        });
        let marker = |event: fn() -> Event<K>| std::iter::once_with(event);
        let first = marker(|| Event::Init).chain(first).chain(marker(|| Event::InitDone));
        stream::iter(first).chain(rest).map(Ok)
    }

    /// A kube controller for these objects, which shuts down when this one is cancelled. Its store
    /// holds a copy of each. It reconciles one at a time, since each reconcile that waits for the API
    /// server takes memory in every tenant; `with_config` changes that.
    pub fn into_controller(self) -> kube::runtime::Controller<K> {
        let (store, writer) = reflector::store();
        let cancelled = self.source.cancel.clone().cancelled_owned();
        let objects = self.into_watcher().reflect(writer).applied_objects();
        kube::runtime::Controller::for_stream(objects, store)
            .with_config(kube::runtime::Config::default().concurrency(1))
            .graceful_shutdown_on(cancelled)
    }

    fn addresses(&self) -> BTreeSet<Address> {
        self.watched.cache.lock().addresses_of(&self.source.owners).cloned().collect()
    }

    fn at(&self, address: &Address) -> Option<Arc<K>> {
        let object = self.watched.cache.lock().get_of(&self.source.owners, address)?;
        self.source.filters.iter().all(|passes| passes(&object)).then_some(object)
    }

    /// What the reader must be told for its copy of an address to be the cache's.
    fn compare(&mut self, address: Address) -> Option<Change<K>> {
        match (self.given.remove(&address), self.at(&address)) {
            (None, None) => None,
            (Some(old), None) => Some(Change::Deleted(old)),
            (Some(old), Some(new)) if old.meta().uid != new.meta().uid => {
                self.unread.insert(address);
                Some(Change::Deleted(old))
            }
            (old, Some(new)) => {
                self.given.insert(address, Arc::clone(&new));
                match old {
                    Some(old) => (!Arc::ptr_eq(&old, &new)).then_some(Change::Updated(new)),
                    None => Some(Change::Added(new)),
                }
            }
        }
    }
}

impl<K: Object> Stream for View<K> {
    type Item = Change<K>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Change<K>>> {
        if self.cancelled.as_mut().poll(cx).is_ready() {
            return Poll::Ready(None);
        }
        loop {
            while let Some(address) = self.unread.pop_first() {
                if let Some(change) = self.compare(address) {
                    return Poll::Ready(Some(change));
                }
            }
            let empty = Inbox { waker: Some(cx.waker().clone()), ..Inbox::default() };
            let inbox = std::mem::replace(&mut *self.subscriber.inbox.lock().unwrap(), empty);
            self.unread = match inbox.has_overflowed {
                true => self.addresses().into_iter().chain(self.given.keys().cloned()).collect(),
                false if inbox.changed.is_empty() => return Poll::Pending,
                false => inbox.changed,
            };
        }
    }
}

impl<K: Object> Drop for View<K> {
    fn drop(&mut self) {
        let mut objects = self.watched.cache.lock();
        self.source.owners.iter().for_each(|owner| objects.unsubscribe(owner, &self.subscriber));
    }
}
