//! The objects of a cluster in memory, with the metadata that the API server keeps for them.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::Object;

/// A group and a plural.
pub(super) type Kind = (String, String);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) kind: Kind,
    pub(super) namespace: Option<String>,
    pub(super) name: String,
}

impl Key {
    pub(super) fn at<K: Object>(address: &str) -> Self {
        let (namespace, name) = address
            .split_once('/')
            .map_or((None, address), |(namespace, name)| (Some(namespace), name));
        Self {
            kind: (K::group(&()).into(), K::plural(&()).into()),
            namespace: namespace.map(Into::into),
            name: name.into(),
        }
    }
}

/// One write. An object that was created has no `old`, and one that was removed has no `new`.
pub(super) struct Change {
    pub(super) key: Key,
    pub(super) old: Option<Value>,
    pub(super) new: Option<Value>,
}

/// As in etcd, no object has a version this low.
const FIRST_VERSION: usize = 1;

#[derive(Default)]
pub(super) struct Store {
    objects: BTreeMap<Key, Value>,
    history: Vec<Change>,
    pub(super) changed: watch::Sender<()>,
}

impl Store {
    pub(super) fn version(&self) -> usize {
        FIRST_VERSION + self.history.len()
    }

    /// The change that followed this version.
    pub(super) fn change_after(&self, version: usize) -> Option<&Change> {
        self.history.get(version.checked_sub(FIRST_VERSION)?)
    }

    pub(super) fn get(&self, key: &Key) -> Option<&Value> {
        self.objects.get(key)
    }

    pub(super) fn of_kind(&self, kind: &Kind) -> impl Iterator<Item = (&Key, &Value)> {
        let first = Key { kind: kind.clone(), namespace: None, name: String::new() };
        self.objects.range(first..).take_while(move |(key, _)| key.kind == *kind)
    }

    /// What [`put`](Self::put) would store, apart from its version.
    pub(super) fn complete(&self, key: &Key, mut object: Value) -> Value {
        let (created, old) = (
            json!({"uid": format!("uid-{}", self.version()), "creationTimestamp": now()}),
            self.get(key),
        );
        let generation = match old {
            Some(old) => {
                old["metadata"]["generation"].as_i64().unwrap_or(1)
                    + i64::from(spec(old).ne(spec(&object)))
            }
            None => 1,
        };
        let (kept, metadata) =
            (old.map_or(&created, |old| &old["metadata"]), &mut object["metadata"]);
        for field in ["uid", "creationTimestamp", "deletionTimestamp", "resourceVersion"] {
            metadata[field] = kept[field].clone();
        }
        (metadata["name"], metadata["namespace"]) = (json!(key.name), json!(key.namespace));
        metadata["generation"] = generation.into();
        let is_empty =
            |value: &Value| value.is_null() || *value == json!([]) || *value == json!({});
        metadata.as_object_mut().expect("it has fields").retain(|_, value| !is_empty(value));
        object
    }

    /// Creates or replaces an object, and returns what was stored.
    pub(super) fn put(&mut self, key: &Key, object: Value) -> Value {
        let object = self.complete(key, object);
        if self.get(key) == Some(&object) { object } else { self.write(key, object) }
    }

    pub(super) fn delete(&mut self, key: &Key) -> Option<Value> {
        let mut object = self.get(key)?.clone();
        if object["metadata"]["deletionTimestamp"].is_string() {
            return Some(object);
        }
        object["metadata"]["deletionTimestamp"] = now();
        Some(self.write(key, object))
    }

    /// An object that is being deleted goes once it has no finalizers.
    fn write(&mut self, key: &Key, mut object: Value) -> Value {
        let metadata = &mut object["metadata"];
        metadata["resourceVersion"] = (self.version() + 1).to_string().into();
        let stays =
            metadata.get("deletionTimestamp").is_none() || metadata.get("finalizers").is_some();
        let new = stays.then(|| object.clone());
        let old = match new.clone() {
            Some(new) => self.objects.insert(key.clone(), new),
            None => self.objects.remove(key),
        };
        self.history.push(Change { key: key.clone(), old, new });
        self.changed.send_replace(());
        object
    }
}

/// The fields whose change makes a new generation.
fn spec(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status"))
}

fn now() -> Value {
    json!(Time(Timestamp::now()))
}
