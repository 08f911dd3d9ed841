//! What loading several plugins gives.

use std::fmt;
use std::marker::PhantomData;

use plugin_core::{Error, Instance, Interface, PluginInfo, Result};
use plugin_resolve::Link;
use serde::Serialize;

use crate::entry::Entry;

/// A closure that gives a plugin its configuration, for [`Registry::load_all_with`](crate::Registry::load_all_with).
/// Every closure from an [`Entry`] to a serde value is one.
pub trait Configurer: FnMut(&Entry) -> Self::Config {
    /// What it returns.
    type Config: Serialize;
}

impl<F: FnMut(&Entry) -> C, C: Serialize> Configurer for F {
    type Config = C;
}

/// One plugin of a chain, from [`Registry::steps`](crate::Registry::steps).
pub struct Step<'a, T: ?Sized> {
    entry: &'a Entry,
    link: &'a Link,
    interface: PhantomData<fn(&T)>,
}

impl<'a, T: Interface + ?Sized> Step<'a, T> {
    pub(crate) fn new(entry: &'a Entry, link: &'a Link) -> Self {
        Self { entry, link, interface: PhantomData }
    }

    /// The plugin.
    pub fn entry(&self) -> &'a Entry {
        self.entry
    }

    /// The link that brought it in, itself or through a bundle.
    pub fn link(&self) -> &'a Link {
        self.link
    }

    /// Makes an instance with the link's configuration.
    ///
    /// # Errors
    /// As [`Registry::load`](crate::Registry::load).
    pub fn load(&self) -> Result<Instance<T>> {
        self.entry.instantiate(self.link.config())
    }
}

impl<T: ?Sized> fmt::Debug for Step<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step").field("entry", self.entry).field("link", self.link).finish()
    }
}

/// What [`Registry::load_all`](crate::Registry::load_all) gives: the instances, beside the plugins that failed.
#[must_use]
pub struct Loaded<T: ?Sized> {
    pub(crate) instances: Vec<Instance<T>>,
    pub(crate) failed: Vec<(PluginInfo, Error)>,
}

impl<T: ?Sized> Loaded<T> {
    /// The instances, in order.
    pub fn instances(&self) -> &[Instance<T>] {
        &self.instances
    }

    /// The plugins that could not be loaded, and why.
    pub fn failed(&self) -> &[(PluginInfo, Error)] {
        &self.failed
    }
}

impl<T: ?Sized> IntoIterator for Loaded<T> {
    type Item = Instance<T>;
    type IntoIter = std::vec::IntoIter<Instance<T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.instances.into_iter()
    }
}

impl<'a, T: ?Sized> IntoIterator for &'a Loaded<T> {
    type Item = &'a Instance<T>;
    type IntoIter = std::slice::Iter<'a, Instance<T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.instances.iter()
    }
}

impl<T: ?Sized> fmt::Debug for Loaded<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loaded")
            .field("instances", &self.instances)
            .field("failed", &self.failed)
            .finish()
    }
}
