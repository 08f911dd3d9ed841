//! All tenants' objects of one kind, and the views that are told of their changes.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;

use kube::Resource;
use plugin_core::{Error, Result};
use tokio::sync::watch;

use crate::lifecycle::Reason;
use crate::object::{Address, Ownership};
use crate::reporter::Reporter;

/// The changed addresses that an unread view keeps. Past this, it compares all its objects instead.
pub(super) const BACKLOG: usize = 1024;

/// A tenant's name, or nothing for the unlabelled objects.
pub(super) type Owner = Option<Arc<str>>;

/// What a view has yet to look at. It holds no objects, so the watch never waits for a view.
#[derive(Debug, Default)]
pub(super) struct Inbox {
    pub(super) changed: BTreeSet<Address>,
    pub(super) has_overflowed: bool,
    pub(super) waker: Option<Waker>,
}

impl Inbox {
    fn post(&mut self, address: &Address) {
        if self.changed.len() == BACKLOG {
            (self.changed, self.has_overflowed) = (BTreeSet::new(), true);
        } else if !self.has_overflowed {
            self.changed.insert(address.clone());
        }
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }
}

/// A view, as its cache knows it.
pub(super) struct Subscriber {
    pub(super) inbox: Mutex<Inbox>,
    pub(super) reporter: Arc<Reporter>,
}

/// One owner's objects and views. An event reaches only these views, so its cost does not depend on the
/// number of tenants.
#[derive(Default)]
struct OwnerIndex {
    addresses: BTreeSet<Address>,
    subscribers: Vec<Arc<Subscriber>>,
}

pub(super) struct Objects<K> {
    ownership: Ownership,
    all: HashMap<Address, Arc<K>>,
    by_owner: HashMap<Owner, OwnerIndex>,
}

impl<K: Resource> Objects<K> {
    pub(super) fn get(&self, address: &Address) -> Option<&Arc<K>> {
        self.all.get(address)
    }

    pub(super) fn get_of(&self, owners: &[Owner], address: &Address) -> Option<Arc<K>> {
        let object = self.get(address)?;
        let owner = self.ownership.owner(&**object);
        owners.iter().any(|wanted| wanted.as_deref() == owner).then(|| Arc::clone(object))
    }

    pub(super) fn addresses_of(&self, owners: &[Owner]) -> impl Iterator<Item = &Address> {
        owners
            .iter()
            .filter_map(|owner| self.by_owner.get(owner))
            .flat_map(|index| &index.addresses)
    }

    pub(super) fn subscribe(&mut self, owner: &Owner, view: &Arc<Subscriber>) {
        self.edit_index(owner.clone(), |index| index.subscribers.push(Arc::clone(view)));
    }

    pub(super) fn unsubscribe(&mut self, owner: &Owner, view: &Arc<Subscriber>) {
        self.edit_index(owner.clone(), |index| {
            index.subscribers.retain(|it| !Arc::ptr_eq(it, view))
        });
    }

    /// Stores an object, or its absence.
    pub(super) fn set(&mut self, address: Address, new: Option<K>) {
        let new = new.map(Arc::new);
        let old = match &new {
            Some(new) => self.all.insert(address.clone(), Arc::clone(new)),
            None => self.all.remove(&address),
        };
        let owner = |object: Arc<K>| self.ownership.owner(&*object).map(Arc::from);
        let (from, to) = (old.map(owner), new.map(owner));
        let from = from.filter(|from| Some(from) != to.as_ref());
        for (owner, has_it) in [(from, false), (to, true)] {
            let Some(owner) = owner else { continue };
            self.edit_index(owner, |index| {
                index.subscribers.iter().for_each(|view| view.inbox.lock().unwrap().post(&address));
                match has_it {
                    true => index.addresses.insert(address.clone()),
                    false => index.addresses.remove(&address),
                };
            });
        }
    }

    /// Takes a fresh list. The API server sends no event for what vanished before it.
    pub(super) fn relist(&mut self, listed: HashMap<Address, K>) {
        let vanished = self.all.keys().filter(|address| !listed.contains_key(address));
        for address in vanished.cloned().collect::<Vec<_>>() {
            self.set(address, None);
        }
        for (address, object) in listed {
            let version = &object.meta().resource_version;
            if self.get(&address).is_none_or(|old| old.meta().resource_version != *version) {
                self.set(address, Some(object));
            }
        }
    }

    fn edit_index(&mut self, owner: Owner, edit: impl FnOnce(&mut OwnerIndex)) {
        let index = self.by_owner.entry(owner.clone()).or_default();
        edit(index);
        if index.addresses.is_empty() && index.subscribers.is_empty() {
            self.by_owner.remove(&owner);
        }
    }

    #[cfg(test)]
    pub(super) fn owners(&self) -> usize {
        self.by_owner.len()
    }
}

pub(crate) struct Cache<K> {
    /// As in "secrets in `default`".
    what: String,
    objects: Mutex<Objects<K>>,
    /// Nothing until the first list is tried, then its error, then success for good.
    pub(super) listed: watch::Sender<Option<Result<()>>>,
}

impl<K> Cache<K> {
    pub(super) fn new(ownership: Ownership, what: String) -> Self {
        let objects = Objects { ownership, all: HashMap::new(), by_owner: HashMap::new() };
        Self { what, objects: Mutex::new(objects), listed: watch::Sender::new(None) }
    }

    /// Tells the controller of each view that the watch has failed, or that it works.
    pub(super) fn report(&self, error: Option<&Error>) {
        let (what, message) =
            (format!("view {}", self.what), error.map(|error| format!("{error:#}")));
        for view in self.lock().by_owner.values().flat_map(|index| &index.subscribers) {
            match &message {
                Some(message) => view.reporter.failed(what.clone(), Reason::WatchFailed, message),
                None => view.reporter.succeeded(what.clone()),
            }
        }
    }

    /// No plugin code runs under this lock, so no tenant can hold or poison it.
    pub(super) fn lock(&self) -> MutexGuard<'_, Objects<K>> {
        self.objects.lock().unwrap()
    }
}
