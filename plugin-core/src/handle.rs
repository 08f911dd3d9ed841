use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use plugin_core_runtime::bridge::IntoObject;
use plugin_core_runtime::{Object, Reactor, Ref};
use plugin_core_wire::RefKind;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::instance::Instance;
use crate::interface::{Interface, Portable};
use crate::typed::{self, Typed};
use crate::value::refs::{self, Place};

/// A reference to an object of any interface, which the other side of a call can call back.
///
/// It can be an argument, a result or a field of either, and go in either direction. It dereferences to the
/// interface, as an [`Instance`] does. The object is released when the last clone is dropped, or when the side
/// that holds it is lost.
///
/// ```
/// use std::sync::Arc;
/// use plugin_core::{Handle, Result};
///
/// #[plugin_core::interface(kind = "Files", version = "1.0.0")]
/// pub trait Files {
///     fn read(&self, path: &str) -> Result<String>;
/// }
///
/// #[plugin_core::interface(kind = "Counter", version = "1.0.0")]
/// pub trait Counter {
///     fn lines(&self, path: &str, files: Handle<dyn Files>) -> Result<usize>;
/// }
///
/// // The host's object, which a plugin in any delivery can now read through.
/// struct Disk;
///
/// impl Files for Disk {
///     fn read(&self, path: &str) -> Result<String> {
///         Ok(std::fs::read_to_string(path)?)
///     }
/// }
///
/// let files = Handle::<dyn Files>::new(Arc::new(Disk));
/// assert_eq!(files.read("/absent").unwrap_err().code(), Some("io.not-found"));
/// ```
pub struct Handle<T: ?Sized> {
    object: Arc<T>,
    /// What `object` is a proxy of, if it came from the other side.
    origin: Option<Arc<dyn Object>>,
    reactor: Reactor,
}

impl<T: Interface + ?Sized> Handle<T> {
    /// A handle to an object on this side.
    pub fn new(object: Arc<T>) -> Self {
        Self { object, origin: None, reactor: Reactor::current() }
    }

    /// `None` if `object` needs a proxy, and the interface is `local`.
    pub(crate) fn from_object(object: Arc<dyn Object>) -> Option<Self> {
        typed::downcast(&*object).map(Self::new).or_else(|| {
            let proxy = typed::proxy(Arc::clone(&object), format!("a {} handle", T::KIND), None)?;
            Some(Self { object: proxy, origin: Some(object), reactor: Reactor::default() })
        })
    }

    /// `who` is what an error calls the object if it panics.
    pub(crate) fn into_typed(self, who: &'static str) -> Arc<dyn Object> {
        let Self { object, origin, reactor } = self;
        Arc::new(Typed { object, who, reactor: reactor.or_current(), origin })
    }
}

impl<T: Interface + ?Sized> IntoObject for Handle<T> {
    fn into_object(self) -> Arc<dyn Object> {
        self.into_typed("the plugin")
    }
}

/// Lets a host pass one plugin to another.
impl<T: Interface + ?Sized> From<Instance<T>> for Handle<T> {
    fn from(instance: Instance<T>) -> Self {
        Self::new(Instance::into_object(instance))
    }
}

impl<T: ?Sized> Deref for Handle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

impl<T: ?Sized> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Self {
            object: Arc::clone(&self.object),
            origin: self.origin.clone(),
            reactor: self.reactor.clone(),
        }
    }
}

impl<T: Interface + ?Sized> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&T::KIND).finish()
    }
}

/// It works only within a call's arguments or result.
impl<T: Portable + ?Sized> Serialize for Handle<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let kind = RefKind::Handle;
        let object = || self.clone().into_typed("the object behind a handle");
        refs::serialize(kind, || Ref { kind, object: object() }, to)
    }
}

impl<'de, T: Portable + ?Sized> Deserialize<'de> for Handle<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Ref { object, .. } = Place::deserialize(from)?.find(RefKind::Handle)?;
        Self::from_object(object).ok_or_else(|| de::Error::custom("its interface is `local`"))
    }
}
