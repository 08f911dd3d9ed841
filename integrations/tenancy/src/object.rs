//! What views and clients need to know of any object.

use std::fmt::{self, Debug};
use std::sync::Arc;

use kube::Resource;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A typed Kubernetes object. Each type of `k8s-openapi`, and each derived custom resource, is one.
pub trait Object:
    Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> Object for K where
    K: Resource<DynamicType = ()>
        + Clone
        + Debug
        + Serialize
        + DeserializeOwned
        + Send
        + Sync
        + 'static
{
}

/// Where an object names its tenant.
#[derive(Clone, Debug)]
pub(crate) enum Ownership {
    Label(Arc<str>),
    /// A tenant's resource is that tenant's, and so never counts as unlabelled.
    Name,
}

impl Ownership {
    pub(crate) fn owner<'a>(&self, object: &'a impl Resource) -> Option<&'a str> {
        match self {
            Self::Label(key) => object.meta().labels.as_ref()?.get(&**key).map(String::as_str),
            Self::Name => Some(object.meta().name.as_deref().unwrap_or_default()),
        }
    }
}

/// Where an object is, within its kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Address {
    pub(crate) namespace: Option<Box<str>>,
    pub(crate) name: Box<str>,
}

impl Address {
    pub(crate) fn new(namespace: Option<&str>, name: &str) -> Self {
        Self { namespace: namespace.map(Into::into), name: name.into() }
    }

    pub(crate) fn of(object: &impl Resource) -> Self {
        let meta = object.meta();
        Self::new(meta.namespace.as_deref(), meta.name.as_deref().unwrap_or_default())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// A Binding is never stored. Creating one changes the Pod of that name, whoever's that is.
pub(crate) fn is_binding(group: &str, plural: &str) -> bool {
    group.is_empty() && plural == "bindings"
}
